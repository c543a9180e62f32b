#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tandem/call.h"

namespace tandem {

// One side of one call that has ended, in the terms of W3C Trace Context. The ids are in lower-case
// hex. What it refers to lives until the sink returns.
struct Span {
  using Attribute = std::pair<std::string, SpanValue>;

  // One sending of a consumer's call.
  struct Attempt {
    std::string peer;
    absl::Time start;
    absl::Duration duration;
    absl::Status status;
  };

  const Invocation& call;  // its side, method and attachments
  std::string_view peer;
  std::string_view trace_id;
  std::string_view span_id;
  std::string_view parent_id;  // empty at the root of a trace
  bool sampled;
  absl::Time start;
  absl::Duration duration;
  const absl::Status& status;
  absl::Duration wait = {};  // the part of it in which a provider's call waited for a thread
  std::span<const Attribute> attributes = {};
  std::span<const Attempt> attempts = {};  // empty unless there were several
};

// Runs on the thread that ends the call, before the reply goes on, so it must not block. Several
// may run at once.
using SpanSink = std::function<void(const Span&)>;

}  // namespace tandem
