// `tandem bench`.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "framework/cli/target.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

using google::protobuf::Message;
using Seconds = std::chrono::duration<double>;

constexpr const char* kFooter = R"(Examples:
  tandem bench tri://127.0.0.1:50051 SayHello '{"name":"Ada"}' -c 64 -d 30s
  tandem bench dubbo://127.0.0.1:20880 SayHello --proto greeter.proto --rate 2000

The method and its request are given as for `tandem call`. Without --rate each
call begins when another ends. With it calls begin on a schedule, and latency
counts from the scheduled time. Ctrl-C stops early, and prints the summary.

Exit codes: 0 every call succeeded; 1 a file cannot be read; 2 wrong usage or
JSON; 4 no provider can be reached; 5 some calls failed; 130 interrupted.)";

// How soon Ctrl-C is noticed.
constexpr std::chrono::milliseconds kTick{50};

struct Plan {
  int64_t concurrency = 0;
  int64_t count = 0;
  absl::Duration duration;
  int64_t rate = 0;  // 0 for a closed loop
};

// Times to within 1%, in constant space. A value type.
class Latencies {
 public:
  void Add(Clock::duration time) {
    const uint64_t nanos = std::max<int64_t>(std::chrono::nanoseconds(time).count(), 0);
    const int shift = std::max(static_cast<int>(std::bit_width(nanos)) - kBits - 1, 0);
    ++counts_[(shift << kBits) + (nanos >> shift)];
    ++count_;
    sum_ += static_cast<double>(nanos);
    longest_ = std::max(longest_, nanos);
  }

  uint64_t count() const { return count_; }

  // All in milliseconds, and null if there are none.
  std::optional<double> Mean() const {
    return count_ > 0 ? std::optional(sum_ / static_cast<double>(count_) / 1e6) : std::nullopt;
  }
  std::optional<double> Quantile(double share) const {
    const auto rank = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count_)));
    uint64_t seen = 0;
    for (size_t i = 0; i < counts_.size() && count_ > 0; ++i) {
      if ((seen += counts_[i]) < rank) continue;
      const size_t shift = std::max<size_t>(i >> kBits, 1) - 1;
      const uint64_t top = ((i - (shift << kBits) + 1) << shift) - 1;
      return static_cast<double>(std::min(top, longest_)) / 1e6;
    }
    return std::nullopt;
  }

 private:
  static constexpr int kBits = 7;  // each doubling has 128 buckets

  std::array<uint64_t, (64 - kBits) << kBits> counts_{};
  uint64_t count_ = 0;
  double sum_ = 0;
  uint64_t longest_ = 0;
};

struct Results {
  struct Errors {
    uint64_t count = 0;
    std::string first;
  };

  uint64_t calls() const { return succeeded.count() + failed.count(); }

  Latencies succeeded;
  Latencies failed;
  std::map<absl::StatusCode, Errors> errors;
  uint64_t unsent = 0;     // due by the schedule, but held back by the concurrency until the end
  uint64_t abandoned = 0;  // in flight at Ctrl-C
  double seconds = 0;
  bool interrupted = false;
};

// One run. Owner: shared with its calls, the last of which may still be returning when Run() does.
// Threads: the main one runs it, and calls end on the consumer's pool.
class Load : public std::enable_shared_from_this<Load> {
 public:
  Load(const Target& target, const Message& request, Plan plan, bool quiet)
      : target_(target),
        request_(request),
        plan_(plan),
        quiet_(quiet),
        options_(CallOptions(target.call_options()).SetCancellation(cancel_.get_token())) {}

  Results Run() {
    std::unique_lock lock(mu_);
    for (Deadline now = Clock::now(); HasMore(now) || in_flight_ > 0; now = Clock::now()) {
      if (Interrupted() && !std::exchange(results_.interrupted, true)) {
        end_ = std::min(end_, now);
        Unlocked(lock, [&] { cancel_.request_stop(); });
      } else if (!quiet_ && now >= next_report_) {
        const std::string line = Progress(now);
        Unlocked(lock, [&] { (void)std::fputs(line.c_str(), stderr); });
      } else if (!HasMore(now) || in_flight_ == plan_.concurrency) {
        changed_.wait_until(lock, now + kTick);
      } else if (const Deadline due = plan_.rate > 0 ? Due(begun_) : now; due > now) {
        lock.unlock();
        std::this_thread::sleep_until(std::min(due, now + kTick));
        lock.lock();
      } else {
        ++begun_;
        ++in_flight_;
        Unlocked(lock, [&] { Begin(due); });
      }
    }
    if (on_terminal_ && last_report_ != start_) (void)std::fputs("\r\x1b[K", stderr);
    results_.seconds = Seconds(Clock::now() - start_).count();
    if (plan_.rate > 0 && begun_ < plan_.count) {
      const auto due = std::ceil(Seconds(end_ - start_).count() * static_cast<double>(plan_.rate));
      results_.unsent =
          std::max<int64_t>(std::min(static_cast<int64_t>(due), plan_.count) - begun_, 0);
    }
    return results_;
  }

