#include "framework/discovery/session_thread.h"

#include "spi/base/exception.h"
#include "spi/base/fork.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"

namespace tandem::discovery {
namespace {

// For the cache to reach the listeners once Sync() has given up.
constexpr absl::Duration kCacheWait = absl::Seconds(1);
// After one Sync() has waited in vain, those that follow at once do not, or a program with many
// consumers would take as many timeouts to start from the cache.
constexpr absl::Duration kNoWaiting = absl::Milliseconds(500);

absl::Status Closed() { return absl::FailedPreconditionError("the registry session is closed"); }

}  // namespace

StoreContext SessionThread::Lend(decltype(StoreContext::refer) refer) {
  return {.wake =
              [weak = weak_from_this()] {
                const std::shared_ptr<SessionThread> self = weak.lock();
                if (self == nullptr) return;
                const std::lock_guard lock(self->mu_);
                self->Wake();
              },
          .closing = stop_.get_token(),
          .log =
              [log = log_](LogLevel level, std::string_view line) {
                level == LogLevel::kWarning ? log->WarnNoisy(line) : log->Log(level, line);
              },
          .refer =
              [this, refer = std::move(refer)](const auto& service, std::string_view url) {
                absl::StatusOr<internal::Stub> stub = Closed();
                RunUserCode(0, [&] { stub = refer(service, url); });
                return stub;
              }};
}

void SessionThread::Wake() {
  woken_ = true;
  wake_.notify_all();
}

RegistrySession::Lease SessionThread::Submit(Command command) {
  uint64_t lease = 0;
  if (const std::lock_guard lock(mu_); !closing_) {
    lease = ++leases_given_;
    leases_.insert(lease);
    commands_.emplace_back(lease, std::move(command));
    Wake();
  }
  return {this, [weak = weak_from_this(), process = ProcessMark(), lease](void* /*self*/) {
            if (process.inherited()) return;
            if (const std::shared_ptr<SessionThread> self = weak.lock()) self->Drop(lease);
          }};
}

RegistrySession::Lease SessionThread::Refuse(const absl::Status& why) {
  log_->Log(LogLevel::kError, name_, ": ", why.message());
  const std::lock_guard lock(mu_);
  refusal_.Update(why);
  return nullptr;
}

void SessionThread::Drop(uint64_t lease) {
  const std::lock_guard lock(mu_);
  if (leases_.erase(lease) == 0 || closing_) return;
  commands_.emplace_back(lease, &Reconciler::Drop);
  Wake();
}

void SessionThread::RunUserCode(uint64_t lease, const std::function<void()>& call) {
  std::unique_lock lock(mu_);
  if (closing_ || (lease != 0 && !leases_.contains(lease))) return;
  in_user_code_ = true;
  lock.unlock();
  try {
    call();
  } catch (...) {
    log_->Log(LogLevel::kError, "a listener of the registry threw: ", DescribeCurrentException());
  }
  lock.lock();
  in_user_code_ = false;
  progressed_.notify_all();
}

// A user's store may throw. That costs a lease or a pass, and not the process.
Reconciler::Progress SessionThread::Pass(Reconciler& reconciler, Commands commands,
                                         bool use_cache_now) {
  const auto thrown = [] {
    return absl::InternalError(Cat("its store threw: ", DescribeCurrentException()));
  };
  for (auto& [lease, command] : commands) {
    try {
      std::exchange(command, nullptr)(reconciler, lease);
    } catch (...) {
      Refuse(thrown());
    }
  }
  try {
    return reconciler.Pass(use_cache_now);
  } catch (...) {
    const absl::Status why = thrown();
    log_->WarnNoisy(name_, ": ", why.message());
    return {.status = why, .next = After(absl::Seconds(1))};
  }
}

void SessionThread::Run(DiscoveryContext context) {
  NameThisThread("registry", 1);
  Reconciler reconciler(std::move(context));
  std::unique_lock lock(mu_);
  thread_ = std::this_thread::get_id();
  while (!closing_) {
    woken_ = false;
    Commands commands = std::exchange(commands_, {});
    const uint64_t ticket = tickets_;
    const bool use_cache_now = std::exchange(use_cache_now_, false);
    lock.unlock();
    const Reconciler::Progress progress = Pass(reconciler, std::move(commands), use_cache_now);
    lock.lock();

    if (closing_) break;
    if (!connected_.exchange(progress.connected) || !progress.connected) on_connection_();
    blocker_ = absl::OkStatus();
    (progress.settled ? outcome_ : blocker_) = progress.status;
    if (commands_.empty()) {
      passed_ = ticket;
      if (progress.settled) settled_ = ticket;
    } else {  // a listener may have submitted them, and they belong to the same Sync()
      use_cache_now_ = use_cache_now_ || use_cache_now;
    }
    progressed_.notify_all();
    wake_.wait_until(lock, Clock::ToSystem(progress.next), [&] { return woken_; });
  }
  // What listeners hold is released outside the lock.
  const Commands unheard = std::exchange(commands_, {});
  lock.unlock();
}

absl::Status SessionThread::Sync() {
  std::unique_lock lock(mu_);
  if (thread_ == std::this_thread::get_id()) {
    return absl::FailedPreconditionError("a listener of the registry cannot wait for it");
  }
  const auto await = [&](const uint64_t& answered, Deadline deadline) {
    const uint64_t ticket = ++tickets_;
    Wake();
    progressed_.wait_until(lock, Clock::ToSystem(deadline),
                           [&] { return answered >= ticket || closing_; });
    return ticket;
  };
  const bool waits = connected_ || Clock::now() >= no_waiting_until_;
  const uint64_t ticket = await(settled_, waits ? After(timeout_) : Deadline());
  const absl::Status blocker = blocker_;
  if (settled_ < ticket && !closing_) {
    use_cache_now_ = true;
    await(passed_, After(kCacheWait));
    if (waits) no_waiting_until_ = After(kNoWaiting);
    if (!closing_) {
      return absl::UnavailableError(
          Cat(name_, " is not in sync after timeout=", absl::ToInt64Milliseconds(timeout_), ": ",
              blocker.ok() ? "no answer" : blocker.message()));
    }
  }
  if (closing_) return Closed();
  absl::Status outcome = std::exchange(refusal_, absl::OkStatus());
  outcome.Update(outcome_);
  if (outcome.ok()) return outcome;
  return {outcome.code(), Cat(name_, ": ", outcome.message())};
}

bool SessionThread::Close() {
  std::unique_lock lock(mu_);
  closing_ = true;
  connected_ = false;
  Wake();
  progressed_.notify_all();
  lock.unlock();
  stop_.request_stop();
  lock.lock();
  if (thread_ == std::this_thread::get_id()) return false;
  progressed_.wait(lock, [&] { return !in_user_code_; });
  return true;
}

}  // namespace tandem::discovery
