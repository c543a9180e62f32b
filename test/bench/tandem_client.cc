// The echo client on Tandem's defaults. Forms: blocking, callback.

#include <string>

#include "echo.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/load.h"

namespace {

using ::tandem::bench::Lane;

bench::Payload RequestOf(const Lane& lane) {
  bench::Payload request;
  request.set_data(lane.payload());
  return request;
}

void End(Lane& lane, const absl::StatusOr<bench::Payload>& reply) {
  if (!reply.ok()) return lane.Fail(reply.status().ToString());
  lane.End(reply->data());
}

void KeepCalling(const bench::EchoConsumer& echo, Lane& lane) {
  if (!lane.Begin()) return;
  echo.Call(RequestOf(lane), [&echo, &lane](const absl::StatusOr<bench::Payload>& reply) {
    End(lane, reply);
    KeepCalling(echo, lane);
  });
}

}  // namespace

int main(int argc, char** argv) {
  tandem::bench::Load load(tandem::bench::LoadSettings::FromFlags(argc, argv));
  tandem::Application app({.name = "bench-client", .log_level = tandem::LogLevel::kWarning});
  const auto echo =
      app.Refer<bench::EchoConsumer>("dubbo://127.0.0.1:" + std::to_string(load.settings().port));
  if (!echo.ok()) tandem::bench::Quit(echo.status().ToString());

  if (load.settings().form == "blocking") {
    load.RunBlocking([&](Lane& lane) { End(lane, echo->Call(RequestOf(lane))); });
  } else if (load.settings().form == "callback") {
    load.RunAsync([&](Lane& lane) { KeepCalling(*echo, lane); });
  } else {
    tandem::bench::Quit("--form must be blocking or callback");
  }
  // A callback may still be returning from its last use of `echo`.
  return app.Shutdown().ok() ? 0 : 1;
}
