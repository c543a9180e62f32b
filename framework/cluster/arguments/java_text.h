#pragma once

// What toString() gives for Java's own types.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tandem {

// One Java value: its text, and what decides its place in a set or among a map's keys.
struct JavaText {
  enum class Order : uint8_t { kGiven, kHashed, kSorted };

  static JavaText Null() { return {.text = "null"}; }
  static JavaText Boolean(bool value);
  static JavaText Integer(int32_t value);
  static JavaText Long(int64_t value);
  static JavaText Float(float value);
  static JavaText Double(double value);
  // `value` is any text that BigDecimal reads.
  static JavaText Decimal(std::string_view value);
  static JavaText String(std::string_view value);

  // kHashed is the order of a HashSet that has grown from its default capacity.
  static void Sort(std::vector<JavaText>& items, Order order);
  // "[a, b]".
  static JavaText Collection(std::vector<JavaText> elements, Order order);
  // "{a=1, b=2}", from keys that have been through MapTo().
  static JavaText Map(std::vector<JavaText> entries, Order order);

  // Makes this key an entry.
  JavaText MapTo(const JavaText& value) &&;

  std::string text;
  uint32_t hash_code = 0;               // zero where it is not known
  long double rank = 0;                 // of a number or an enum
  size_t key_size = std::string::npos;  // of an entry: how much of `text` is its key
};

}  // namespace tandem
