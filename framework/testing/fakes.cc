#include <atomic>
#include <stdexcept>

#include "framework/provider/servant.h"
#include "spi/base/clock.h"
#include "spi/base/text.h"
#include "tandem/testing.h"

namespace tandem {
namespace internal {
namespace {

using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

bool Fits(const FakeRpc& rpc, const MethodDescriptor& method) {
  return (rpc.name.empty() || rpc.name == method.name()) && rpc.request == method.input_type() &&
         (rpc.reply == nullptr || rpc.reply == method.output_type()) &&
         !method.client_streaming() && !method.server_streaming();
}

class FakeProvider final : public Provider {
 public:
  FakeProvider(const ServiceDescriptor& service, std::vector<FakeRpc> rpcs)
      : service_(service), rpcs_(std::move(rpcs)), by_method_(service.method_count()) {
    for (const FakeRpc& rpc : rpcs_) {
      bool fits_any = false;
      for (int i = 0; i < service.method_count(); ++i) {
        if (!Fits(rpc, *service.method(i))) continue;
        fits_any = true;
        const FakeRpc*& chosen = by_method_[i];
        if (chosen != nullptr && chosen->name == rpc.name) {
          throw std::invalid_argument(Cat("two lambdas would answer ",
                                          service.method(i)->full_name(),
                                          "; name the rpc of each with On()"));
        }
        if (chosen == nullptr || !rpc.name.empty()) chosen = &rpc;
      }
      if (fits_any) continue;
      throw std::invalid_argument(
          Cat(service.full_name(), " has no unary rpc ", rpc.name, "(", rpc.request->full_name(),
              ")", rpc.reply != nullptr ? Cat(" returns (", rpc.reply->full_name(), ")") : ""));
    }
  }

 private:
  const ServiceDescriptor& TandemService() const override { return service_; }
  bool TandemBlocks() const override { return false; }

  void TandemInvoke(ServerCall& call, Completion done) override {
    if (const FakeRpc* const rpc = by_method_[call.method().index()]) {
      return TandemSpawn(call, rpc->answer(call), std::move(done));
    }
    done(absl::UnimplementedError(Cat("the fake has no lambda for ", call.method().full_name())));
  }

  const ServiceDescriptor& service_;
  const std::vector<FakeRpc> rpcs_;
  std::vector<const FakeRpc*> by_method_;
};

}  // namespace

std::shared_ptr<Provider> MakeFakeProvider(const ServiceDescriptor& service,
                                           std::vector<FakeRpc> rpcs) {
  return std::make_shared<FakeProvider>(service, std::move(rpcs));
}

// The consumer takes the provider's parameters too, but not those of its pool.
std::string ExportForTest(Application& app, const std::shared_ptr<Provider>& provider,
                          const ServiceDescriptor& service, std::string_view parameters) {
  if (provider != nullptr && &Servant::DescriptorOf(*provider) != &service) {
    throw std::invalid_argument(Cat("a consumer of ", service.full_name(),
                                    " cannot call a provider of ",
                                    Servant::DescriptorOf(*provider).full_name()));
  }
  static std::atomic<int> exports = 0;
  Url url =
      Url::Parse(Cat("inproc://test-", ++exports, "?timeout=60000&batch.delay=0&", parameters))
          .value();
  url = app.Export(provider, url.ToString()).value().url();
  return url.Erase("dispatcher").Erase("filter").Set("side", "provider").ToString();
}

}  // namespace internal

namespace testing {

FakeCall::FakeCall(std::string_view rpc) {
  method_ = google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(std::string(rpc));
  if (method_ == nullptr) {
    throw std::invalid_argument(
        Cat("this program has no rpc ", Quote(rpc), "; write it as package.Service.Method"));
  }
  google::protobuf::MessageFactory& messages =
      *google::protobuf::MessageFactory::generated_factory();
  request_ = messages.GetPrototype(method_->input_type());
  own_reply_.reset(messages.GetPrototype(method_->output_type())->New());
  reply_ = own_reply_.get();
  cancellation_ = source_.get_token();
}

void FakeCall::SetTimeout(absl::Duration timeout) { deadline_ = After(timeout); }

void FakeCall::SetPeer(std::string address, std::string application,
                       std::vector<std::string> identities) {
  peer_ = address_ = std::move(address);
  peer_application_ = application_ = std::move(application);
  peer_identities_ = identities_ = std::move(identities);
}

}  // namespace testing
}  // namespace tandem
