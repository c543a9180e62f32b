#pragma once

#include <array>
#include <cstddef>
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

  // The first span of a new trace, which is sampled as SampledAt(ratio) says.
  static TraceParent NewRoot(double ratio);
  // A new span of the same trace.
  TraceParent NewChild() const;

  // In version 00.
  std::string_view text() const { return {text_.data(), text_.size()}; }
  std::string ToString() const { return std::string(text()); }

  std::string_view trace_id() const { return text().substr(kTraceAt, 32); }
  std::string_view span_id() const { return text().substr(kSpanAt, 16); }
  uint8_t flags() const { return text_.back() - '0'; }
  bool sampled() const { return (flags() & 1U) != 0; }
  void set_sampled(bool sampled) { text_.back() = '0' + (flags() & 2U) + (sampled ? 1 : 0); }

  // Whether the trace is among that share of all traces. OpenTelemetry for Java picks the same.
  bool SampledAt(double ratio) const;

  std::array<uint8_t, 16> TraceIdBytes() const;
  std::array<uint8_t, 8> SpanIdBytes() const;

 private:
  static constexpr size_t kTraceAt = 3;
  static constexpr size_t kSpanAt = 36;

  explicit TraceParent(std::string_view text) { text.copy(text_.data(), text_.size()); }

  std::array<char, 55> text_{};
};

}  // namespace tandem
