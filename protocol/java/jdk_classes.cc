#include "protocol/java/jdk_classes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "protocol/java/encoder.h"
#include "protocol/java/graph.h"
#include "protocol/java/time_zones.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

template <size_t kSize>
using Names = std::array<std::string_view, kSize>;

constexpr int64_t kNanosPerMilli = 1'000'000;
// Instant's own range, which is a billion years either way.
constexpr int64_t kLeastSeconds = -31'557'014'167'219'200;
constexpr int64_t kMostSeconds = 31'556'889'864'403'199;

constexpr Names<1> kValue = {"value"};
constexpr Names<2> kBigInteger = {"signum", "mag"};
// Older releases of Hessian write a UUID's fields, and newer ones its text. Only the text is
// written, because those read one string whatever fields the class definition lists.
constexpr Names<3> kUuid = {"value", "mostSigBits", "leastSigBits"};
constexpr Names<2> kSeconds = {"seconds", "nanos"};
constexpr Names<3> kDate = {"year", "month", "day"};
constexpr Names<4> kTime = {"hour", "minute", "second", "nano"};
constexpr Names<2> kDateTime = {"date", "time"};
constexpr Names<2> kOffsetTime = {"localTime", "zoneOffset"};
constexpr Names<3> kZonedDateTime = {"dateTime", "offset", "zoneId"};
constexpr Names<3> kPeriod = {"years", "months", "days"};
constexpr Names<2> kCalendar = {"date", "type"};
constexpr Names<1> kCurrency = {"currencyCode"};
constexpr Names<1> kUri = {"string"};
constexpr Names<1> kName = {"name"};

constexpr std::string_view kCalendarHandle = "com.alibaba.com.caucho.hessian.io.CalendarHandle";

#define TANDEM_JAVA_TIME(name) \
  "java.time." name, "com.alibaba.com.caucho.hessian.io.java8." name "Handle"
constexpr JdkClass kClasses[] = {
    {"java.math.BigDecimal", "java.math.BigDecimal", kValue, "D"},
    {"java.math.BigInteger", "java.math.BigInteger", kBigInteger, "B"},
    {"java.util.UUID", "java.util.UUID", kUuid, "U"},
    {"java.util.Date", "java.util.Date", {}, "I"},
    {"java.sql.Date", "java.sql.Date", kValue, "I"},
    {"java.sql.Time", "java.sql.Time", kValue, "I"},
    {"java.sql.Timestamp", "java.sql.Timestamp", kValue, "I"},
    {"java.util.GregorianCalendar", kCalendarHandle, kCalendar, "I"},
    {"java.util.Calendar", kCalendarHandle, kCalendar, "I"},
    {"java.util.Locale", "com.alibaba.com.caucho.hessian.io.LocaleHandle", kValue, "x"},
    {"java.util.Currency", "java.util.Currency", kCurrency, "x"},
    {"java.net.URI", "java.net.URI", kUri, "x"},
    {"java.lang.Class", "java.lang.Class", kName, "x"},
    {TANDEM_JAVA_TIME("Instant"), kSeconds, "I"},
    {TANDEM_JAVA_TIME("Duration"), kSeconds, "S"},
    {TANDEM_JAVA_TIME("LocalDate"), kDate, "y-m-d"},
    {TANDEM_JAVA_TIME("LocalTime"), kTime, "t"},
    {TANDEM_JAVA_TIME("LocalDateTime"), kDateTime, "y-m-dTt"},
    {TANDEM_JAVA_TIME("OffsetTime"), kOffsetTime, "to"},
    {TANDEM_JAVA_TIME("OffsetDateTime"), std::span(kZonedDateTime).first(2), "y-m-dTto"},
    {TANDEM_JAVA_TIME("ZonedDateTime"), kZonedDateTime, "y-m-dTtoZ"},
    {TANDEM_JAVA_TIME("ZoneId"), std::span(kZonedDateTime).last(1), "z"},
    {TANDEM_JAVA_TIME("ZoneOffset"), std::span(kSeconds).first(1), "o"},
    {TANDEM_JAVA_TIME("Year"), std::span(kDate).first(1), "y"},
    {TANDEM_JAVA_TIME("YearMonth"), std::span(kDate).first(2), "y-m"},
    {TANDEM_JAVA_TIME("MonthDay"), std::span(kDate).last(2), "--m-d"},
    {TANDEM_JAVA_TIME("Period"), kPeriod, "P"},
};
#undef TANDEM_JAVA_TIME

