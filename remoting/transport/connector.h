#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "remoting/loop/handles.h"
#include "remoting/transport/socket.h"
#include "spi/base/clock.h"

namespace tandem {

// One attempt to reach a host without blocking: resolves its name afresh, then tries its addresses
// in turn, each with an equal share of the time that is left. Destroying it cancels the attempt.
// Threads: the loop's.
class Connector {
 public:
  // Runs once, never inside the constructor, and may destroy the Connector.
  using Done = absl::AnyInvocable<void(absl::StatusOr<Socket>)>;

  Connector(std::shared_ptr<EventLoop> loop, const std::string& host, int port,
            absl::Duration timeout, Done done);
  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;

 private:
  class Resolver;

  void Resolve(const std::string& host);
  void OnResolved(absl::StatusOr<std::vector<SocketAddress>> found);
  void TryNextAddress();
  absl::Status Dial(const SocketAddress& address);
  void OnWritable();
  void Finish(absl::StatusOr<Socket> result);

  const std::shared_ptr<EventLoop> loop_;
  const int port_;
  const absl::Duration timeout_;
  const Deadline deadline_;
  Done done_;

  std::shared_ptr<Connector*> awaiting_name_;  // its look-up watches this, and may outlive it
  std::vector<SocketAddress> addresses_;
  size_t next_ = 0;
  absl::Status error_;  // what to report if the timer fires with no address left
  Socket socket_;
  std::optional<SocketWatch> watch_;
  Timer timer_;
};

}  // namespace tandem
