#include "protocol/java/jdk_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/time/civil_time.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

constexpr int64_t kBillion = 1'000'000'000;
constexpr int64_t kMaxInt = std::numeric_limits<int32_t>::max();

std::string Two(int64_t number) { return Cat(absl::Dec(number, absl::kZeroPad2)); }

// In groups of `step` digits, as many as it takes.
std::string Fraction(int64_t nanos, size_t step) {
  if (nanos == 0) return "";
  std::string digits = Cat(absl::Dec(nanos, absl::kZeroPad9));
  digits.resize((digits.find_last_not_of('0') + step) / step * step);
  return "." + digits;
}

std::string FormatYear(int64_t year) {
  return Cat(year < 0 ? "-" : year > 9999 ? "+" : "", absl::Dec(std::abs(year), absl::kZeroPad4));
}

std::string FormatOffset(int64_t seconds) {
  if (seconds == 0) return "Z";
  const int64_t size = std::abs(seconds);
  return Cat(seconds < 0 ? "-" : "+", Two(size / 3600), ":", Two(size / 60 % 60),
             size % 60 == 0 ? "" : ":" + Two(size % 60));
}

std::string FormatInstant(const JdkFields& fields) {
  const absl::CivilSecond at = absl::CivilSecond(1970) + fields.seconds;
  return Cat(FormatYear(at.year()), "-", Two(at.month()), "-", Two(at.day()), "T", Two(at.hour()),
             ":", Two(at.minute()), ":", Two(at.second()), Fraction(fields.nanos, 3), "Z");
}

// Java keeps the fraction positive, and prints each part with the sign of the whole.
std::string FormatDuration(const JdkFields& fields) {
  const bool borrow = fields.seconds < 0 && fields.nanos > 0;
  const int64_t whole = fields.seconds + (borrow ? 1 : 0);
  const int64_t nanos = borrow ? kBillion - fields.nanos : fields.nanos;
  std::string text = "PT";
  if (whole / 3600 != 0) text += Cat(whole / 3600, "H");
  if (whole / 60 % 60 != 0) text += Cat(whole / 60 % 60, "M");
  if (whole % 60 == 0 && nanos == 0 && text.size() > 2) return text;
  return Cat(text, fields.seconds < 0 ? "-" : "", std::abs(whole % 60), Fraction(nanos, 1), "S");
}

std::string FormatPeriod(const JdkFields& fields) {
  const auto part = [](int64_t count, const char* unit) {
    return count != 0 ? Cat(count, unit) : "";
  };
  const std::string parts =
      part(fields.years, "Y") + part(fields.months, "M") + part(fields.days, "D");
  return "P" + (parts.empty() ? "0D" : parts);
}

std::string FormatUuid(const JdkFields& fields) {
  std::string text = Cat(absl::Hex(fields.most_bits, absl::kZeroPad16),
                         absl::Hex(fields.least_bits, absl::kZeroPad16));
  for (const size_t at : {8, 13, 18, 23}) text.insert(at, 1, '-');
  return text;
}

std::string FormatBigInteger(const JdkFields& fields) {
  std::string text;
  for (std::vector<uint32_t> words = fields.magnitude; !words.empty();) {
    uint64_t remainder = 0;
    for (uint32_t& word : words) {
      const uint64_t dividend = remainder << 32 | word;
      word = dividend / kBillion;
      remainder = dividend % kBillion;
    }
    text.insert(0, Cat(absl::Dec(remainder, absl::kZeroPad9)));
    if (words.front() == 0) words.erase(words.begin());
  }
  text.erase(0, text.find_first_not_of('0'));
  return text.empty() ? "0" : Cat(fields.signum < 0 ? "-" : "", text);
}

