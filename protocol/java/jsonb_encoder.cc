#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "protocol/hessian/big_endian.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/big_numbers.h"
#include "protocol/java/collection_proxies.h"
#include "protocol/java/jsonb.h"
#include "protocol/java/jsonb_paths.h"
#include "protocol/java/time_zones.h"
#include "protocol/java/type_name.h"
#include "spi/base/text.h"
#include "utf8.h"

namespace tandem::java {
namespace {

using enum JsonbTag;
using hessian::Fits;

class JsonbEncoder final : public Encoder {
 public:
  explicit JsonbEncoder(std::string& body) : body_(body) {}

  void Scalar(Value value) override {
    if (!steps_.empty() && steps_.back().at_key) steps_.back().key = KeyText(value);
    switch (value.kind) {
      case Kind::kBool:
        return Put(+kFalse + value.integer);
      case Kind::kByte:
        return Put(+kByte, value.integer, 1);
      case Kind::kShort:
        return Put(+kShort, value.integer, 2);
      case Kind::kInt:
        return WriteInt(value.integer);
      case Kind::kLong:
        return WriteLong(value.integer);
      case Kind::kFloat:
        return Put(+kFloat, std::bit_cast<int32_t>(static_cast<float>(value.real)), 4);
      case Kind::kDouble:
        return Put(+kDouble, std::bit_cast<int64_t>(value.real), 8);
      case Kind::kDate:
        return Put(+kMillis, value.integer, 8);
      case Kind::kChar:
        return WriteChar(hessian::ToUtf8(value.text()));
      case Kind::kChars:
        WriteType("[C");
        [[fallthrough]];
      case Kind::kString:
        return WriteString(value.text());
      case Kind::kBytes:
        return WriteCounted(kBinary, value.text());
      case Kind::kJdk:
        return WriteJdk(*value.jdk);
      case Kind::kEnum:
        WriteType(value.constant->class_name);
        return WriteString(value.constant->name);
      case Kind::kEnclosing:
        if (const auto level = LevelOf(value)) return WriteReference(*level);
        [[fallthrough]];
      default:
        return Put(+kNull);
    }
  }

 private:
  // Where in an open container the value that is being written stands.
  struct Step {
    const Shape* shape = nullptr;
    size_t index = 0;
    bool in_map = false;
    bool at_key = false;
    std::optional<std::string> key = {};
  };

  void Put(int64_t byte) { body_.push_back(static_cast<char>(byte)); }
  void Put(int64_t tag, int64_t value, size_t size) {
    hessian::AppendTagged(tag, value, size, body_);
  }

  void WriteInt(int64_t value) {
    if (value >= -16 && value <= 47) return Put(value);
    if (Fits(value, 12)) return Put(+kInt12 + (value >> 8), value, 1);
    Fits(value, 19) ? Put(+kInt20 + (value >> 16), value, 2) : Put(+kInt, value, 4);
  }
  void WriteLong(int64_t value) {
    if (value >= -8 && value <= 15) return Put(+kSmallLong + value);
    if (Fits(value, 12)) return Put(+kLong12 + (value >> 8), value, 1);
    Fits(value, 19) ? Put(+kLong20 + (value >> 16), value, 2) : Put(+kLong, value, 8);
  }
  void WriteCounted(JsonbTag tag, std::string_view bytes) {
    Put(+tag);
    WriteInt(std::ssize(bytes));
    body_ += bytes;
  }
  void WriteString(std::string_view text) {
    if (!hessian::IsAscii(text)) {
      return hessian::IsValidUtf8(text) ? WriteCounted(kUtf8, text)
                                        : WriteCounted(kUtf8, hessian::ToUtf8(text));
    }
    if (std::ssize(text) >= +kLatin1 - +kShortLatin1) return WriteCounted(kLatin1, text);
    Put(+kShortLatin1 + std::ssize(text));
    body_ += text;
  }
  void WriteChar(const std::string& text) {
    Put(+kChar);
    WriteInt(utf8::unchecked::peek_next(text.c_str()));
  }

  // A shape's class has the first of its numbers, and its fields the rest.
  int32_t SymbolsOf(const Shape& shape) {
    return shapes_.Of(shape, [&] {
      const size_t first = defined_.size();
      defined_.resize(first + 1 + shape.fields.size());
      return static_cast<int32_t>(first);
    });
  }
  void WriteSymbol(JsonbTag tag, size_t number, std::string_view text) {
    Put(+tag);
    if (std::exchange(defined_[number], 1) == 0) WriteString(text);
    WriteInt(static_cast<int64_t>(number));
  }
  void WriteType(std::string_view type) {
    if (!type.empty()) WriteSymbol(kTyped, SymbolsOf({type, {}}), type);
  }

  void WriteList(std::string_view class_name, size_t size, Each each) override {
    if (class_name.ends_with(']')) {
      WriteType(Fastjson2ArrayType(class_name));
    } else if (!class_name.starts_with(kEnumSet)) {
      WriteType(class_name);
    } else if (size > 0) {  // Java takes the enum from the first element.
      WriteType("java.util.RegularEnumSet");
    }
    const auto length = static_cast<int64_t>(size);
    Put(std::min<int64_t>(+kShortList + length, +kList));
    if (length >= +kList - +kShortList) WriteInt(length);
    WriteSteps({}, size, each);
  }

