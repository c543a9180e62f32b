#include "framework/registry/nacos/connection.h"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/streams.h"

namespace tandem::nacos {
namespace {

using wire::Payload;

// Java's.
constexpr absl::Duration kCheckTimeout = absl::Seconds(3);
constexpr absl::Duration kUnacknowledgedSetup = absl::Milliseconds(100);

// What may wait for the store's thread. More fails the connection, so that all is read afresh.
constexpr size_t kMaxPushedBytes = 4 * kMaxMessageBytes;
constexpr size_t kBytesPerPush = 1024;

Payload Pack(const ClientMessage& message, const std::string& client_ip) {
  Payload payload;
  payload.mutable_metadata()->set_type(message.type);
  payload.mutable_metadata()->set_client_ip(client_ip);
  payload.mutable_body()->set_json(message.json);
  return payload;
}

absl::StatusOr<ServerMessage> Unpack(Payload payload) {
  return ParseServerMessage(payload.metadata().type(),
                            std::move(*payload.mutable_body()->mutable_json()));
}

absl::StatusOr<ServerMessage> UnpackReply(absl::StatusOr<Payload> payload) {
  if (!payload.ok()) return absl::UnavailableError(payload.status().message());
  TANDEM_ASSIGN_OR_RETURN(ServerMessage reply, Unpack(*std::move(payload)));
  TANDEM_RETURN_IF_ERROR(reply.status());
  return reply;
}

// The server names a connection "<time>_<our address>_<our port>".
std::string AddressIn(const std::string& connection_id) {
  const std::vector<std::string> parts = absl::StrSplit(connection_id, absl::MaxSplits('_', 3));
  return parts.size() == 3 ? parts[1] : "";
}

size_t CostOf(const ServiceInfo& info) {
  return kBytesPerPush + info.text->size() + info.hosts.size() * sizeof(std::string_view);
}

}  // namespace

absl::StatusOr<Stubs> Stubs::Refer(const StoreContext& context, const Url& grpc_server) {
  static std::atomic<uint64_t> groups{0};
  Url url = grpc_server;
  url.SetScheme("tri")
      .Set("connection.group", Cat("nacos-", ++groups))
      .Set("iothreads", "1")  // or each new connection would start another, up to one for each core
      .Set("reference.filter", "-default")  // the application's are not meant for its registry
      .Set("alive", "100")                  // or health checks would keep a pool's thread for good
      .Set("lazy", "true")
      .Set("reconnect", "false")
      .Set("silence.timeout", "0")
      .Set("payload", Cat(kMaxMessageBytes));
  TANDEM_ASSIGN_OR_RETURN(const auto unary,
                          context.Refer<wire::RequestConsumer>(url.SetPath("Request").ToString()));
  TANDEM_ASSIGN_OR_RETURN(const auto stream, context.Refer<wire::BiRequestStreamConsumer>(
                                                 url.SetPath("BiRequestStream").ToString()));
  return Stubs{.unary = unary, .stream = stream};
}

// What other threads leave for the store's. Threads: any.
class NacosConnection::SharedState {
 public:
  explicit SharedState(std::function<void()> wake) : wake_(std::move(wake)) {}

  State state() const {
    const std::lock_guard lock(mu_);
    return state_;
  }

  Pushes TakePushes() {
    const std::lock_guard lock(mu_);
    pushed_bytes_ = 0;
    return std::exchange(pushes_, {});
  }

  void NoteSetUp() {
    Change([&] { state_.set_up = true; });
  }

  void Fail(const absl::Status& why, bool unreachable = false) {
    Change([&] {
      state_.failure = absl::UnavailableError(why.message());
      state_.unreachable = unreachable;
    });
  }

  void Reset(const ServerMessage& request) {
    Change([&] {
      state_.failure = absl::UnavailableError("the server has asked for a new connection");
      state_.reset.emplace().SetHost(request.server_ip);
      state_.reset->SetPort(static_cast<uint16_t>(request.server_port));
    });
  }

  void Add(ServerMessage push) {
    if (!push.service_info && push.changed_configs.empty()) return;
    Change([&] {
      if (push.service_info) Add(*std::move(push.service_info));
      for (const ConfigName& config : push.changed_configs) {
        if (!pushes_.configs.insert(config).second) continue;
        pushed_bytes_ += kBytesPerPush + config.group.size() + config.data_id.size();
      }
      if (pushed_bytes_ <= kMaxPushedBytes) return;
      state_.failure = absl::UnavailableError(
          Cat("over ", kMaxPushedBytes, " bytes of its pushes were waiting to be read"));
    });
  }

