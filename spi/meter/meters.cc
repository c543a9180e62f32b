#include "spi/meter/meters.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace tandem {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr unsigned kMostShards = 32;
constexpr int kMostProbes = 16;
// While a pool refuses calls, its threads are looked at this often.
constexpr absl::Duration kLookInterval = absl::Milliseconds(100);
// Refusals that are further apart are two episodes, and an episode is logged this often.
constexpr absl::Duration kEpisodeGap = absl::Seconds(10);

size_t ShardCount() {
  static const size_t kCount =
      std::bit_ceil(std::clamp(std::thread::hardware_concurrency(), 1U, kMostShards));
  return kCount;
}

int64_t Nanoseconds(Clock::duration duration) {
  return std::max<int64_t>(std::chrono::nanoseconds(duration).count(), 0);
}

MethodName WithoutPool(MethodName name) {
  name.pool.clear();
  return name;
}

// Calls `visit(meter, age, thread)` for each call in the table.
template <class Visit>
void ForEachCall(std::span<const CallSlot> slots, Visit visit) {
  const Deadline now = Clock::now();
  for (const CallSlot& slot : slots) {
    const MethodMeter* meter = slot.meter.load(std::memory_order_acquire);
    const Deadline began = slot.began.load(kRelaxed);
    if (meter == nullptr || began > now) continue;
    visit(*meter, absl::FromChrono(now - began), slot.thread.load(kRelaxed));
  }
}

}  // namespace

MethodMeter::MethodMeter(Meters& owner, MethodName name)
    : owner_(owner), name_(std::move(name)), shards_(ShardCount()) {}

MethodMeter::Shard& MethodMeter::LocalShard() {
  return shards_[sched_getcpu() & (shards_.size() - 1)];
}

void MethodMeter::Buckets::Add(Clock::duration sample) {
  const int64_t ns = Nanoseconds(sample);
  size_t bucket = 0;
  while (bucket < Histogram::kBoundsMicros.size() && ns > Histogram::kBoundsMicros[bucket] * 1000) {
    ++bucket;
  }
  MethodMeter::Add(counts[bucket]);
  MethodMeter::Add(sum_ns, ns);
}

void MethodMeter::Buckets::AddTo(Histogram& total) const {
  for (size_t i = 0; i < counts.size(); ++i) total.counts[i] += counts[i].load(kRelaxed);
  total.sum += absl::Nanoseconds(sum_ns.load(kRelaxed));
}

void MethodMeter::End(absl::StatusCode code, Clock::duration run) {
  Shard& shard = LocalShard();
  shard.run.Add(run);
  const int64_t ns = Nanoseconds(run);
  shard.last_ns.store(ns, kRelaxed);
  if (ns < shard.shortest_ns.load(kRelaxed)) shard.shortest_ns.store(ns, kRelaxed);
  if (ns > shard.longest_ns.load(kRelaxed)) shard.longest_ns.store(ns, kRelaxed);
  const auto index = static_cast<size_t>(code);
  constexpr auto kUnknown = static_cast<size_t>(absl::StatusCode::kUnknown);
  shard.ended[index < shard.ended.size() ? index : kUnknown].fetch_add(1,
                                                                       std::memory_order_release);
}

CallSlot* MethodMeter::BeginServing(Deadline arrival, Deadline now) {
  Shard& shard = LocalShard();
  Add(shard.begun);
  shard.wait.Add(now - arrival);
  CallSlot* slot = owner_.Claim(*this);
  if (slot == nullptr) return nullptr;
  thread_local const int kThisThread = gettid();
  slot->thread.store(kThisThread, kRelaxed);
  slot->began.store(now, kRelaxed);
  return slot;
}

void MethodMeter::EndServing(CallSlot* slot, absl::StatusCode code, Clock::duration run) {
  if (slot != nullptr) {
    slot->began.store(kNever, kRelaxed);
    slot->meter.store(nullptr, std::memory_order_release);
  }
  End(code, run);
}

void MethodMeter::NoteRefused() {
  NoteRejected();
  const Deadline now = Clock::now();
  Deadline due = next_look_.load(kRelaxed);
  if (now >= due && next_look_.compare_exchange_strong(due, After(kLookInterval, now), kRelaxed)) {
    owner_.NoteExhaustion(name_.pool);
  }
}

void MethodMeter::NoteExpired(Clock::duration wait) {
  Shard& shard = LocalShard();
  Add(shard.expired);
  shard.wait.Add(wait);
}

// The ends are read before the beginnings, so that no call is seen to end before it has begun.
MethodFigures MethodMeter::Read() const {
  MethodFigures figures;
  figures.name = name_;
  int64_t shortest = INT64_MAX;
  for (const Shard& shard : shards_) {
    for (size_t code = 0; code < shard.ended.size(); ++code) {
      const uint64_t ended = shard.ended[code].load(std::memory_order_acquire);
      figures.ended[code] += ended;
      figures.in_progress -= ended;
    }
  }
  for (const Shard& shard : shards_) {
    figures.in_progress += shard.begun.load(kRelaxed);
    figures.refused += shard.refused.load(kRelaxed);
    figures.expired += shard.expired.load(kRelaxed);
    figures.unreadable += shard.unreadable.load(kRelaxed);
    shard.wait.AddTo(figures.wait);
    shard.run.AddTo(figures.run);
    if (const int64_t last = shard.last_ns.load(kRelaxed))
      figures.last_run = absl::Nanoseconds(last);
    shortest = std::min(shortest, shard.shortest_ns.load(kRelaxed));
    figures.longest_run =
        std::max(figures.longest_run, absl::Nanoseconds(shard.longest_ns.load(kRelaxed)));
  }
  if (shortest != INT64_MAX) figures.shortest_run = absl::Nanoseconds(shortest);
  return figures;
}

