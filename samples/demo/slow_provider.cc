// Serves a slow handler at the given URL, which chooses the pool, and prints the real address.

#include <unistd.h>

#include <iostream>
#include <memory>

#include "absl/time/clock.h"
#include "slow.tandem.h"
#include "tandem/tandem.h"

class Slow final : public demo::SlowProvider {
 public:
  absl::Status Work(tandem::ServerCall& /*call*/, const demo::WorkRequest& request,
                    demo::WorkReply& reply) override {
    absl::SleepFor(absl::Milliseconds(request.milliseconds()));
    reply.set_thread(gettid());
    return absl::OkStatus();
  }
};

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: slow_provider URL\n";
    return 2;
  }
  // The demo overloads the pool on purpose, so the warnings about that are left out.
  tandem::Application app({.name = "slow-provider", .log_level = tandem::LogLevel::kError});
  const auto exported = app.Export(std::make_shared<Slow>(), argv[1]);
  if (!exported.ok()) {
    std::cerr << exported.status() << "\n";
    return 1;
  }
  std::cout << "dubbo://" << exported->url().Address() << std::endl;
  return app.Run().ok() ? 0 : 1;
}