 private:
  class Receiver final : public internal::Stub::Receiver {
   public:
    Receiver(std::shared_ptr<Load> load, Deadline since)
        : load_(std::move(load)), since_(since), reply_(load_->target_.NewReply()) {}

    Message& reply() override { return *reply_; }
    void Complete(absl::Status status) override { load_->End(since_, status); }

   private:
    const std::shared_ptr<Load> load_;
    const Deadline since_;
    const std::unique_ptr<Message> reply_;
  };

  template <class Work>
  static void Unlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
    lock.unlock();
    work();
    lock.lock();
  }

  Deadline Due(int64_t call) const {
    return start_ + std::chrono::seconds(call / plan_.rate) +
           std::chrono::nanoseconds(call % plan_.rate * 1'000'000'000 / plan_.rate);
  }

  bool HasMore(Deadline now) const { return begun_ < plan_.count && now < end_; }

  void Begin(Deadline since) {
    target_.reference()->Start(target_.method().index(), request_, options_,
                               std::make_unique<Receiver>(shared_from_this(), since),
                               /*awaited=*/nullptr);
  }

  void End(Deadline since, const absl::Status& status) {
    const Deadline now = Clock::now();
    std::unique_lock lock(mu_);
    if (status.ok()) {
      results_.succeeded.Add(now - since);
    } else if (results_.interrupted && absl::IsCancelled(status)) {
      ++results_.abandoned;
    } else {
      results_.failed.Add(now - since);
      Results::Errors& errors = results_.errors[status.code()];
      if (errors.count++ == 0) errors.first = std::string(status.message());
    }
    if (plan_.rate == 0 && HasMore(now)) {
      ++begun_;
      lock.unlock();
      return Begin(Clock::now());
    }
    --in_flight_;
    changed_.notify_one();
  }

  std::string Progress(Deadline now) {
    const uint64_t calls = results_.calls();
    const double rate = static_cast<double>(calls - std::exchange(last_calls_, calls)) /
                        Seconds(now - std::exchange(last_report_, now)).count();
    next_report_ = now + std::chrono::seconds(1);
    const std::string line =
        Cat(std::lround(Seconds(now - start_).count()), "s: ", calls, " calls, ",
            results_.failed.count(), " failed, ", in_flight_, " in flight, ", Cell::Real(rate).text,
            "/s, p99 so far ", Cell::Millis(results_.succeeded.Quantile(0.99)).text);
    return on_terminal_ ? Cat("\r", line, "\x1b[K") : Cat(line, "\n");
  }

  const Target& target_;
  const Message& request_;
  const Plan plan_;
  const bool quiet_;
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::stop_source cancel_;
  const CallOptions options_;
  const Deadline start_ = Clock::now();

  std::mutex mu_;  // guards the rest
  std::condition_variable changed_;
  Deadline end_ = After(plan_.duration, start_);  // no call begins after it
  int64_t begun_ = 0;
  int64_t in_flight_ = 0;
  Results results_;
  Deadline last_report_ = start_;
  Deadline next_report_ = start_ + std::chrono::seconds(1);
  uint64_t last_calls_ = 0;
};