// A field of those classes that is a number, and whether it is a long.
struct Number {
  std::string_view name;
  int64_t JdkFields::* member;
  bool is_long = false;
};

constexpr Number kNumbers[] = {
    {"year", &JdkFields::year},
    {"month", &JdkFields::month},
    {"day", &JdkFields::day},
    {"hour", &JdkFields::hour},
    {"minute", &JdkFields::minute},
    {"second", &JdkFields::second},
    {"nano", &JdkFields::nano},
    {"seconds", &JdkFields::seconds, true},
    {"nanos", &JdkFields::nanos},
    {"years", &JdkFields::years},
    {"months", &JdkFields::months},
    {"days", &JdkFields::days},
    {"signum", &JdkFields::signum},
    {"mostSigBits", &JdkFields::most_bits, true},
    {"leastSigBits", &JdkFields::least_bits, true},
};

// The fields that hold another of these classes.
constexpr std::pair<std::string_view, std::string_view> kParts[] = {
    {"date", "java.time.LocalDate"},        {"time", "java.time.LocalTime"},
    {"localTime", "java.time.LocalTime"},   {"dateTime", "java.time.LocalDateTime"},
    {"zoneOffset", "java.time.ZoneOffset"}, {"offset", "java.time.ZoneOffset"}};

const Number* NumberNamed(std::string_view field) {
  const Number* found = std::ranges::find(kNumbers, field, &Number::name);
  return found == std::end(kNumbers) ? nullptr : found;
}

const JdkClass* PartNamed(std::string_view field) {
  const auto* found = std::ranges::find(kParts, field, [](const auto& part) { return part.first; });
  return found == std::end(kParts) ? nullptr : JdkClass::Named(found->second);
}

void SetMillis(int64_t millis, JdkFields& fields) {
  const int64_t fraction = ((millis % 1000) + 1000) % 1000;
  fields.seconds = (millis / 1000) - (millis % 1000 < 0 ? 1 : 0);
  fields.nanos = fraction * kNanosPerMilli;
}

absl::int128 Millis(const JdkFields& fields) {
  return (absl::int128(fields.seconds) * 1000) + (fields.nanos / kNanosPerMilli);
}

// Gathers the fields of one value, and fails the graph unless they are a valid one.
class FieldReader {
 public:
  FieldReader(const JdkClass& type, Graph& graph) : graph_(graph), read_{&type} {}

  JdkValue Read(Value value) {
    const JdkClass& type = *read_.type;
    if (value.kind == Kind::kObject) {
      ReadObject(value);
    } else if (value.kind == Kind::kJdk) {
      Convert(*value.jdk, value);
    } else if (value.kind == Kind::kString) {
      ReadText(type, value.text());
    } else if (type.is_instant() && (value.kind == Kind::kDate || value.is_integer())) {
      SetMillis(value.integer, read_.fields);
    } else if (type.is_number() && (value.is_integer() || value.is_real())) {
      const std::string text = NumberText(value);
      ReadText(type, type.text == "B" ? StdView(absl::StripSuffix(text, ".0")) : text);
    } else if (type.text == "U" && value.kind == Kind::kBytes && value.size == 16) {
      for (size_t i = 0; i < value.size; ++i) {
        int64_t& half = i < 8 ? read_.fields.most_bits : read_.fields.least_bits;
        half = half << 8 | static_cast<uint8_t>(value.chars[i]);
      }
    } else {
      Unexpected(value);
    }
    if (graph_.ok() && !read_.type->Holds(read_.fields)) {
      graph_.Fail(Cat("the ", type.name, " is out of range"));
    }
    // The time that a BigInteger takes to convert, which references would multiply.
    const size_t words = read_.fields.magnitude.size();
    graph_.SpendOnCopy(words * words);
    return graph_.ok() ? std::move(read_) : JdkValue{&type};
  }

 private:
  void Unexpected(Value value) { graph_.Unexpected(Cat("a ", read_.type->name), value); }