 private:
  void Change(absl::FunctionRef<void()> change) {
    {
      const std::lock_guard lock(mu_);
      if (!state_.failure.ok()) return;
      change();
    }
    wake_();
  }

  void Add(ServiceInfo info) {
    const auto [place, is_new] = pushes_.services.try_emplace(info.service);
    ServiceInfo& kept = place->second;
    if (!is_new && info.last_ref_time < kept.last_ref_time) return;
    if (!is_new) pushed_bytes_ -= CostOf(kept);
    pushed_bytes_ += CostOf(info);
    kept = std::move(info);
  }

  const std::function<void()> wake_;

  mutable std::mutex mu_;  // guards the rest
  State state_;
  Pushes pushes_;
  size_t pushed_bytes_ = 0;
};

NacosConnection::NacosConnection(Stubs stubs, const NacosSettings& settings,
                                 const StoreContext& context)
    : stubs_(std::move(stubs)),
      settings_(settings),
      shared_(std::make_shared<SharedState>(context.wake)),
      on_closing_(context.closing, [this] { stop_.request_stop(); }) {
  const absl::Status started = thread_.Start([this] {
    NameThisThread("nacos", 1);
    shared_->Fail(SetUpAndListen());
  });
  if (!started.ok()) shared_->Fail(started);
}

NacosConnection::~NacosConnection() {
  stop_.request_stop();
  thread_.Join(kNever);
}

NacosConnection::State NacosConnection::state() const { return shared_->state(); }

Pushes NacosConnection::TakePushes() { return shared_->TakePushes(); }

// Returns why it has ended.
absl::Status NacosConnection::SetUpAndListen() {
  bool unreachable = false;
  const absl::StatusOr<ServerMessage> check =
      Send({.type = "ServerCheckRequest"}, /*token=*/"",
           CallOptions().SetTimeout(kCheckTimeout).KeepNeverRan(unreachable));
  if (!check.ok() && unreachable) {
    shared_->Fail(absl::UnavailableError(Cat("its gRPC port: ", check.status().message())),
                  unreachable);
  }
  TANDEM_RETURN_IF_ERROR(check.status());
  client_ip_ = AddressIn(check->connection_id);

  const DuplexStream<Payload, Payload> stream = stubs_.stream.requestBiStream(
      CallOptions().SetTimeout(absl::InfiniteDuration()).SetCancellation(stop_.get_token()));
  stream.Write(Pack(SetupRequest(settings_.application), client_ip_));
  if (!check->acknowledges_setup) {
    absl::SleepFor(kUnacknowledgedSetup);
    shared_->NoteSetUp();
  }

  while (std::optional<Payload> payload = stream.Read()) {
    TANDEM_ASSIGN_OR_RETURN(ServerMessage push, Unpack(*std::move(payload)));
    if (push.type == "SetupAckRequest") {
      shared_->NoteSetUp();
      continue;
    }
    const Payload answer = Pack(AnswerTo(push), client_ip_);
    push.type == "ConnectResetRequest" ? shared_->Reset(push) : shared_->Add(std::move(push));
    stream.Write(answer);
  }
  const absl::Status ended = stream.Finish();
  return ended.ok() ? absl::UnavailableError("the server has ended the connection") : ended;
}

absl::StatusOr<ServerMessage> NacosConnection::Send(const ClientMessage& request,
                                                    const std::string& token, CallOptions options) {
  Payload payload = Pack(request, client_ip_);
  auto& headers = *payload.mutable_metadata()->mutable_headers();
  headers["app"] = settings_.application;
  if (!token.empty()) headers["accessToken"] = token;
  return UnpackReply(stubs_.unary.request(payload, options.SetCancellation(stop_.get_token())));
}

// A request that timed out may yet take effect after a later one, so it too ends the connection.
absl::StatusOr<ServerMessage> NacosConnection::Call(const ClientMessage& request,
                                                    const std::string& token) {
  absl::StatusOr<ServerMessage> reply =
      Send(request, token, CallOptions().SetTimeout(settings_.timeout));
  if (absl::IsUnavailable(reply.status())) shared_->Fail(reply.status());
  return reply;
}

void NacosConnection::CheckHealth() {
  stubs_.unary.request(
      Pack({.type = "HealthCheckRequest"}, client_ip_),
      CallOptions().SetTimeout(kCheckTimeout).SetCancellation(stop_.get_token()),
      [shared = shared_](absl::StatusOr<Payload> payload) {
        const absl::Status health = UnpackReply(std::move(payload)).status();
        if (!absl::IsUnavailable(health)) return;
        shared->Fail(absl::UnavailableError(Cat("the health check failed: ", health.message())));
      });
}

}  // namespace tandem::nacos
