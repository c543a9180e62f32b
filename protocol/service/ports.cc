#include "protocol/service/ports.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>
#include <vector>

#include "protocol/service/table_exporter.h"
#include "remoting/transport/sniffer.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

constexpr int kLastPort = 65535;

}  // namespace

// The protocols of one port: for each family, its services and its codec. Threads: any.
class Ports::PortProtocols {
 public:
  const std::shared_ptr<ExportTable>& table(Family family) { return state_of(family).table; }

  void Open(Family family, const CodecFactory& make_codec) {
    const std::lock_guard lock(mu_);
    state_of(family).make_codec = make_codec;
  }

  // Only a dubbo:// consumer connects and says nothing. Where just one family is served, its codec
  // tells other peers that they are wrong.
  std::unique_ptr<Codec> Choose(std::string_view first_bytes) {
    const std::lock_guard lock(mu_);
    const bool like_dubbo = first_bytes.empty() || first_bytes.starts_with('\xDA');
    const bool dubbo =
        state_of(Family::kDubbo).make_codec && (like_dubbo || !state_of(Family::kHttp).make_codec);
    const FamilyState& chosen = state_of(dubbo ? Family::kDubbo : Family::kHttp);
    return chosen.make_codec(first_bytes, chosen.table);
  }

 private:
  struct FamilyState {
    const std::shared_ptr<ExportTable> table = std::make_shared<ExportTable>();
    CodecFactory make_codec;  // guarded by mu_
  };

  FamilyState& state_of(Family family) { return families_[static_cast<size_t>(family)]; }

  std::mutex mu_;
  std::array<FamilyState, 2> families_;
};

class Ports::PortExporter final : public TableExporter {
 public:
  PortExporter(Ports& ports, Port& port, Family family, Url url)
      : TableExporter(url.SetPort(port.number), port.protocols->table(family), port.settings.plan,
                      ports.transporter_),
        ports_(ports),
        port_(port) {}
  ~PortExporter() override {
    Withdraw();
    ports_.Release(port_);
  }

 private:
  Ports& ports_;
  Port& port_;
};

// The port is bound first, since pools are named after it, but accepts last: a consumer that is
// waiting for a restarted provider must not get in before the service does.
absl::StatusOr<std::unique_ptr<Exporter>> Ports::Export(const Url& url, int default_port,
                                                        std::shared_ptr<Service> service,
                                                        Family family,
                                                        const CodecFactory& make_codec) {
  TANDEM_ASSIGN_OR_RETURN(const ChannelSettings settings,
                          ChannelSettings::Read(url, Side::kProvider, transporter_.extensions()));
  TANDEM_ASSIGN_OR_RETURN(Port* const port, Acquire(url, default_port, settings));
  auto exporter = std::make_unique<PortExporter>(*this, *port, family, url);
  TANDEM_RETURN_IF_ERROR(exporter->Serve(exporter->url(), std::move(service)));
  port->protocols->Open(family, make_codec);
  TANDEM_RETURN_IF_ERROR(EnsureServing(*port, exporter->endpoint()));
  return exporter;
}

absl::StatusOr<Ports::Port*> Ports::Acquire(const Url& url, int default_port,
                                            const ChannelSettings& settings) {
  ParameterReader reader(url);
  const int retries = reader.Int("port.retries");
  TANDEM_RETURN_IF_ERROR(reader.status());
  if (url.host().empty()) {
    return absl::InvalidArgumentError(
        Cat(Quote(url.ToRedactedString()), " needs a host to listen on; 0.0.0.0 means every one"));
  }
  const int first = url.has_port() ? url.port() : default_port;
  const int last = first == 0 ? 0 : std::min(first + retries, kLastPort);
  TANDEM_ASSIGN_OR_RETURN(std::vector<SocketAddress> addresses,
                          SocketAddress::Resolve(url.host(), first));

  // The next address of a name is tried only if this machine cannot use the one before at all.
  absl::StatusOr<Port*> port;
  for (SocketAddress& address : addresses) {
    for (int number = first; number <= last; ++number) {
      address.set_port(number);
      port = JoinOrBind(address, settings);
      if (!absl::IsAlreadyExists(port.status())) break;
    }
    if (!absl::IsUnavailable(port.status())) break;
  }
  if (port.ok() || absl::IsInvalidArgument(port.status())) return port;
  return absl::UnavailableError(Cat(
      "cannot listen on ", Url(url).SetPort(first).Address(), last > first ? Cat(" to ", last) : "",
      ": ", port.status().message(),
      absl::IsAlreadyExists(port.status()) ? "; choose another port or raise port.retries=" : ""));
}

absl::StatusOr<Ports::Port*> Ports::JoinOrBind(SocketAddress address,
                                               const ChannelSettings& settings) {
  const std::lock_guard lock(mu_);
  auto entry = ports_.find(address.ToString());
  if (entry == ports_.end()) {
    TANDEM_ASSIGN_OR_RETURN(Socket listener, Socket::Listen(address));
    address = listener.LocalAddress();
    entry = ports_
                .emplace(address.ToString(), Port{.address = address.ToString(),
                                                  .number = address.port(),
                                                  .settings = settings,
                                                  .protocols = std::make_shared<PortProtocols>(),
                                                  .listener = std::move(listener)})
                .first;
  }
  Port& port = entry->second;
  for (const auto& [key, value] : settings.effective) {
    if (const std::string& in_use = port.settings.effective.at(key); in_use != value) {
      return absl::InvalidArgumentError(Cat(key, "=", value, " conflicts with ", key, "=", in_use,
                                            " of the services already on ", port.address,
                                            "; it belongs to the port, so they must agree"));
    }
  }
  ++port.users;
  return &port;
}

absl::Status Ports::EnsureServing(Port& port, const Endpoint& first) {
  const std::lock_guard lock(mu_);
  if (port.server != nullptr) return absl::OkStatus();
  if (!port.listener) return absl::UnavailableError(Cat("cannot serve on ", port.address));
  TANDEM_ASSIGN_OR_RETURN(
      port.server,
      transporter_.Serve(
          std::move(port.listener), port.settings, first.port_pool(), [protocols = port.protocols] {
            return std::make_unique<Sniffer>(std::bind_front(&PortProtocols::Choose, protocols));
          }));
  return absl::OkStatus();
}

void Ports::Release(Port& port) {
  const std::lock_guard lock(mu_);
  if (--port.users > 0) return;
  if (port.server != nullptr) port.server->Drain(After(drain_time_));
  ports_.erase(ports_.find(port.address));
}

}  // namespace tandem
