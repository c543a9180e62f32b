#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "protocol/service/export_table.h"
#include "remoting/transporter.h"
#include "tandem/protocol.h"

namespace tandem {

// The ports that an application serves on. Each has one server, from its first export to its last.
// Owner: the application, which keeps it until every Exporter is gone. Threads: any.
class Ports {
 public:
  // The protocols that can share a port. Each has its own services there.
  enum class Family : uint8_t { kDubbo, kHttp };
  // As Sniffer::Choose.
  using CodecFactory = std::function<std::unique_ptr<Codec>(std::string_view first_bytes,
                                                            std::shared_ptr<const ExportTable>)>;

  // A port that loses its last service drains for up to `drain_time`.
  Ports(Transporter& transporter, absl::Duration drain_time)
      : transporter_(transporter), drain_time_(drain_time) {}

  // Before the first export.
  void set_drain_time(absl::Duration drain_time) { drain_time_ = drain_time; }

  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url, int default_port,
                                                   std::shared_ptr<Service> service, Family family,
                                                   const CodecFactory& make_codec);

 private:
  class PortExporter;
  class PortProtocols;

  struct Port {
    std::string address;
    int number = 0;
    ChannelSettings settings;
    std::shared_ptr<PortProtocols> protocols;
    // Guarded by mu_.
    Socket listener = {};  // until the server takes it
    std::shared_ptr<Server> server = {};
    int users = 0;
  };

  absl::StatusOr<Port*> Acquire(const Url& url, int default_port, const ChannelSettings& settings);
  absl::StatusOr<Port*> JoinOrBind(SocketAddress address, const ChannelSettings& settings);
  absl::Status EnsureServing(Port& port, const Endpoint& first);
  void Release(Port& port);

  Transporter& transporter_;
  absl::Duration drain_time_;

  std::mutex mu_;
  std::map<std::string, Port> ports_;  // by address; guarded by mu_
};

}  // namespace tandem
