#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "protocol/java/graph_reader.h"
#include "protocol/java/graph_writer.h"

namespace tandem::java {

// A time since the epoch, or a length of time, as Java splits it.
struct Seconds {
  int64_t seconds = 0;
  int32_t nanos = 0;  // from 0 to 999,999,999
};

// One of the JDK's value classes, such as BigDecimal or LocalDate, whose values convert to and from
// the text of their toString(). Dates are in UTC, as an Instant is.
struct JdkClass {
  // Null if `name`, such as "java.time.LocalDate", is not one.
  static const JdkClass* Named(std::string_view name);
  // The same by the class that Hessian writes in its place.
  static const JdkClass* OnTheWire(std::string_view class_name);

  // The value of `kind` at the reader. A generic call may send it as text, or as a number.
  std::string ReadText(GraphReader& graph, hessian::Kind kind) const;
  // The same for an object that is open already.
  std::string ReadText(GraphReader& graph, hessian::Reader::Container& object) const;
  absl::Status WriteText(GraphWriter& graph, std::string_view text) const;

  // Which classes the next two are for.
  bool is_instant() const { return text == "I"; }
  bool is_duration() const { return text == "S"; }
  Seconds ReadSeconds(GraphReader& graph, hessian::Kind kind) const;
  absl::Status WriteSeconds(GraphWriter& graph, Seconds value) const;
  std::string ToText(Seconds value) const;

  std::string_view name;
  std::string_view wire_name;
  std::span<const std::string_view> fields;
  std::string_view text;  // a pattern of jdk_text.h
};

}  // namespace tandem::java
