#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "framework/discovery/context.h"
#include "framework/discovery/reconciler.h"
#include "tandem/registry.h"

namespace tandem::discovery {

// Where other threads leave commands for a session's Reconciler, and wait for their effect.
// Owner: shared by the session, its thread and, weakly, its leases. Threads: any.
class SessionThread : public std::enable_shared_from_this<SessionThread> {
 public:
  using Command = std::function<void(Reconciler&, uint64_t lease)>;

  SessionThread(absl::Duration timeout, std::shared_ptr<Logger> log,
                std::function<void()> on_connection)
      : timeout_(timeout), log_(std::move(log)), on_connection_(std::move(on_connection)) {}

  // What its stores get. `refer` is not called once Close() has returned.
  StoreContext Lend(decltype(StoreContext::refer) refer);
  // For messages. It is set before anything else is called.
  void SetName(std::string name) { name_ = std::move(name); }

  // The body of the thread.
  void Run(DiscoveryContext context);

  RegistrySession::Lease Submit(Command command);
  // Refuses a lease. The next Sync() says why.
  RegistrySession::Lease Refuse(const absl::Status& why);

  // Wraps `listener` so that it is not called once its lease or the session has ended.
  template <class... Values>
  std::function<void(Values...)> WhileLeased(uint64_t lease,
                                             std::function<void(Values...)> listener) {
    return [this, lease, listener = std::move(listener)](Values... values) {
      RunUserCode(lease, [&] { listener(values...); });
    };
  }

  absl::Status Sync();
  bool connected() const { return connected_; }
  // Returns whether the caller may wait for the thread.
  bool Close();

 private:
  using Commands = std::vector<std::pair<uint64_t, Command>>;

  void Wake();  // needs mu_
  void Drop(uint64_t lease);
  // Runs code of the application, unless the session or the lease (0 for none) has ended.
  void RunUserCode(uint64_t lease, const std::function<void()>& call);
  Reconciler::Progress Pass(Reconciler& reconciler, Commands commands, bool use_cache_now);

  const absl::Duration timeout_;
  const std::shared_ptr<Logger> log_;
  const std::function<void()> on_connection_;
  std::string name_;
  std::stop_source stop_;
  std::atomic<bool> connected_{false};

  std::mutex mu_;  // guards the rest
  std::condition_variable wake_;
  bool woken_ = false;
  bool closing_ = false;
  std::thread::id thread_;
  uint64_t leases_given_ = 0;
  std::set<uint64_t> leases_;
  Commands commands_;
  bool in_user_code_ = false;
  absl::Status refusal_;

  // Each wait in Sync() takes a ticket, and each pass answers those taken before it began.
  std::condition_variable progressed_;
  uint64_t tickets_ = 0;
  uint64_t passed_ = 0;
  uint64_t settled_ = 0;
  bool use_cache_now_ = false;
  absl::Status outcome_;  // of the last pass that settled
  absl::Status blocker_;  // of the last that did not
  Deadline no_waiting_until_;
};

}  // namespace tandem::discovery
