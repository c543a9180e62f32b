#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "protocol/java/jdk_text.h"
#include "protocol/java/value.h"

namespace tandem::java {

class Encoder;
class Graph;

// A valid value of one of those classes.
struct JdkValue {
  static JdkValue Date(int64_t millis);

  std::string ToText() const;
  // Of an instant, cut to fit.
  int64_t millis() const;
  // As the fields of an object of `class_name`.
  void WriteFields(std::string_view class_name, Encoder& out) const;

  const JdkClass* type = nullptr;
  JdkFields fields = {};
};

// One of the JDK's value classes, such as BigDecimal or LocalDate, whose values convert to and from
// the text of their toString(). Dates are in UTC, as an Instant is.
struct JdkClass {
  // Null if `name`, such as "java.time.LocalDate", is not one.
  static const JdkClass* Named(std::string_view name);
  // The same by the class that Hessian writes in its place.
  static const JdkClass* InHessian(std::string_view class_name);

  // `value` in any spelling that a serialization or a generic caller has for this class. The result
  // keeps the class that was sent if that has the same text, as a Timestamp in place of a Date has.
  JdkValue Read(Value value, Graph& graph) const;

  // Each is null unless Java has such a value. The fraction is as in protobuf, of either sign.
  std::optional<JdkValue> FromText(std::string_view value) const;
  std::optional<JdkValue> FromSeconds(int64_t seconds, int64_t nanos) const;
  bool Holds(const JdkFields& value) const;

  bool is_instant() const { return text == "I"; }
  bool is_duration() const { return text == "S"; }
  // The kinds of Date, which have no time zone of their own but are printed in the local one.
  bool is_date() const { return is_instant() && name != "java.time.Instant"; }
  bool is_number() const { return text == "D" || text == "B"; }

  std::string_view name;
  std::string_view hessian_name;
  std::span<const std::string_view> fields;
  std::string_view text;  // a pattern of jdk_text.h
};

}  // namespace tandem::java
