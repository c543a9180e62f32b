#include "protocol/call/consumer_rules.h"

#include "remoting/loop/event_loop.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {

absl::StatusOr<Startup> ReadStartup(const Url& url) {
  ParameterReader reader(url);
  const bool lazy = reader.Bool("lazy");
  const bool check = reader.Bool("check");
  TANDEM_RETURN_IF_ERROR(reader.status());
  if (lazy) return Startup::kLazy;
  return check ? Startup::kCheck : Startup::kConnect;
}

absl::Status ExplainCheck(const absl::Status& outcome) {
  if (outcome.ok()) return outcome;
  return {outcome.code(), Cat(outcome.message(), " (check=false lets Refer succeed all the same)")};
}

// A stream may last for hours, so the timeout that is meant for the service's calls passes it by.
absl::StatusOr<MethodSettings> MethodSettings::Read(
    const Url& url, const google::protobuf::MethodDescriptor& method) {
  ParameterReader reader(url, method.name());
  MethodSettings settings{.timeout = reader.Millis("timeout"), .one_way = !reader.Bool("return")};
  TANDEM_RETURN_IF_ERROR(reader.status());
  if (!method.client_streaming() && !method.server_streaming()) return settings;
  if (!url.Get(Cat(method.name(), ".timeout")) &&
      !url.Get(Cat(LowerFirst(method.name()), ".timeout"))) {
    settings.timeout = absl::InfiniteDuration();
  }
  settings.one_way = false;
  return settings;
}

absl::StatusOr<bool> ReadCompression(const Url& url) {
  ParameterReader reader(url);
  const bool gzip = reader.Choice("compressor") == "gzip";
  TANDEM_RETURN_IF_ERROR(reader.status());
  return gzip;
}

absl::Status NeedsTriple(const google::protobuf::MethodDescriptor& method) {
  return absl::UnimplementedError(
      Cat(method.full_name(), " streams, which this protocol cannot; use tri://"));
}

absl::Status CheckMayBlock(std::string_view what, std::string_view instead) {
  if (!EventLoop::OnAnyLoop()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      Cat("a blocking call of ", what, " on an I/O thread would stall its connections; ", instead,
          ", or choose a dispatcher= that runs this code on the pool"));
}

}  // namespace tandem
