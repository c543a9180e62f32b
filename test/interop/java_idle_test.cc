// Connections to and from Apache Dubbo that carry nothing but heartbeats.

#include <chrono>
#include <thread>

#include "test/interop/fixtures.h"

namespace tandem::test {
namespace {

// On each connection one side sends a heartbeat every 400 or 500 ms, and one side gives up after
// 3 s of silence. That leaves room for a loaded machine and for Java's timer, which ticks once a
// second at most. All share one wait, since Java's clock cannot be moved.
TEST_CASE("idle connections with Java survive ten heartbeats at unequal intervals") {
  const std::string ours = "heartbeat=400&heartbeat.timeout=3000";
  const std::string javas = "heartbeat=500&heartbeat.timeout=3000";

  // Without this a Java consumer looks for a dead connection only once a minute.
  const std::string watchful = javas + "&dubbo.application.least-reconnect-duration=1000";
  Server server;
  const JavaReference asks(server.Export(), watchful);
  const JavaReference asks_in_protobuf(server.Export("heartbeat=30000"),
                                       watchful + "&serialization=protobuf");
  const JavaReference is_asked(server.Export(ours));

  Client client;
  const JavaPort impatient(javas);
  const std::vector<interop::GreeterConsumer> consumers = {
      client.Refer(SharedPort().Url(ours)),
      client.Refer(SharedPort("protobuf").Url(ours + "&serialization=protobuf")),
      client.Refer(impatient.Url("heartbeat=400&heartbeat.timeout=60000"))};

  const auto call_on_each = [&] {
    for (const JavaReference* java : {&asks, &asks_in_protobuf, &is_asked}) {
      CHECK(ReplyOf(java->Call(Hello("x"))).greeting() == "Hello, x");
    }
    for (const interop::GreeterConsumer& greeter : consumers) {
      CHECK(Must(greeter.SayHello(Hello("x"))).greeting() == "Hello, x");
    }
  };
  call_on_each();
  std::this_thread::sleep_for(std::chrono::milliseconds(5500));
  call_on_each();

  for (const auto& connections : {server.connections, client.connections}) {
    CHECK(connections->opened == 3);
    CHECK(connections->closed == 0);
    CHECK(connections->errors == 0);
  }
}

}  // namespace
}  // namespace tandem::test
