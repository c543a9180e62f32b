#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "framework/registry/nacos/connection.h"
#include "framework/registry/nacos/login.h"
#include "framework/registry/nacos/messages.h"
#include "framework/registry/nacos/settings.h"
#include "spi/base/clock.h"
#include "tandem/discovery.h"

namespace tandem::nacos {

// Keeps a connection to one of the servers, and makes requests on it with a login's token.
//
// A connection that has failed stays open until its successor has registered the same, so that a
// reset or a slow server does not unlist our providers.
//
// Owner: the store. Threads: the store's.
class NacosClient {
 public:
  NacosClient(const NacosSettings& settings, const StoreContext& context);

  // Does what is due without waiting for the network, and returns when more will be. While
  // `handing_over`, some entry is listed only by an earlier connection.
  Deadline Poll(bool handing_over);

  // OK while there is a connection.
  const absl::Status& status() const { return status_; }
  // How many there have been. It rises only in Poll().
  uint64_t epoch() const { return epoch_; }

  // Blocks, and returns only a successful reply. kUnavailable means that the connection is gone.
  absl::StatusOr<ServerMessage> Call(const ClientMessage& request);
  Pushes TakePushes() { return status_.ok() ? connection_->TakePushes() : Pushes(); }

 private:
  const Url& server() const { return settings_.servers[server_]; }

  void Connect();
  void NoteSetUp();
  void NoteFailure(const NacosConnection::State& state);
  size_t NextServer(const std::optional<Url>& reset) const;

  const NacosSettings& settings_;
  const StoreContext& context_;
  Login login_;

  size_t server_ = 0;
  // By server, while it cannot be dialled. New ones would each log that.
  std::map<size_t, Stubs> stubs_;
  std::unique_ptr<NacosConnection> connection_;
  absl::Status status_ = absl::UnavailableError("no server has answered yet");
  uint64_t epoch_ = 0;
  Deadline due_;  // to connect, to give up the set-up, or to check the health
  Deadline disconnected_since_ = Clock::now();
  bool told_of_failure_ = false;  // since the last connection was set up

  std::unique_ptr<NacosConnection> predecessor_;
  bool handing_over_ = false;
  Deadline close_predecessor_ = kNever;
};

}  // namespace tandem::nacos
