#include "tandem/call.h"

#include <algorithm>
#include "protocol/call/tracer.h"

#include "protocol/message/outgoing_message.h"
#include "spi/base/clock.h"

namespace tandem {

absl::Duration Invocation::TimeLeft() const {
  if (deadline_ == Clock::time_point::max()) return absl::InfiniteDuration();
  return std::max(absl::FromChrono(deadline_ - tandem::Clock::now()), absl::ZeroDuration());
}

const google::protobuf::Message& Invocation::DecodedRequest() const {
  return encoded_request_->Decoded();
}

Invocation::Clock::time_point ClientCall::Now() const {
  return now_ ? *now_ : tandem::Clock::now();
}

CallOptions::CallOptions(const ServerCall& parent)
    : parent_(Parent{internal::CallContext::Of(parent), parent.deadline(), parent.cancellation()}) {
}

void Invocation::AddToSpan(std::string_view key, SpanValue value) const {
  span_->SetAttribute(key, std::move(value));
}

}  // namespace tandem
