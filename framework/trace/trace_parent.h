#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tandem/attachments.h"

namespace tandem {

// What a `traceparent` says: a place in a trace. Its ids are in lower-case hex. A value type.
class TraceParent {
 public:
  static constexpr std::string_view kKey = "traceparent";

  // Null unless the text is valid by W3C Trace Context. Of a later version than 00 it takes the
  // fields that 00 has.
  static std::optional<TraceParent> Parse(std::string_view text);
  static std::optional<TraceParent> Of(const Attachments& attachments);

  // The first span of a new, sampled trace.
  static TraceParent NewRoot();
  // A new span of the same trace.
  TraceParent NewChild() const;

  std::string_view trace_id() const { return {trace_id_.data(), trace_id_.size()}; }
  std::string_view span_id() const { return {span_id_.data(), span_id_.size()}; }
  bool sampled() const { return (flags_ & kSampled) != 0; }

  // In version 00.
  std::string ToString() const;

 private:
  static constexpr uint8_t kSampled = 1;
  static constexpr uint8_t kRandomTraceId = 2;

  TraceParent() = default;

  std::array<char, 32> trace_id_{};
  std::array<char, 16> span_id_{};
  uint8_t flags_ = 0;
};

}  // namespace tandem
