// The client on Tandem, with the defaults unless --parameters says otherwise. Forms: blocking and
// callback; coroutine for a plain echo; and for --work=stream only stream.

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "tandem/tandem.h"
#include "test/bench/load.h"
#include "test/bench/program.h"
#include "test/bench/shapes.h"
#include "test/bench/tandem_flags.h"
#include "test/bench/tandem_providers.h"
#include "test/bench/tandem_stream.h"
#include "test/bench/tandem_work.h"

ABSL_FLAG(bool, attachments, false,
          "Send each echo with a new traceparent, and one attachment more");

namespace tandem::bench {
namespace {

template <class Consumer>
Consumer ReferOrQuit(Application& app, int service, int port) {
  auto consumer = app.Refer<Consumer>(absl::GetFlag(FLAGS_registry).empty()
                                          ? UrlOfService(service, port)
                                          : "registry://?" + ParametersOfService(service));
  QuitUnlessOk(consumer.status());
  return *std::move(consumer);
}

// Spreads the calls of one kind of work over the services.
// Owner: main(). Threads: any, each with a lane of its own.
template <class Work>
class Client {
 public:
  Client(Application& app, Load& load, Work work) : load_(load), work_(std::move(work)) {
    for (int i = 0; i < absl::GetFlag(FLAGS_services); ++i) {
      consumers_.push_back(ReferOrQuit<Consumer>(app, i, load.settings().port));
    }
  }

  [[noreturn]] void Run() {
    const std::string& form = load_.settings().form;
    if constexpr (std::is_same_v<Work, EchoWork>) {
      if (form == "coroutine") {
        load_.Run(nullptr, [this](Lane& lane) { Spawn(KeepAwaiting(lane), QuitUnlessOk); });
      }
    }
    if (form != "blocking" && form != "callback") {
      Quit("--form must be blocking or callback, or coroutine for a plain echo");
    }
    load_.Run([this](Lane& lane) { End(lane, work_.Call(ConsumerFor(lane), lane)); },
              [this](Lane& lane) { KeepCalling(lane); });
  }

 private:
  using Consumer = typename Work::Consumer;
  using Outcome = absl::StatusOr<typename Work::Reply>;

  const Consumer& ConsumerFor(const Lane& lane) const {
    return consumers_[(static_cast<uint32_t>(lane.stamp()) + lane.index()) % consumers_.size()];
  }

  void KeepCalling(Lane& lane) {
    if (!lane.Begin()) return;
    work_.Call(ConsumerFor(lane), lane, [this, &lane](const Outcome& reply) {
      End(lane, reply);
      KeepCalling(lane);
    });
  }

  Coroutine<> KeepAwaiting(Lane& lane) {
    while (lane.Begin()) {
      auto pending = ConsumerFor(lane).Call(kAwait, Work::RequestOf(lane));
      End(lane, co_await pending);
    }
  }

  void End(Lane& lane, const Outcome& reply) const {
    if (reply.ok()) return work_.Check(lane, *reply);
    const absl::Status& error = reply.status();
    // On tri://, a refused stream is kUnavailable.
    if (absl::IsResourceExhausted(error) || absl::IsUnavailable(error) ||
        absl::IsDeadlineExceeded(error)) {
      return lane.Miss(std::string(error.message()));
    }
    lane.Fail(error.ToString());
  }

  Load& load_;
  Work work_;
  std::vector<Consumer> consumers_;
};

[[noreturn]] void Run(Load& load) {
  const LoadSettings& settings = load.settings();
  const std::string work = absl::GetFlag(FLAGS_work);
  if (absl::GetFlag(FLAGS_services) < 1) Quit("--services must be at least 1");
  if (work != "echo" && (absl::GetFlag(FLAGS_attachments) || IsInProcess())) {
    Quit("--attachments and --scheme=inproc need --work=echo");
  }

  const std::unique_ptr<Application> app = MakeApplication("bench-client", settings.server_pid);
  for (int i = 0; IsInProcess() && i < absl::GetFlag(FLAGS_services); ++i) {
    QuitUnlessOk(app->Export(std::make_shared<BlockingEcho>(), UrlOfService(i, 0)).status());
  }

  const int lanes = settings.lanes();
  if (absl::GetFlag(FLAGS_attachments)) Client(*app, load, TracedEchoWork()).Run();
  if (work == "echo") Client(*app, load, EchoWork()).Run();
  if (work == "text") Client(*app, load, ShapeWork(lanes, MakeTextShape())).Run();
  if (work == "numbers") Client(*app, load, ShapeWork(lanes, MakeNumbersShape())).Run();
  if (work == "map") Client(*app, load, ShapeWork(lanes, MakeMapShape())).Run();
  if (IsRanking(work)) Client(*app, load, RankWork(lanes, work)).Run();
  if (work != "stream") Quit("there is no --work=" + work + "; see --helpfull");
  if (settings.form != "stream" || settings.rate > 0) {
    Quit("--work=stream needs --form=stream, and no --rate");
  }
  RunOnStream(ReferOrQuit<::bench::StreamsConsumer>(*app, 0, settings.port), load);
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) {
  tandem::bench::Load load(tandem::bench::LoadSettings::FromFlags(argc, argv));
  tandem::bench::Run(load);
}