std::shared_ptr<MethodMeter> Meters::For(const MethodName& name) {
  const std::lock_guard lock(mu_);
  if (name.side == Side::kProvider && slots_.empty()) slots_ = std::vector<CallSlot>(kSlots);
  Method& method = methods_[WithoutPool(name)];
  if (method.pools.empty()) method.generation = ++generations_;
  Method::OnPool& entry = method.pools.try_emplace(name.pool, *this, name).first->second;
  ++entry.holders;
  return {&entry.meter, [self = shared_from_this()](MethodMeter* meter) { self->Release(*meter); }};
}

void Meters::Release(const MethodMeter& meter) {
  if (process_.inherited()) return;
  const std::lock_guard lock(mu_);
  const auto found = methods_.find(WithoutPool(meter.name()));
  Method& method = found->second;
  const auto entry = method.pools.find(meter.name().pool);
  if (--entry->second.holders > 0) return;
  if (method.pools.size() == 1) {
    methods_.erase(found);
    return;
  }
  if (!method.retired) {
    method.retired = MethodFigures();
    method.retired->name = found->first;
    method.retired->retired = true;
    method.retired->generation = method.generation;
  }
  Accumulate(*method.retired, meter.Read());
  method.pools.erase(entry);
}

// A thread whose handlers block comes back to one slot, which then stays in its cache.
CallSlot* Meters::Claim(const MethodMeter& meter) {
  constexpr size_t kStride = 1031;  // shares no factor with kSlots
  static std::atomic<size_t> threads_seen{0};
  thread_local size_t place = threads_seen.fetch_add(1, kRelaxed);
  for (int probes = 0; probes < kMostProbes; ++probes, place += kStride) {
    CallSlot& slot = slots_[place % kSlots];
    const MethodMeter* none = nullptr;
    if (slot.meter.load(kRelaxed) == nullptr && slot.meter.compare_exchange_strong(none, &meter)) {
      return &slot;
    }
  }
  return nullptr;
}

std::vector<MethodFigures> Meters::Methods() const {
  const std::lock_guard lock(mu_);
  std::vector<MethodFigures> all;
  for (const auto& [name, method] : methods_) {
    for (const auto& [pool, entry] : method.pools) {
      all.emplace_back(entry.meter.Read()).generation = method.generation;
    }
    if (method.retired) all.push_back(*method.retired);
  }
  return all;
}

std::vector<RunningCall> Meters::Running() const {
  const std::lock_guard lock(mu_);
  std::vector<RunningCall> calls;
  ForEachCall(slots_, [&](const MethodMeter& meter, absl::Duration age, int thread) {
    calls.push_back({meter.name(), age, thread});
  });
  std::ranges::sort(calls, std::greater(), &RunningCall::age);
  return calls;
}

std::vector<Exhaustion> Meters::Exhaustions() const {
  const std::lock_guard lock(mu_);
  return {exhaustions_.begin(), exhaustions_.end()};
}

void Meters::NoteExhaustion(const std::string& pool) {
  const std::lock_guard lock(mu_);
  std::map<const MethodMeter*, Exhaustion::Holder> by_method;
  ForEachCall(slots_, [&](const MethodMeter& meter, absl::Duration age, int thread) {
    if (thread == 0 || meter.name().pool != pool) return;
    Exhaustion::Holder& holder = by_method[&meter];
    if (holder.threads++ == 0) holder.name = meter.name();
    holder.oldest = std::max(holder.oldest, age);
  });
  const absl::Time now = absl::Now();
  Exhaustion episode{.pool = pool, .first = now, .last = now, .holders = {}};
  for (auto& [meter, holder] : by_method) episode.holders.push_back(std::move(holder));
  std::ranges::sort(episode.holders, std::greater(), &Exhaustion::Holder::threads);

  const auto earlier = std::ranges::find(exhaustions_, pool, &Exhaustion::pool);
  const bool goes_on = earlier != exhaustions_.end() && now - earlier->last < kEpisodeGap;
  if (!episode.holders.empty() && (!goes_on || now - last_warning_ >= kEpisodeGap)) {
    last_warning_ = now;
    log_->WarnNoisy("the threads of ", pool, " are held by ",
                    absl::StrJoin(episode.holders, ", ",
                                  [](std::string* out, const Exhaustion::Holder& holder) {
                                    absl::StrAppend(
                                        out, holder.name.service, "/", holder.name.method, " (",
                                        holder.threads, ", the oldest for ",
                                        absl::ToInt64Milliseconds(holder.oldest), " ms)");
                                  }));
  }
  if (goes_on) {
    episode.first = earlier->first;
    if (episode.holders.empty()) episode.holders = std::move(earlier->holders);
    exhaustions_.erase(earlier);
  }
  exhaustions_.push_front(std::move(episode));
  if (exhaustions_.size() > kMostExhaustions) exhaustions_.pop_back();
}

}  // namespace tandem