  void WriteMap(std::string_view class_name, size_t size, Each key, Each value) override {
    WriteType(class_name);
    Put(+kObject);
    WriteSteps({.in_map = true}, size, [&](size_t i) {
      steps_.back().key.reset();
      steps_.back().at_key = true;
      key(i);
      steps_.back().at_key = false;
      value(i);
    });
    Put(+kEnd);
  }

  void WriteObject(const Shape& shape, Each each) override {
    const int32_t first = SymbolsOf(shape);
    const bool is_frame = shape.class_name == kStackFrameClass;
    if (!shape.class_name.empty()) WriteSymbol(kTyped, first, shape.class_name);
    if (shape.fields.size() == 1 && shape.class_name.starts_with("java.util.concurrent.atomic.")) {
      return WriteSteps({.shape = &shape}, 1, each);
    }
    Put(+kObject);
    WriteSteps({.shape = &shape}, shape.fields.size(), [&](size_t i) {
      const bool renamed = is_frame && shape.fields[i] == "declaringClass";
      WriteSymbol(kSymbol, first + 1 + i, renamed ? "className" : shape.fields[i]);
      each(i);
    });
    Put(+kEnd);
  }

  void WriteSteps(Step step, size_t size, const auto& each) {
    steps_.push_back(std::move(step));
    for (size_t i = 0; i < size && ok(); ++i) each(steps_.back().index = i);
    steps_.pop_back();
  }

  void WriteReference(size_t level) {
    std::string path = "$";
    for (const Step& step : std::span(steps_).first(level)) {
      if (step.shape != nullptr) {
        AppendPathStep(step.shape->fields[step.index], path);
      } else if (!step.in_map) {
        path += Cat("[", step.index, "]");
      } else if (step.key) {
        AppendPathStep(*step.key, path);
      } else {
        return Fail("fastjson2 has no path for a cycle under such a key of a map");
      }
    }
    Put(+kReference);
    WriteString(path);
  }

  void WriteJdk(const JdkValue& value) {
    const JdkClass& type = *value.type;
    const JdkFields& fields = value.fields;
    if (type.name == "java.sql.Timestamp" && fields.nanos % 1'000'000 != 0) {
      return WriteTime(kLocalDateTime, InLocalZone(fields));
    }
    if (type.is_date()) return Put(+kMillis, value.millis(), 8);
    if (type.is_number()) return WriteBigNumber(value);
    if (type.is_instant()) {
      Put(+kInstant);
      WriteLong(fields.seconds);
      return WriteInt(fields.nanos);
    }
    if (type.text == "U") {
      Put(+kBinary, 16, 1);
      Put(fields.most_bits >> 56, fields.most_bits, 7);
      return Put(fields.least_bits >> 56, fields.least_bits, 7);
    }
    if (type.text == "y" || type.text == "y-m" || type.text == "--m-d") {
      return value.WriteFields(type.name, *this);
    }
    if (Fits(fields.year, 16) && type.text != "to") {
      if (type.text == "y-m-d") return WriteTime(kLocalDate, fields);
      if (type.text == "t") return WriteTime(kLocalTime, fields);
      if (type.text == "y-m-dTt") return WriteTime(kLocalDateTime, fields);
      if (type.text.starts_with("y-m-dTto")) {
        WriteTime(kZonedDateTime, fields);
        return WriteString(type.text.ends_with('Z') ? fields.text : Format("o", fields));
      }
    }
    if (type.name == "java.util.Currency" || type.name == "java.lang.Class") WriteType(type.name);
    WriteString(value.ToText());
  }

  void WriteTime(JsonbTag tag, const JdkFields& fields) {
    Put(+tag);
    if (tag != kLocalTime)
      Put(fields.year >> 8, fields.year << 16 | fields.month << 8 | fields.day, 3);
    if (tag == kLocalDate) return;
    Put(fields.hour, fields.minute << 8 | fields.second, 2);
    WriteInt(fields.nano);
  }

  void WriteBigNumber(const JdkValue& value) {
    if (value.type->text == "B") return WriteCounted(kBigInteger, ToTwosComplement(value.fields));
    const std::optional<ScaledDecimal> decimal = ScaledDecimal::FromText(value.fields.text);
    if (!decimal) return WriteString(value.fields.text);
    Put(+kDecimal);
    WriteInt(decimal->scale);
    const JdkFields& unscaled = decimal->unscaled;
    if (unscaled.magnitude.size() > 1) return WriteCounted(kBigInteger, ToTwosComplement(unscaled));
    WriteLong(unscaled.magnitude.empty() ? 0 : unscaled.signum * unscaled.magnitude.front());
  }

  std::string& body_;
  ShapeNumbers shapes_;
  std::vector<uint8_t> defined_;  // by symbol
  absl::InlinedVector<Step, 4> steps_;
};

}  // namespace

absl::Status EncodeJsonb(std::string& body, absl::FunctionRef<void(Encoder&)> write) {
  body.append(4, '\0');
  const size_t start = body.size();
  JsonbEncoder encoder(body);
  write(encoder);
  const size_t size = body.size() - start;
  for (size_t i = 0; i < 4; ++i) body[start - 1 - i] = static_cast<char>(size >> (8 * i));
  return encoder.status();
}

}  // namespace tandem::java