std::string Summarize(const Results& results, bool json) {
  Table times({{"OUTCOME", "outcome"},
               {"CALLS", "calls"},
               {"MEAN", "mean_ms"},
               {"P50", "p50_ms"},
               {"P90", "p90_ms"},
               {"P99", "p99_ms"},
               {"P99.9", "p999_ms"},
               {"MAX", "max_ms"}});
  for (const Latencies* each : {&results.succeeded, &results.failed}) {
    if (each->count() == 0 && !json) continue;
    std::vector<Cell> row = {Cell::Text(each == &results.failed ? "failed" : "succeeded"),
                             Cell::Count(each->count()), Cell::Millis(each->Mean())};
    for (const double share : {0.5, 0.9, 0.99, 0.999, 1.0}) {
      row.push_back(Cell::Millis(each->Quantile(share)));
    }
    times.Add(std::move(row));
  }
  Table errors({{"ERROR", "code"}, {"CALLS", "calls"}, {"THE FIRST", "first"}});
  for (const auto& [code, each] : results.errors) {
    errors.Add({Cell::Text(absl::StatusCodeToString(code)), Cell::Count(each.count),
                Cell::Text(each.first)});
  }
  const Cell rate = Cell::Real(static_cast<double>(results.calls()) / results.seconds);
  const Cell time = Cell::Millis(results.seconds * 1000);
  if (json) {
    return Cat(JsonObject({{"calls", Cat(results.calls())},
                           {"failed", Cat(results.failed.count())},
                           {"unsent", Cat(results.unsent)},
                           {"abandoned", Cat(results.abandoned)},
                           {"interrupted", Cell::Flag(results.interrupted).json},
                           {"elapsed_ms", time.json},
                           {"rate", rate.json},
                           {"latency", times.ToJson()},
                           {"errors", errors.ToJson()}}),
               "\n");
  }
  std::string text = Cat(results.calls(), " calls in ", time.text, ", ", rate.text, " a second\n");
  if (results.interrupted)
    text += Cat("Interrupted, with ", results.abandoned, " calls in flight\n");
  if (results.unsent > 0) text += Cat(results.unsent, " more were due, but not sent by the end\n");
  if (times.size() > 0) text += Cat("\n", times.ToText());
  if (errors.size() > 0) text += Cat("\n", errors.ToText());
  return text;
}

class Bench final : public Command {
 public:
  Usage Describe() override {
    std::vector<Option> options = {
        {"-c,--concurrency", "The most calls in flight (default: 16, or 1000 with --rate)",
         &concurrency_, "NUMBER"},
        {"-d,--duration", "Stop after this long (default: 10s, unless there is -n)", &duration_,
         "TIME"},
        {"-n,--count", "Stop after this many calls", &count_, "NUMBER"},
        {"-r,--rate", "Begin this many calls each second", &rate_, "NUMBER"},
        {"-q,--quiet", "Show no progress", &quiet_, ""}};
    for (Option& option : target_.Options()) options.push_back(std::move(option));
    return {"bench", "Put a method under load, and report its latency and errors", kFooter,
            std::move(options), &json_};
  }

  absl::StatusOr<ExitCode> Run() override {
    TANDEM_ASSIGN_OR_RETURN(const Plan plan, ReadPlan());
    TANDEM_RETURN_IF_ERROR(target_.Resolve());
    if (target_.method().client_streaming() || target_.method().server_streaming()) {
      return absl::InvalidArgumentError(
          Cat(target_.method().full_name(), " streams, and only unary calls can be measured"));
    }
    TANDEM_ASSIGN_OR_RETURN(const std::unique_ptr<Message> request, target_.ReadRequest());
    TANDEM_RETURN_IF_ERROR(target_.Connect());
    CatchInterrupts();
    const Results results = std::make_shared<Load>(target_, *request, plan, quiet_)->Run();
    TANDEM_RETURN_IF_ERROR(WriteStandardOutput(Summarize(results, json_)));
    if (results.interrupted) return ExitCode::kInterrupted;
    return results.failed.count() > 0 ? ExitCode::kPeerError : ExitCode::kDone;
  }

 private:
  absl::StatusOr<Plan> ReadPlan() const {
    Plan plan;
    TANDEM_ASSIGN_OR_RETURN(plan.rate, ParseCount("--rate", rate_, 0, 10'000'000));
    const int64_t usual = plan.rate > 0 ? 1000 : 16;
    TANDEM_ASSIGN_OR_RETURN(plan.concurrency,
                            ParseCount("--concurrency", concurrency_, usual, 50'000));
    TANDEM_ASSIGN_OR_RETURN(plan.count, ParseCount("--count", count_, INT64_MAX, 1'000'000'000));
    const absl::Duration limit = count_.empty() ? absl::Seconds(10) : absl::InfiniteDuration();
    TANDEM_ASSIGN_OR_RETURN(plan.duration, ParseTime("--duration", duration_, limit));
    return plan;
  }

  Target target_;
  std::string concurrency_;
  std::string duration_;
  std::string count_;
  std::string rate_;
  bool quiet_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeBench() { return std::make_unique<Bench>(); }

}  // namespace tandem::cli
