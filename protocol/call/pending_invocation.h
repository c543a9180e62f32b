#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "remoting/exchange/exchange.h"
#include "tandem/invoker.h"

namespace tandem {

// Makes `Base`, a PendingCall, wait on behalf of a consumer's call.
template <class Base>
class PendingInvocation : public Base {
 public:
  PendingInvocation(ClientCall& call, Completion&& done) : call_(call), done_(std::move(done)) {
    this->started = call.Now();
    this->deadline = call.deadline();
    this->cancellation = call.cancellation();
    this->has_alternative = call.has_alternative();
    this->pooled = call.reply_executor() == nullptr;
    call.SetExhaustion(ClientCall::Exhaustion::kUnspecified);
  }

  std::string_view name() const final { return call_.method().full_name(); }
  absl::Duration timeout() const final { return call_.timeout(); }
  const std::shared_ptr<Executor>& executor() const final { return call_.reply_executor(); }

 protected:
  void End(absl::Status status) {
    this->charge.reset();
    call_.SetNeverRan(this->never_ran);
    done_(std::move(status));
  }

  ClientCall& call_;

 private:
  Completion done_;
};

// Ends a call whose request could not be encoded, and so could go to no other provider either.
inline void FailUnsendable(Exchange& exchange, ClientCall& call, PendingCallPtr pending,
                           absl::Status why) {
  if (absl::IsResourceExhausted(why)) call.SetExhaustion(ClientCall::Exhaustion::kTooLarge);
  exchange.Complete(std::move(pending), std::move(why));
}

}  // namespace tandem
