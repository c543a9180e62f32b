#pragma once

// Messages whose cost is in their structure, where an echo's is in its bytes. surveys.py compares
// each with an echo of about the same encoded size.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "shapes.pb.h"

namespace tandem::bench {

// 200 strings with characters of two, three and four bytes: about 8 KiB.
inline ::bench::Shape MakeTextShape() {
  constexpr std::array kPhrases = {"Größenänderung für Überseekoffer ", "Беспроводные наушники ",
                                   "ワイヤレスヘッドホン、黒 ", "无线降噪耳机（黑色）🎧🎶 "};
  ::bench::Shape shape;
  for (size_t i = 0; i < 200; ++i) {
    shape.add_texts(kPhrases.at(i % kPhrases.size()) + std::to_string(i));
  }
  return shape;
}

// 10,000 packed numbers of one to five bytes: about 27 KiB.
inline ::bench::Shape MakeNumbersShape() {
  ::bench::Shape shape;
  for (int64_t i = 0; i < 10'000; ++i) shape.add_numbers((i % 127 + 1) << (7 * (i * i / 7 % 5)));
  return shape;
}

// A map of 200 entries: about 8 KiB.
inline ::bench::Shape MakeMapShape() {
  ::bench::Shape shape;
  for (int i = 0; i < 200; ++i) {
    (*shape.mutable_labels())["example.org/label-" + std::to_string(i)] =
        "value-" + std::to_string(i * 1'000'003);
  }
  return shape;
}

// MessageDifferencer works by reflection, and would cost more than the call.
inline bool AreEqual(const ::bench::Shape& one, const ::bench::Shape& other) {
  const auto is_in_other = [&](const auto& entry) {
    const auto found = other.labels().find(entry.first);
    return found != other.labels().end() && found->second == entry.second;
  };
  return one.stamp() == other.stamp() &&
         std::equal(one.texts().begin(), one.texts().end(), other.texts().begin(),
                    other.texts().end()) &&
         std::equal(one.numbers().begin(), one.numbers().end(), other.numbers().begin(),
                    other.numbers().end()) &&
         one.labels().size() == other.labels().size() &&
         std::all_of(one.labels().begin(), one.labels().end(), is_in_other);
}

}  // namespace tandem::bench
