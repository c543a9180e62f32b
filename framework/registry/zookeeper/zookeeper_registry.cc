#include "framework/registry/zookeeper/zookeeper_registry.h"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "framework/consumer/reference.h"
#include "framework/registry/zookeeper/layout.h"
#include "framework/registry/zookeeper/reconciler.h"
#include "framework/registry/zookeeper/settings.h"
#include "framework/registry/zookeeper/wakeup.h"
#include "spi/base/clock.h"
#include "spi/base/exception.h"
#include "spi/base/fork.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"

namespace tandem::zookeeper {
namespace {

// For the server to confirm the end of the session. Without that, it ends by its timeout.
constexpr absl::Duration kCloseWait = absl::Seconds(3);
// For the cache to reach the listeners once Sync() has given up.
constexpr absl::Duration kCacheWait = absl::Seconds(1);
// After one Sync() has waited in vain, those that follow at once do not, or a program with many
// consumers would take as many timeouts to start from the cache.
constexpr absl::Duration kNoWaiting = absl::Milliseconds(500);

absl::Status Closed() { return absl::FailedPreconditionError("the registry session is closed"); }

// Where other threads leave orders for the session's thread and wait for their effect.
// Owner: shared by the Session, its thread and, weakly, its leases. Threads: any.
class Desk : public std::enable_shared_from_this<Desk> {
 public:
  using Order = std::function<void(Reconciler&, uint64_t lease)>;

  Desk(Settings settings, std::shared_ptr<Logger> log)
      : settings_(std::move(settings)), log_(std::move(log)) {}

  const Settings& settings() const { return settings_; }
  bool connected() const { return connected_; }

  RegistrySession::Lease Place(Order order) {
    uint64_t lease = 0;
    wakeup_->Raise([&] {
      if (wakeup_->closing) return;
      lease = ++leases_given_;
      leases_.insert(lease);
      orders_.emplace_back(lease, std::move(order));
    });
    return {this, [desk = weak_from_this(), process = ProcessMark(), lease](void* /*desk*/) {
              if (process.inherited()) return;
              if (const std::shared_ptr<Desk> alive = desk.lock()) alive->Drop(lease);
            }};
  }

  // Turns a lease down. The next Sync() says why.
  RegistrySession::Lease Refuse(const absl::Status& why) {
    log_->Log(LogLevel::kError, settings_.name, ": ", why.message());
    const std::lock_guard lock(wakeup_->mu);
    refusal_.Update(why);
    return nullptr;
  }

  // Makes `listener` fall silent with its lease and with the session.
  template <class Value>
  std::function<void(const Value&)> Fenced(uint64_t lease,
                                           std::function<void(const Value&)> listener) {
    return [this, lease, listener = std::move(listener)](const Value& value) {
      CallOut(lease, [&] { listener(value); });
    };
  }

  void Run(const MakeStub& make_stub);
  absl::Status Sync();
  // Returns whether the caller may wait for the session's thread.
  bool Close();

 private:
  void Drop(uint64_t lease);
  // Runs code of the application, unless the session or the lease (0 for none) has ended.
  void CallOut(uint64_t lease, const std::function<void()>& call);

  const Settings settings_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
  std::atomic<bool> connected_{false};

