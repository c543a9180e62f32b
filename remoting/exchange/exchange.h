#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "remoting/exchange/pending_calls.h"
#include "remoting/loop/handles.h"
#include "remoting/transport/channel_context.h"
#include "spi/base/short_mutex.h"

namespace tandem {

// Matches replies to calls, and ends those that get none: at their deadline, when they are
// cancelled, or when the exchange closes. One timer serves all calls and is set for the earliest,
// so a call that is answered in time never touches the loop. A subclass delivers the requests.
// Owner: shared by its user, who must call Close(), and by its loop until then. Threads: any.
class Exchange : public EventLoop::HandleOwner, public std::enable_shared_from_this<Exchange> {
 public:
  virtual ~Exchange() = default;

  // Call once, before anything else.
  void Open();
  // Fails the calls that are waiting, and all later ones.
  void Close();

  uint64_t NextId() { return next_id_.fetch_add(1, std::memory_order_relaxed); }

  // Null if the call has ended already, or was not sent on `connection`.
  PendingCallPtr Take(uint64_t id, const Connection* connection);

  // Ends a call that was never added or has been taken. It completes on another thread, or later.
  void Complete(PendingCallPtr call, absl::Status outcome);

  // Ends the call unless it has ended already.
  void End(uint64_t id, absl::Status outcome);

  // Who is being called, for messages.
  const std::string& peer() const { return peer_; }
  const ChannelSettings& settings() const { return context_->settings(); }
  const std::shared_ptr<EventLoop>& loop() const { return loop_; }
  const std::shared_ptr<ChannelContext>& context() const { return context_; }

 protected:
  using Lock = std::unique_lock<ShortMutex>;

  Exchange(std::string peer, std::shared_ptr<EventLoop> loop,
           std::shared_ptr<ChannelContext> context);

  uint64_t next_id() const { return next_id_.load(std::memory_order_relaxed); }

  // Locks `lock` and adds the call, which stays valid while the lock is held. If it cannot be
  // added, it is completed, the lock is released and the result is null.
  PendingCall* Add(PendingCallPtr call, Lock& lock);

  // Ends each call that `wanted` picks, under the lock, with what `outcome` says of it.
  void EndAll(absl::FunctionRef<bool(const PendingCall&)> wanted,
              absl::FunctionRef<absl::Status(const PendingCall&)> outcome);

  // Under the lock: a reason to turn a call down, and notice that one has left.
  virtual absl::Status Admit(const PendingCall& /*call*/) { return absl::OkStatus(); }
  virtual void OnRemoved(PendingCall& /*call*/) {}
  // On the loop.
  virtual void OnOpen() {}
  virtual void OnClose() {}

  const std::shared_ptr<EventLoop> loop_;
  const std::shared_ptr<ChannelContext> context_;

  ShortMutex mu_;
  PendingCalls calls_;   // guarded by mu_
  bool closed_ = false;  // guarded by mu_

 private:
  void CloseHandles() override;
  PendingCallPtr Remove(PendingCall& call);
  absl::Status TimedOut(const PendingCall& call) const;
  void ExpireCalls();

  const std::string peer_;
  std::atomic<uint64_t> next_id_{1};
  Deadline timer_due_ = kNever;  // guarded by mu_
  std::optional<Timer> timer_;   // the loop's
};

}  // namespace tandem
