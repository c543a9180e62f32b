#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace tandem::test {

// Hexadecimal, with text in single quotes: "43 02 'hi' 5A".
inline std::string Bytes(const std::string& layout) {
  std::string bytes;
  bool is_text = false;
  for (const absl::string_view part : absl::StrSplit(layout, '\'')) {
    if (is_text) {
      bytes += std::string(part);
    } else {
      const std::string digits = absl::StrReplaceAll(part, {{" ", ""}});
      for (size_t i = 0; i < digits.size(); i += 2) {
        bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
      }
    }
    is_text = !is_text;
  }
  return bytes;
}

inline std::string Repeat(std::string_view text, size_t times) {
  std::string repeated;
  for (size_t i = 0; i < times; ++i) repeated += text;
  return repeated;
}

inline bool IsViewOf(std::string_view view, std::string_view body) {
  return view.data() >= body.data() && view.data() + view.size() <= body.data() + body.size();
}

}  // namespace tandem::test
