#include "protocol/java/jdk_classes.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "absl/numeric/int128.h"
#include "absl/time/civil_time.h"
#include "protocol/java/jdk_text.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

using hessian::Kind;
using Container = hessian::Reader::Container;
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

// The kinds of Date, which hold milliseconds.
bool IsDate(const JdkClass& type) { return type.is_instant() && type.fields.size() < 2; }

void SetMillis(int64_t millis, JdkFields& fields) {
  const int64_t fraction = ((millis % 1000) + 1000) % 1000;
  fields.seconds = (millis / 1000) - (millis % 1000 < 0 ? 1 : 0);
  fields.nanos = fraction * kNanosPerMilli;
}

absl::int128 Millis(const JdkFields& fields) {
  return (absl::int128(fields.seconds) * 1000) + (fields.nanos / kNanosPerMilli);
}

// Whether Java has such a value. The fields that `type` lacks are at their defaults, which pass.
bool InRange(const JdkClass& type, const JdkFields& fields) {
  const auto upto = [](int64_t value, int64_t most) { return value >= 0 && value <= most; };
  if (!upto(fields.nanos, 999'999'999)) return false;
  if (IsDate(type)) return Millis(fields) >= INT64_MIN && Millis(fields) <= INT64_MAX;
  if (type.is_instant()) return fields.seconds >= kLeastSeconds && fields.seconds <= kMostSeconds;
  if (type.is_duration()) return true;
  const absl::CivilDay day(fields.year, fields.month, fields.day);
  return std::abs(fields.year) <= 999'999'999 && day.month() == fields.month &&
         day.day() == fields.day && upto(fields.hour, 23) && upto(fields.minute, 59) &&
         upto(fields.second, 59) && upto(fields.nano, 999'999'999) &&
         std::abs(fields.seconds) <= 18 * 3600;
}

// Gathers the fields of one value, and fails the reader unless they are a valid one.
class FieldReader {
 public:
  explicit FieldReader(GraphReader& graph) : graph_(graph), in_(graph.in()) {}

  JdkFields Read(const JdkClass& type, Kind kind) {
    if (kind == Kind::kObject) {
      Container object = in_.OpenObject();
      return Read(type, object);
    }
    if (kind == Kind::kString) {
      ReadText(type, in_.ReadString());
    } else if (type.is_instant() && (kind == Kind::kDate || kind == Kind::kLong)) {
      SetMillis(kind == Kind::kDate ? in_.ReadDate() : in_.ReadLong(), fields_);
    } else if ((type.text == "D" || type.text == "B") && kind >= Kind::kInt &&
               kind <= Kind::kDouble) {
      ReadText(type, ReadNumberAsText(kind));
    } else {
      graph_.Unexpected(Cat("a ", type.name), kind);
    }
    return Finish(type);
  }

  JdkFields Read(const JdkClass& type, Container& object) {
    const JdkClass* sent = JdkClass::OnTheWire(object.type());
    if (sent != nullptr && type.text == "z" && sent->text == "o") {  // An offset is a zone too.
      ReadObject(*sent, object);
      fields_.text = Format("o", fields_);
    } else if (sent != nullptr && sent->text == type.text) {
      ReadObject(*sent, object);
    } else {
      in_.Fail(Cat("expected a ", type.name, " but found a ", Quote(object.type())));
    }
    return Finish(type);
  }

 private:
  JdkFields Finish(const JdkClass& type) {
    if (in_.ok() && !InRange(type, fields_)) in_.Fail(Cat("the ", type.name, " is out of range"));
    // The time that a BigInteger takes to convert, which references would multiply.
    graph_.Spend(fields_.magnitude.size() * fields_.magnitude.size());
    return in_.ok() ? std::move(fields_) : JdkFields();
  }

  void ReadText(const JdkClass& type, std::string_view text) {
    std::optional<JdkFields> parsed = Parse(type.text, text);
    if (!parsed) return in_.Fail(Cat(Quote(text), " is not a ", type.name));
    fields_ = *std::move(parsed);
  }

