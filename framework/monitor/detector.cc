#include "framework/monitor/detector.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "spi/base/text.h"

namespace tandem {
namespace {

using Code = absl::StatusCode;
using namespace std::chrono_literals;

// A shorter wait for a thread, or for memory, is ordinary queueing.
constexpr auto kLongWait = 200ms;
constexpr int64_t kDelayedMicros = 100'000;

constexpr uint64_t kLongOrdinaryStreak = 3;
constexpr auto kLately = 60s;
constexpr auto kFirstConnection = 2s;

double Seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

// How far a total has grown. Samples may come out of order, so `seen` never falls.
uint64_t Growth(uint64_t& seen, uint64_t total) {
  return total > seen ? total - std::exchange(seen, total) : 0;
}

// What `states` has for `key`, moved on to `kept`. So the states of what has gone are dropped.
template <class State>
State& Carry(std::map<std::string, State>& states, std::map<std::string, State>& kept,
             const std::string& key) {
  if (auto node = states.extract(key)) kept.insert(std::move(node));
  return kept[key];
}

uint64_t Delayed(const MethodFigures& method) {
  const auto brief = std::ranges::upper_bound(Histogram::kBoundsMicros, kDelayedMicros) -
                     Histogram::kBoundsMicros.begin();
  const auto& counts = method.wait.counts;
  const uint64_t waited = std::accumulate(counts.begin() + brief, counts.end(), uint64_t{0});
  return waited - std::min(waited, method.expired);
}

Suspect SuspectOf(const MethodName& name) { return {name.service, name.method}; }

bool IsStarved(const PoolFigures& pool) { return pool.mailbox && pool.full && pool.busy == 0; }

Blame BlameOf(const Holder& holder, double share, Clock::duration interval) {
  Blame blame{.suspect = SuspectOf(holder.name),
              .share = share * Seconds(interval),
              .thread_time = holder.threads * absl::FromChrono(interval),
              .most_threads = holder.threads,
              .oldest = holder.oldest};
  for (const auto& [callee, threads] : holder.blocked) {
    blame.blocked[callee] = blame.share * threads / holder.threads;
  }
  return blame;
}

// What holds a full pool's threads at this moment stands for the whole interval. A pool that has
// room again was held by the calls that have ended.
std::vector<Blame> ThreadTime(const Sample& sample, const PoolFigures& pool) {
  std::set<std::string_view> names = {pool.name};
  for (const PoolFigures& other : sample.gauges.pools) {
    if (other.carrier == pool.name) names.insert(other.name);
    if (IsStarved(pool) && other.name == pool.carrier) return ThreadTime(sample, other);
  }
  std::vector<Blame> blame;
  for (const Holder& holder : sample.meters.holders) {
    if (!names.contains(holder.name.pool) || holder.threads == 0) continue;
    blame.push_back(BlameOf(holder, holder.threads, sample.interval));
  }
  if (pool.full && !blame.empty()) return blame;
  for (const MeterSample::Activity& activity : sample.meters.methods) {
    const MethodFigures& gained = activity.gained;
    if (!names.contains(gained.name.pool)) continue;
    const absl::Duration held = std::clamp(gained.run.sum - gained.suspended, absl::ZeroDuration(),
                                           pool.most_threads * absl::FromChrono(sample.interval));
    blame.push_back({SuspectOf(gained.name), absl::ToDoubleSeconds(held), held});
  }
  return blame;
}

std::string CauseOfFull(const PoolFigures& pool) {
  if (IsStarved(pool)) return Cat("the pool ", pool.carrier, " had no thread for the mailbox");
  if (pool.mailbox) return "calls came faster than the mailbox ran them, one at a time";
  if (!pool.limits_known || pool.most_threads < pool.thread_limit) {
    return "all the threads that the pool would use were busy";
  }
  return Cat("all of threads=", pool.thread_limit, " were busy");
}

// Shares out a method's `failures` among the providers that a sample of them went to.
std::vector<Blame> ByProvider(const MethodName& name, const FailureSample::Peers& peers,
                              uint64_t failures) {
  std::vector<Blame> blame;
  double sampled = 0;
  for (const auto& [peer, count] : peers) sampled += count;
  for (const auto& [peer, count] : peers) {
    blame.push_back({{name.service, name.method, peer}, failures * count / sampled});
  }
  if (blame.empty()) blame.push_back({SuspectOf(name), static_cast<double>(failures)});
  return blame;
}

}  // namespace

std::vector<Sign> Detector::Examine(const Sample& sample) {
  std::vector<Sign> signs;
  wary_ = false;
  const std::set<std::string> full = ExaminePools(sample, signs);
  ExamineMemory(sample, signs);
  for (const Activity& activity : sample.meters.methods) {
    ExamineMethod(sample, activity, full.contains(activity.gained.name.pool), signs);
    // A method that has gone is forgotten, unless it was failing: a program may refer anew for
    // each call.
    if (const auto method = methods_.find(activity.gained.name);
        activity.gained.retired && method != methods_.end() && method->second.streak == 0) {
      methods_.erase(method);
    }
  }
  std::erase_if(methods_,
                [&](const auto& entry) { return sample.time - entry.second.last_call > kLately; });
  ExamineEjections(sample, signs);
  ExamineRegistries(sample, signs);
  last_sample_ = sample.time;
  return signs;
}

std::set<std::string> Detector::ExaminePools(const Sample& sample, std::vector<Sign>& signs) {
  std::map<std::string_view, Impact> impacts;
  for (const Activity& activity : sample.meters.methods) {
    const MethodFigures& gained = activity.gained;
    impacts[gained.name.pool] += {.expired = ExpiriesOf(gained), .delayed = Delayed(gained)};
  }
  std::set<std::string> troubled;
  std::map<std::string, Pool> kept;
  for (const PoolFigures& figures : sample.gauges.pools) {
    Pool& pool = Carry(pools_, kept, figures.name);
    if (pool.instance != figures.instance) (pool = Pool()).instance = figures.instance;
    const uint64_t limited = Growth(pool.limited, figures.limited);
    Impact impact = impacts[figures.name];
    impact.refused = Growth(pool.refused, figures.refused - figures.limited);
    impact.most_waiting = figures.waiting;

    const bool queues = figures.full && figures.waiting > 0;
    const bool had_backlog = pool.backlog.has_value();
    if (had_backlog && (!queues || figures.completed >= pool.backlog->cleared_at)) {
      pool.backlog.reset();
    }
    if (queues && !pool.backlog) pool.backlog = {sample.time, figures.completed + figures.waiting};
    const bool stands = pool.backlog && sample.time - pool.backlog->since >= kLongWait;
    // A queue that keeps moving may still be too long for the calls in it.
    const bool too_slow = (queues || had_backlog) && impact.expired + impact.delayed > 0;
    const bool was_full = std::exchange(pool.was_full, figures.full);
    wary_ = wary_ || figures.full || figures.waiting > 0;

    if (impact.refused > 0 || stands || too_slow || (was_full && impact.expired > 0)) {
      troubled.insert(figures.name);
      signs.push_back({.key = {IncidentKind::kPool, figures.name, figures.side},
                       .since = stands ? pool.backlog->since : sample.time,
                       .impact = impact,
                       .causes = {{CauseOfFull(figures), 1}},
                       .blame = ThreadTime(sample, figures)});
    }
    if (limited == 0) continue;
    Sign& sign = signs.emplace_back(Sign{.key = {IncidentKind::kLimit, figures.name},
                                         .since = sample.time,
                                         .impact = {.refused = limited},
                                         .causes = {{"the pool's limiter turned them away", 1}}});
    for (const Activity& activity : sample.meters.methods) {
      const MethodFigures& gained = activity.gained;
      if (gained.name.pool != figures.name) continue;
      sign.blame.push_back({SuspectOf(gained.name), static_cast<double>(CallsOf(gained))});
    }
  }
  pools_ = std::move(kept);
  return troubled;
}

void Detector::ExamineMemory(const Sample& sample, std::vector<Sign>& signs) {
  std::map<std::string, Port> kept;
  for (const MemoryFigures& figures : sample.gauges.ports) {
    Port& port = Carry(ports_, kept, figures.address);
    const uint64_t refused = Growth(port.refused, figures.refused);
    // One connection may have a quarter. Below that, it waits only for its peer to read replies.
    const bool in_demand = figures.spent >= figures.limit / 4;
    wary_ = wary_ || in_demand;
    if (!in_demand || figures.waiting == 0) {
      port.short_since.reset();
    } else if (!port.short_since) {
      port.short_since = sample.time;
    }
    const Deadline since = port.short_since.value_or(sample.time);
    if (refused == 0 && sample.time - since < kLongWait) continue;
    Sign& sign = signs.emplace_back(
        Sign{.key = {IncidentKind::kMemory, figures.address},
             .since = since,
             .impact = {.refused = refused},
             .causes = {{Cat("requests and replies took up their share of memory=", figures.limit,
                             ", and held back other calls"),
                         1}}});
    for (const Holder& holder : sample.meters.holders) {
      sign.blame.push_back(BlameOf(holder, static_cast<double>(holder.bytes), sample.interval));
    }
  }
  ports_ = std::move(kept);
}

void Detector::ExamineMethod(const Sample& sample, const Activity& activity, bool in_full_pool,
                             std::vector<Sign>& signs) {
  const MethodFigures& gained = activity.gained;
  const MethodName& name = gained.name;
  const Deadline now = sample.time;
  const uint64_t calls = CallsOf(gained);
  if (calls == 0 && gained.late == 0) return;
  Method& method = methods_[name];
  method.last_call = now;
  const uint64_t succeeded = EndedInTime(gained, Code::kOk);

  const auto sign_of = [&](IncidentKind kind, Impact impact, const FailureSample::Peers& peers,
                           std::map<std::string, double> causes) -> std::optional<Sign> {
    if (impact.lost() == 0) return std::nullopt;
    return Sign{.key = {kind, name.service, name.side},
                .since = now,
                .impact = impact,
                .causes = std::move(causes),
                .blame = ByProvider(name, peers, impact.lost())};
  };
  const std::string& limit = activity.failures.limit;
  if (auto sign = sign_of(IncidentKind::kLimit, {.refused = gained.limited}, {},
                          {{limit.empty() ? "executes or queue.timeout" : limit,
                            limit.empty() ? 0 : gained.limited}})) {
    signs.push_back(*std::move(sign));
  }

  uint64_t errors = gained.unreadable;
  uint64_t faults = gained.unreadable;
  std::map<std::string, double> causes;
  if (gained.unreadable > 0) {
    causes[name.service == MethodName::kUnknown
               ? "they ask for what is not exported here, or could not be read that far"
               : "most requests could not be read"] = gained.unreadable;
  }
  for (size_t i = 0; i < gained.ended.size(); ++i) {
    const auto code = static_cast<Code>(i);
    const uint64_t ended = EndedInTime(gained, code);
    if (ended == 0 || code == Code::kOk || code == Code::kCancelled ||
        code == Code::kDeadlineExceeded) {
      continue;
    }
    errors += ended;
    if (IsFault(code)) faults += ended;
    causes[Cat("most ended with ", absl::StatusCodeToString(code))] = ended;
  }
  method.errors.Add(
      now, {calls, succeeded, faults},
      sign_of(IncidentKind::kErrors, {.failed = errors}, activity.failures.erring, causes), signs);

  const uint64_t timeouts = gained.late + EndedInTime(gained, Code::kDeadlineExceeded);
  const char* const why = name.side == Side::kConsumer ? "no reply came within the timeout"
                          : gained.late > 0            ? "they ran past their callers' deadlines"
                                                       : "most ended with DEADLINE_EXCEEDED";
  method.timeouts.Add(now, {calls, succeeded, timeouts},
                      sign_of(IncidentKind::kTimeouts, {.timed_out = timeouts},
                              activity.failures.timing_out, {{why, timeouts}}),
                      signs);

  const uint64_t expired = in_full_pool ? 0 : ExpiriesOf(gained);
  method.expiries.Add(now, {calls, succeeded, expired},
                      sign_of(IncidentKind::kExpired, {.expired = expired}, {},
                              {{"their callers had given up before they had a thread", 1}}),
                      signs);

  method.streak += FailuresOf(gained);
  if (FailuresOf(gained) > errors - faults) method.streak_is_ordinary = false;
  if (succeeded == 0) return;
  last_success_ = method.last_success = now;
  method.streak = 0;
  method.streak_is_ordinary = true;
}

// Those of the last sample have been ejected all the time since, even if they are no longer.
void Detector::ExamineEjections(const Sample& sample, std::vector<Sign>& signs) {
  std::map<std::string, Sign> by_service;
  const auto add = [&](const Ejection& ejection, Clock::duration time) -> Sign& {
    Sign& sign = by_service[ejection.service];
    sign.key = {IncidentKind::kEjected, ejection.service, Side::kConsumer};
    sign.since = sample.time;
    sign.causes[ejection.cause] += 1;
    sign.blame.push_back(
        {{.service = ejection.service, .provider = ejection.provider}, Seconds(time)});
    return sign;
  };
  for (const Ejection& ejection : ejections_) add(ejection, sample.time - last_sample_);
  ejections_ = sample.gauges.ejections;
  for (const Ejection& ejection : ejections_) add(ejection, 1ms).standing = true;
  wary_ = wary_ || !ejections_.empty();  // One lapses unannounced if no call needs its provider.
  for (auto& [service, sign] : by_service) signs.push_back(std::move(sign));
}

void Detector::ExamineRegistries(const Sample& sample, std::vector<Sign>& signs) {
  const auto add = [&](const std::string& address, bool standing) {
    signs.push_back({.key = {IncidentKind::kRegistry, address},
                     .since = sample.time,
                     .standing = standing,
                     .causes = {{"this process had no connection to it", 1}}});
  };
  for (const std::string& address : std::exchange(registries_away_, {})) add(address, false);
  std::map<std::string, Deadline> kept;
  for (const auto& [address, connected] : sample.gauges.registries) {
    Deadline& due = Carry(registry_due_, kept, address);
    if (due == Deadline()) due = sample.time + kFirstConnection;
    wary_ = wary_ || !connected;  // A user's registry does not say when it is back.
    if (connected) {
      due = sample.time;
    } else if (sample.time >= due) {
      registries_away_.insert(address);
      add(address, true);
    }
  }
  registry_due_ = std::move(kept);
}

RecentOutcomes Detector::Outcomes(Deadline now) const {
  RecentOutcomes outcomes;
  outcomes.any_succeeded = last_success_ && now - *last_success_ <= kLately;
  for (const auto& [name, method] : methods_) {
    if (method.streak >= (method.streak_is_ordinary ? kLongOrdinaryStreak : 1) &&
        (!method.last_success || now - *method.last_success > Burst::kWindow)) {
      outcomes.failing.push_back({name, method.streak});
    }
  }
  return outcomes;
}

}  // namespace tandem
