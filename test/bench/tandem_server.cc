// The server on Tandem, with the defaults unless --parameters says otherwise. Forms: blocking, and
// for an echo also deferred, coroutine and batching.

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

ABSL_FLAG(std::string, form, "blocking", "blocking, deferred, coroutine or batching");
ABSL_FLAG(int, spin_us, 0, "How much CPU time the blocking echo uses before it replies");
ABSL_FLAG(int, sleep_one_in, 0, "If set, one call in so many sleeps in place of that");
ABSL_FLAG(double, slow_from, 0,
          "The seconds after the first call from which a sleep lasts tenfold");
ABSL_FLAG(double, slow_for, 0, "For how many seconds it does");

namespace tandem::bench {
namespace {

std::shared_ptr<Provider> MakeProvider() {
  const std::string work = absl::GetFlag(FLAGS_work);
  const std::string form = absl::GetFlag(FLAGS_form);
  const ModelledEcho::Model model{
      .spin = std::chrono::microseconds(absl::GetFlag(FLAGS_spin_us)),
      .sleep_one_in = absl::GetFlag(FLAGS_sleep_one_in),
      .slow_from = std::chrono::duration<double>(absl::GetFlag(FLAGS_slow_from)),
      .slow_for = std::chrono::duration<double>(absl::GetFlag(FLAGS_slow_for))};
  if (model.spin.count() > 0 || model.sleep_one_in > 0) {
    if (work != "echo" || form != "blocking")
      Quit("--spin_us and --sleep_one_in are for the blocking echo");
    return std::make_shared<ModelledEcho>(model);
  }
  if (work == "echo" && form == "deferred") return std::make_shared<DeferredEcho>();
  if (work == "echo" && form == "coroutine") return std::make_shared<CoroutineEcho>();
  if (work == "echo" && form == "batching") return std::make_shared<BatchingEcho>();
  if (form != "blocking") Quit("--work=" + work + " has no --form=" + form + "; see --helpfull");
  if (work == "echo") return std::make_shared<BlockingEcho>();
  if (work == "stream") return std::make_shared<StreamEcho>();
  if (work == "text" || work == "numbers" || work == "map") return std::make_shared<ShapeEcho>();
  if (IsRanking(work)) return std::make_shared<Ranker>();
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
