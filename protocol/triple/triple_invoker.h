#pragma once

#include <memory>
#include <string>
#include <vector>

#include "protocol/call/consumer_rules.h"
#include "protocol/call/guard.h"
#include "protocol/service/service_key.h"
#include "protocol/triple/framing.h"
#include "protocol/triple/metadata.h"
#include "remoting/exchange/client.h"
#include "tandem/invoker.h"

namespace tandem::triple {

// Calls one service of one provider.
// Owner: the reference, which outlives the calls made on it. Threads: any.
class TripleInvoker final : public NonThrowingInvoker {
 public:
  static absl::StatusOr<std::shared_ptr<TripleInvoker>> Create(
      const Url& url, const google::protobuf::ServiceDescriptor& service,
      const std::string& application, std::shared_ptr<ExchangeClient> client);

  void Invoke(Invocation& invocation, Completion done) override;
  bool available() const override { return client_->available(); }

  // Asks the provider's health service about this one, and blocks until it knows. A provider
  // without one only has to answer.
  absl::Status Check() const;

 private:
  struct Method {
    MethodSettings settings;
    std::shared_ptr<const Headers> headers;    // those that every request has
    std::shared_ptr<const Wrapping> wrapping;  // null for protobuf
  };

  TripleInvoker() = default;
  absl::Status Prepare(ClientCall& call, Link& link, PendingCall& pending) const;

  ServiceKey key_;
  bool compress_ = false;
  std::shared_ptr<ExchangeClient> client_;
  std::vector<Method> methods_;  // by index in the service
  std::shared_ptr<const Headers> check_headers_;
};

}  // namespace tandem::triple
