#include "protocol/triple/triple_protocol.h"

#include <utility>

#include "protocol/service/serialization_choice.h"
#include "protocol/triple/client_session.h"
#include "protocol/triple/json_session.h"
#include "protocol/triple/server_session.h"
#include "protocol/triple/triple_invoker.h"
#include "spi/base/status_macros.h"

namespace tandem {
namespace triple {
namespace {

constexpr int kDefaultPort = 50051;
// gRPC's servers hang up on a client that pings more often than every five minutes.
constexpr std::string_view kGrpcSafeHeartbeat = "360000";

class TripleProtocol final : public Protocol {
 public:
  TripleProtocol(Transporter& transporter, Ports& ports, std::string application)
      : transporter_(transporter), ports_(ports), application_(std::move(application)) {}

  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url,
                                                   std::shared_ptr<Service> service) override {
    return ports_.Export(url, kDefaultPort, std::move(service), Ports::Family::kHttp, ChooseCodec);
  }

  absl::StatusOr<std::shared_ptr<Invoker>> Refer(
      const Url& url, const google::protobuf::ServiceDescriptor& service) override {
    TANDEM_ASSIGN_OR_RETURN(const Startup startup, ReadStartup(url));
    const bool own_heartbeat = url.Get("heartbeat").has_value();
    Url settings = url;
    if (!own_heartbeat) settings.Set("heartbeat", kGrpcSafeHeartbeat);
    TANDEM_ASSIGN_OR_RETURN(
        const std::shared_ptr<ExchangeClient> client,
        transporter_.Connect(settings, kDefaultPort, [own_heartbeat](Link& link) {
          return std::make_unique<ClientSession>(link, own_heartbeat);
        }));
    TANDEM_ASSIGN_OR_RETURN(
        std::shared_ptr<TripleInvoker> invoker,
        TripleInvoker::Create(WithChosenSerialization(url, service, transporter_.extensions()),
                              service, application_, client));
    if (startup != Startup::kLazy) client->Connect();
    if (startup == Startup::kCheck) TANDEM_RETURN_IF_ERROR(ExplainCheck(invoker->Check()));
    return invoker;
  }

 private:
  Transporter& transporter_;
  Ports& ports_;
  const std::string application_;
};

}  // namespace

// HTTP's clients speak first, so with no bytes there is nothing to choose yet.
std::unique_ptr<Codec> ChooseCodec(std::string_view first_bytes,
                                   std::shared_ptr<const ExportTable> exports) {
  constexpr std::string_view kHttp2 = "PRI ";
  if (first_bytes.size() < kHttp2.size() && kHttp2.starts_with(first_bytes)) return nullptr;
  if (!first_bytes.starts_with(kHttp2)) return MakeJsonSession(std::move(exports));
  return std::make_unique<ServerSession>(std::move(exports));
}

}  // namespace triple

std::shared_ptr<Protocol> MakeTripleProtocol(Transporter& transporter, Ports& ports,
                                             std::string application) {
  return std::make_shared<triple::TripleProtocol>(transporter, ports, std::move(application));
}

}  // namespace tandem
