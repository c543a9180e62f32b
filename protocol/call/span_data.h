#pragma once

// What passes between the calls that are traced and whatever exports their spans.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tandem/span.h"
#include "tandem/url.h"

namespace tandem {

// Which traces are recorded, and in which attachments a trace travels.
struct TracePolicy {
  bool parent_based = true;  // whether a caller's decision stands
  double ratio = 1;          // of the traces that are decided here
  bool w3c = true;
  bool b3_single = false;
  bool b3_multi = false;
};

// What all the spans of one exported or referred method have in common.
struct TracedMethod {
  Side side = Side::kProvider;
  std::string interface;
  std::string method;  // as Java spells it
  std::string group;
  std::string version;
  // The scheme, host and port of a provider's own address, or of a consumer's first address, which
  // may be a registry's.
  std::string scheme;
  std::string host;
  int port = 0;
  bool through_registry = false;
};

// A span that has ended.
struct SpanData {
  using Attempt = Span::Attempt;

  std::shared_ptr<const TracedMethod> method;
  std::array<uint8_t, 16> trace_id{};
  std::array<uint8_t, 8> span_id{};
  std::array<uint8_t, 8> parent_id{};  // zeros at the root of a trace
  uint8_t flags = 0;                   // W3C's
  std::string trace_state;
  absl::Time start;
  absl::Duration duration;
  absl::Duration wait;  // the part of it in which a provider's call waited for a thread
  absl::Status status;
  bool refused = false;  // A provider's call never reached its filters.
  // The other side's "host:port". A consumer's is its last attempt's, and empty if there was none.
  std::string peer;
  std::vector<Attempt> attempts;            // only if there were several
  std::vector<Span::Attribute> attributes;  // the user's, with distinct keys
  uint32_t dropped_attributes = 0;
};

// Takes the spans that were sampled. Owner: shared by the calls. Threads: any, at once.
class SpanExporter {
 public:
  virtual ~SpanExporter() = default;

  // Runs where a call ends, an I/O thread too, so it must be quick and never wait.
  virtual void Export(SpanData&& span) = 0;
};

}  // namespace tandem
