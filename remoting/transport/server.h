#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "remoting/loop/handles.h"
#include "remoting/loop/loop_group.h"
#include "remoting/transport/connection.h"
#include "remoting/transport/memory_scheduler.h"
#include "remoting/transport/socket.h"
#include "spi/base/gate.h"

namespace tandem {

// A listening port and its connections.
// Owner: shared by its loop, until it has drained, and by its connections. Threads: any.
class Server final : public Connection::Owner,
                     public EventLoop::HandleOwner,
                     public std::enable_shared_from_this<Server> {
 public:
  using CodecFactory = std::function<std::unique_ptr<Codec>()>;

  // What becomes of a connection beyond `accepts`.
  enum class Admission : uint8_t {
    kRefuse,
    // The longest idle one is closed instead, and the process's last descriptors may be used. For a
    // server that has one loop and is never drained.
    kEvictIdle,
  };

  // Accepting pauses while this many `connected` and `disconnected` events wait for a thread.
  static constexpr int kLifecycleEventLimit = 16'384;
  // How long a connection must be silent after the goodbye before it counts as drained.
  static constexpr absl::Duration kQuietPeriod = absl::Milliseconds(500);

  // `running` is held until the server has drained.
  static absl::StatusOr<std::shared_ptr<Server>> Start(Socket listener,
                                                       std::shared_ptr<LoopGroup> loops,
                                                       std::shared_ptr<ChannelContext> context,
                                                       CodecFactory make_codec, Gate::Pass running,
                                                       Admission admission);

  // Gives up the port before it returns, says goodbye to every peer and goes on serving them. Once
  // no call is running and all are silent, or at the deadline, it closes their connections.
  void Drain(Deadline deadline);

  const std::string& address() const { return address_; }
  const MemoryBudget& memory() const { return context_->memory(); }
  size_t connections() {
    const std::lock_guard lock(mu_);
    return connections_.size();
  }

 private:
  Server() = default;

  void OnAwaitsMemory(Connection& connection) override;
  void OnClosed(Connection& connection, const absl::Status& why) override;
  void CloseHandles() override;

  void Listen();
  void OnAcceptable();
  absl::Status AcceptWaiting(int most);
  void Serve(Socket socket);
  void EvictIdle();
  void OnHeavyMemoryUse();
  void CheckDrained(Deadline deadline);
  std::vector<std::shared_ptr<Connection>> Connections();

  // Set by Start().
  std::string address_;
  std::shared_ptr<LoopGroup> loops_;
  std::shared_ptr<EventLoop> loop_;
  std::shared_ptr<ChannelContext> context_;
  CodecFactory make_codec_;
  Admission admission_ = Admission::kRefuse;

  // The loop's.
  std::optional<SocketWatch> watch_;
  std::optional<Timer> timer_;
  std::optional<MemoryScheduler> memory_scheduler_;
  Gate::Pass running_;
  bool said_goodbye_ = false;
  int quiet_checks_ = 0;

  std::atomic<bool> reviewing_{false};  // whether the scheduler knows of a heavy use

  std::mutex accept_mu_;
  Socket listener_;        // guarded by accept_mu_
  bool draining_ = false;  // guarded by accept_mu_

  std::mutex mu_;
  absl::flat_hash_map<Connection*, std::shared_ptr<Connection>> connections_;  // guarded by mu_
};

}  // namespace tandem
