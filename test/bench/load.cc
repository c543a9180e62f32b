#include "test/bench/load.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "test/bench/callgrind.h"
#include "test/bench/program.h"

ABSL_FLAG(int, port, 0, "The server's port on 127.0.0.1");
ABSL_FLAG(int, server_pid, 0, "The server's process, whose CPU time is reported; 0 for none");
ABSL_FLAG(std::string, form, "blocking", "Which of the peer's client APIs to use");
ABSL_FLAG(int, in_flight, 1, "How many calls to keep in flight; in an open loop, the most");
ABSL_FLAG(int, background, 0, "How many more asynchronous calls to keep in flight, unmeasured");
ABSL_FLAG(int, payload_bytes, 64, "The size of each request and reply");
ABSL_FLAG(int, sleep_ms, 0, "How long the handler sleeps: in background calls, if there are any");
ABSL_FLAG(double, rate, 0, "The calls a second of an open loop; 0 closes the loop");
ABSL_FLAG(int, deadline_ms, 0, "If set, slower and refused calls are missed, and do not fail");
ABSL_FLAG(double, warm_up, 0.25, "Seconds of calls before the measured period");
ABSL_FLAG(double, seconds, 1, "The length of the measured period");
ABSL_FLAG(bool, counted, false, "Report counts too; both processes need libcounts.so preloaded");
ABSL_FLAG(bool, callgrind, false, "Mark the measured period for callgrind, in the server too");

namespace tandem::bench {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsOn(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) Quit("the server's process is gone");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double CpuSecondsOf(int pid) {
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) Quit("the server's process is gone");
  return SecondsOn(clock);
}