std::string FormatPart(char part, const JdkFields& fields) {
  switch (part) {
    case 'y':
      return FormatYear(fields.year);
    case 'm':
      return Two(fields.month);
    case 'd':
      return Two(fields.day);
    case 't':
      return Cat(Two(fields.hour), ":", Two(fields.minute),
                 fields.second != 0 || fields.nano != 0 ? ":" + Two(fields.second) : "",
                 Fraction(fields.nano, 3));
    case 'o':
      return FormatOffset(fields.seconds);
    case 'Z':
      return fields.text == FormatOffset(fields.seconds) ? "" : Cat("[", fields.text, "]");
    case 'z':
    case 'D':
    case 'x':
      return fields.text;
    case 'I':
      return FormatInstant(fields);
    case 'S':
      return FormatDuration(fields);
    case 'P':
      return FormatPeriod(fields);
    case 'U':
      return FormatUuid(fields);
    case 'B':
      return FormatBigInteger(fields);
    default:
      return {part};
  }
}

// After the first mistake it reads zeros, and Finish() says so.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  void Parse(std::string_view pattern) {
    for (const char part : pattern) ParsePart(part);
  }

  std::optional<JdkFields> Finish() {
    return ok_ && rest_.empty() ? std::optional(std::move(fields_)) : std::nullopt;
  }

 private:
  void ParsePart(char part) {
    switch (part) {
      case 'y':
        fields_.year = TakeSigned(kBillion);
        return;
      case 'm':
        fields_.month = TakeTwo(1, 12);
        return;
      case 'd':
        fields_.day = TakeTwo(1, 31);
        return Require(absl::CivilDay(fields_.year, fields_.month, fields_.day).day() ==
                       fields_.day);
      case 't':
        return ParseTime();
      case 'o':
        return ParseOffset();
      case 'Z':
        fields_.text = FormatOffset(fields_.seconds);
        return Take('[') ? Parse("z]") : void();
      case 'z':
        fields_.text = TakeWhile([](char c) { return absl::ascii_isgraph(c) && c != ']'; });
        return Require(!fields_.text.empty());
      case 'x':
        fields_.text = std::exchange(rest_, {});
        return;
      case 'I':
        return ParseInstant();
      case 'S':
        return ParseDuration();
      case 'P':
        return ParsePeriod();
      case 'U':
        return ParseUuid();
      case 'D':
        return ParseDecimal();
      case 'B':
        return ParseBigInteger();
      default:
        return Require(Take(part) || (part == 'T' && Take(' ')));
    }
  }

  void ParseTime() {
    fields_.hour = TakeTwo(0, 23);
    Require(Take(':'));
    fields_.minute = TakeTwo(0, 59);
    if (!Take(':')) return;
    fields_.second = TakeTwo(0, 59);
    fields_.nano = TakeFraction();
  }

  void ParseOffset() {
    if (Take('Z')) return;
    const bool negative = Take('-');
    Require(negative || Take('+'));
    int64_t size = TakeTwo(0, 18) * 3600;
    if (Take(':')) size += TakeTwo(0, 59) * 60;
    if (Take(':')) size += TakeTwo(0, 59);
    Require(size <= 18 * 3600);
    fields_.seconds = negative ? -size : size;
  }

  void ParseInstant() {
    Parse("y-m-dTt");
    if (!rest_.empty()) ParseOffset();
    const absl::CivilSecond at(fields_.year, fields_.month, fields_.day, fields_.hour,
                               fields_.minute, fields_.second);
    fields_.seconds = at - absl::CivilSecond(1970) - fields_.seconds;
    fields_.nanos = fields_.nano;
  }

  void ParseDuration() {
    Require(Take('P') && Take('T') && !rest_.empty());
    absl::int128 seconds = absl::int128(TakeAmount('H', INT64_MAX)) * 3600;
    seconds += absl::int128(TakeAmount('M', INT64_MAX)) * 60;
    const bool negative = rest_.starts_with('-');
    if (!rest_.empty()) {
      seconds += TakeSigned(INT64_MAX);
      fields_.nanos = TakeFraction();
      Require(Take('S'));
    }
    if (negative && fields_.nanos != 0) {
      --seconds;
      fields_.nanos = kBillion - fields_.nanos;
    }
    Require(seconds >= INT64_MIN && seconds <= INT64_MAX);
    fields_.seconds = static_cast<int64_t>(seconds);
  }

  void ParsePeriod() {
    Require(Take('P') && !rest_.empty());
    fields_.years = TakeAmount('Y', kMaxInt + 1);  // for the least int
    fields_.months = TakeAmount('M', kMaxInt + 1);
    fields_.days = TakeAmount('D', kMaxInt + 1);
    Require(std::max({fields_.years, fields_.months, fields_.days}) <= kMaxInt);
  }

  void ParseUuid() {
    std::string digits;
    for (const size_t size : {8, 4, 4, 4, 12}) {
      Require(digits.empty() || Take('-'));
      const std::string_view group = TakeWhile(absl::ascii_isxdigit);
      Require(group.size() == size);
      digits += group;
    }
    if (!ok_) return;
    fields_.most_bits = static_cast<int64_t>(std::stoull(digits.substr(0, 16), nullptr, 16));
    fields_.least_bits = static_cast<int64_t>(std::stoull(digits.substr(16), nullptr, 16));
  }

  void ParseDecimal() {
    fields_.text = rest_;
    TakeSign();
    size_t digits = TakeWhile(absl::ascii_isdigit).size();
    if (Take('.')) digits += TakeWhile(absl::ascii_isdigit).size();
    Require(digits > 0);
    if (Take('E') || Take('e')) TakeSigned(kMaxInt);
  }

  void ParseBigInteger() {
    const int64_t sign = TakeSign();
    const std::string_view digits = TakeWhile(absl::ascii_isdigit);
    Require(!digits.empty());
    std::vector<uint32_t>& words = fields_.magnitude;
    for (const char digit : digits) {
      uint64_t carry = digit - '0';
      for (auto word = words.rbegin(); word != words.rend(); ++word) {
        carry += uint64_t{*word} * 10;
        *word = static_cast<uint32_t>(carry);
        carry >>= 32;
      }
      if (carry != 0) words.insert(words.begin(), carry);
      if (words.size() > kMaxBigIntegerWords) return Require(false);
    }
    fields_.signum = words.empty() ? 0 : sign;
  }

  void Require(bool condition) { ok_ = ok_ && condition; }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  template <class Predicate>
  std::string_view TakeWhile(Predicate wanted) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, wanted));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  int64_t ToNumber(std::string_view digits, int64_t min, int64_t max) {
    int64_t number = 0;
    const std::errc error =
        std::from_chars(digits.data(), digits.data() + digits.size(), number).ec;
    Require(error == std::errc() && number >= min && number <= max);
    return ok_ ? number : min;
  }

  int64_t TakeSign() {
    if (Take('-')) return -1;
    Take('+');
    return 1;
  }

  int64_t TakeSigned(int64_t most) {
    const int64_t sign = TakeSign();
    return sign * ToNumber(TakeWhile(absl::ascii_isdigit), 0, most);
  }

  int64_t TakeTwo(int64_t min, int64_t max) {
    const std::string_view digits = TakeWhile(absl::ascii_isdigit);
    Require(digits.size() == 2);
    return ToNumber(digits, min, max);
  }

  // A number with `unit` after it, or else 0.
  int64_t TakeAmount(char unit, int64_t most) {
    const size_t end = rest_.find_first_not_of("+-0123456789");
    if (end == std::string_view::npos || rest_[end] != unit) return 0;
    const int64_t amount = TakeSigned(most);
    Require(Take(unit));
    return amount;
  }

  int64_t TakeFraction() {
    if (!Take('.')) return 0;
    std::string digits(TakeWhile(absl::ascii_isdigit));
    Require(!digits.empty() && digits.size() <= 9);
    digits.resize(9, '0');
    return ToNumber(digits, 0, kBillion - 1);
  }

  std::string_view rest_;
  JdkFields fields_;
  bool ok_ = true;
};

std::string ShortestText(auto number) {
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string Format(std::string_view pattern, const JdkFields& fields) {
  std::string text;
  for (const char part : pattern) text += FormatPart(part, fields);
  return text;
}

std::optional<JdkFields> Parse(std::string_view pattern, std::string_view text) {
  Parser parser(text);
  parser.Parse(pattern);
  return parser.Finish();
}

std::string RealText(float number) { return ShortestText(number); }
std::string RealText(double number) { return ShortestText(number); }

}  // namespace tandem::java
