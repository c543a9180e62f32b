#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/call/guard.h"
#include "protocol/codec/method_codec.h"
#include "protocol/dubbo/outbound_call.h"
#include "protocol/dubbo/serializations.h"
#include "protocol/service/service_key.h"
#include "remoting/exchange/client.h"
#include "tandem/invoker.h"

namespace tandem::dubbo {

// Calls one service of one provider.
// Owner: the reference, which outlives the calls made on it. Threads: any.
class DubboInvoker final : public NonThrowingInvoker {
 public:
  static absl::StatusOr<std::shared_ptr<DubboInvoker>> Create(
      const Url& url, const google::protobuf::ServiceDescriptor& service, std::string application,
      const Serialization& serialization, std::shared_ptr<const Serializations> serializations,
      std::shared_ptr<ExchangeClient> client);

  void Invoke(Invocation& invocation, Completion done) override;
  bool available() const override { return client_->available(); }

  // Asks the provider whether it has the service, and blocks until it knows.
  absl::Status Check() const;

 private:
  // What every request of a method has in common, encoded once.
  struct Method {
    MethodSettings settings;
    MethodCodec codec;
    CallForm form = CallForm::kProtobuf;
    std::string head = {};
    RequestAttachments attachments = {};
  };

  DubboInvoker() = default;

  absl::Status AddMethod(const Url& url, const google::protobuf::MethodDescriptor& descriptor,
                         MethodCodec codec);
  absl::Status Encode(const Method& method, const ClientCall& call, OutboundCall& pending) const;

  ServiceKey key_;
  std::string application_;
  const Serialization* serialization_ = nullptr;
  std::shared_ptr<const Serializations> serializations_;
  std::shared_ptr<ExchangeClient> client_;
  std::vector<Method> methods_;  // by index in the service
};

}  // namespace tandem::dubbo
