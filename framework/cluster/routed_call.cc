#include "framework/cluster/routed_call.h"

#include <algorithm>
#include <utility>

#include "framework/cluster/load_report.h"
#include "protocol/call/guard.h"
#include "protocol/call/tracer.h"
#include "spi/base/text.h"

namespace tandem {

std::unique_ptr<ConsumerCall> ConsumerCall::CopyOf(ConsumerCall& original) {
  std::unique_ptr<ConsumerCall> copy(new ConsumerCall);
  copy->method_ = original.method_;
  copy->encoded_request_ = original.encoded_request_;
  copy->own_reply_.reset(original.reply().New());
  copy->reply_ = copy->own_reply_.get();
  copy->SetTimeout(original.timeout_, original.deadline_);
  copy->cancellation_ = original.cancellation_;
  copy->reply_executor_ = original.reply_executor_;
  copy->span_ = original.span_;
  copy->attachments() = original.attachments();
  copy->inherited_attachments_ = original.inherited_attachments_;
  if (original.compression()) copy->SetCompression(*original.compression());
  return copy;
}

RoutedCall::RoutedCall(ClusterContext& context, std::shared_ptr<const Snapshot> snapshot,
                       const google::protobuf::MethodDescriptor& method,
                       const google::protobuf::Message& request,
                       const google::protobuf::Message* prototype)
    : context_(context),
      snapshot_(std::move(snapshot)),
      policy_(*snapshot_->policy()),
      prototype_(prototype) {
  method_ = &method;
  request_ = &request;
  SetNeverRan(true);
}

void RoutedCall::EncodeRequest() {
  if (!encoded_)
    encoded_request_ = &encoded_.emplace(*std::exchange(request_, nullptr), prototype_);
}

RoutedCall::Hold RoutedCall::NewHold() {
  owners_.fetch_add(1, std::memory_order_relaxed);
  return Hold(this);
}

std::shared_ptr<RoutedCall> RoutedCall::Handle() {
  if (std::shared_ptr<RoutedCall> handle = handle_.lock()) return handle;
  std::shared_ptr<RoutedCall> handle(NewHold().release(), [](RoutedCall* call) {
    Hold hold(call);
    if (call->ended_ != kNever) return;
    // One that is dropped knows why: it may be an exception.
    Completion{[hold = std::move(hold)](absl::Status why) { hold->End(std::move(why)); }};
  });
  handle_ = handle;
  had_handle_ = true;
  return handle;
}

// A step may reach a user's router, balancer or cluster. Only with a handle can it have passed the
// call on before it throws.
void RoutedCall::RunCluster(absl::FunctionRef<void()> step) {
  RunGuarded(*context_.tools().log, method(), [&] {
    try {
      step();
    } catch (...) {
      if (!had_handle_) End(internal::CurrentExceptionStatus());
      throw;
    }
  });
}

void RoutedCall::Start(Deadline now, bool caller_waits, bool keep_request) {
  started_ = now;
  owners_.store(2, std::memory_order_relaxed);
  const Hold hold(this);
  const google::protobuf::Message& original = *request_;
  if (!caller_waits && (keep_request || snapshot_->keeps_requests())) EncodeRequest();
  const internal::EncodedRequest::OriginalScope scope(encoded_request_, original);
  if (policy_.single_attempt) {
    Launch(*snapshot_->members().front());
  } else {
    RunCluster([&] {
      group_ = snapshot_->GroupFor(*this);
      context_.budget().NoteCall(policy_);
      const MethodPolicy& policy = method_policy();
      policy.builtin != nullptr ? policy.builtin(*this) : policy.cluster->Invoke(Handle());
    });
  }
}

// A later attempt goes by the providers that there are by then, and leaves a group that is down.
void RoutedCall::Route() {
  std::shared_ptr<const Snapshot> newest = context_.snapshot();
  if (newest->policy()->single_attempt) return;
  if (newest == snapshot_ && (!HasOtherGroups() || (*group_)->IsUp())) return;
  if (snapshot_ != nullptr) {
    kept_.push_back(snapshot_);
    if (group_.ok()) kept_.push_back(*group_);
  }
  snapshot_ = std::move(newest);
  group_ = snapshot_->GroupFor(*call_);
}

bool RoutedCall::HasOtherGroups() const { return !members().empty() && (*group_)->has_siblings; }

std::span<const Member* const> RoutedCall::members() const {
  if (!group_.ok() || *group_ == nullptr) return {};
  return (*group_)->members;
}

absl::Status RoutedCall::NoProviderError() const {
  if (!group_.ok()) return group_.status();
  if (snapshot_->members().empty()) return snapshot_->no_provider_error();
  return absl::UnavailableError(Cat("no provider of ", method().full_name(),
                                    ": tags and routing rules leave none of the ",
                                    snapshot_->members().size(), " for this call"));
}

// A provider that is ejected, or looks down, is still better than none.
const Member* RoutedCall::ChooseBy(const auto& pick) {
  if (sent_before() || detached_ != nullptr) Route();
  if (members().empty()) return nullptr;
  enum Standard : uint8_t { kHealthy, kUp, kAny };
  for (const Standard standard : {kHealthy, kUp, kAny}) {
    const Member* chosen = pick([&](const Member& member) {
      ProviderState& state = *Upstream::Of(member).state();
      return std::ranges::find(tried_, &state) == tried_.end() &&
             (standard >= kAny || state.CheckAvailable(*method().service())) &&
             (standard >= kUp || !state.ejected());
    });
    if (chosen != nullptr) return chosen;
  }
  return nullptr;
}

const Member* RoutedCall::Choose() {
  return ChooseBy([&](Picker::Usable usable) { return (*group_)->picker->Pick(*call_, usable); });
}

const Member* RoutedCall::ChooseFirst() {
  return ChooseBy([&](Picker::Usable usable) -> const Member* {
    for (const Member* member : members()) {
      if (usable(*member)) return member;
    }
    return nullptr;
  });
}

void RoutedCall::BeginAttempt(Attempt& attempt, const Member& member, ConsumerCall& sent) {
  const std::shared_ptr<ProviderState>& provider = Upstream::Of(member).state();
  const bool first = !sent_before();
  // A router, a balancer or a cluster may have taken its time.
  const Deadline now = policy_.single_attempt ? started_ : tandem::Clock::now();
  attempt.provider = provider.get();
  sent.set_provider(attempt.provider);
  attempt.began = now;
  sent.now_ = provider->may_wait() ? std::nullopt : std::optional(now);
  sent.SetNeverRan(false);
  sent.has_alternative_ = members().size() > 1 || HasOtherGroups();
  attempts_.store(attempts_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  tried_.push_back(attempt.provider);
  if (method_policy().asks_for_load) AskForLoad(sent);
  provider->Begin(sent, now);
  // A stream may last for hours, and must not keep the providers that have left meanwhile.
  if (sent.stream() != nullptr) {
    kept_.push_back(provider);
    if (first) kept_.push_back(snapshot_->policy());
    group_ = nullptr;
    snapshot_.reset();
  }
}

Deadline RoutedCall::EndAttempt(Attempt& attempt, ConsumerCall& sent, const absl::Status& outcome) {
  const Deadline now = tandem::Clock::now();
  attempt.provider->End(sent, outcome, attempt.began, now);
  if (const bool several = attempts_.load(std::memory_order_relaxed) > 1;
      span_ != nullptr && (several || !outcome.ok())) {
    span_->AddAttempt(attempt.provider->url().Address(), attempt.began, now, outcome, several);
  }
  if (sent.never_ran()) attempts_never_ran_.fetch_add(1);
  if (const auto load = method_policy().asks_for_load ? TakeLoad(sent) : std::nullopt) {
    attempt.provider->set_load(*load);
  }
  return now;
}

void RoutedCall::Send(const Member& member, Completion done) {
  const Hold hold = NewHold();
  attempt_done_.emplace(std::move(done));
  Launch(member);
}

void RoutedCall::SendAndEnd(const Member& member, Retry retry) {
  retry_ = retry;
  Launch(member);
}

// What filters and protocols do to one attempt does not reach the next. Another thread may have the
// call as soon as the attempt has begun, so this one needs a hold of its own.
void RoutedCall::Launch(const Member& member) {
  ConsumerCall& sent = *call_;
  timeout_before_ = sent.timeout_;
  if (sent_before()) {
    sent.reply().Clear();
    sent.reply_headers() = {};
    sent.reply_attachments() = {};
    sent.SetExhaustion(Exhaustion::kUnspecified);
    sent.timeout_ = sent.TimeLeft();
  }
  attachments_before_ = sent.attachments();
  BeginAttempt(attempt_, member, sent);
  if (had_handle_) attempt_handle_ = Handle();
  attempt_.provider->invoker().Invoke(
      sent, [this](absl::Status outcome) noexcept { OnAttemptEnded(std::move(outcome)); });
}

void RoutedCall::OnAttemptEnded(absl::Status outcome) {
  const std::shared_ptr<RoutedCall> handle = std::move(attempt_handle_);
  const Deadline now = EndAttempt(attempt_, *call_, outcome);
  call_->attachments() = std::move(attachments_before_);
  call_->timeout_ = timeout_before_;
  if (attempt_done_) return (*std::exchange(attempt_done_, std::nullopt))(std::move(outcome));
  if (outcome.ok() || retry_ == nullptr) return EndAt(now, std::move(outcome));
  const Hold hold = NewHold();
  RunCluster([&] {
    const Member* const next = retry_(*this, outcome);
    next != nullptr ? Launch(*next) : EndAt(now, std::move(outcome));
  });
}

void RoutedCall::End(absl::Status outcome) { EndAt(tandem::Clock::now(), std::move(outcome)); }

void RoutedCall::EndAt(Deadline now, absl::Status outcome) {
  if (ended_ != kNever) return;
  ended_ = now;
  OnEnded(Hold(this), std::move(outcome));
}

ConsumerCall& RoutedCall::Detach() {
  EncodeRequest();
  detached_ = CopyOf(*this);
  // A blocking caller, or an inbox, may be gone before the last attempt ends.
  if (reply_executor_ != nullptr) detached_->reply_executor_ = context_.tools().spare;
  call_ = detached_.get();
  return *detached_;
}

void RoutedCall::Fork(const Member& member, ForkDone done) {
  std::unique_ptr<ConsumerCall> copy = CopyOf(*call_);
  ConsumerCall& sent = *copy;
  if (sent_before()) sent.timeout_ = sent.TimeLeft();
  Attempt attempt;
  BeginAttempt(attempt, member, sent);
  attempt.provider->invoker().Invoke(sent, [self = Handle(), attempt, copy = std::move(copy),
                                            done = std::move(done)](absl::Status outcome) mutable {
    self->EndAttempt(attempt, *copy, outcome);
    done(std::move(copy), std::move(outcome));
  });
}

void RoutedCall::EndWith(ConsumerCall& attempt, absl::Status outcome) {
  reply().GetReflection()->Swap(&attempt.reply(), &reply());
  set_provider(attempt.provider());
  reply_headers() = std::move(attempt.reply_headers());
  reply_attachments() = std::move(attempt.reply_attachments());
  End(std::move(outcome));
}

}  // namespace tandem
