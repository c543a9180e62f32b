#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "nlohmann/json.hpp"
#include "protocol/java/json.h"
#include "protocol/java/time_zones.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

std::string TimeText(const JdkFields& fields) {
  return Format("t", fields) + (fields.second == 0 && fields.nano == 0 ? ":00" : "");
}

// Of a date, or a LocalDateTime: "2024-07-01 12:00:00".
std::string LocalText(const JdkValue& value) {
  const JdkFields fields = value.type->is_date() ? InLocalZone(value.fields) : value.fields;
  return Format("y-m-d ", fields) + TimeText(fields);
}

// As fastjson2 prints it.
std::string HttpText(const JdkValue& value) {
  const JdkClass& type = *value.type;
  if (type.text == "t") return TimeText(value.fields);
  if (!type.is_date() && type.text != "y-m-dTt") return value.ToText();
  const std::string text = LocalText(value);
  const size_t space = text.find(' ');
  if (type.name == "java.sql.Time") return text.substr(space + 1);
  return type.name == "java.sql.Date" && text.ends_with(" 00:00:00") ? text.substr(0, space) : text;
}

class JsonEncoder final : public Encoder {
 public:
  explicit JsonEncoder(JsonStyle style) : http_(style == JsonStyle::kHttp) {}

  void Scalar(Value value) override {
    if (value.is_text()) return WriteString(value.text());
    if (value.is_integer()) return WriteBare(std::to_string(value.integer));
    switch (value.kind) {
      case Kind::kBool:
        return WriteBare(value.integer != 0 ? "true" : "false");
      case Kind::kFloat:
      case Kind::kDouble:
        return WriteReal(value);
      case Kind::kBytes:
        if (!http_) return WriteString(absl::Base64Escape(AbslView(value.text())));
        return List({}, value.size, [&](size_t i) {
          WriteBare(std::to_string(static_cast<int8_t>(value.chars[i])));
        });
      case Kind::kDate:
        return WriteJdk(JdkValue::Date(value.integer));
      case Kind::kJdk:
        return WriteJdk(*value.jdk);
      case Kind::kEnum:
        return WriteString(value.constant->name);
      case Kind::kEnclosing:
        if (LevelOf(value)) return Fail("the value contains itself, which JSON cannot say");
        [[fallthrough]];
      default:
        return WriteBare("null");
    }
  }

  std::string Take() { return std::move(text_); }

 private:
  void WriteBare(std::string_view token) { text_ += token; }
  void WriteString(std::string_view text) {
    text_ += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  void WriteReal(Value value) {
    const double real = value.real;
    if (std::isfinite(real)) {
      WriteBare(value.kind == Kind::kFloat ? RealText(static_cast<float>(real)) : RealText(real));
    } else if (http_) {
      WriteBare("null");
    } else {
      WriteString(std::isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
    }
  }
  void WriteJdk(const JdkValue& value) {
    // These are the forms that a Java provider converts back.
    if (!http_ && value.type->name == "java.util.Date") return WriteBare(Cat(value.millis()));
    const std::string text = http_                                       ? HttpText(value)
                             : value.type->name.starts_with("java.sql.") ? LocalText(value)
                                                                         : value.ToText();
    const bool bare = http_ && value.type->is_number() && nlohmann::json::accept(text);
    bare ? WriteBare(text) : WriteString(text);
  }

  void Separate() {
    if (text_.back() != '[' && text_.back() != '{') text_ += ',';
  }
  void WriteName(std::string_view name) {
    Separate();
    WriteString(name);
    text_ += ':';
  }
  void DropIfNull(size_t member) {
    if (http_ && text_.ends_with(":null")) text_.resize(member);
  }

  void WriteList(std::string_view /*class_name*/, size_t size, Each each) override {
    text_ += '[';
    for (size_t i = 0; i < size && ok(); ++i) {
      Separate();
      each(i);
    }
    text_ += ']';
  }

  // A key that is not text becomes its JSON. That of a key within one would double its escapes.
  void WriteMap(std::string_view /*class_name*/, size_t size, Each key, Each value) override {
    text_ += '{';
    for (size_t i = 0; i < size && ok(); ++i) {
      const size_t member = text_.size();
      Separate();
      const size_t start = text_.size();
      if (std::exchange(in_key_, true)) return Fail("JSON cannot have a map in the key of a map");
      key(i);
      in_key_ = false;
      if (ok() && text_[start] != '"') {
        const std::string spelled = text_.substr(start);
        text_.resize(start);
        WriteString(spelled);
      }
      text_ += ':';
      value(i);
      DropIfNull(member);
    }
    text_ += '}';
  }

  void WriteObject(const Shape& shape, Each each) override {
    // Hessian's enum, which reads best as its constant where it is a key.
    if (in_key_ && shape.fields.size() == 1 && shape.fields[0] == "name") return each(0);
    text_ += '{';
    if (!http_ && !shape.class_name.empty()) {
      WriteName("class");
      WriteString(shape.class_name);
    }
    for (size_t i = 0; i < shape.fields.size() && ok(); ++i) {
      const size_t member = text_.size();
      WriteName(shape.properties[i]);
      each(i);
      DropIfNull(member);
    }
    text_ += '}';
  }

  const bool http_;
  bool in_key_ = false;
  std::string text_;
};

}  // namespace

absl::StatusOr<std::string> EncodeJson(JsonStyle style, absl::FunctionRef<void(Encoder&)> write) {
  JsonEncoder encoder(style);
  write(encoder);
  if (!encoder.ok()) return encoder.status();
  return encoder.Take();
}

absl::StatusOr<std::string> ToJson(Value value, Graph& graph) {
  return EncodeJson(JsonStyle::kGeneric, [&](Encoder& out) { Replay(value, graph, out); });
}

}  // namespace tandem::java
