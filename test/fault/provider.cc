// A provider for the fault test. Usage: fault_provider NAME LEDGER_FD REGISTRY QUERY
// It serves Echo, Other and Flow on both protocols, and prints its port once it is online. It
// answers each line of input with its Usage, and stops gracefully when the input ends.

#include <sys/prctl.h>

#include <chrono>
#include <csignal>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "test/fault/ledger.h"
#include "test/fault/usage.h"
#include "test/fault/verdict.h"
#include "test/support/coroutine_flow.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

// Replies with the request's number and data and its own name.
template <class Base>
class Witness : public Base {
 public:
  Witness(std::string name, const Ledger& ledger) : name_(std::move(name)), ledger_(ledger) {}

  absl::Status Say(ServerCall& /*call*/, const Note& request, Note& reply) override {
    ledger_[request.number()].runs.Add();
    reply = request;
    reply.set_text(name_);
    return absl::OkStatus();
  }

 private:
  const std::string name_;
  const Ledger& ledger_;
};

// Hold() does the same, and then takes up to 3 ms.
class EchoWitness final : public Witness<EchoProvider> {
 public:
  using Witness::Witness;

  absl::Status Hold(ServerCall& call, const Note& request, Note& reply) override {
    absl::Status status = Say(call, request, reply);
    std::this_thread::sleep_for(std::chrono::microseconds(request.number() * 997 % 3000));
    return status;
  }
};

void Serve(const char* name, const Ledger& ledger, const char* registry, const char* query) {
  ApplicationOptions options = Quiet("witness");
  options.registry = registry;
  options.shutdown_wait = absl::FromChrono(kHang);
  Application app(options);
  const auto echo = std::make_shared<EchoWitness>(name, ledger);
  const auto other = std::make_shared<Witness<OtherProvider>>(name, ledger);
  int port = 0;
  for (const char* scheme : {"dubbo", "tri"}) {
    const auto url = [&] { return Cat(scheme, "://127.0.0.1:", port, "?", query); };
    port = OrFail(app.Export(echo, url())).url().port();
    OrFail(app.Export(other, url()));
    OrFail(app.Export(std::make_shared<CoroutineFlow>(), url()));
  }
  if (const absl::Status online = app.Online(); !online.ok()) Fail(online.ToString());
  std::cout << port << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << Usage::OfThisProcess() << std::endl;
  }
  if (const absl::Status stopped = app.Shutdown(); !stopped.ok()) Fail(stopped.ToString());
}

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  using tandem::test::Ledger;
  tandem::test::Require(argc == 5, "usage: fault_provider NAME LEDGER_FD REGISTRY QUERY");
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // While frozen it would not see its input end.
  tandem::test::Serve(argv[1], Ledger(std::stoi(argv[2])), argv[3], argv[4]);
  return 0;
}
