#include "framework/monitor/history.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "absl/time/clock.h"

namespace tandem {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

// One point from before the hour stays, for the levels that it left.
template <class Point>
Point& PointAt(std::deque<Point>& points, int32_t second) {
  while (points.size() > 1 && points[1].second <= second - History::kLength.count()) {
    points.pop_front();
  }
  if (points.empty() || points.back().second != second) points.push_back({.second = second});
  return points.back();
}

double Mean(double sum, double count) { return count > 0 ? sum / count : kUnknown; }

}  // namespace

// Whole seconds only, since the present one would show too low a rate.
struct History::Steps {
  // Calls `visit(before, within, seconds)` for each step, with the last point before it or null,
  // the points in it, and for how much of it the process has been there.
  template <class Point, class Visit>
  void ForEach(const std::deque<Point>& points, Visit visit) const {
    for (int32_t from = end - (count * length); from < end; from += length) {
      const auto first = std::ranges::lower_bound(points, from, {}, &Point::second);
      const auto last = std::ranges::lower_bound(points, from + length, {}, &Point::second);
      visit(first == points.begin() ? nullptr : &*std::prev(first),
            std::ranges::subrange(first, last), std::clamp(from + length, 0, length));
    }
  }

  int32_t end;
  int32_t length;
  int32_t count;
};

int32_t History::SecondOf(Deadline time) const {
  return static_cast<int32_t>((time - start_) / std::chrono::seconds(1));
}

void History::Add(const Sample& sample) {
  const int32_t second = SecondOf(sample.time);
  for (const MeterSample::Activity& activity : sample.meters.methods) {
    const MethodFigures& gained = activity.gained;
    if (CallsOf(gained) + gained.late == 0) continue;
    CallPoint& point = PointAt(gained.name.side == Side::kProvider ? provider_ : consumer_, second);
    point.calls += CallsOf(gained);
    point.failed += FailuresOf(gained);
    point.runs += CountOf(gained.run);
    point.run_ms += absl::ToDoubleMilliseconds(gained.run.sum);
  }
  AddPools(sample, second);
}

void History::AddPools(const Sample& sample, int32_t second) {
  std::map<std::string_view, std::pair<double, double>> waits;  // how many, and how long
  for (const MeterSample::Activity& activity : sample.meters.methods) {
    auto& [count, millis] = waits[activity.gained.name.pool];
    count += CountOf(activity.gained.wait);
    millis += absl::ToDoubleMilliseconds(activity.gained.wait.sum);
  }
  std::erase_if(pools_, [&](const auto& entry) {
    return std::ranges::count(sample.gauges.pools, entry.first, &PoolFigures::name) == 0;
  });
  for (const PoolFigures& pool : sample.gauges.pools) {
    const auto [count, millis] = waits[pool.name];
    const bool used = count > 0 || pool.busy > 0 || pool.waiting > 0 || pool.refused > 0;
    if (!pools_.contains(pool.name) && (!used || pools_.size() == kMostPools)) continue;
    PoolTrack& track = pools_[pool.name];
    if (std::exchange(track.instance, pool.instance) != pool.instance) track.refused = 0;
    const uint64_t refused = pool.refused - std::min(pool.refused, track.refused);
    track.refused += refused;
    const PoolPoint::Levels levels{pool.busy, pool.waiting, pool.thread_limit, pool.queue_limit};
    if (!track.points.empty() && track.points.back().last == levels && count + refused == 0) {
      continue;
    }
    PoolPoint& point = PointAt(track.points, second);
    point.last = levels;
    point.most_busy = std::max(point.most_busy, pool.busy);
    point.most_waiting = std::max(point.most_waiting, pool.waiting);
    point.waits += count;
    point.wait_ms += millis;
    point.refused += refused;
  }
}

Charts::Calls History::Draw(const std::deque<CallPoint>& points, const Steps& steps) {
  Charts::Calls chart;
  steps.ForEach(points, [&](const CallPoint* /*before*/, auto within, int seconds) {
    CallPoint sum;
    for (const CallPoint& point : within) {
      sum.calls += point.calls;
      sum.failed += point.failed;
      sum.runs += point.runs;
      sum.run_ms += point.run_ms;
    }
    chart.calls.push_back(Mean(sum.calls, seconds));
    chart.failed.push_back(Mean(sum.failed, seconds));
    chart.run_ms.push_back(Mean(sum.run_ms, sum.runs));
  });
  return chart;
}

Charts::Pool History::Draw(const std::deque<PoolPoint>& points, const Steps& steps) {
  Charts::Pool chart;
  const PoolPoint::Levels& first = points.front().last;
  steps.ForEach(points, [&](const PoolPoint* before, auto within, int seconds) {
    PoolPoint sum;
    sum.last = before != nullptr
                   ? before->last
                   : PoolPoint::Levels{.threads = first.threads, .queues = first.queues};
    sum.most_busy = sum.last.busy;
    sum.most_waiting = sum.last.waiting;
    for (const PoolPoint& point : within) {
      sum.last = point.last;
      sum.most_busy = std::max(sum.most_busy, point.most_busy);
      sum.most_waiting = std::max(sum.most_waiting, point.most_waiting);
      sum.waits += point.waits;
      sum.wait_ms += point.wait_ms;
      sum.refused += point.refused;
    }
    const auto level = [&](int value) { return seconds > 0 ? value : kUnknown; };
    chart.busy.push_back(level(sum.most_busy));
    chart.threads.push_back(level(sum.last.threads));
    chart.waiting.push_back(level(sum.most_waiting));
    chart.queues.push_back(level(sum.last.queues));
    chart.wait_ms.push_back(Mean(sum.wait_ms, sum.waits));
    chart.refused.push_back(Mean(sum.refused, seconds));
  });
  return chart;
}

Charts History::Read(Deadline now, std::chrono::seconds length) const {
  const auto seconds = static_cast<int32_t>(std::min(length, kLength).count());
  const int32_t step = (seconds + kMostSteps - 1) / kMostSteps;
  // On a grid, so that a step keeps its value from one reading to the next.
  const Steps steps{SecondOf(now) / step * step, step, seconds / step};
  Charts charts{.end = absl::Now() - absl::FromChrono(now - start_) + absl::Seconds(steps.end),
                .step = absl::Seconds(step),
                .provider = Draw(provider_, steps),
                .consumer = Draw(consumer_, steps),
                .pools = {}};
  for (const auto& [name, track] : pools_) {
    charts.pools.emplace_back(Draw(track.points, steps)).name = name;
  }
  return charts;
}

}  // namespace tandem
