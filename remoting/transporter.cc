#include "remoting/transporter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_join.h"
#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// Everything that tells one client from another.
struct ClientSettings {
  static absl::StatusOr<ClientSettings> Read(const Url& url, const ChannelSettings& channel) {
    ClientSettings settings;
    settings.channel = channel;
    TANDEM_ASSIGN_OR_RETURN(settings.pool, PoolSettings::Read(url, {.type = "cached"}));
    ParameterReader reader(url);
    settings.sharing = reader.Choice("share.threadpool", "false");
    TANDEM_RETURN_IF_ERROR(reader.status());
    return settings;
  }

  std::string Fingerprint() const {
    return Cat(absl::StrJoin(channel.effective, "&", absl::PairFormatter("=")), " ", sharing, " ",
               pool.Fingerprint());
  }

  ChannelSettings channel;
  PoolSettings pool;
  std::string sharing;
};

}  // namespace

Transporter::Transporter(const ExtensionRegistry& extensions, ThreadSet threads,
                         std::shared_ptr<BuiltinPools> pools,
                         std::shared_ptr<ChannelHandler> observer, std::shared_ptr<Logger> log)
    : extensions_(extensions),
      threads_(std::move(threads)),
      pools_(std::move(pools)),
      observer_(std::move(observer)),
      log_(std::move(log)),
      meters_(std::make_shared<Meters>()),
      executors_(extensions, pools_->spare(), log_) {}

std::shared_ptr<LoopGroup> Transporter::GroupFor(const ChannelSettings& settings) {
  const bool provider = settings.side == Side::kProvider;
  const bool runs_handlers =
      (provider ? settings.plan.request : settings.plan.reply) == RunOn::kIoThread;
  const std::lock_guard lock(mu_);
  const GroupKey key(settings.side, settings.io_threads, runs_handlers);
  if (std::shared_ptr<LoopGroup> group = groups_.Find(key)) return group;
  auto group = std::make_shared<LoopGroup>(threads_, provider ? "io-server" : "io-client",
                                           settings.io_threads);
  if (stopped_) group->Stop();
  groups_.Set(key, group);
  if (settings.io_threads == DefaultIoThreads()) default_groups_.push_back(group);
  return group;
}

absl::StatusOr<std::shared_ptr<EventLoop>> Transporter::NextLoop(const ChannelSettings& settings) {
  return GroupFor(settings)->Next();
}

std::shared_ptr<ChannelContext> Transporter::NewContext(const ChannelSettings& settings,
                                                        std::shared_ptr<Executor> pool) {
  const DispatchPlan& plan = settings.plan;
  const bool serial = std::ranges::count(std::array{plan.connection, plan.request, plan.reply,
                                                    plan.sent, plan.caught},
                                         RunOn::kSerial) > 0;
  return std::make_shared<ChannelContext>(
      settings,
      AllChannelHandler::Parts{.side = settings.side,
                               .plan = plan,
                               .pool = std::move(pool),
                               .serial = serial ? pools_->NewSerialExecutor() : nullptr,
                               .observer = observer_,
                               .log = log_,
                               .channels = channels_},
      MemoryFor(settings), meters_);
}

// Each port has its own. Consumers share one, or their bound would grow with their providers.
std::shared_ptr<MemoryBudget> Transporter::MemoryFor(const ChannelSettings& settings) {
  if (settings.side == Side::kProvider) return std::make_shared<MemoryBudget>(settings.memory);
  const std::lock_guard lock(mu_);
  std::shared_ptr<MemoryBudget> memory = consumer_memory_.Find(settings.memory);
  if (memory == nullptr) {
    consumer_memory_.Set(settings.memory, memory = std::make_shared<MemoryBudget>(settings.memory));
  }
  return memory;
}

absl::StatusOr<std::shared_ptr<Server>> Transporter::Serve(Socket listener,
                                                           const ChannelSettings& settings,
                                                           std::shared_ptr<Executor> pool,
                                                           Server::CodecFactory make_codec) {
  std::shared_ptr<LoopGroup> loops = GroupFor(settings);
  std::shared_ptr<ChannelContext> context = NewContext(settings, std::move(pool));
  const std::lock_guard lock(mu_);
  if (draining_) return absl::FailedPreconditionError("the application has shut down");
  TANDEM_ASSIGN_OR_RETURN(
      std::shared_ptr<Server> server,
      Server::Start(std::move(listener), std::move(loops), std::move(context),
                    std::move(make_codec), running_servers_.Enter(), Server::Admission::kRefuse));
  servers_.Set(server.get(), server);
  return server;
}