  std::string ReadNumberAsText(Kind kind) {
    if (kind != Kind::kDouble) return Cat(kind == Kind::kInt ? in_.ReadInt() : in_.ReadLong());
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.begin(), text.end(), in_.ReadDouble()).ptr};
  }

  void ReadObject(const JdkClass& type, Container& object) {
    size_t missing = (size_t{1} << type.fields.size()) - 1;
    while (in_.Next(object)) {
      const auto field = std::ranges::find(type.fields, object.field());
      if (field == type.fields.end()) {
        in_.Skip();
      } else {
        missing &= ~(size_t{1} << (field - type.fields.begin()));
        graph_.Visit([&](Kind kind) { ReadField(type, *field, kind); });
      }
    }
    const bool has_one_spelling = type.text == "U" && (missing == 0b001 || missing == 0b110);
    if (missing != 0 && !has_one_spelling) in_.Fail(Cat("a ", type.name, " lacks fields"));
  }

  void ReadField(const JdkClass& type, std::string_view field, Kind kind) {
    if (const Number* number = NumberNamed(field)) {
      const bool is_long = kind == Kind::kLong && number->is_long && type.text != "o";
      fields_.*number->member = is_long ? in_.ReadLong() : in_.ReadInt();
    } else if (const JdkClass* part = PartNamed(field)) {
      Container object = in_.OpenObject();
      ReadObject(*part, object);
    } else if (field == "mag") {
      for (Container words = in_.OpenList(); in_.Next(words);) {
        fields_.magnitude.push_back(in_.ReadInt());
        if (fields_.magnitude.size() <= kMaxBigIntegerWords) continue;
        in_.Fail(Cat("a BigInteger has more than ", 32 * kMaxBigIntegerWords, " bits"));
      }
    } else if (field == "zoneId") {
      fields_.text = in_.ReadString();
    } else if (IsDate(type)) {
      SetMillis(in_.ReadDate(), fields_);
    } else {
      ReadText(type, in_.ReadString());
    }
  }

  GraphReader& graph_;
  hessian::Reader& in_;
  JdkFields fields_;
};

void WriteDate(hessian::Writer& out, const JdkFields& fields) {
  out.WriteDate(static_cast<int64_t>(Millis(fields)));
}

void WriteObject(GraphWriter& graph, const JdkClass& type, const JdkFields& fields) {
  hessian::Writer& out = graph.out();
  if (type.fields.empty()) return WriteDate(out, fields);
  const std::span<const std::string_view> written = type.text == "U" ? kValue : type.fields;
  graph.BeginObject(type.wire_name, written);
  for (const std::string_view field : written) {
    if (const Number* number = NumberNamed(field)) {
      const int64_t value = fields.*number->member;
      number->is_long&& type.text != "o" ? out.WriteLong(value) : out.WriteInt(value);
    } else if (const JdkClass* part = PartNamed(field)) {
      WriteObject(graph, *part, fields);
    } else if (field == "mag") {
      out.BeginList(fields.magnitude.size(), "[int");
      for (const uint32_t word : fields.magnitude) out.WriteInt(static_cast<int32_t>(word));
    } else if (IsDate(type)) {
      WriteDate(out, fields);
    } else {
      out.WriteString(field == "zoneId" ? fields.text : Format(type.text, fields));
    }
  }
}

absl::Status Write(GraphWriter& graph, const JdkClass& type, const JdkFields& fields) {
  if (!InRange(type, fields)) {
    return absl::InvalidArgumentError(Cat("the time is out of the range of ", type.name));
  }
  WriteObject(graph, type, fields);
  return absl::OkStatus();
}

JdkFields FieldsOf(Seconds value) {
  JdkFields fields;
  fields.seconds = value.seconds;
  fields.nanos = value.nanos;
  return fields;
}

const JdkClass* Find(std::string_view name, std::string_view JdkClass::* by) {
  const JdkClass* found = std::ranges::find(kClasses, name, by);
  return found == std::end(kClasses) ? nullptr : found;
}

}  // namespace

const JdkClass* JdkClass::Named(std::string_view name) { return Find(name, &JdkClass::name); }

const JdkClass* JdkClass::OnTheWire(std::string_view class_name) {
  return Find(class_name, &JdkClass::wire_name);
}

std::string JdkClass::ReadText(GraphReader& graph, Kind kind) const {
  return Format(text, FieldReader(graph).Read(*this, kind));
}

std::string JdkClass::ReadText(GraphReader& graph, Container& object) const {
  return Format(text, FieldReader(graph).Read(*this, object));
}

absl::Status JdkClass::WriteText(GraphWriter& graph, std::string_view value) const {
  const std::optional<JdkFields> parsed = Parse(text, value);
  if (!parsed) return absl::InvalidArgumentError(Cat(Quote(value), " is not a ", name));
  return Write(graph, *this, *parsed);
}

Seconds JdkClass::ReadSeconds(GraphReader& graph, Kind kind) const {
  const JdkFields read = FieldReader(graph).Read(*this, kind);
  return {read.seconds, static_cast<int32_t>(read.nanos)};
}

absl::Status JdkClass::WriteSeconds(GraphWriter& graph, Seconds value) const {
  return Write(graph, *this, FieldsOf(value));
}

std::string JdkClass::ToText(Seconds value) const { return Format(text, FieldsOf(value)); }

}  // namespace tandem::java
