#include "test/bench/load.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"

ABSL_FLAG(int, port, 0, "The server's port on 127.0.0.1");
ABSL_FLAG(int, server_pid, 0, "The server's process, whose CPU time is reported");
ABSL_FLAG(std::string, form, "blocking", "Which of the peer's client APIs to use");
ABSL_FLAG(int, in_flight, 1, "How many calls to keep in flight");
ABSL_FLAG(int, payload_bytes, 64, "The size of each request and reply");
ABSL_FLAG(double, warm_up, 0.25, "Seconds of calls before the measured period");
ABSL_FLAG(double, seconds, 1, "The length of the measured period");

namespace tandem::bench {
namespace {

double Read(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) Quit("the server's process is gone");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

float Percentile(std::vector<float>& values, size_t percent) {
  const auto nth = values.begin() + static_cast<ptrdiff_t>(values.size() * percent / 100);
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace

void Quit(std::string_view why) {
  std::cerr << why << "\n";
  std::_Exit(EXIT_FAILURE);
}

LoadSettings LoadSettings::FromFlags(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  LoadSettings settings{.port = absl::GetFlag(FLAGS_port),
                        .form = absl::GetFlag(FLAGS_form),
                        .in_flight = absl::GetFlag(FLAGS_in_flight),
                        .payload_bytes = absl::GetFlag(FLAGS_payload_bytes),
                        .warm_up = std::chrono::duration<double>(absl::GetFlag(FLAGS_warm_up)),
                        .duration = std::chrono::duration<double>(absl::GetFlag(FLAGS_seconds)),
                        .server_pid = absl::GetFlag(FLAGS_server_pid)};
  if (settings.port < 1 || settings.server_pid < 1) Quit("--port and --server_pid are required");
  if (settings.in_flight < 1) Quit("--in_flight must be at least 1");
  if (settings.payload_bytes < 8) Quit("--payload_bytes must be at least 8, to hold a stamp");
  return settings;
}

Lane::Lane(Load& load, uint64_t first_stamp, int payload_bytes)
    : load_(load), stamp_(first_stamp), payload_(payload_bytes, 'x') {}

bool Lane::Begin() {
  if (load_.phase_.load(std::memory_order_relaxed) == Load::Phase::kStop) {
    load_.lanes_running_.count_down();
    return false;
  }
  ++stamp_;
  std::memcpy(payload_.data(), &stamp_, sizeof stamp_);
  began_ = std::chrono::steady_clock::now();
  return true;
}

void Lane::End(std::string_view echoed) {
  if (echoed != payload_) return Fail("the reply differs from the request");
  if (load_.phase_.load(std::memory_order_relaxed) != Load::Phase::kMeasure) return;
  const std::chrono::duration<float, std::micro> took = std::chrono::steady_clock::now() - began_;
  latencies_us_.push_back(took.count());
}

void Lane::Fail(std::string_view why) {
  if (failures_++ == 0) first_failure_ = why;
}

Load::Load(LoadSettings settings)
    : settings_(std::move(settings)), lanes_running_(settings_.in_flight) {
  lanes_.reserve(settings_.in_flight);
  for (int i = 0; i < settings_.in_flight; ++i) {
    lanes_.emplace_back(*this, static_cast<uint64_t>(i) << 40, settings_.payload_bytes);
  }
}

void Load::RunBlocking(const std::function<void(Lane&)>& call) {
  std::vector<std::jthread> callers;
  RunAsync([&](Lane& lane) {
    callers.emplace_back([&call, &lane] {
      while (lane.Begin()) call(lane);
    });
  });
}

void Load::RunAsync(const std::function<void(Lane&)>& start) {
  for (Lane& lane : lanes_) start(lane);
  std::this_thread::sleep_for(settings_.warm_up);

  const Seconds before = ReadClocks();
  phase_ = Phase::kMeasure;
  std::this_thread::sleep_for(settings_.duration);
  phase_ = Phase::kStop;
  const Seconds after = ReadClocks();

  lanes_running_.wait();
  Report({.wall = after.wall - before.wall,
          .server_cpu = after.server_cpu - before.server_cpu,
          .client_cpu = after.client_cpu - before.client_cpu});
}

Load::Seconds Load::ReadClocks() const {
  clockid_t server_clock{};
  if (clock_getcpuclockid(settings_.server_pid, &server_clock) != 0) {
    Quit("the server's process is gone");
  }
  return {.wall = Read(CLOCK_MONOTONIC),
          .server_cpu = Read(server_clock),
          .client_cpu = Read(CLOCK_PROCESS_CPUTIME_ID)};
}

void Load::Report(const Seconds& spent) const {
  std::vector<float> latencies_us;
  int64_t failures = 0;
  for (const Lane& lane : lanes_) {
    latencies_us.insert(latencies_us.end(), lane.latencies_us_.begin(), lane.latencies_us_.end());
    if (failures == 0 && lane.failures_ > 0) {
      std::cerr << "a call failed: " << lane.first_failure_ << "\n";
    }
    failures += lane.failures_;
  }
  if (latencies_us.empty()) Quit("no call succeeded in the measured period");
  const auto calls = static_cast<double>(latencies_us.size());
  std::cout << R"({"calls_per_second": )" << calls / spent.wall            //
            << R"(, "p50_us": )" << Percentile(latencies_us, 50)           //
            << R"(, "p99_us": )" << Percentile(latencies_us, 99)           //
            << R"(, "server_cpu_us": )" << spent.server_cpu * 1e6 / calls  //
            << R"(, "client_cpu_us": )" << spent.client_cpu * 1e6 / calls  //
            << R"(, "failures": )" << failures << "}" << std::endl;
}

}  // namespace tandem::bench
