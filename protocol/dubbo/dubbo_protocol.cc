#include "protocol/dubbo/dubbo_protocol.h"

#include <utility>

#include "protocol/call/consumer_rules.h"
#include "protocol/dubbo/dubbo_codec.h"
#include "protocol/dubbo/dubbo_invoker.h"
#include "protocol/dubbo/inbound_call.h"
#include "protocol/dubbo/outbound_call.h"
#include "protocol/service/serialization_choice.h"
#include "spi/base/status_macros.h"

namespace tandem {
namespace dubbo {
namespace {

constexpr int kDefaultPort = 20880;

class ProviderCodec final : public DubboCodec {
 public:
  ProviderCodec(std::shared_ptr<const Serializations> serializations,
                std::shared_ptr<const ExportTable> exports)
      : DubboCodec(std::move(serializations)), exports_(std::move(exports)) {}

 private:
  MessagePtr OnMessage(Connection& connection, const FrameHeader& header,
                       std::optional<Buffer>&& body, std::span<const MessagePtr> earlier) override {
    if (!header.is_request) return nullptr;
    return InboundCall::Accept(connection, *exports_, serializations(), header, std::move(body),
                               earlier);
  }

  const std::shared_ptr<const ExportTable> exports_;
};

class ConsumerCodec final : public DubboCodec {
 public:
  ConsumerCodec(std::shared_ptr<const Serializations> serializations, Link& link)
      : DubboCodec(std::move(serializations)), link_(link) {}

 private:
  bool KnowsReplies() const override { return true; }

  // A reply that nobody waits for is normal: its call has timed out or was cancelled.
  MessagePtr OnMessage(Connection& connection, const FrameHeader& header,
                       std::optional<Buffer>&& body,
                       std::span<const MessagePtr> /*earlier*/) override {
    PendingCallPtr call = header.is_request ? nullptr : link_.Take(header.id, &connection);
    if (call == nullptr) return nullptr;
    static_cast<OutboundCall&>(*call).SetReply(header, std::move(body),
                                               connection.settings().payload, serializations());
    link_.NoteReply(*call);
    if (call->observed) return call;
    connection.handler().Complete(connection.loop(), std::move(call));
    return nullptr;
  }

  void OnReadOnly(Connection& connection) override {
    link_.ExpectStop();
    link_.Retire(connection);
  }

  Link& link_;
};

class DubboProtocol final : public Protocol {
 public:
  DubboProtocol(Transporter& transporter, Ports& ports, std::string application)
      : transporter_(transporter), ports_(ports), application_(std::move(application)) {}

  // A provider answers in whichever serialization it is asked in.
  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url,
                                                   std::shared_ptr<Service> service) override {
    TANDEM_RETURN_IF_ERROR(serializations_->Choose(transporter_.extensions(), url).status());
    return ports_.Export(
        url, kDefaultPort, std::move(service), Ports::Family::kDubbo,
        [serializations = serializations_](std::string_view /*first_bytes*/, auto exports) {
          return std::make_unique<ProviderCodec>(serializations, std::move(exports));
        });
  }

  absl::StatusOr<std::shared_ptr<Invoker>> Refer(
      const Url& url, const google::protobuf::ServiceDescriptor& service) override {
    TANDEM_ASSIGN_OR_RETURN(const Startup startup, ReadStartup(url));
    const ExtensionRegistry& extensions = transporter_.extensions();
    TANDEM_ASSIGN_OR_RETURN(
        const Serialization* serialization,
        serializations_->Choose(extensions, WithChosenSerialization(url, service, extensions)));
    TANDEM_ASSIGN_OR_RETURN(
        const std::shared_ptr<ExchangeClient> client,
        transporter_.Connect(url, kDefaultPort, [serializations = serializations_](Link& link) {
          return std::make_unique<ConsumerCodec>(serializations, link);
        }));
    TANDEM_ASSIGN_OR_RETURN(
        std::shared_ptr<DubboInvoker> invoker,
        DubboInvoker::Create(url, service, application_, *serialization, serializations_, client));
    if (startup != Startup::kLazy) client->Connect();
    if (startup == Startup::kCheck) TANDEM_RETURN_IF_ERROR(ExplainCheck(invoker->Check()));
    return invoker;
  }

 private:
  Transporter& transporter_;
  Ports& ports_;
  const std::string application_;
  const std::shared_ptr<Serializations> serializations_ = std::make_shared<Serializations>();
};

}  // namespace
}  // namespace dubbo

std::shared_ptr<Protocol> MakeDubboProtocol(Transporter& transporter, Ports& ports,
                                            std::string application) {
  return std::make_shared<dubbo::DubboProtocol>(transporter, ports, std::move(application));
}

}  // namespace tandem
