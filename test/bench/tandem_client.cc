// The client on Tandem, with the defaults unless --parameters says otherwise. Forms: blocking,
// callback.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "echo.tandem.h"
#include "ranking.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/load.h"
#include "test/bench/program.h"
#include "test/bench/ranking.h"
#include "test/bench/tandem_flags.h"

namespace {

using ::tandem::bench::Lane;
using ::tandem::bench::Load;

// A kind of work makes a lane's call, with a callback or without, and checks the reply.
struct Echoing {
  using Consumer = bench::EchoConsumer;
  using Reply = bench::Payload;

  template <class... Callback>
  auto Call(const Consumer& echo, const Lane& lane, Callback... callback) {
    bench::Payload request;
    request.set_data(lane.payload());
    request.set_sleep_ms(lane.sleep_ms());
    return echo.Call(request, std::move(callback)...);
  }

  void Check(Lane& lane, const Reply& reply) const { lane.End(reply.data()); }
};

class Ranking {
 public:
  using Consumer = bench::RankerConsumer;
  using Reply = bench::RankReply;

  explicit Ranking(int lanes) : requests_(lanes, tandem::bench::MakeRankRequest()) {
    tandem::bench::Rank(requests_.front(), expected_);
  }

  template <class... Callback>
  auto Call(const Consumer& ranker, const Lane& lane, Callback... callback) {
    bench::RankRequest& request = requests_[lane.index()];
    request.set_stamp(static_cast<int64_t>(lane.stamp()));
    return ranker.Rank(request, std::move(callback)...);
  }

  void Check(Lane& lane, const Reply& reply) const {
    if (reply.stamp() != static_cast<int64_t>(lane.stamp()) ||
        !tandem::bench::HaveSameItems(reply, expected_)) {
      return lane.Fail("the ranking is wrong");
    }
    lane.Succeed();
  }

 private:
  std::vector<bench::RankRequest> requests_;  // One for each lane.
  Reply expected_;
};

// Spreads the calls of one kind of work over the services.
// Owner: main(). Threads: any, each with a lane of its own.
template <class Work>
class Client {
 public:
  Client(tandem::Application& app, int port, Work work) : work_(std::move(work)) {
    for (int i = 0; i < absl::GetFlag(FLAGS_services); ++i) {
      auto consumer = app.Refer<Consumer>(tandem::bench::UrlOfService(i, port));
      if (!consumer.ok()) tandem::bench::Quit(consumer.status().ToString());
      consumers_.push_back(*std::move(consumer));
    }
  }

  [[noreturn]] void Run(Load& load) {
    load.Run([this](Lane& lane) { End(lane, work_.Call(ConsumerFor(lane), lane)); },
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

  Work work_;
  std::vector<Consumer> consumers_;
};

}  // namespace

int main(int argc, char** argv) {
  Load load(tandem::bench::LoadSettings::FromFlags(argc, argv));
  const tandem::bench::LoadSettings& settings = load.settings();
  if (settings.form != "blocking" && settings.form != "callback") {
    tandem::bench::Quit("--form must be blocking or callback");
  }
  if (absl::GetFlag(FLAGS_services) < 1) tandem::bench::Quit("--services must be at least 1");

  tandem::Application app({.name = "bench-client", .log_level = tandem::LogLevel::kError});
  if (tandem::bench::IsRanking()) Client(app, settings.port, Ranking(settings.lanes())).Run(load);
  Client(app, settings.port, Echoing()).Run(load);
}
