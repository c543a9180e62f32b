// One program holds gRPC's output and ours for the same file.

#include <memory>
#include <string>

#include "echo.grpc.pb.h"
#include "echo.tandem.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/server_builder.h"
#include "test/framework/codegen/fixture.h"

namespace tandem::test {
namespace {

using forms::Text;

class BothEchoes final : public forms::EchoProvider, public forms::Echo::Service {
  absl::Status Say(ServerCall& /*call*/, const Text& request, Text& reply) override {
    reply.set_value(request.value() + " by Tandem");
    return absl::OkStatus();
  }
  grpc::Status Say(grpc::ServerContext* /*context*/, const Text* request, Text* reply) override {
    reply->set_value(request->value() + " by gRPC");
    return grpc::Status::OK;
  }
};

TEST_CASE("one object serves the same service through Tandem and through gRPC") {
  const auto echoes = std::make_shared<BothEchoes>();
  Application app("beside-grpc");
  const auto ours = Connect<forms::EchoConsumer>(app, echoes);

  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(echoes.get());
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  REQUIRE(server != nullptr);

  grpc::ChannelArguments direct;
  direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto theirs = forms::Echo::NewStub(grpc::CreateCustomChannel(
      "ipv4:127.0.0.1:" + std::to_string(port), grpc::InsecureChannelCredentials(), direct));

  grpc::ClientContext context;
  Text reply;
  REQUIRE(theirs->Say(&context, With<Text>("echoed"), &reply).ok());
  CHECK(reply.value() == "echoed by gRPC");
  CHECK(Must(ours.Say(With<Text>("echoed"))).value() == "echoed by Tandem");
}

}  // namespace
}  // namespace tandem::test
