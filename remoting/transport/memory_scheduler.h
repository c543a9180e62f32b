#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "remoting/loop/handles.h"
#include "remoting/transport/channel_context.h"
#include "remoting/transport/connection.h"

namespace tandem {

// Gets a port through a shortage of memory. It wakes the connections that wait, lends to those that
// need more before they can free any, in turn, and closes those whose peers hold memory and have
// stopped making progress. It polls, which costs the threads that free memory nothing, and sleeps
// while memory is plentiful.
// Owner: the server. Threads: the server's loop.
class MemoryScheduler {
 public:
  using Connections = std::vector<std::shared_ptr<Connection>>;

  MemoryScheduler(EventLoop& loop, ChannelContext& context, std::function<Connections()> all);

  // Has Connection::Resume() run once, when it can go on.
  void Add(std::shared_ptr<Connection> connection);
  // The budget is heavily used. `done` runs once it no longer is.
  void BeginReviews(std::function<void()> done);

 private:
  struct Loan {
    std::shared_ptr<Connection> borrower;
    Deadline granted;
    Deadline priority_until = {};  // at least, if it has priority
  };

  void Poll();
  void PassPriorityOn(Deadline now);
  void Review();
  void CloseStalled(const Connections& connections);
  void Close(Connection& connection, size_t bytes) const;

  ChannelContext& context_;
  const std::function<Connections()> all_;
  const size_t most_loans_;
  Connections waiting_;      // oldest first
  std::vector<Loan> loans_;  // the same
  absl::Duration pause_;     // until the next poll; zero if there is none
  uint32_t round_ = 0;       // of the last review
  Timer poll_timer_;
  Timer review_timer_;
  std::function<void()> reviews_done_;
};

}  // namespace tandem