  // All of these are guarded by wakeup_->mu.
  std::condition_variable progressed_;
  std::thread::id thread_;
  uint64_t leases_given_ = 0;
  std::set<uint64_t> leases_;
  std::vector<std::pair<uint64_t, Order>> orders_;
  bool calling_out_ = false;
  absl::Status refusal_;
  // Each wait in Sync() takes a ticket, and each pass answers those taken before it began.
  uint64_t tickets_ = 0;
  uint64_t passed_ = 0;
  uint64_t settled_ = 0;
  bool impatient_ = false;
  absl::Status outcome_;   // of the last pass that settled
  absl::Status obstacle_;  // of the last that did not
  Deadline no_waiting_until_;
};

void Desk::Drop(uint64_t lease) {
  wakeup_->Raise([&] {
    if (leases_.erase(lease) == 0 || wakeup_->closing) return;
    orders_.emplace_back(lease, &Reconciler::Drop);
  });
}

void Desk::CallOut(uint64_t lease, const std::function<void()>& call) {
  std::unique_lock lock(wakeup_->mu);
  if (wakeup_->closing || (lease != 0 && !leases_.contains(lease))) return;
  calling_out_ = true;
  lock.unlock();
  try {
    call();
  } catch (...) {
    log_->Log(LogLevel::kError, "a listener of the registry threw: ", DescribeCurrentException());
  }
  lock.lock();
  calling_out_ = false;
  progressed_.notify_all();
}

void Desk::Run(const MakeStub& make_stub) {
  NameThisThread("registry", 1);
  const auto fenced_make_stub = [&](const auto& service, std::string_view url) {
    absl::StatusOr<internal::Stub> stub = Closed();
    CallOut(0, [&] { stub = make_stub(service, url); });
    return stub;
  };
  Reconciler reconciler(settings_, fenced_make_stub, wakeup_, *log_);
  std::unique_lock lock(wakeup_->mu);
  thread_ = std::this_thread::get_id();
  while (!wakeup_->closing) {
    wakeup_->raised = false;
    auto orders = std::exchange(orders_, {});
    const uint64_t ticket = tickets_;
    const bool impatient = std::exchange(impatient_, false);
    lock.unlock();
    for (auto& [lease, order] : orders) std::exchange(order, nullptr)(reconciler, lease);
    const Reconciler::Progress progress = reconciler.Pass(impatient);
    lock.lock();

    if (wakeup_->closing) break;
    connected_ = progress.connected;
    (progress.settled ? outcome_ : obstacle_) = progress.status;
    if (orders_.empty()) {
      passed_ = ticket;
      if (progress.settled) settled_ = ticket;
    } else {  // a listener may have placed them, and they belong to the same Sync()
      impatient_ = impatient_ || impatient;
    }
    progressed_.notify_all();
    wakeup_->changed.wait_until(lock, Clock::ToSystem(progress.next),
                                [&] { return wakeup_->raised; });
  }
  // What listeners hold is released outside the lock.
  const auto unheard = std::exchange(orders_, {});
  lock.unlock();
}

absl::Status Desk::Sync() {
  std::unique_lock lock(wakeup_->mu);
  if (thread_ == std::this_thread::get_id()) {
    return absl::FailedPreconditionError("a listener of the registry cannot wait for it");
  }
  const auto await = [&](const uint64_t& answered, Deadline deadline) {
    const uint64_t ticket = ++tickets_;
    wakeup_->raised = true;
    wakeup_->changed.notify_all();
    progressed_.wait_until(lock, Clock::ToSystem(deadline),
                           [&] { return answered >= ticket || wakeup_->closing; });
    return ticket;
  };
  const bool waits = connected_ || Clock::now() >= no_waiting_until_;
  const uint64_t ticket = await(settled_, waits ? After(settings_.timeout) : Deadline());
  const absl::Status obstacle = obstacle_;
  if (settled_ < ticket && !wakeup_->closing) {
    impatient_ = true;
    await(passed_, After(kCacheWait));
    if (waits) no_waiting_until_ = After(kNoWaiting);
    if (!wakeup_->closing) {
      return absl::UnavailableError(Cat(settings_.name, " is not in step after timeout=",
                                        absl::ToInt64Milliseconds(settings_.timeout), ": ",
                                        obstacle.ok() ? "no answer" : obstacle.message()));
    }
  }
  if (wakeup_->closing) return Closed();
  absl::Status outcome = std::exchange(refusal_, absl::OkStatus());
  outcome.Update(outcome_);
  if (outcome.ok()) return outcome;
  return {outcome.code(), Cat(settings_.name, ": ", outcome.message())};
}

bool Desk::Close() {
  wakeup_->Raise([&] { wakeup_->closing = true; });
  std::unique_lock lock(wakeup_->mu);
  connected_ = false;
  progressed_.notify_all();
  if (thread_ == std::this_thread::get_id()) return false;
  progressed_.wait(lock, [&] { return !calling_out_; });
  return true;
}

// In a forked child it does nothing: the thread stayed in the parent, perhaps with the lock, and
// the socket is the parent's too.
class Session final : public RegistrySession {
 public:
  Session(Settings settings, std::shared_ptr<Logger> log)
      : desk_(std::make_shared<Desk>(std::move(settings), std::move(log))) {}
  ~Session() override { Close(); }

