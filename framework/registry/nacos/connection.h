#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "framework/registry/nacos/messages.h"
#include "framework/registry/nacos/payload.tandem.h"
#include "framework/registry/nacos/settings.h"
#include "spi/base/thread_set.h"
#include "tandem/discovery.h"

namespace tandem::nacos {

// The consumers of Nacos's two methods. They share a TCP connection with each other alone, since
// that is how Nacos knows a client. It is made at the first call, and closes with the last copy.
struct Stubs {
  static absl::StatusOr<Stubs> Refer(const StoreContext& context, const Url& grpc_server);

  wire::RequestConsumer unary;
  wire::BiRequestStreamConsumer stream;
};

// What the server has pushed since it was last asked.
struct Pushes {
  std::map<ServiceName, ServiceInfo> services;  // the newest of each
  std::set<ConfigName> configs;                 // without tenants
};

// One connection as Nacos sees it: set up once, and gone with all that was registered on it.
// A thread of its own sets it up and then answers pushes, and wakes the store at each event.
//
// A failure is final. Should `stubs` dial again, the server would answer 301, which is one too.
//
// Owner: the client. Threads: the store's.
class NacosConnection {
 public:
  struct State {
    bool set_up = false;
    absl::Status failure = {};      // kUnavailable. It stays open and answers pushes even so.
    bool unreachable = false;       // whether it failed to dial
    std::optional<Url> reset = {};  // where the server has asked us to go, which may be empty
  };

  NacosConnection(Stubs stubs, const NacosSettings& settings, const StoreContext& context);
  NacosConnection(const NacosConnection&) = delete;
  NacosConnection& operator=(const NacosConnection&) = delete;
  ~NacosConnection();

  State state() const;
  Pushes TakePushes();

  // Once it is set up. Blocks, and returns only a successful reply. kUnavailable is a failure of
  // the connection.
  absl::StatusOr<ServerMessage> Call(const ClientMessage& request, const std::string& token);
  // Does not block. The connection fails unless the server answers in time.
  void CheckHealth();

 private:
  class SharedState;

  absl::Status SetUpAndListen();
  absl::StatusOr<ServerMessage> Send(const ClientMessage& request, const std::string& token,
                                     CallOptions options);

  const Stubs stubs_;
  const NacosSettings& settings_;
  const std::shared_ptr<SharedState> shared_;  // shared with health checks, which may end later
  std::string client_ip_;                      // the thread's, until it is set up
  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> on_closing_;
  const ThreadSet thread_;
};

}  // namespace tandem::nacos
