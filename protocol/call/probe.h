#pragma once

// `check=true`: a call of the framework's own, which asks a provider whether it has a service.

#include <memory>
#include <string_view>
#include <utility>

#include "protocol/call/consumer_rules.h"
#include "remoting/exchange/link.h"
#include "spi/base/status_macros.h"
#include "spi/pool/caller_executor.h"

namespace tandem {

// What a probe shares with the thread that waits for it.
struct ProbeWait {
  std::shared_ptr<CallerExecutor> caller;
  absl::Duration timeout;
  absl::Status verdict = {};
  bool done = false;
};

// Makes `Base`, a PendingCall, such a call. The protocol says what the answer means.
template <class Base>
class PendingProbe : public Base {
 public:
  explicit PendingProbe(ProbeWait& wait) : wait_(wait) {
    this->started = Clock::now();
    this->deadline = After(wait.timeout, this->started);
    this->observed = false;
  }

  absl::Duration timeout() const final { return wait_.timeout; }
  const std::shared_ptr<Executor>& executor() const final { return executor_; }
  void Run() noexcept final {
    wait_.verdict = Evaluate();
    wait_.done = true;
  }

 private:
  virtual absl::Status Evaluate() = 0;

  ProbeWait& wait_;
  const std::shared_ptr<Executor> executor_ = wait_.caller;
};

// Has `send` put a request in a new Probe and give that to `link`, and waits for the verdict.
template <class Probe>
absl::Status AwaitProbe(const Link& link, absl::FunctionRef<void(PendingCallPtr)> send) {
  TANDEM_RETURN_IF_ERROR(CheckMayBlock("Refer", "set check=false"));
  // Longer than the attempt to connect, so that its error is the one reported.
  ProbeWait wait{CallerExecutor::OfThisThread(),
                 link.settings().connect_timeout + absl::Seconds(1)};
  send(PendingCallPtr(new Probe(wait)));
  wait.caller->RunUntil(wait.done);
  // A provider that is too busy to answer is there.
  return absl::IsResourceExhausted(wait.verdict) ? absl::OkStatus() : wait.verdict;
}

}  // namespace tandem
