#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "remoting/exchange/client.h"
#include "remoting/loop/loop_group.h"
#include "remoting/transport/channel_context.h"
#include "remoting/transport/server.h"
#include "spi/base/gate.h"
#include "spi/base/weak_map.h"
#include "spi/meter/meters.h"
#include "spi/pool/builtin_pools.h"
#include "spi/pool/executor_repository.h"
#include "tandem/extension.h"

namespace tandem {

// What the protocols of one application have in common below the level of calls: loops, pools,
// servers and clients. Owner: the application. Threads: any.
class Transporter {
 public:
  Transporter(const ExtensionRegistry& extensions, ThreadSet threads,
              std::shared_ptr<BuiltinPools> pools, std::shared_ptr<ChannelHandler> observer,
              std::shared_ptr<Logger> log);

  // Serves on `listener`. Events other than requests run on `pool`.
  absl::StatusOr<std::shared_ptr<Server>> Serve(Socket listener, const ChannelSettings& settings,
                                                std::shared_ptr<Executor> pool,
                                                Server::CodecFactory make_codec);

  // The client for `url`: one that is open already if address and settings are equal, unless the
  // URL asks for `connections` of its own.
  absl::StatusOr<std::shared_ptr<ExchangeClient>> Connect(const Url& url, int default_port,
                                                          const Link::CodecFactory& make_codec);

  // The pieces of a client, for a protocol that has no connections.
  absl::StatusOr<std::shared_ptr<ChannelContext>> NewClientContext(const Url& url, int port);
  absl::StatusOr<std::shared_ptr<EventLoop>> NextLoop(const ChannelSettings& settings);

  // DrainServers() waits for the calls that have come through this.
  const std::shared_ptr<SharedPass>& local_calls() const { return local_calls_; }

  // How many are open, for servers by their address.
  std::map<std::string, size_t> ServerConnections();
  size_t ClientConnections();
  std::vector<MemoryFigures> ServerMemory();

  // The steps of a stop, in order. The first two return how many servers, or connections, were
  // still open at the deadline.
  size_t DrainServers(Deadline deadline);
  size_t CloseClients(Deadline deadline);
  void StopLoops();

  const ExtensionRegistry& extensions() const { return extensions_; }
  ExecutorRepository& executors() { return executors_; }
  Meters& meters() const { return *meters_; }
  const std::shared_ptr<Logger>& log() const { return log_; }

 private:
  // Loops that run handlers themselves are kept apart, so that they delay no pooled port or client.
  using GroupKey = std::tuple<Side, int, bool>;

  std::shared_ptr<LoopGroup> GroupFor(const ChannelSettings& settings);
  std::shared_ptr<ChannelContext> NewContext(const ChannelSettings& settings,
                                             std::shared_ptr<Executor> pool);
  std::shared_ptr<MemoryBudget> MemoryFor(const ChannelSettings& settings);

  const ExtensionRegistry& extensions_;
  const ThreadSet threads_;
  const std::shared_ptr<BuiltinPools> pools_;
  const std::shared_ptr<ChannelHandler> observer_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Meters> meters_;
  ExecutorRepository executors_;
  Gate running_servers_;
  const std::shared_ptr<SharedPass> local_calls_ =
      std::make_shared<SharedPass>(running_servers_.Enter());
  Gate channels_;

  std::mutex mu_;  // guards the rest
  WeakMap<GroupKey, LoopGroup> groups_;
  // Those of the default size serve whatever comes next, and so stay.
  std::vector<std::shared_ptr<LoopGroup>> default_groups_;
  WeakMap<Server*, Server> servers_;
  WeakMap<std::string, ExchangeClient> clients_;
  WeakMap<size_t, MemoryBudget> consumer_memory_;  // by its limit
  uint64_t private_clients_ = 0;
  bool draining_ = false;
  bool stopped_ = false;
};

}  // namespace tandem
