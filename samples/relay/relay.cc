// Passes each call on to one of the greeters that ZooKeeper lists, until SIGINT or SIGTERM:
//
//   relay [callback|coroutine]
//
// The environment replaces its addresses, as with DUBBO_REGISTRY_ADDRESS and DUBBO_PROTOCOL_PORT.

#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <syncstream>
#include <utility>

#include "greeter.tandem.h"
#include "tandem/tandem.h"

namespace {

// Holds no thread while it waits for the greeter.
class CallbackRelay final : public demo::GreeterDeferredProvider {
 public:
  CallbackRelay(demo::GreeterConsumer next, tandem::HistogramMetric sizes)
      : next_(std::move(next)), sizes_(std::move(sizes)) {}

  void SayHello(tandem::ServerCall& call, const demo::HelloRequest& request,
                tandem::Responder<demo::HelloReply> responder) override {
    sizes_.Observe(request.ByteSizeLong());
    call.SetSpanAttribute("relay.name_bytes", request.name().size());
    auto answer = [responder = std::move(responder)](auto reply) mutable {
      responder.Send(std::move(reply));
    };
    next_.SayHello(request, tandem::CallOptions(call), std::move(answer));
  }

 private:
  const demo::GreeterConsumer next_;
  const tandem::HistogramMetric sizes_;
};

// The same, as a coroutine.
class CoroutineRelay final : public demo::GreeterCoProvider {
 public:
  CoroutineRelay(demo::GreeterConsumer next, tandem::HistogramMetric sizes)
      : next_(std::move(next)), sizes_(std::move(sizes)) {}

  tandem::Coroutine<absl::Status> SayHello(tandem::ServerCall& call,
                                           const demo::HelloRequest& request,
                                           demo::HelloReply& reply) override {
    sizes_.Observe(request.ByteSizeLong());
    auto relayed = co_await next_.SayHello(tandem::kAwait, request, tandem::CallOptions(call));
    if (relayed.ok()) reply = std::move(*relayed);
    co_return relayed.status();
  }

 private:
  const demo::GreeterConsumer next_;
  const tandem::HistogramMetric sizes_;
};

std::shared_ptr<tandem::Provider> MakeRelay(std::string_view form,
                                            const demo::GreeterConsumer& next,
                                            const tandem::HistogramMetric& sizes) {
  if (form == "coroutine") return std::make_shared<CoroutineRelay>(next, sizes);
  return std::make_shared<CallbackRelay>(next, sizes);
}

// Output can block, so a real sink would copy what it needs into a queue.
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

  const auto sizes = app.metrics().Histogram("relay_request_bytes", "Sizes of requests",
                                             {{"form", std::string(form)}}, {100, 1'000, 10'000});
  if (!sizes.ok()) return sizes.status();

  // In a group of its own, or it would find itself among the greeters.
  const auto exported =
      app.Export(MakeRelay(form, *greeter, *sizes), "tri://127.0.0.1:50051?group=relay");
  if (!exported.ok()) return exported.status();
  std::cout << exported->url().ToString() << " with its admin port at " << app.admin_address()
            << '\n'
            << std::flush;
  return app.Run();  // registers, and stops gracefully on SIGINT or SIGTERM
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Serve(argc > 1 ? argv[1] : "callback");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
