#pragma once

#include <atomic>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "protocol/call/call_stream.h"
#include "remoting/exchange/exchange.h"

namespace tandem {

// Joins the two sides of a streaming call within one process, with the flow control of a wire. It
// has no thread: whoever writes, or makes room by reading, moves the messages.
// Owner: shared by both sides' streams, which it keeps in turn until Close(). Threads: any.
class StreamPipe : public std::enable_shared_from_this<StreamPipe> {
 public:
  struct End {
    std::shared_ptr<CallStream> stream;
    std::shared_ptr<Executor> pool = nullptr;  // for its coroutines, if not the consumer's
  };

  static absl::StatusOr<std::shared_ptr<StreamPipe>> Open(const End& consumer, const End& provider,
                                                          const Exchange& exchange);

  // Once the provider's stream has ended: gives the consumer the rest of the replies, then runs
  // `then`. That may be after this returns, on another thread.
  void Close(absl::AnyInvocable<void()> then);

 private:
  class Wire;

  void Pump();
  void MoveMessages();

  std::atomic<int> wakes_{0};  // Whoever raises it from zero pumps until it is zero again.
  std::atomic<bool> closing_{false};

  // The pumping thread's.
  std::shared_ptr<CallStream> consumer_;
  std::shared_ptr<CallStream> provider_;
  absl::AnyInvocable<void()> after_close_;
};

}  // namespace tandem
