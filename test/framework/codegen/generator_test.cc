// Calls through the code generated for each awkward .proto in protos/.

#include <memory>
#include <string>

#include "bare.tandem.h"
#include "clashes.tandem.h"
#include "shop/v1/shop-api.tandem.h"
#include "shop/v1/types.tandem.h"
#include "test/framework/codegen/fixture.h"

namespace tandem::test {
namespace {

namespace odd = ::clashes::tandem::absl::google;
using Line = ::shop::types::Order::Line;
using odd::Word;

class Orders final : public shop::v1::OrdersProvider {
  absl::Status Double(ServerCall& /*call*/, const Line& request, Line& reply) override {
    if (request.has_count()) reply.set_count(request.count() * 2);
    return absl::OkStatus();
  }
};

class Catalog final : public shop::v1::CatalogCoProvider {
  Coroutine<absl::Status> First(ServerCall& /*call*/, const google::protobuf::Empty& /*request*/,
                                shop::types::class_& reply) override {
    reply.set_name("tools");
    co_return absl::OkStatus();
  }
};

TEST_CASE("each service of a file in a subfolder serves its imported and nested messages") {
  Application app("generator");
  const auto orders = Connect<shop::v1::OrdersConsumer>(app, std::make_shared<Orders>());
  const auto catalog = Connect<shop::v1::CatalogConsumer>(app, std::make_shared<Catalog>());

  Line line;
  CHECK_FALSE(Must(orders.Double(line)).has_count());
  line.set_count(0);
  CHECK(Must(orders.Double(line)).has_count());
  line.set_count(21);
  CHECK(Must(orders.Double(line)).count() == 42);

  // Two streaming rpcs stand before this one.
  CHECK(Must(catalog.First({})).name() == "tools");
  CHECK_THAT(MessageOf(catalog.Upload().Finish()), Has("use tri://"));
}

TEST_CASE("a service without rpcs can be exported and found") {
  Application app("generator");
  Connect<shop::v1::IdleConsumer>(app, std::make_shared<shop::v1::IdleDeferredProvider>());
  CHECK(shop::v1::IdleConsumer::TandemService().full_name() == "shop.v1.Idle");
}

TEST_CASE("a file without a package puts its classes in the global namespace") {
  class Negator final : public ::BareDeferredProvider {
    void Negate(ServerCall& /*call*/, const BareNumber& request,
                Responder<BareNumber> responder) override {
      responder.Send(With<BareNumber>(-request.value()));
    }
  };
  Application app("generator");
  const auto bare = Connect<::BareConsumer>(app, std::make_shared<Negator>());
  CHECK(Must(bare.Negate(With<BareNumber>(7))).value() == -7);
}

TEST_CASE("an rpc whose name is taken gets underscores in C++ and keeps its name on the wire") {
  Application app("generator");
  const auto provider = GENERATE(
      as<std::shared_ptr<Provider>>(), std::make_shared<odd::NamesProvider>(),
      std::make_shared<odd::NamesDeferredProvider>(), std::make_shared<odd::NamesCoProvider>());
  const auto names = Connect<odd::NamesConsumer>(app, provider);

  const auto check_reaches = [](const absl::StatusOr<Word>& result, const std::string& rpc) {
    CHECK_THAT(MessageOf(result), Has(".Names." + rpc + " is not implemented"));
  };
  check_reaches(names.delete__({}), "delete");
  check_reaches(names.delete_({}), "delete_");
  check_reaches(names.co_await_({}), "co_await");
  check_reaches(names.errno_({}), "errno");
  check_reaches(names.OnStart_({}), "OnStart");
  check_reaches(names.TandemService_({}), "TandemService");
  check_reaches(names.NamesConsumer_({}), "NamesConsumer");
  check_reaches(names.NamesCoProvider_({}), "NamesCoProvider");
  check_reaches(names.Provider({}), "Provider");
  check_reaches(names.BlockingScope({}), "BlockingScope");
  check_reaches(names.request({}), "request");
  check_reaches(names.done({}), "done");
}

TEST_CASE("an rpc called OnStart does not disturb the hook of that name") {
  class Starter final : public odd::NamesProvider {
    void OnStart() override { state_ = "started"; }
    absl::Status OnStart_(  // NOLINT(readability-identifier-naming): generated.
        ServerCall& /*call*/, const Word& /*request*/, Word& reply) override {
      reply.set_text(state_);
      return absl::OkStatus();
    }
    std::string state_;
  };
  Application app("generator");
  const auto names = Connect<odd::NamesConsumer>(app, std::make_shared<Starter>());
  CHECK(Must(names.OnStart_({})).text() == "started");
}

TEST_CASE("a class whose name a message or an earlier service has taken gets an underscore") {
  Application app("generator");
  const auto job = Connect<odd::JobConsumer_>(app, std::make_shared<odd::JobCoProvider>());
  const auto job_co = Connect<odd::JobCoConsumer>(app, std::make_shared<odd::JobCoProvider_>());
  CHECK_THAT(MessageOf(job.Run(odd::JobConsumer())), Has(".Job.Run is not implemented"));
  CHECK_THAT(MessageOf(job_co.Run(odd::JobConsumer())), Has(".JobCo.Run is not implemented"));
}

}  // namespace
}  // namespace tandem::test
