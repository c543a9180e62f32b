#include "framework/registry/zookeeper/reconnector.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"

namespace tandem::zookeeper {
namespace {

// The C client renews all its watches in one request. Beyond 1 MiB the server closes each
// connection on it, yet keeps the session alive. A new session sets them one by one.
constexpr int kMostRapidReconnects = 5;
constexpr absl::Duration kRapidReconnectWindow = absl::Seconds(5);
// A server that has lost its data rejects the old session without saying that it has expired. A
// new session costs little: it takes over the old one's nodes, which stay until then.
constexpr absl::Duration kReconnectWait = absl::Seconds(4);
// Each dial shuffles the servers, so a few refusals do not show that all are down.
constexpr int kMostQuietRefusals = 8;

// The addresses as the C client takes them, and the error of the first server that has none.
using Addresses = std::pair<std::string, absl::Status>;

Addresses LookUp(const std::vector<Url>& servers, int flags) {
  std::set<std::string> all;
  absl::Status error;
  for (const Url& server : servers) {
    addrinfo hints{};
    hints.ai_flags = flags;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int code = getaddrinfo(server.host().c_str(), nullptr, &hints, &found); code != 0) {
      error.Update(absl::UnavailableError(
          Cat("cannot resolve ", Quote(server.host()), ": ", gai_strerror(code))));
      continue;
    }
    for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
      std::array<char, NI_MAXHOST> host{};
      if (getnameinfo(one->ai_addr, one->ai_addrlen, host.data(), host.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0) {
        all.insert(Cat(host.data(), ":", server.port()));
      }
    }
    freeaddrinfo(found);
  }
  std::string list = absl::StrJoin(all, ",");
  // The C client moves on two places after a failure. In a list of even length it would miss half
  // the servers, and the end at which it pauses.
  if (!all.empty() && all.size() % 2 == 0) list += Cat(",", *all.begin());
  return {list, error};
}

absl::Status NoConnection() { return absl::UnavailableError("no connection"); }

}  // namespace

struct Reconnector::Lookup {
  bool done = false;  // guarded by Wakeup::mu, and final once set
  Addresses addresses;
};

Reconnector::Reconnector(const Settings& settings, std::shared_ptr<Wakeup> wakeup, LogSink log)
    : settings_(settings),
      wakeup_(std::move(wakeup)),
      log_(std::move(log)),
      outage_reason_(NoConnection()) {
  if (auto [list, error] = LookUp(settings_.servers, AI_NUMERICHOST); error.ok()) {
    addresses_ = std::move(list);
    next_lookup_ = kNever;
  }
}

Deadline Reconnector::Poll() {
  if (client_ != nullptr) NoteState();
  if (connected_) return kNever;
  Resolve();
  if (client_ != nullptr && Clock::now() >= give_up_) {
    // Besides expiry, this gets past a server that is silent or has lost its data.
    if (last_confirmed_ == 0) ReportOutage(NoConnection());
    client_.reset();
  }
  if (client_ == nullptr && !addresses_.empty() && Clock::now() >= next_dial_) Dial();

  const Deadline lookup = lookup_ == nullptr ? next_lookup_ : kNever;
  if (client_ != nullptr) return std::min(lookup, give_up_);
  return addresses_.empty() ? lookup : std::min(lookup, next_dial_);
}

void Reconnector::NoteState() {
  const ZkClient::State state = client_->state();
  const bool was_connected = std::exchange(connected_, state.connected && !state.ended);
  CountConnections(state.connections);
  if (state.ended) {
    log_(LogLevel::kWarning, Cat(settings_.name, " has ended the session; starting a new one"));
    outage_logged_ = true;
    client_.reset();
  } else if (!connected_ && rapid_reconnects_ >= kMostRapidReconnects) {
    // Without a connection the old session is not ended, so its nodes stay until they are replaced.
    log_(LogLevel::kWarning,
         Cat(settings_.name, " keeps closing the connection; starting a new session"));
    outage_logged_ = true;
    client_.reset();
  } else if (connected_ && std::exchange(last_confirmed_, connections_) != connections_) {
    client_->ConfigureSocket();
    failed_dials_ = 0;
    refused_dials_ = 0;
    lookups_.Reset();
    outage_reason_ = NoConnection();
    log_(std::exchange(outage_logged_, false) ? LogLevel::kInfo : LogLevel::kDebug,
         Cat("connected to ", settings_.name));
  } else if (was_connected && !connected_) {
    give_up_ = After(std::min(settings_.session, kReconnectWait));
    ReportOutage(absl::UnavailableError("the connection was lost"));
  }
}

void Reconnector::CountConnections(int connections) {
  const int added = connections - std::exchange(connections_, connections);
  if (Clock::now() >= rapid_until_) rapid_reconnects_ = 0;
  if (added == 0) return;
  rapid_reconnects_ += added;
  rapid_until_ = After(kRapidReconnectWindow);
}

void Reconnector::Resolve() {
  if (lookup_ == nullptr) {
    if (Clock::now() < next_lookup_) return;
    lookup_ = std::make_shared<Lookup>();
    const auto finish = [lookup = lookup_, wakeup = wakeup_](Addresses addresses) {
      wakeup->Raise([&] { *lookup = {.done = true, .addresses = std::move(addresses)}; });
    };
    const absl::Status started = ThreadSet().Start([finish, servers = settings_.servers] {
      NameThisThread("zk-resolve", 1);
      finish(LookUp(servers, 0));
    });
    if (!started.ok()) finish({"", started});
    return;
  }
  if (const std::lock_guard lock(wakeup_->mu); !lookup_->done) return;
  const auto [list, error] = std::exchange(lookup_, nullptr)->addresses;
  lookups_.Fail();
  next_lookup_ = lookups_.at();
  if (list.empty()) {
    ReportOutage(error);
  } else if (list != addresses_) {
    if (!error.ok()) log_(LogLevel::kWarning, Cat(settings_.name, ": ", error.message()));
    addresses_ = list;
    outage_reason_ = NoConnection();
    client_.reset();
  }
}

void Reconnector::Dial() {
  next_dial_ = After(absl::Milliseconds(250));
  auto client = ZkClient::Open(addresses_, settings_.digest, settings_.session, wakeup_);
  if (absl::IsUnavailable(client.status()) && ++refused_dials_ <= kMostQuietRefusals) return;
  if (!client.ok()) return ReportOutage(client.status());
  client_ = *std::move(client);
  connections_ = 0;
  last_confirmed_ = 0;
  rapid_reconnects_ = 0;
  // Each client shuffles the servers, and would wait most of a session for one that is silent.
  give_up_ = After(absl::Seconds(2 + std::min(failed_dials_++, 3)));
}

void Reconnector::ReportOutage(absl::Status why) {
  outage_reason_ = std::move(why);
  if (std::exchange(outage_logged_, true)) return;
  log_(LogLevel::kWarning, Cat(settings_.name, " is unavailable: ", outage_reason_.message()));
}

}  // namespace tandem::zookeeper
