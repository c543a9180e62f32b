#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "remoting/loop/handles.h"
#include "spi/base/busy_poll.h"
#include "spi/base/clock.h"
#include "spi/base/short_mutex.h"

namespace tandem {

class Connection;

// Lets a thread that makes one blocking call after another read its own replies, which saves a
// wake-up of the loop in each. While the lease is out, the loop watches the socket only for its
// end. It goes back as soon as anything else happens: another call, other bytes, a reply that takes
// more than a millisecond, or 10 ms without one. So a caller never does the loop's work.
// Owner: a consumer's connection without TLS. Threads: as each method says.
class ReadLease {
 public:
  ReadLease(Connection& connection, int fd) : connection_(connection), fd_(fd) {}

  // Replaces the millisecond for the whole process, since an instrumented call can take longer.
  static void SetPatienceForTesting(std::chrono::milliseconds patience);

  bool out() const { return out_.load(); }

  // Any thread, after it has sent the request `id`. `waits` if that thread blocks for the reply.
  void NoteCall(uint64_t id, bool waits);

  // The rest is the loop's. NoteRead() comes before the bytes' messages are dispatched, with the
  // time since the read before.
  void NoteRead(size_t bytes, Clock::duration pause);
  // Returns the bytes that a caller has read and could not use.
  std::string End();

 private:
  void Await(uint64_t id);
  void Recall();
  void Review();

  Connection& connection_;
  const int fd_;
  std::atomic<int> streak_{0};  // of lone blocking calls
  std::atomic<bool> out_{false};
  std::unique_ptr<Timer> timer_;  // the loop's
  BusyPoll poll_;                 // the waiting caller's

  ShortMutex mu_;  // guards the rest, and the socket's input and the codec while the lease is out
  bool waiting_ = false;  // whether a caller is watching the socket
  bool used_ = false;     // since the last review
  bool recalled_ = false;
  std::string unread_;
};

}  // namespace tandem