absl::StatusOr<std::shared_ptr<ChannelContext>> Transporter::NewClientContext(const Url& url,
                                                                              int port) {
  TANDEM_ASSIGN_OR_RETURN(const ChannelSettings channel,
                          ChannelSettings::Read(url, Side::kConsumer, extensions_));
  TANDEM_ASSIGN_OR_RETURN(const ClientSettings settings, ClientSettings::Read(url, channel));
  PoolKey key{Side::kConsumer, port, settings.channel.effective.at("dispatcher")};
  std::string name = Cat(port);
  if (settings.sharing == "true") {
    key.port = PoolKey::kEveryPort;
    name = "shared";
  } else if (settings.sharing == "false") {
    key.scope += Cat(" ", url.host());
    name = Url(url).SetPort(port).Address();
  }
  TANDEM_ASSIGN_OR_RETURN(
      std::shared_ptr<Executor> pool,
      executors_.Acquire({key, settings.pool, url, {{Cat("consumer:", name), "consumer"}}}));
  return NewContext(settings.channel, std::move(pool));
}

absl::StatusOr<std::shared_ptr<ExchangeClient>> Transporter::Connect(
    const Url& url, int default_port, const Link::CodecFactory& make_codec) {
  const int port = url.has_port() ? url.port() : default_port;
  if (url.host().empty() || port == 0) {
    return absl::InvalidArgumentError(Cat(Quote(url.ToRedactedString()),
                                          " needs the provider's host and a port from 1 to 65535"));
  }
  ParameterReader reader(url);
  const int own_links = reader.Int("connections");
  const int shared_links = reader.Int("shareconnections");
  TANDEM_RETURN_IF_ERROR(reader.status());
  // Made before the look-up, because a user's ThreadPool must not run under the lock.
  TANDEM_ASSIGN_OR_RETURN(const auto context, NewClientContext(url, port));
  TANDEM_ASSIGN_OR_RETURN(const ClientSettings settings,
                          ClientSettings::Read(url, context->settings()));
  const std::shared_ptr<LoopGroup> loops = GroupFor(settings.channel);

  const std::lock_guard lock(mu_);
  const std::string key =
      own_links > 0 ? Cat(++private_clients_)
                    : Cat(url.scheme(), " ", url.host(), " ", port, " ", shared_links, " ",
                          settings.Fingerprint(), " ", reader.Text("connection.group"));
  if (std::shared_ptr<ExchangeClient> client = clients_.Find(key)) return client;
  std::vector<std::shared_ptr<Link>> links(own_links > 0 ? own_links : shared_links);
  for (std::shared_ptr<Link>& link : links) {
    TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<EventLoop> loop, loops->Next());
    link = std::make_shared<Link>(url, port, std::move(loop), context, make_codec);
  }
  for (const auto& link : links) link->Open();
  auto client = std::make_shared<ExchangeClient>(std::move(links));
  clients_.Set(key, client);
  return client;
}

std::map<std::string, size_t> Transporter::ServerConnections() {
  std::unique_lock lock(mu_);
  const std::vector<std::shared_ptr<Server>> servers = servers_.LiveValues();
  lock.unlock();
  std::map<std::string, size_t> counts;
  for (const auto& server : servers) counts[server->address()] += server->connections();
  return counts;
}

std::vector<MemoryFigures> Transporter::ServerMemory() {
  std::unique_lock lock(mu_);
  const std::vector<std::shared_ptr<Server>> servers = servers_.LiveValues();
  lock.unlock();
  std::vector<MemoryFigures> all;
  for (const auto& server : servers) {
    const MemoryBudget& memory = server->memory();
    all.push_back({.address = server->address(),
                   .spent = static_cast<size_t>(std::max<ptrdiff_t>(memory.spent(), 0)),
                   .limit = static_cast<size_t>(memory.limit()),
                   .waiting = memory.waiting(),
                   .refused = memory.refusals()});
  }
  return all;
}

size_t Transporter::ClientConnections() {
  std::unique_lock lock(mu_);
  const std::vector<std::shared_ptr<ExchangeClient>> clients = clients_.LiveValues();
  lock.unlock();
  size_t count = 0;
  for (const auto& client : clients) count += client->connections();
  return count;
}

size_t Transporter::DrainServers(Deadline deadline) {
  std::unique_lock lock(mu_);
  draining_ = true;
  const std::vector<std::shared_ptr<Server>> servers = servers_.LiveValues();
  lock.unlock();
  local_calls_->Close();
  for (const auto& server : servers) server->Drain(deadline);
  return running_servers_.AwaitEmpty(deadline);
}

size_t Transporter::CloseClients(Deadline deadline) {
  std::unique_lock lock(mu_);
  const std::vector<std::shared_ptr<ExchangeClient>> clients = clients_.LiveValues();
  lock.unlock();
  for (const auto& client : clients) client->Close();
  return channels_.AwaitEmpty(deadline);
}

void Transporter::StopLoops() {
  const std::lock_guard lock(mu_);
  stopped_ = true;
  for (const auto& group : groups_.LiveValues()) group->Stop();
}

}  // namespace tandem
