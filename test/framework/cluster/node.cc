// A provider of Echo in a process of its own. Usage: node URL [FILE]
// It appends the number of each call that it runs to FILE, and prints its address once it is
// online. The registry print:// only prints what it is given.

#include <fcntl.h>
#include <unistd.h>

#include <iostream>
#include <memory>
#include <string>

#include "absl/time/clock.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

class Printer final : public Registry, public RegistrySession {
 public:
  absl::StatusOr<std::shared_ptr<RegistrySession>> Connect(const Url& /*url*/) override {
    return std::make_shared<Printer>();
  }
  Lease Register(const Url& provider) override {
    std::cout << provider.Address() << " listens on ";
    return std::make_shared<int>();
  }
  Lease Subscribe(const Url& /*consumer*/,
                  std::function<void(const Providers&)> /*listener*/) override {
    return nullptr;
  }
  Lease WatchRule(std::string_view /*name*/,
                  std::function<void(const std::optional<std::string>&)> /*listener*/) override {
    return nullptr;
  }
  absl::Status Sync() override { return absl::OkStatus(); }
  bool connected() const override { return true; }
  void Close() override {}
};

absl::Status Serve(const char* url, const char* path) {
  const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const auto say = [file](ServerCall& /*call*/, const Note& request, Note& reply) {
    const std::string line = std::to_string(request.number()) + "\n";
    if (write(file, line.data(), line.size()) < 0) return absl::DataLossError("cannot write");
    absl::SleepFor(absl::Milliseconds(2));
    reply = MakeNote("node", request.number());
    return absl::OkStatus();
  };
  Application app(Quiet("shop"));
  absl::Status status = app.extensions().Register<Registry>("print", std::make_shared<Printer>());
  const absl::StatusOr<Exported> exported = app.Export(std::make_shared<TestProvider>(say), url);
  status.Update(exported.status());
  status.Update(app.Online());
  if (!status.ok()) return status;
  std::cout << exported->url().Address() << std::endl;
  std::cin.ignore();
  return app.Shutdown();
}

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  const absl::Status status = tandem::test::Serve(argv[1], argc > 2 ? argv[2] : "/dev/null");
  if (!status.ok()) std::cout << status.message() << std::endl;
  return status.ok() ? 0 : 1;
}
