#include "framework/provider/batcher.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "protocol/call/call_context.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/early_replies.h"
#include "spi/pool/inbox.h"
#include "spi/pool/managed_executor.h"
#include "spi/pool/task.h"
#include "spi/timer/process_wide.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// How late a timer may fire.
constexpr std::chrono::milliseconds kTimerSlack(1);

absl::Status CheckWanted(const ServerCall& call, Deadline now) {
  if (call.cancellation().stop_requested()) return absl::CancelledError("the caller has gone");
  if (now < call.deadline()) return absl::OkStatus();
  return absl::DeadlineExceededError(
      Cat(call.method().full_name(), " was not run: its deadline passed before its batch began"));
}

Batcher::Settings WithLiveChanges(Batcher::Settings settings, const Executor& executor) {
  const auto* const inbox = dynamic_cast<const Inbox*>(&executor);
  const auto* const pool =
      dynamic_cast<const ManagedExecutor*>(inbox != nullptr ? &inbox->pool() : &executor);
  if (pool == nullptr) return settings;
  const auto [size, delay] = pool->batch_override();
  return {size.value_or(settings.size), delay ? absl::ToChronoNanoseconds(*delay) : settings.delay};
}

}  // namespace

// Runs a batch that is not full, if that is still due when it gets a thread.
class Batcher::Flush final : public internal::Runnable {
 public:
  explicit Flush(std::shared_ptr<Batcher> batcher) : batcher_(std::move(batcher)) {}

  void Run() noexcept override {
    Lock lock(batcher_->mu_);
    batcher_->flush_posted_ = false;
    if (batcher_->Due() > Clock::now()) return batcher_->Schedule(lock);
    batcher_->RunBatch(lock, [&] { replied_.emplace(); });
  }
  bool is_resumption() const noexcept override { return true; }

 private:
  const std::shared_ptr<Batcher> batcher_;
  std::optional<EarlyReplies::Mark> replied_;
};

absl::StatusOr<Batcher::Settings> Batcher::Settings::Read(
    const Url& url, const google::protobuf::MethodDescriptor& method) {
  ParameterReader reader(url, method.name());
  const Settings settings{.size = static_cast<size_t>(reader.Int("batch.size")),
                          .delay = absl::ToChronoNanoseconds(reader.Millis("batch.delay"))};
  TANDEM_RETURN_IF_ERROR(reader.status());
  return settings;
}

void Batcher::Add(ServerCall& call, Completion done, std::shared_ptr<Executor> pool) {
  call.OnDeferred();
  const Settings settings = WithLiveChanges(configured_, *pool);
  Lock lock(mu_);
  settings_ = settings;
  if (call.placement().arrival < last_end_) ++expected_;
  latest_start_ = std::min(latest_start_, LatestStart(call, Clock::now()));
  waiting_.push_back({&call, std::move(done), std::move(pool)});
  waiting_.size() >= settings_.size ? RunBatch(lock, [] {}) : Schedule(lock);
}

// A call gives up at most half of the time that its batch will not need.
Deadline Batcher::LatestStart(const ServerCall& call, Deadline now) const {
  return now + std::min(settings_.delay, ((call.deadline() - now - last_run_) / 2) - kTimerSlack);
}

Deadline Batcher::Due() const {
  if (waiting_.empty() || running_ > 0) return latest_start_;
  if (waiting_.size() >= expected_) return Deadline::min();
  return std::min(latest_start_, last_end_ + settings_.delay);
}

void Batcher::Schedule(Lock& lock) {
  const Deadline due = flush_posted_ ? kNever : Due();
  if (due <= Clock::now()) {
    flush_posted_ = true;
    const std::shared_ptr<Executor> pool = waiting_.front().pool;
    Task flush(std::make_unique<Flush>(shared_from_this()));
    lock.unlock();
    return SubmitOne(*pool, std::move(flush));
  }
  if (due < timer_due_) {
    timer_due_ = due;
    ProcessScheduler().RunAt(due, [weak = weak_from_this(), due] {
      const std::shared_ptr<Batcher> self = weak.lock();
      if (self == nullptr) return;
      Lock again(self->mu_);
      if (self->timer_due_ == due) self->timer_due_ = kNever;
      self->Schedule(again);
    });
  }
  lock.unlock();
}

void Batcher::RunBatch(Lock& lock, absl::FunctionRef<void()> before_replies) {
  const std::shared_ptr<Batcher> self = shared_from_this();
  std::vector<Member> members = std::exchange(waiting_, {});
  latest_start_ = kNever;
  ++running_;
  lock.unlock();

  const Deadline began = Clock::now();
  std::vector<internal::BatchedCall> calls;
  calls.reserve(members.size());
  for (Member& member : members) {
    absl::Status wanted = CheckWanted(*member.call, began);
    wanted.ok() ? calls.push_back({member.call}) : member.done(std::move(wanted));
  }
  std::erase_if(members, [](const Member& member) { return !member.done; });
  if (!calls.empty()) RunHandler(calls);

  lock.lock();
  --running_;
  if (!calls.empty()) {
    last_end_ = Clock::now();
    last_run_ = last_end_ - began;
    expected_ = calls.size() + waiting_.size();
  }
  Schedule(lock);
  before_replies();
  for (size_t i = 0; i < calls.size(); ++i) members[i].done(std::move(calls[i].status));
}

// What the handler calls has until the last of the deadlines. The status page charges the thread
// to the last call, which has it already if it filled the batch.
void Batcher::RunHandler(std::span<internal::BatchedCall> calls) const {
  Deadline last;
  for (const internal::BatchedCall& each : calls) last = std::max(last, each.call->deadline());
  const auto scope = std::make_shared<internal::CancelScope>(last, std::stop_token());
  const internal::ContextScope inside(internal::CallContext{.scope = scope});
  if (std::atomic<int>* const thread = calls.back().call->placement().thread) {
    thread->store(gettid(), std::memory_order_relaxed);
  }
  handler_(calls);
  scope->Close();
}

}  // namespace tandem
