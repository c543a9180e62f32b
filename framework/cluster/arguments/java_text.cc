#include "framework/cluster/arguments/java_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "protocol/hessian/unicode.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

// The fewest digits that tell `value` from its neighbours, but at least two.
template <class Real>
std::string RealText(Real value) {
  if (std::isnan(value)) return "NaN";
  if (std::signbit(value)) return "-" + RealText(-value);
  if (std::isinf(value)) return "Infinity";
  std::array<char, 32> buffer{};
  const auto print = [&](auto... format) {
    return std::string(buffer.data(),
                       std::to_chars(buffer.begin(), buffer.end(), value, format...).ptr);
  };
  if (value == 0 || (value >= Real{1} / 1000 && value < Real{10'000'000})) {
    const std::string text = print(std::chars_format::fixed);
    return text.find('.') == std::string::npos ? text + ".0" : text;
  }
  std::string text = print(std::chars_format::scientific);
  if (text[1] != '.') text = print(std::chars_format::scientific, 1);
  const size_t e = text.find('e');
  return text.substr(0, e) + "E" + std::to_string(std::stoi(text.substr(e + 1)));
}

// Over UTF-16 units, each of which is one sequence in Java's variant of UTF-8.
uint32_t StringHashCode(std::string_view text) {
  std::string units;
  hessian::AppendJavaText(text, hessian::Surrogates::kReplace, units);
  uint32_t hash = 0;
  for (size_t i = 0; i < units.size();) {
    const auto lead = static_cast<uint8_t>(units[i++]);
    const int ones = std::countl_one(lead);
    uint32_t unit = lead & (0x7F >> ones);
    for (int more = 1; more < ones; ++more) unit = unit << 6 | (units[i++] & 0x3F);
    hash = hash * 31 + unit;
  }
  return hash;
}

uint32_t Fold(uint64_t bits) { return static_cast<uint32_t>(bits ^ bits >> 32); }

std::string Join(std::vector<JavaText>& items, JavaText::Order order) {
  JavaText::Sort(items, order);
  std::string text;
  for (const JavaText& item : items) text.append(&item == items.data() ? "" : ", ") += item.text;
  return text;
}

template <class Number>
JavaText NumberText(std::string text, uint32_t hash_code, Number value) {
  return {.text = std::move(text), .hash_code = hash_code, .rank = static_cast<long double>(value)};
}

}  // namespace

JavaText JavaText::Boolean(bool value) {
  return {.text = value ? "true" : "false", .hash_code = value ? 1231U : 1237U};
}

JavaText JavaText::Integer(int32_t value) {
  return NumberText(std::to_string(value), value, value);
}

JavaText JavaText::Long(int64_t value) {
  return NumberText(std::to_string(value), Fold(value), value);
}

JavaText JavaText::Float(float value) {
  return NumberText(RealText(value), std::bit_cast<uint32_t>(value), value);
}

JavaText JavaText::Double(double value) {
  return NumberText(RealText(value), Fold(std::bit_cast<uint64_t>(value)), value);
}

JavaText JavaText::Decimal(std::string_view value) {
  const size_t e = std::min(value.find_first_of("eE"), value.size());
  int32_t written = 0;
  if (e < value.size() && !absl::SimpleAtoi(AbslView(value.substr(e + 1)), &written)) {
    return {.text = std::string(value)};
  }
  std::string digits(value.substr(0, e));
  const size_t point = digits.find('.');
  const int64_t scale =
      static_cast<int64_t>(point == std::string::npos ? 0 : e - point - 1) - written;
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
  digits.erase(0, digits.find_first_not_of('0'));
  const std::string_view sign = value.starts_with('-') && !digits.empty() ? "-" : "";
  if (digits.empty()) digits = "0";

  const int64_t exponent = std::ssize(digits) - 1 - scale;
  if (scale < 0 || exponent < -6) {
    if (digits.size() > 1) digits.insert(1, ".");
    return {.text = Cat(sign, digits, exponent < 0 ? "E" : "E+", exponent)};
  }
  if (exponent < 0) digits.insert(0, -exponent, '0');
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return {.text = std::string(sign) + digits};
}

JavaText JavaText::String(std::string_view value) {
  return {.text = std::string(value), .hash_code = StringHashCode(value)};
}

// Within a bucket Java keeps the order of insertion, which is not known here. They are sorted.
void JavaText::Sort(std::vector<JavaText>& items, Order order) {
  size_t buckets = 16;
  while (items.size() > buckets / 4 * 3) buckets *= 2;
  const auto place = [&](const JavaText& item) {
    const uint32_t hash = order == Order::kHashed ? item.hash_code : 0;
    return std::tuple((hash ^ hash >> 16) % buckets, std::isnan(item.rank) ? HUGE_VALL : item.rank,
                      std::string_view(item.text).substr(0, item.key_size));
  };
  if (order != Order::kGiven) std::ranges::sort(items, {}, place);
}

JavaText JavaText::Collection(std::vector<JavaText> elements, Order order) {
  return {.text = "[" + Join(elements, order) + "]"};
}

JavaText JavaText::Map(std::vector<JavaText> entries, Order order) {
  return {.text = "{" + Join(entries, order) + "}"};
}

JavaText JavaText::MapTo(const JavaText& value) && {
  key_size = text.size();
  text.append("=") += value.text;
  return std::move(*this);
}

}  // namespace tandem