  static std::string NumberText(Value number) {
    if (number.is_integer()) return Cat(number.integer);
    return number.kind == Kind::kFloat ? RealText(static_cast<float>(number.real))
                                       : RealText(number.real);
  }

  // fastjson2 has one spelling for several classes.
  void Convert(const JdkValue& sent, Value value) {
    const JdkClass& wanted = *read_.type;
    const std::string_view from = sent.type->text;
    if (from == wanted.text && (from != "x" || sent.type == &wanted)) {
      read_ = sent;
    } else if (wanted.is_date() && from == "y-m-dTt") {
      read_ = {JdkClass::Named("java.sql.Timestamp"), FromLocalZone(sent.fields)};
    } else if (from == "y-m-dTtoZ" && wanted.text.ends_with("to")) {
      read_.fields = sent.fields;
    } else if ((wanted.text == "z" && from == "o") ||
               (wanted.is_number() && sent.type->is_number())) {
      ReadText(wanted, sent.ToText());
    } else {
      Unexpected(value);
    }
  }

  void ReadText(const JdkClass& type, std::string_view text) {
    std::optional<JdkFields> parsed = Parse(type.text, text);
    if (type.is_date()) {  // Without an offset it is local, as for Java's SimpleDateFormat.
      const std::string dated = text.size() == 8    ? Cat("1970-01-01T", text)
                                : text.size() == 10 ? Cat(text, "T00:00")
                                                    : std::string(text);
      if (const auto local = Parse("y-m-dTt", dated)) parsed = FromLocalZone(*local);
    }
    if (!parsed) return graph_.Fail(Cat(Quote(text), " is not a ", type.name));
    read_.fields = *std::move(parsed);
  }

  void ReadObject(Value value) {
    const Container& object = *value.container;
    const JdkClass* const sent = object.class_name.empty() ? read_.type : object.jdk;
    if (sent == nullptr) return Unexpected(value);
    if (sent != read_.type) return Convert(sent->Read(value, graph_), value);
    ReadFields(*sent, object);
  }

  void ReadFields(const JdkClass& type, const Container& object) {
    graph_.SpendOnCopy(object.items.size());
    size_t missing = 0;
    for (size_t i = 0; i < type.fields.size(); ++i) {
      const Value* const value = object.Field(type.fields[i]);
      value != nullptr ? ReadField(type, type.fields[i], *value) : void(missing |= 1U << i);
    }
    const bool has_one_spelling = type.text == "U" && (missing == 0b001 || missing == 0b110);
    if (missing != 0 && !has_one_spelling && !object.sparse) {
      graph_.Fail(Cat("a ", type.name, " lacks fields"));
    }
  }

  void ReadField(const JdkClass& type, std::string_view field, Value value) {
    const auto is = [&](Kind kind) {
      if (value.kind != kind) graph_.Unexpected(NameOf(kind), value);
      return value.kind == kind;
    };
    if (type.is_date()) {
      if (field != "type" && is(Kind::kDate)) SetMillis(value.integer, read_.fields);
    } else if (const Number* number = NumberNamed(field)) {
      const bool is_long = value.kind == Kind::kLong && number->is_long && type.text != "o";
      const bool is_small = value.kind == Kind::kByte || value.kind == Kind::kShort;
      if (is_long || is_small || is(Kind::kInt)) read_.fields.*number->member = value.integer;
    } else if (const JdkClass* part = PartNamed(field)) {
      if (is(Kind::kObject)) ReadFields(*part, *value.container);
    } else if (field == "mag") {
      if (is(Kind::kList)) ReadMagnitude(value.container->items);
    } else if (is(Kind::kString)) {
      graph_.SpendOnCopy(value.size);
      field == "zoneId" ? void(read_.fields.text = value.text()) : ReadText(type, value.text());
    }
  }

  void ReadMagnitude(std::span<const Value> words) {
    if (words.size() > kMaxBigIntegerWords) {
      return graph_.Fail(Cat("a BigInteger has more than ", 32 * kMaxBigIntegerWords, " bits"));
    }
    for (const Value word : words) {
      if (word.kind != Kind::kInt) return graph_.Unexpected("an int", word);
      read_.fields.magnitude.push_back(static_cast<uint32_t>(word.integer));
    }
  }

