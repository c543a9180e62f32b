#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "remoting/dispatch/message.h"
#include "remoting/transport/memory_budget.h"
#include "spi/base/clock.h"
#include "spi/timer/deadline_queue.h"

namespace tandem {

class Connection;
class Exchange;

// An attempt that waits for its reply. Whatever ends it takes it out of its exchange and so owns
// it, which is why it ends exactly once. It is then the message that completes the attempt: a
// protocol derives from it, and its Run() reads the reply or reports `outcome`.
class PendingCall : public Message, private DeadlineQueue::Entry {
 public:
  // For messages: what is being called, and how long the call was given.
  virtual std::string_view name() const = 0;
  virtual absl::Duration timeout() const = 0;

  // These two run under the exchange's lock, so they only queue a frame or post to the loop.
  // SendOn() says whether it has queued one.
  virtual bool SendOn(Connection& /*connection*/, const std::optional<MessageInfo>& /*info*/) {
    return false;
  }
  virtual void OnEnded() {}
  // On the loop: whether the request surely has not run, and SendOn() could send it again.
  virtual bool CanResend() { return false; }

  Deadline started;  // never later than now
  Deadline deadline = kNever;
  std::stop_token cancellation;
  size_t request_bytes = 0;
  Connection* sent_on = nullptr;
  std::optional<absl::Status> outcome;  // Set if it ended without a reply.
  bool one_way = false;                 // It ends as soon as it is on a connection.
  bool observed = true;  // False for the framework's own calls, which raise no channel event.
  bool never_ran = true;
  bool has_alternative = false;  // whether its consumer knows of another provider
  bool pooled = false;           // whether it will complete in its consumer's pool

  // What a large one holds while it waits to be sent, and again while it waits for its callback.
  struct Charge {
    std::shared_ptr<void> account_owner;
    MemoryCharge bytes;
  };
  std::optional<Charge> charge;

 private:
  friend class Exchange;
  friend class PendingCalls;

  struct Canceller {
    void operator()() const;
    std::shared_ptr<Exchange> exchange;
    uint64_t id;
  };

  std::unique_ptr<std::stop_callback<Canceller>> on_cancel_;
  PendingCall* next_in_bucket_ = nullptr;
};

using PendingCallPtr = std::unique_ptr<PendingCall, Message::Finisher>;

// Calls by id and by deadline. Ids are consecutive, so their low bits are a perfect hash.
// Not thread-safe; reads no clock.
class PendingCalls {
 public:
  ~PendingCalls();

  bool empty() const { return size_ == 0; }

  void Add(PendingCallPtr call);
  PendingCall* Find(uint64_t id);
  PendingCallPtr Take(PendingCall& call);

  // A call whose deadline is no later than `now`, if there is one. The caller must take it.
  PendingCall* NextExpired(Deadline now) {
    return static_cast<PendingCall*>(deadlines_.PopExpired(now));
  }
  Deadline NextExpiry() const { return deadlines_.NextExpiry(); }

  // Oldest first.
  std::vector<PendingCall*> Select(absl::FunctionRef<bool(const PendingCall&)> wanted) const;

 private:
  // What points to the call `id`, or would.
  PendingCall*& LinkTo(uint64_t id);

  std::vector<PendingCall*> buckets_ =
      std::vector<PendingCall*>(4);  // own their calls; a power of two
  size_t size_ = 0;
  DeadlineQueue deadlines_;
};

}  // namespace tandem
