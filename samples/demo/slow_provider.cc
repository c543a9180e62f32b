// Serves a slow handler at the given URL, which chooses the pool, and prints the real address.
// With DUBBO_REGISTRY_ADDRESS in the environment it also registers there.

#include <unistd.h>

#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "slow.tandem.h"
#include "tandem/tandem.h"

class Slow final : public demo::SlowProvider {
 public:
  explicit Slow(std::string name) : name_(std::move(name)) {}

  absl::Status Work(tandem::ServerCall& /*call*/, const demo::WorkRequest& request,
                    demo::WorkReply& reply) override {
    absl::SleepFor(absl::Milliseconds(request.milliseconds()));
    reply.set_thread(gettid());
    reply.set_provider(name_);
    return absl::OkStatus();
  }

 private:
  const std::string name_;
};

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: slow_provider URL [NAME]\n";
    return 2;
  }
  // The demo overloads the pool on purpose, so the warnings about that are left out.
  tandem::Application app({.name = "slow-provider", .log_level = tandem::LogLevel::kError});
  const auto exported = app.Export(std::make_shared<Slow>(argc == 3 ? argv[2] : ""), argv[1]);
  if (!exported.ok()) {
    std::cerr << exported.status() << "\n";
    return 1;
  }
  std::cout << exported->url().scheme() << "://" << exported->url().Address() << std::endl;
  return app.Run().ok() ? 0 : 1;
}
