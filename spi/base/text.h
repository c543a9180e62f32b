#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace tandem {

// Some builds of abseil have a string_view of their own, which these convert to and from.
inline absl::string_view AbslView(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view StdView(absl::string_view text) { return {text.data(), text.size()}; }

// absl::StrCat that also takes std::string_view. It is for messages and setting up: the compiler
// moves a branch that calls it out of the call path's way, so keep it off that path.
template <class... Pieces>
[[gnu::cold]] std::string Cat(const Pieces&... pieces) {
  const auto convert = []<class Piece>(const Piece& piece) -> decltype(auto) {
    if constexpr (std::is_same_v<Piece, std::string_view>) {
      return AbslView(piece);
    } else {
      return (piece);
    }
  };
  return absl::StrCat(convert(pieces)...);
}

// Text from a peer or a user as it may stand in a message: in quotes, with control characters and
// invalid UTF-8 escaped, and cut after 200 bytes.
std::string Quote(std::string_view text);

// The same, but a plain word or number stands bare, as in `threads=ten`.
std::string QuoteIfNeeded(std::string_view text);

// `text` with control characters and invalid UTF-8 escaped. After `max_bytes` it ends in "...".
std::string OneLine(std::string_view text, size_t max_bytes);

// `text` as a JSON string, in quotes and safe to print. Invalid UTF-8 becomes U+FFFD.
std::string JsonString(std::string_view text);

// One line of JSON with escapes for the characters that a terminal would act on.
std::string PrintableJson(std::string_view json);

// `text` with each %XX as its byte. A '%' that begins no such escape stays.
std::string PercentDecode(std::string_view text);

// The system's words for an errno value.
std::string ErrnoText(int error);

// `name` with its first letter in lower or upper case: the Java and proto spellings of a method.
std::string LowerFirst(std::string_view name);
std::string UpperFirst(std::string_view name);

}  // namespace tandem