  Graph& graph_;
  JdkValue read_;
};

void WriteField(const JdkClass& type, const JdkFields& fields, std::string_view field,
                Encoder& out);

void WriteObject(const JdkClass& type, std::string_view class_name, const JdkFields& fields,
                 Encoder& out) {
  const std::span<const std::string_view> names = type.text == "U" ? kValue : type.fields;
  out.Object({class_name, names}, [&](size_t i) { WriteField(type, fields, names[i], out); });
}

void WriteField(const JdkClass& type, const JdkFields& fields, std::string_view field,
                Encoder& out) {
  if (type.is_date()) {
    const auto millis = static_cast<int64_t>(Millis(fields));
    out.Scalar(field == "type" ? Value() : Value::Of(Kind::kDate, millis));
  } else if (const Number* number = NumberNamed(field)) {
    const bool is_long = number->is_long && type.text != "o";
    out.Scalar(Value::Of(is_long ? Kind::kLong : Kind::kInt, fields.*number->member));
  } else if (const JdkClass* part = PartNamed(field)) {
    WriteObject(*part, part->hessian_name, fields, out);
  } else if (field == "mag") {
    out.List("int[]", fields.magnitude.size(), [&](size_t i) {
      out.Scalar(Value::Of(Kind::kInt, static_cast<int32_t>(fields.magnitude[i])));
    });
  } else {
    out.Scalar(Value::Text(field == "zoneId" ? fields.text : Format(type.text, fields)));
  }
}

const JdkClass* Find(std::string_view name, std::string_view JdkClass::* by) {
  const JdkClass* found = std::ranges::find(kClasses, name, by);
  return found == std::end(kClasses) ? nullptr : found;
}

}  // namespace

JdkValue JdkValue::Date(int64_t millis) {
  JdkValue date{JdkClass::Named("java.util.Date")};
  SetMillis(millis, date.fields);
  return date;
}

std::string JdkValue::ToText() const { return Format(type->text, fields); }

int64_t JdkValue::millis() const { return static_cast<int64_t>(Millis(fields)); }

void JdkValue::WriteFields(std::string_view class_name, Encoder& out) const {
  WriteObject(*type, class_name, fields, out);
}

const JdkClass* JdkClass::Named(std::string_view name) { return Find(name, &JdkClass::name); }

const JdkClass* JdkClass::InHessian(std::string_view class_name) {
  return Find(class_name, &JdkClass::hessian_name);
}

JdkValue JdkClass::Read(Value value, Graph& graph) const {
  return FieldReader(*this, graph).Read(value);
}

std::optional<JdkValue> JdkClass::FromText(std::string_view value) const {
  std::optional<JdkFields> parsed = Parse(text, value);
  if (!parsed || !Holds(*parsed)) return std::nullopt;
  return JdkValue{this, *std::move(parsed)};
}

std::optional<JdkValue> JdkClass::FromSeconds(int64_t seconds, int64_t nanos) const {
  const bool borrow = nanos < 0 && seconds > INT64_MIN;
  JdkValue value{this};
  value.fields.seconds = seconds - (borrow ? 1 : 0);
  value.fields.nanos = nanos + (borrow ? 1'000'000'000 : 0);
  return Holds(value.fields) ? std::optional(std::move(value)) : std::nullopt;
}

// The fields that the class lacks are at their defaults, which pass.
bool JdkClass::Holds(const JdkFields& value) const {
  const auto upto = [](int64_t number, int64_t most) { return number >= 0 && number <= most; };
  if (!upto(value.nanos, 999'999'999)) return false;
  if (is_date()) return Millis(value) >= INT64_MIN && Millis(value) <= INT64_MAX;
  if (is_instant()) return value.seconds >= kLeastSeconds && value.seconds <= kMostSeconds;
  if (is_duration()) return true;
  const absl::CivilDay day(value.year, value.month, value.day);
  return std::abs(value.year) <= 999'999'999 && day.month() == value.month &&
         day.day() == value.day && upto(value.hour, 23) && upto(value.minute, 59) &&
         upto(value.second, 59) && upto(value.nano, 999'999'999) &&
         std::abs(value.seconds) <= 18 * 3600;
}

}  // namespace tandem::java
