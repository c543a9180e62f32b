#include "test/fault/heavy_traffic.h"

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "test/fault/dice.h"
#include "test/fault/verdict.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

constexpr int kLargeCalls = 24;
constexpr int kLargestBytes = 3 << 20;
constexpr int kSlowCalls = 100;
constexpr int kSlowBytes = 256 << 10;
constexpr int kStreams = 2500;
constexpr int kLargeStreams = 20;
constexpr int kLargeMessage = 1 << 20;

constexpr std::string_view kConsumer =
    "check=false&timeout=600000&connect.timeout=600000&memory=67108864&outbox=8388608&threads=4";

Note NoteOf(int64_t number, int bytes) {
  Note note = MakeNote("", number);
  note.mutable_data()->assign(bytes, static_cast<char>(number));
  return note;
}

absl::Status CheckEcho(const Outcome& echo, int64_t number, int bytes) {
  if (!echo.ok()) return echo.status();
  const bool same = echo->number() == number && echo->data() == NoteOf(number, bytes).data();
  return same ? absl::OkStatus() : absl::DataLossError(Cat("the echo of ", number, " differs"));
}

// Threads: any.
class Bout {
 public:
  explicit Bout(bool lossy) : lossy_(lossy) {}

  void Call(const FlowConsumer& flow, int bytes, std::chrono::milliseconds callback_time) {
    const int64_t number = begun_++;
    flow.Say(NoteOf(number, bytes), [=, this](const Outcome& echo) {
      std::this_thread::sleep_for(callback_time);
      End(CheckEcho(echo, number, bytes));
    });
  }

  // All are open before the first is written to.
  void Stream(const FlowConsumer& flow, Dice& dice) {
    std::vector<DuplexStream<Note, Note>> streams;
    streams.reserve(kStreams);
    for (int i = 0; i < kStreams; ++i) streams.push_back(flow.Chat());
    for (int i = 0; i < kStreams; ++i) {
      const int bytes = dice.Between(0, i % (kStreams / kLargeStreams) == 0 ? kLargeMessage : 200);
      Spawn(Chat(std::move(streams[i]), begun_++, bytes),
            [this](const absl::Status& outcome) { End(outcome); });
    }
  }

  std::string AwaitEnd() {
    for (int64_t seen = 0; seen < begun_; seen = ended_) {
      Await("a heavy call to end", [&] { return ended_ > seen; });
    }
    return Cat(begun_.load(), " heavy calls and streams, of which ", lost_.load(), " were lost");
  }
  bool balanced() const { return begun_ == ended_; }

 private:
  static Coroutine<absl::Status> Chat(DuplexStream<Note, Note> stream, int64_t number, int bytes) {
    const Note note = NoteOf(number, bytes);
    const bool sent = co_await stream.Write(kAwait, note);
    const std::optional<Note> echo = co_await stream.Read(kAwait);
    const absl::Status finished = co_await stream.Finish(kAwait);
    if (!finished.ok()) co_return finished;
    if (!sent || !echo) co_return absl::DataLossError("no echo");
    co_return CheckEcho(*echo, number, bytes);
  }

  void End(const absl::Status& outcome) {
    if (lossy_ && absl::IsUnavailable(outcome)) {
      ++lost_;
    } else if (!outcome.ok()) {
      Fail("a heavy call has an error that no fault explains: ", outcome.ToString());
    }
    ++ended_;
  }

  const bool lossy_;
  std::atomic<int64_t> begun_{0};
  std::atomic<int64_t> ended_{0};
  std::atomic<int64_t> lost_{0};
};

}  // namespace

std::string SendHeavyTraffic(int port, uint64_t seed, bool lossy,
                             const std::function<void()>& meanwhile) {
  Bout bout(lossy);
  Dice dice(seed);
  Application app(Quiet("heavy"));
  std::vector<FlowConsumer> flows;
  std::vector<std::jthread> callers;
  for (const char* scheme : {"dubbo", "tri"}) {
    const std::string url = Cat(scheme, "://127.0.0.1:", port, "?", kConsumer);
    flows.push_back(OrFail(app.Refer<FlowConsumer>(url)));
    Await("the provider to answer", [&] { return flows.back().Say({}).ok(); });
    callers.emplace_back([&bout, flow = flows.back(), own = Dice(dice.Seed())]() mutable {
      for (int i = 0; i < kLargeCalls; ++i) bout.Call(flow, own.Between(0, kLargestBytes), {});
      for (int i = 0; i < kSlowCalls; ++i)
        bout.Call(flow, kSlowBytes, std::chrono::milliseconds(20));
    });
  }
  callers.emplace_back([&] { bout.Stream(flows.back(), dice); });
  meanwhile();
  callers.clear();
  std::string summary = bout.AwaitEnd();
  if (const absl::Status stopped = app.Shutdown(); !stopped.ok()) Fail(stopped.ToString());
  Require(bout.balanced(), "a heavy call ended twice");
  return summary;
}

}  // namespace tandem::test
