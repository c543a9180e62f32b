#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "remoting/transport/codec.h"
#include "spi/base/clock.h"

namespace tandem {

class Exchange;

// Sends a request that is more than a frame, because the connection's codec must take part.
class Carrier {
 public:
  // These two may run under the exchange's lock, so they only post to the loop.
  virtual void Start(std::shared_ptr<Connection> connection, std::optional<MessageInfo> info) = 0;
  // The call has ended.
  virtual void Abandon() = 0;

  // On the loop: whether the request surely has not run, and Start() could send it again.
  virtual bool CanResend() = 0;

 protected:
  ~Carrier() = default;
};

// A call that waits for its reply. Whatever ends it takes it out of its exchange and so owns it,
// which is why it ends exactly once. It is then the message that completes the call: a protocol
// derives from it, and its Run() reads the reply or reports `outcome`.
class PendingCall : public Message {
 public:
  // For messages: what is being called, and how long the call was given.
  virtual std::string_view name() const = 0;
  virtual absl::Duration timeout() const = 0;

  Deadline deadline = kNever;
  std::stop_token cancellation;
  bool one_way = false;  // It ends as soon as it is on a connection.
  bool observed = true;  // False for the framework's own calls, which raise no channel event.
  std::string frame;     // The request, until it is sent.
  std::shared_ptr<Carrier> carrier;  // Or what sends it.
  size_t request_bytes = 0;
  Connection* sent_on = nullptr;
  bool never_ran = true;
  std::optional<absl::Status> outcome;  // Set if it ended without a reply.

 private:
  friend class Exchange;
  friend class PendingCalls;

  struct Canceller {
    void operator()() const;
    std::shared_ptr<Exchange> exchange;
    uint64_t id;
  };
  using Slots = std::map<Deadline, PendingCall*>;

  std::unique_ptr<std::stop_callback<Canceller>> on_cancel_;
  Slots::iterator slot_;
  PendingCall* previous_ = nullptr;
  PendingCall* next_ = nullptr;
};

using PendingCallPtr = std::unique_ptr<PendingCall, Message::Finisher>;

// Calls by id and by deadline. Those that expire in the same millisecond are chained in one slot,
// so taking a call out costs the same however many there are. Not thread-safe; reads no clock.
class PendingCalls {
 public:
  void Add(PendingCallPtr call);
  PendingCall* Find(uint64_t id) const;
  PendingCallPtr Take(PendingCall& call);

  // A call whose deadline is no later than `now`, if there is one.
  PendingCall* FindExpired(Deadline now) const;
  // When FindExpired() will next find one.
  Deadline NextExpiry() const { return slots_.empty() ? kNever : slots_.begin()->first; }

  // Oldest first.
  std::vector<PendingCall*> Select(absl::FunctionRef<bool(const PendingCall&)> wanted) const;

 private:
  absl::flat_hash_map<uint64_t, PendingCallPtr> by_id_;
  PendingCall::Slots slots_;
};

}  // namespace tandem
