// The monitor's parts, on samples and times that the test makes up.

#include <chrono>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "framework/monitor/detector.h"
#include "framework/monitor/history.h"
#include "framework/monitor/incident_log.h"
#include "spi/meter/recent_calls.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using namespace std::chrono_literals;
using Code = absl::StatusCode;

const Deadline kStart = Deadline() + 1h;

// `ok` calls of one method that succeeded, and `bad` that ended with `code`.
Sample CallsAt(Deadline time, uint64_t ok, uint64_t bad = 0, Code code = Code::kInternal) {
  Sample sample{.time = time, .interval = 200ms, .meters = {}, .gauges = {}};
  MethodFigures& gained = sample.meters.methods.emplace_back().gained;
  gained.name = {Side::kProvider, "Shop", "", "", "buy", "pool"};
  gained.ended[0] = ok;
  gained.ended[static_cast<size_t>(code)] = bad;
  gained.run.counts[0] = gained.wait.counts[0] = ok + bad;
  gained.run.sum = (ok + bad) * absl::Milliseconds(4);
  return sample;
}

struct Watch {
  void Add(const Sample& sample) { log.Add(detector.Examine(sample), sample.time); }

  Detector detector;
  IncidentLog log{std::make_shared<Logger>("", LogLevel::kError)};
};

TEST_CASE("a steady few failures are no incident, and a burst is one from its first failure") {
  Watch watch;
  Deadline now = kStart;
  for (int i = 0; i < 300; ++i) watch.Add(CallsAt(now += 200ms, 100, 1));
  for (int i = 0; i < 300; ++i) watch.Add(CallsAt(now += 200ms, 40, 60, Code::kNotFound));
  for (int i = 0; i < 60; ++i) watch.Add(CallsAt(now += 200ms, 100));
  CHECK(watch.log.List().empty());

  for (int i = 0; i < 10; ++i) watch.Add(CallsAt(now += 200ms, 0, 100));
  for (int i = 0; i < 30; ++i) watch.Add(CallsAt(now += 200ms, 100));
  const std::vector<Incident> incidents = watch.log.List();
  REQUIRE(incidents.size() == 1);
  CHECK(incidents[0].Title() == "Calls of Shop failed");
  CHECK(incidents[0].Summary() ==
        "1000 calls failed. Cause: most ended with INTERNAL. By calls: buy 100%.");
  CHECK(incidents[0].length == absl::Milliseconds(1800));
}

TEST_CASE("a method whose rare calls all fail is failing, until one succeeds or a minute passes") {
  Watch watch;
  watch.Add(CallsAt(kStart, 1));
  watch.Add(CallsAt(kStart + 20s, 0, 1, Code::kNotFound));
  watch.Add(CallsAt(kStart + 40s, 0, 1, Code::kNotFound));
  CHECK(watch.detector.Outcomes(kStart + 40s).failing.empty());  // two such answers say little
  watch.Add(CallsAt(kStart + 41s, 0, 1, Code::kNotFound));
  CHECK(watch.log.List().empty());
  CHECK(watch.detector.Outcomes(kStart + 41s).failing.at(0).failures == 3);
  watch.Add(CallsAt(kStart + 50s, 1));
  CHECK(watch.detector.Outcomes(kStart + 50s).failing.empty());
  CHECK(watch.detector.Outcomes(kStart + 50s).any_succeeded);
  CHECK_FALSE(watch.detector.Outcomes(kStart + 111s).any_succeeded);
}

TEST_CASE("an outage of a quiet method is one incident, from its first failure to a success") {
  Watch watch;
  Deadline now = kStart;
  watch.Add(CallsAt(now, 1));
  for (int i = 0; i < 100; ++i) watch.Add(CallsAt(now += 30s, 0, 1));
  watch.Add(CallsAt(now += 30s, 1));
  watch.Add(CallsAt(now + 6s, 1));
  const std::vector<Incident> incidents = watch.log.List();
  REQUIRE(incidents.size() == 1);
  CHECK((!incidents[0].ongoing && incidents[0].impact.failed == 100));
  CHECK(incidents[0].length == absl::Seconds(3000));
}

TEST_CASE("a late call is one timeout and no success, whatever it ends with") {
  for (const Code code : {Code::kOk, Code::kDeadlineExceeded}) {
    Watch watch;
    Sample overdue = CallsAt(kStart, 0);
    overdue.meters.methods[0].gained.late = 6;
    watch.Add(overdue);
    Sample ended = CallsAt(kStart + 2s, 0, 6, code);
    ended.meters.methods[0].gained.ended_late[static_cast<size_t>(code)] = 6;
    watch.Add(ended);
    CHECK(watch.log.List().at(0).impact.timed_out == 6);
    CHECK_FALSE(watch.detector.Outcomes(kStart + 2s).any_succeeded);
  }
}

TEST_CASE("calls that their callers cancel in time are no trouble") {
  Watch watch;
  Sample sample = CallsAt(kStart, 10, 50, Code::kCancelled);
  sample.meters.methods[0].gained.expired = sample.meters.methods[0].gained.abandoned = 50;
  watch.Add(sample);
  CHECK(watch.log.List().empty());
}

// A pool that has room again, and has refused that many.
PoolFigures PoolOf(uint64_t instance, uint64_t refused) {
  PoolFigures pool;
  pool.name = "pool";
  pool.instance = instance;
  pool.most_threads = pool.thread_limit = 16;
  pool.refused = refused;
  return pool;
}

