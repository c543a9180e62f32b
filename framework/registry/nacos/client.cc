#include "framework/registry/nacos/client.h"

#include <algorithm>
#include <utility>

#include "framework/cluster/random.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

constexpr absl::Duration kSetupTimeout = absl::Seconds(5);
constexpr absl::Duration kHealthCheckPeriod = absl::Seconds(5);
constexpr absl::Duration kOverlap = absl::Seconds(3);

// A restarted server has no instances, and a Java consumer that asks it before we are back drops
// its providers. So attempts hardly back off for as long as a restart may take.
constexpr absl::Duration kRestartTime = absl::Minutes(2);
constexpr absl::Duration kShortPause = absl::Milliseconds(250);
constexpr absl::Duration kLongPause = absl::Seconds(1);

}  // namespace

// Processes begin with different servers, to spread over them.
NacosClient::NacosClient(const NacosSettings& settings, const StoreContext& context)
    : settings_(settings),
      context_(context),
      login_(settings, context),
      server_(RandomBelow(settings.servers.size())) {}

Deadline NacosClient::Poll(bool handing_over) {
  handing_over_ = handing_over;
  if (connection_ != nullptr) {
    const NacosConnection::State state = connection_->state();
    if (!state.failure.ok()) {
      NoteFailure(state);
    } else if (state.set_up && !status_.ok()) {
      NoteSetUp();
    }
  }
  if (predecessor_ == nullptr || !status_.ok() || handing_over_) {
    close_predecessor_ = kNever;
  } else if (close_predecessor_ == kNever) {
    close_predecessor_ = After(kOverlap);
  } else if (close_predecessor_ <= Clock::now()) {
    predecessor_.reset();
    close_predecessor_ = kNever;
  }
  if (context_.closing.stop_requested()) return kNever;

  if (due_ <= Clock::now()) {
    if (connection_ == nullptr) {
      Connect();
    } else if (status_.ok()) {
      connection_->CheckHealth();
      due_ = After(kHealthCheckPeriod);
    } else {
      NoteFailure({.failure = absl::UnavailableError(
                       Cat(server().Address(), " has not acknowledged the connection"))});
    }
  }
  return std::min(due_, close_predecessor_);
}

void NacosClient::Connect() {
  if (!stubs_.contains(server_)) {
    const absl::StatusOr<Stubs> stubs =
        Stubs::Refer(context_, Url(server()).SetPort(server().port() + settings_.grpc_port_offset));
    if (!stubs.ok()) {
      return NoteFailure({.failure = absl::UnavailableError(stubs.status().message())});
    }
    stubs_.emplace(server_, *stubs);
  }
  connection_ = std::make_unique<NacosConnection>(stubs_.at(server_), settings_, context_);
  due_ = After(kSetupTimeout);
}

void NacosClient::NoteSetUp() {
  if (std::exchange(told_of_failure_, false)) {
    context_.log(LogLevel::kInfo, Cat("connected to Nacos at ", server().Address()));
  }
  stubs_.clear();
  status_ = absl::OkStatus();
  ++epoch_;
  due_ = After(kHealthCheckPeriod);
}

void NacosClient::NoteFailure(const NacosConnection::State& state) {
  const Deadline now = Clock::now();
  if (!context_.closing.stop_requested() && !std::exchange(told_of_failure_, true)) {
    context_.log(
        state.reset ? LogLevel::kInfo : LogLevel::kWarning,
        Cat("Nacos at ", server().Address(), ": ", state.failure.message(), "; trying again"));
  }
  // A connection that ends as soon as it is set up does not reset the backoff.
  const bool had_served = status_.ok() && now > After(kLongPause, disconnected_since_);
  if (status_.ok()) {
    if (predecessor_ == nullptr || !handing_over_) predecessor_ = std::move(connection_);
    disconnected_since_ = now;
  }
  connection_.reset();
  if (!state.unreachable) stubs_.erase(server_);
  status_ = state.failure;
  server_ = NextServer(state.reset);

  const absl::Duration pause =
      now < After(kRestartTime, disconnected_since_) ? kShortPause : kLongPause;
  due_ = had_served ? now : After(pause * (50 + RandomBelow(51)) / 100, now);
}

// As in Java, a server can send us only to one that the address names.
size_t NacosClient::NextServer(const std::optional<Url>& reset) const {
  for (size_t i = 0; reset && i < settings_.servers.size(); ++i) {
    const Url& each = settings_.servers[i];
    if (each.host() == reset->host() && (each.port() == reset->port() || reset->port() == 0)) {
      return i;
    }
  }
  return (server_ + 1) % settings_.servers.size();
}

absl::StatusOr<ServerMessage> NacosClient::Call(const ClientMessage& request) {
  TANDEM_RETURN_IF_ERROR(status_);
  TANDEM_RETURN_IF_ERROR(connection_->state().failure);
  const auto send = [&] { return connection_->Call(request, login_.Token(server())); };
  absl::StatusOr<ServerMessage> reply = send();
  if (absl::IsPermissionDenied(reply.status()) && login_.Renew(server())) reply = send();
  if (absl::IsPermissionDenied(reply.status())) return login_.Explain(reply.status());
  if (reply.ok()) login_.NoteAccepted();
  return reply;
}

}  // namespace tandem::nacos
