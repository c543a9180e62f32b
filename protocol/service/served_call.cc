#include "protocol/service/served_call.h"

#include <mutex>

#include "protocol/call/guard.h"
#include "protocol/call/token.h"
#include "protocol/message/message_cache.h"
#include "remoting/transport/connection.h"
#include "spi/base/recycler.h"

namespace tandem {
namespace {

// A request of many parts is built and freed several times faster on an arena. A reply stays off
// it, or moving one into it would be a copy.
constexpr size_t kLargeMessage = 1024;

std::unique_ptr<google::protobuf::Arena> NewArena() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = 4 * 1024;
  options.max_block_size = 64 * 1024;
  options.block_alloc = AllocateRecycled;
  options.block_dealloc = Recycle;
  return std::make_unique<google::protobuf::Arena>(options);
}

}  // namespace

Refusal RefusalOfRequest(const absl::Status& why) {
  if (absl::IsCancelled(why)) return Refusal::kExpired;
  if (absl::IsUnimplemented(why)) return Refusal::kNotFound;
  return absl::IsResourceExhausted(why) ? Refusal::kTooLarge : Refusal::kUnreadable;
}

google::protobuf::Message& ServedCall::Prepare(size_t request_bytes) {
  google::protobuf::Message* request = nullptr;
  if (request_bytes >= kLargeMessage) {
    arena_ = NewArena();
    request = codec().request_prototype().New(arena_.get());
  } else {
    owned_request_ = TakeCachedMessage(codec().request_prototype());
    request = owned_request_.get();
  }
  owned_reply_ = TakeCachedMessage(codec().reply_prototype());
  method_ = target_.route->method;
  request_ = request;
  reply_ = owned_reply_.get();
  return *request;
}

void ServedCall::NoteReplySize(size_t bytes) { small_reply_ = bytes < kLargeMessage; }

absl::Status ServedCall::ParseWithin(Connection& connection, MemoryCharge& charge,
                                     absl::FunctionRef<absl::Status(ParseBudget&)> read) {
  // What it holds already bounds a request that does no more than double.
  ParseBudget budget(connection, charge, 2 * charge.bytes(), &expansion_);
  absl::Status parsed = CatchAsStatus([&] { return read(budget); });
  out_of_room_ = budget.out_of_room();
  postponed = out_of_room_ && !connection.closed();
  small_request_ = arena_ == nullptr && !budget.significant();
  return budget.status().ok() ? parsed : budget.status();
}

bool ServedCall::Authenticate() {
  const std::optional<std::string>& token = target_.endpoint->token();
  unparsed_ = token && !ShowsToken(attachments(), *token);
  return !unparsed_;
}

void ServedCall::Run() noexcept {
  if (cancellation_.stop_requested()) {
    return Refuse(Refusal::kExpired, absl::CancelledError("the caller has gone"));
  }
  if (const absl::Status parsed = Parse(); !parsed.ok()) {
    expansion_.reset();
    arena_.reset();
    owned_request_.reset();
    if (postponed) return;
    return Refuse(out_of_room_ ? Refusal::kNoMemory : RefusalOfRequest(parsed), parsed);
  }
  const Deadline now = tandem::Clock::now();
  if (const absl::Status admitted = target_.route->admission->Enter({arrival_, now, deadline_});
      !admitted.ok()) [[unlikely]] {
    return Refuse(absl::IsDeadlineExceeded(admitted) ? Refusal::kExpired : Refusal::kLimited,
                  admitted);
  }
  target_.route->observer.BeginServing(*this, observed_, arrival_, now, info.bytes);
  holds_.store(2, std::memory_order_relaxed);
  const RunningScope running(observed_.slot);
  target_.endpoint->invoker().Invoke(
      *this, [this](const absl::Status& status) noexcept { Complete(status); });
  observed_.suspended = holds_.load(std::memory_order_relaxed) > 1;
}

ServerCall::Placement ServedCall::placement() const {
  const std::shared_ptr<Executor>& pool = target_.route->executor;
  return {pool != nullptr ? &pool : nullptr,
          observed_.slot != nullptr ? &observed_.slot->thread : nullptr, arrival_};
}

bool ServedCall::Retain() {
  holds_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

std::shared_ptr<internal::CancelScope> ServedCall::cancel_scope() const {
  const std::lock_guard lock(scope_mu_);
  if (scope_ == nullptr && !answered_) {
    scope_ = std::make_shared<internal::CancelScope>(deadline_, cancellation());
  }
  return scope_;
}

void ServedCall::OnDeferred() {
  deferred_ = true;
  early_replies_ = EarlyReplies::OfThisThread();
}

void ServedCall::Complete(const absl::Status& status) {
  {
    const std::lock_guard lock(scope_mu_);
    answered_ = true;
    if (scope_ != nullptr) scope_->Close();
  }
  const absl::StatusCode code = Answer(status);
  if (code != absl::StatusCode::kOk) {
    outcome_ = code == status.code() ? status : absl::Status(code, "the reply could not be sent");
  }
  if (deferred_ && holds_.load(std::memory_order_acquire) > 1) {
    published_ = true;
    if (early_replies_ != nullptr) early_replies_->Add();
    const Deadline now = tandem::Clock::now();
    target_.route->observer.Report(*this, observed_, outcome_, now);
    target_.route->admission->Leave({arrival_, observed_.began, deadline_}, now);
    Publish();
  }
  Finish();
}

void ServedCall::Refuse(Refusal reason, const absl::Status& why) {
  // The method was only a guess if the group or the path turns out not to be exported.
  if (target_.route != nullptr && reason != Refusal::kNotFound) {
    target_.route->observer.Refused(*this, reason, why, arrival_, [&] {
      RequestDeadline();  // A protocol that has yet to read the attachments does so now.
      method_ = target_.route->method;
      request_ = &codec().request_prototype();
    });
  }
  if (reason != Refusal::kExpired) return AnswerRefusal(reason, why);
  Answer(why);
}

void ServedCall::Finish() noexcept {
  if (holds_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  if (began()) {
    const Deadline now = tandem::Clock::now();
    target_.route->observer.End(*this, observed_, outcome_, now);
    if (!published_) target_.route->admission->Leave({arrival_, observed_.began, deadline_}, now);
  }
  expansion_.reset();  // The connection, and its budget, may go with the subclass.
  if (!published_) {
    Publish();
  } else if (early_replies_ != nullptr) {
    early_replies_->Remove();
  }
  if (small_request_ && began()) {
    CacheMessage(codec().request_prototype(), std::move(owned_request_));
  }
  if (small_reply_ && began() && outcome_.ok()) {
    CacheMessage(codec().reply_prototype(), std::move(owned_reply_));
  }
  delete this;
}

void ServedCall::FoldReplyHeaders() {
  for (const auto& [key, value] : reply_headers()) {
    if (!reply_attachments().Get(key)) reply_attachments().Set(key, value);
  }
}

}  // namespace tandem
