// The server on Tandem, with the defaults unless --parameters says otherwise. Forms: blocking, and
// for an echo also deferred and coroutine.

#include <unistd.h>

#include <chrono>
#include <memory>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "tandem/tandem.h"
#include "test/bench/callgrind.h"
#include "test/bench/program.h"
#include "test/bench/tandem_flags.h"
#include "test/bench/tandem_providers.h"

ABSL_FLAG(std::string, form, "blocking", "blocking, deferred or coroutine");
ABSL_FLAG(int, spin_us, 0, "How much CPU time the blocking echo uses before it replies");

namespace tandem::bench {
namespace {

std::shared_ptr<Provider> MakeProvider() {
  const std::string work = absl::GetFlag(FLAGS_work);
  const std::string form = absl::GetFlag(FLAGS_form);
  const std::chrono::microseconds spin(absl::GetFlag(FLAGS_spin_us));
  if (spin.count() > 0) {
    if (work != "echo" || form != "blocking") Quit("--spin_us is for the blocking echo");
    return std::make_shared<CpuBoundEcho>(spin);
  }
  if (work == "echo" && form == "deferred") return std::make_shared<DeferredEcho>();
  if (work == "echo" && form == "coroutine") return std::make_shared<CoroutineEcho>();
  if (form != "blocking") Quit("--work=" + work + " has no --form=" + form + "; see --helpfull");
  if (work == "echo") return std::make_shared<BlockingEcho>();
  if (work == "stream") return std::make_shared<StreamEcho>();
  if (work == "text" || work == "numbers" || work == "map") return std::make_shared<ShapeEcho>();
  if (work == "rank" || work == "rank-mapped") return std::make_shared<Ranker>();
  Quit("there is no --work=" + work + "; see --helpfull");
}

[[noreturn]] void Serve() {
  AcceptCallgrindMarks();
  const std::unique_ptr<Application> app = MakeApplication("bench-server", getpid());
  int port = 0;
  for (int i = 0; i < absl::GetFlag(FLAGS_services); ++i) {
    const auto exported = app->Export(MakeProvider(), UrlOfService(i, port));
    QuitUnlessOk(exported.status());
    port = exported->url().port();
  }
  if (!absl::GetFlag(FLAGS_registry).empty()) QuitUnlessOk(app->Online());
  AnswerAndLinger(std::to_string(port));
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  tandem::bench::Serve();
}