TEST_CASE("a brief exhaustion is blamed on the calls that kept their threads") {
  Sample sample = CallsAt(kStart, 100);
  sample.gauges.pools = {PoolOf(1, 3)};
  MethodFigures& awaiting = sample.meters.methods.emplace_back().gained;
  awaiting.name = {Side::kProvider, "Shop", "", "", "await", "pool"};
  awaiting.run.sum = awaiting.suspended = absl::Seconds(40);
  Watch watch;
  watch.Add(sample);
  CHECK(watch.log.List().at(0).Summary() ==
        "3 calls refused. Cause: all of threads=16 were busy. By thread time: buy of Shop 100%.");

  // Another pool of that name counts from zero.
  sample.time += 1s;
  sample.gauges.pools = {PoolOf(2, 2)};
  watch.Add(sample);
  CHECK(watch.log.List().at(0).impact.refused == 5);
}

TEST_CASE("a long incident outlasts any number of blips, and so do the latest of those") {
  IncidentLog log(std::make_shared<Logger>("", LogLevel::kError));
  Deadline now = kStart;
  const auto refuse = [&](const char* pool, uint64_t calls) {
    const Sign sign{.key = {IncidentKind::kPool, pool}, .since = now, .impact = {.refused = calls}};
    log.Add({&sign, 1}, now);
  };
  for (int i = 0; i < 120; ++i, now += 1s) refuse("long", 5);
  for (int i = 0; i < 500; ++i, now += 1min) refuse("blip", i == 499 ? 1 : 900);
  log.EndAll();
  const std::vector<Incident> kept = log.List();
  REQUIRE(kept.size() == IncidentLog::kMostKept);
  CHECK((kept.front().id == 501 && kept.front().impact.refused == 1));
  CHECK((kept.back().key.subject == "long" && kept.back().length == absl::Seconds(119)));
  CHECK(log.totals()[0] == 501);
}

TEST_CASE("the history has the last hour, with idle time filled in") {
  History history(kStart);
  const auto add = [&](Deadline time, uint64_t ok, int busy, uint64_t refused) {
    Sample sample = CallsAt(time, ok, 2);
    PoolFigures& pool = sample.gauges.pools.emplace_back();
    pool.name = "pool";
    pool.busy = busy;
    pool.thread_limit = 16;
    pool.refused = refused;
    history.Add(sample);
  };
  add(kStart + 5s, 8, 3, 0);
  add(kStart + 5500ms, 8, 1, 7);
  const Charts early = history.Read(kStart + 10500ms, 60s);
  CHECK((early.step == absl::Seconds(1) && early.provider.calls.size() == 60));
  CHECK(std::isnan(early.provider.calls[49]));  // before the process
  CHECK(Charts::Series(early.provider.calls.begin() + 54, early.provider.calls.begin() + 57) ==
        Charts::Series{0, 20, 0});
  CHECK((early.provider.failed[55] == 4 && early.provider.run_ms[55] == 4));
  const Charts::Pool& pool = early.pools.at(0);
  CHECK(Charts::Series(pool.busy.begin() + 54, pool.busy.end()) ==
        Charts::Series{0, 3, 1, 1, 1, 1});
  CHECK((pool.refused[55] == 7 && pool.threads[50] == 16));

  for (Deadline time = kStart + 11s; time < kStart + 3h; time += 1s) add(time, 8, 2, 7);
  const Charts hour = history.Read(kStart + 3h, 1h);
  CHECK(hour.provider.calls == Charts::Series(360, 10));
  CHECK(hour.pools.at(0).busy == Charts::Series(360, 2));
}

TEST_CASE("the slowest calls are those of the last hour, and a flood hides no rare failure") {
  RecentCalls recent;
  const auto call = [](int millis, Code code = Code::kOk) {
    RecentCall made;
    made.run = absl::Milliseconds(millis);
    made.code = code;
    return made;
  };
  for (int i = 1; i <= 100; ++i) {
    if (recent.IsSlow(i % 50 * 1ms, kStart)) recent.AddSlow(call(i % 50), kStart);
  }
  CHECK_FALSE(recent.IsSlow(45ms, kStart + 29min));
  const std::vector<RecentCall> slowest = recent.Read(kStart + 59min).slowest;
  REQUIRE(slowest.size() == RecentCalls::kMostSlow);
  CHECK((slowest.front().run == absl::Milliseconds(49) &&
         slowest.back().run == absl::Milliseconds(45)));
  CHECK(recent.Read(kStart + 61min).slowest.empty());

  int admitted = 0;
  for (int i = 0; i < 10'000; ++i) {
    const Code code = i == 100 ? Code::kDataLoss : Code::kResourceExhausted;
    const Deadline now = kStart + (i * 100us);
    if (!recent.AdmitFailure(code, now)) continue;
    recent.AddFailed(call(i, code), Side::kProvider);
    ++admitted;
  }
  CHECK((admitted > 200 && admitted < 260));
  const std::vector<RecentCall> failed = recent.Read(kStart).failed;
  CHECK((failed.size() == RecentCalls::kMostFailed && failed.back().code == Code::kDataLoss));
}

}  // namespace
}  // namespace tandem::test
