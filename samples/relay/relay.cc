// Passes each call on to one of the greeters that ZooKeeper lists, until SIGINT or SIGTERM:
//
//   relay [callback|coroutine]
//
// The environment replaces its addresses, as with DUBBO_REGISTRY_ADDRESS and DUBBO_PROTOCOL_PORT.

#include <iostream>
#include <memory>
#include <string_view>
#include <syncstream>
#include <utility>

#include "greeter.tandem.h"
#include "tandem/tandem.h"

namespace {

// Holds no thread while it waits for the greeter.
class CallbackRelay final : public demo::GreeterDeferredProvider {
 public:
  explicit CallbackRelay(demo::GreeterConsumer next) : next_(std::move(next)) {}

  void SayHello(tandem::ServerCall& call, const demo::HelloRequest& request,
                tandem::Responder<demo::HelloReply> responder) override {
    auto answer = [responder = std::move(responder)](auto reply) mutable {
      responder.Send(std::move(reply));
    };
    next_.SayHello(request, tandem::CallOptions(call), std::move(answer));
  }

 private:
  const demo::GreeterConsumer next_;
};

// The same, as a coroutine.
class CoroutineRelay final : public demo::GreeterCoProvider {
 public:
  explicit CoroutineRelay(demo::GreeterConsumer next) : next_(std::move(next)) {}

  tandem::Coroutine<absl::Status> SayHello(tandem::ServerCall& call,
                                           const demo::HelloRequest& request,
                                           demo::HelloReply& reply) override {
    auto relayed = co_await next_.SayHello(tandem::kAwait, request, tandem::CallOptions(call));
    if (relayed.ok()) reply = std::move(*relayed);
    co_return relayed.status();
  }

 private:
  const demo::GreeterConsumer next_;
};

std::shared_ptr<tandem::Provider> MakeRelay(std::string_view form, demo::GreeterConsumer next) {
  if (form == "coroutine") return std::make_shared<CoroutineRelay>(std::move(next));
  return std::make_shared<CallbackRelay>(std::move(next));
}

// Output can block, so a real sink would copy what it needs into its exporter's queue.
void PrintSpan(const tandem::Span& span) {
  if (!span.sampled) return;
  const char* verb = span.call.side() == tandem::Side::kProvider ? "served " : "called ";
  std::osyncstream(std::cout) << verb << span.call.method().name() << " in trace " << span.trace_id
                              << std::endl;
}

absl::Status Serve(std::string_view form) {
  tandem::Application app({
      .name = "relay",
      .span_sink = PrintSpan,
      .registry = "zookeeper://127.0.0.1:2181",
      .admin_address = "127.0.0.1:22222",
  });
  const auto greeter = app.Refer<demo::GreeterConsumer>("registry://?loadbalance=leastactive");
  if (!greeter.ok()) return greeter.status();

  // In a group of its own, or it would find itself among the greeters.
  const auto exported = app.Export(MakeRelay(form, *greeter), "tri://127.0.0.1:50051?group=relay");
  if (!exported.ok()) return exported.status();
  std::cout << exported->url().ToString() << '\n' << std::flush;
  return app.Run();  // registers, and stops gracefully on SIGINT or SIGTERM
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Serve(argc > 1 ? argv[1] : "callback");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