  absl::Status Start(MakeStub make_stub) {
    return thread_.Start(
        [desk = desk_, make_stub = std::move(make_stub)] { desk->Run(make_stub); });
  }

  Lease Register(const Url& provider) override {
    if (process_.inherited()) return nullptr;
    if (!IsNodeName(InterfaceOf(provider)) || provider.host().empty() || provider.port() == 0) {
      return desk_->Refuse(absl::InvalidArgumentError(
          Cat("cannot register ", Quote(provider.ToRedactedString()),
              ": it needs a host, a port and an interface without '/'")));
    }
    return desk_->Place([provider](Reconciler& reconciler, uint64_t lease) {
      reconciler.Register(lease, provider);
    });
  }

  Lease Subscribe(const Url& consumer, std::function<void(const Providers&)> listener) override {
    if (process_.inherited()) return nullptr;
    if (!IsNodeName(InterfaceOf(consumer))) {
      return desk_->Refuse(
          absl::InvalidArgumentError(Cat("interface=", Quote(InterfaceOf(consumer)),
                                         " is not allowed; it must be a name without '/'")));
    }
    absl::StatusOr<Discovery> discovery = Discovery::Read(consumer, desk_->settings().discovery);
    if (!discovery.ok()) return desk_->Refuse(discovery.status());
    return desk_->Place([desk = desk_.get(), consumer, discovery = *std::move(discovery),
                         listener = std::move(listener)](Reconciler& reconciler, uint64_t lease) {
      reconciler.Subscribe(lease, consumer, discovery, desk->Fenced(lease, listener));
    });
  }

  Lease WatchRule(std::string_view name,
                  std::function<void(const std::optional<std::string>&)> listener) override {
    if (process_.inherited()) return nullptr;
    return desk_->Place([desk = desk_.get(), name = std::string(name),
                         listener = std::move(listener)](Reconciler& reconciler, uint64_t lease) {
      reconciler.WatchRule(lease, name, desk->Fenced(lease, listener));
    });
  }

  absl::Status Sync() override {
    return process_.inherited() ? InheritedAcrossFork() : desk_->Sync();
  }

  bool connected() const override { return !process_.inherited() && desk_->connected(); }

  void Close() override {
    if (!process_.inherited() && desk_->Close()) thread_.Join(After(kCloseWait));
  }

 private:
  const ProcessMark process_;
  const std::shared_ptr<Desk> desk_;  // shared with the thread, which may end later
  const ThreadSet thread_;
};

class ZooKeeperRegistry final : public Registry {
 public:
  ZooKeeperRegistry(MakeStub make_stub, std::shared_ptr<Logger> log)
      : make_stub_(std::move(make_stub)), log_(std::move(log)) {}

  absl::StatusOr<std::shared_ptr<RegistrySession>> Connect(const Url& url) override {
    TANDEM_ASSIGN_OR_RETURN(Settings settings, Settings::Read(url));
    auto session = std::make_shared<Session>(std::move(settings), log_);
    TANDEM_RETURN_IF_ERROR(session->Start(make_stub_));
    return session;
  }

 private:
  const MakeStub make_stub_;
  const std::shared_ptr<Logger> log_;
};

}  // namespace
}  // namespace tandem::zookeeper

namespace tandem {

std::shared_ptr<Registry> MakeZooKeeperRegistry(MakeStub make_stub, std::shared_ptr<Logger> log) {
  return std::make_shared<zookeeper::ZooKeeperRegistry>(std::move(make_stub), std::move(log));
}

}  // namespace tandem