Counts CountsOf(int pid) {
  const int asker = socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr_un address = CountsAddress(pid);
  Counts counts;
  if (connect(asker, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      recv(asker, &counts, sizeof counts, MSG_WAITALL) != sizeof counts) {
    Quit("--counted needs libcounts.so preloaded in the server and in the client");
  }
  close(asker);
  return counts;
}

std::string CountsForEachCall(const Counts& before, const Counts& after, double calls) {
  const auto each = [&](uint64_t Counts::* count) {
    return static_cast<double>(after.*count - before.*count) / calls;
  };
  std::ostringstream json;
  json << R"({"allocations": )" << each(&Counts::allocations)             //
       << R"(, "system_calls": )" << each(&Counts::system_calls)          //
       << R"(, "futex_calls": )" << each(&Counts::futex_calls)            //
       << R"(, "context_switches": )" << each(&Counts::context_switches)  //
       << R"(, "page_faults": )" << each(&Counts::page_faults) << "}";
  return json.str();
}

double PeakMebibytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

float Percentile(std::vector<float>& values, size_t percent) {
  if (values.empty()) return 0;
  const auto nth = values.begin() + static_cast<ptrdiff_t>(values.size() * percent / 100);
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace

LoadSettings LoadSettings::FromFlags(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  LoadSettings settings{.port = absl::GetFlag(FLAGS_port),
                        .form = absl::GetFlag(FLAGS_form),
                        .in_flight = absl::GetFlag(FLAGS_in_flight),
                        .background = absl::GetFlag(FLAGS_background),
                        .payload_bytes = absl::GetFlag(FLAGS_payload_bytes),
                        .sleep_ms = absl::GetFlag(FLAGS_sleep_ms),
                        .rate = absl::GetFlag(FLAGS_rate),
                        .deadline = std::chrono::milliseconds(absl::GetFlag(FLAGS_deadline_ms)),
                        .warm_up = std::chrono::duration<double>(absl::GetFlag(FLAGS_warm_up)),
                        .duration = std::chrono::duration<double>(absl::GetFlag(FLAGS_seconds)),
                        .server_pid = absl::GetFlag(FLAGS_server_pid),
                        .counted = absl::GetFlag(FLAGS_counted),
                        .callgrind = absl::GetFlag(FLAGS_callgrind)};
  if (settings.server_pid < 0) Quit("--server_pid must not be negative");
  if (settings.in_flight < 1) Quit("--in_flight must be at least 1");
  if (settings.background < 0) Quit("--background must not be negative");
  if (settings.payload_bytes < 8) Quit("--payload_bytes must be at least 8, to hold a stamp");
  if (settings.rate > 0 && (settings.form == "blocking" || settings.background > 0)) {
    Quit("--rate needs an asynchronous --form, and no --background");
  }
  return settings;
}

Lane::Lane(Load& load, int index)
    : load_(load),
      index_(index),
      in_background_(index >= load.settings().in_flight),
      sleep_ms_(in_background_ || load.settings().background == 0 ? load.settings().sleep_ms : 0),
      stamp_(static_cast<uint64_t>(index) << 40),
      payload_(load.settings().payload_bytes, 'x') {}

bool Lane::Begin() {
  if (load_.settings_.rate > 0) {
    if (!std::exchange(due_, false)) {
      load_.Release(*this);
      return false;
    }
  } else if (load_.phase_.load(std::memory_order_relaxed) == Load::Phase::kStop) {
    load_.lanes_running_.count_down();
    return false;
  } else {
    began_ = Clock::now();
  }
  ++stamp_;
  std::memcpy(payload_.data(), &stamp_, sizeof stamp_);
  return true;
}

void Lane::End(std::string_view echoed) {
  if (echoed != payload_) return Fail("the reply differs from the request");
  Succeed();
}

void Lane::Succeed() {
  if (!EndsMeasured()) return;
  const std::chrono::duration<float, std::micro> took = Clock::now() - began_;
  if (load_.settings_.deadline.count() > 0 && took > load_.settings_.deadline) {
    ++missed_;
  } else {
    latencies_us_.push_back(took.count());
  }
}

void Lane::Miss(std::string_view why) {
  if (load_.settings_.deadline.count() == 0) return Fail(why);
  if (EndsMeasured()) ++missed_;
}

void Lane::Fail(std::string_view why) {
  EndsMeasured();
  if (failures_++ == 0) first_failure_ = why;
}

bool Lane::EndsMeasured() {
  if (in_background_ || load_.phase_.load(std::memory_order_relaxed) != Load::Phase::kMeasure) {
    return false;
  }
  if (!load_.measured_any_.load(std::memory_order_relaxed)) load_.measured_any_ = true;
  return true;
}

Load::Load(LoadSettings settings)
    : settings_(std::move(settings)), lanes_running_(settings_.lanes()) {
  lanes_.reserve(settings_.lanes());
  for (int i = 0; i < settings_.lanes(); ++i) lanes_.emplace_back(*this, i);
}

void Load::Run(const Caller& call, const Caller& keep_calling) {
  std::vector<std::jthread> threads;
  if (settings_.rate > 0) {
    threads.emplace_back([&] { KeepSchedule(keep_calling); });
  } else {
    for (Lane& lane : lanes_) {
      if (settings_.form != "blocking" || lane.in_background_) {
        keep_calling(lane);
        continue;
      }
      threads.emplace_back([&call, &lane] {
        while (lane.Begin()) call(lane);
      });
    }
  }
  std::this_thread::sleep_for(settings_.warm_up);

  if (settings_.callgrind) MarkCallgrind(settings_.server_pid);
  const Reading before = Read();
  phase_ = Phase::kMeasure;
  std::this_thread::sleep_for(settings_.duration);
  while (!measured_any_) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  phase_ = Phase::kStop;
  const Reading after = Read();
  if (settings_.callgrind) MarkCallgrind(settings_.server_pid);

  lanes_running_.wait();
  AnswerAndLinger(Report(before, after));
}

void Load::KeepSchedule(const Caller& keep_calling) {
  prctl(PR_SET_TIMERSLACK, 1UL);  // Or each sleep would end 50 microseconds late.
  std::vector<Lane*> at_hand;
  for (Lane& lane : lanes_) at_hand.push_back(&lane);

  const Clock::time_point start = Clock::now();
  for (int64_t number = 0; phase_.load(std::memory_order_relaxed) != Phase::kStop; ++number) {
    const std::chrono::duration<double> offset(static_cast<double>(number) / settings_.rate);
    const Clock::time_point due = start + std::chrono::duration_cast<Clock::duration>(offset);
    std::this_thread::sleep_until(due);
    if (at_hand.empty()) {
      std::unique_lock lock(mu_);
      released_.wait(lock, [&] { return !free_lanes_.empty(); });
      at_hand.swap(free_lanes_);
    }
    Lane& lane = *at_hand.back();
    at_hand.pop_back();
    lane.due_ = true;
    lane.began_ = due;
    keep_calling(lane);
  }

  std::unique_lock lock(mu_);
  released_.wait(lock, [&] { return at_hand.size() + free_lanes_.size() == lanes_.size(); });
  lanes_running_.count_down(settings_.lanes());
}

void Load::Release(Lane& lane) {
  {
    const std::lock_guard lock(mu_);
    free_lanes_.push_back(&lane);
  }
  released_.notify_one();
}

Load::Reading Load::Read() const {
  const auto usage_of = [&](int pid) {
    return Usage{.cpu_seconds = CpuSecondsOf(pid),
                 .counts = settings_.counted ? CountsOf(pid) : Counts()};
  };
  return {.seconds = SecondsOn(CLOCK_MONOTONIC),
          .server = settings_.server_pid > 0 ? usage_of(settings_.server_pid) : Usage(),
          .client = usage_of(getpid())};
}

std::string Load::Report(const Reading& before, const Reading& after) const {
  // Before the latencies are merged, which is no part of the client's work.
  const double peak_mib = PeakMebibytes();
  std::vector<float> latencies_us;
  int64_t missed = 0;
  int64_t failures = 0;
  for (const Lane& lane : lanes_) {
    latencies_us.insert(latencies_us.end(), lane.latencies_us_.begin(), lane.latencies_us_.end());
    if (failures == 0 && lane.failures_ > 0) {
      std::cerr << "a call failed: " << lane.first_failure_ << "\n";
    }
    missed += lane.missed_;
    failures += lane.failures_;
  }
  const auto calls = static_cast<double>(latencies_us.size());
  const double divisor = std::max(calls, 1.0);
  const auto cpu_us = [&](Usage Reading::* side) {
    return ((after.*side).cpu_seconds - (before.*side).cpu_seconds) * 1e6 / divisor;
  };
  std::ostringstream json;
  json << R"({"calls_per_second": )" << calls / (after.seconds - before.seconds)  //
       << R"(, "calls": )" << latencies_us.size()                                 //
       << R"(, "p50_us": )" << Percentile(latencies_us, 50)                       //
       << R"(, "p99_us": )" << Percentile(latencies_us, 99)                       //
       << R"(, "server_cpu_us": )" << cpu_us(&Reading::server)                    //
       << R"(, "client_cpu_us": )" << cpu_us(&Reading::client)                    //
       << R"(, "client_peak_mib": )" << peak_mib                                  //
       << R"(, "missed": )" << missed << R"(, "failures": )" << failures;
  if (settings_.counted) {
    json << R"(, "server_counts": )"
         << CountsForEachCall(before.server.counts, after.server.counts, divisor)
         << R"(, "client_counts": )"
         << CountsForEachCall(before.client.counts, after.client.counts, divisor);
  }
  return json.str() + "}";
}

}  // namespace tandem::bench
