// The echo server on Tandem's defaults: a blocking handler on the default pool.

#include <cstdlib>
#include <iostream>
#include <memory>

#include "echo.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/server.h"

namespace {

class Echo final : public bench::EchoProvider {
 public:
  absl::Status Call(tandem::ServerCall& /*call*/, const bench::Payload& request,
                    bench::Payload& reply) override {
    reply.set_data(request.data());
    return absl::OkStatus();
  }
};

}  // namespace

int main() {
  tandem::Application app({.name = "bench-server", .log_level = tandem::LogLevel::kWarning});
  const auto exported = app.Export(std::make_shared<Echo>(), "dubbo://127.0.0.1:0");
  if (!exported.ok()) {
    std::cerr << exported.status() << "\n";
    return EXIT_FAILURE;
  }
  tandem::bench::ServeUntilDismissed(exported->url().port());
}
