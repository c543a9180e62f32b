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

#include "absl/time/clock.h"

namespace tandem {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr unsigned kMostShards = 32;
constexpr int kMostProbes = 16;
// Of methods that have gone between two samples.
constexpr size_t kMostDeparted = 1024;

size_t ShardCount() {
  static const size_t kCount =
      std::bit_ceil(std::clamp(std::thread::hardware_concurrency(), 1U, kMostShards));
  return kCount;
}

// Where this thread ran a few calls ago, which is as good and costs less to know.
unsigned RecentCpu() {
  thread_local unsigned cpu = 0;
  thread_local unsigned uses = 0;
  if (uses++ % 16 == 0) cpu = sched_getcpu();
  return cpu;
}

// By a duration's width in bits, the first bucket that it may belong to.
constexpr auto kFirstBucket = [] {
  std::array<uint8_t, 64> first{};
  for (size_t bits = 1; bits < first.size(); ++bits) {
    first[bits] = std::ranges::count_if(Histogram::kBoundsMicros, [&](int64_t micros) {
      return micros * 1000 < int64_t{1} << (bits - 1);
    });
  }
  return first;
}();

int64_t Nanoseconds(Clock::duration duration) {
  return std::max<int64_t>(std::chrono::nanoseconds(duration).count(), 0);
}

MethodName WithoutPool(MethodName name) {
  name.pool.clear();
  return name;
}

// Calls `visit(meter, age, slot)` for each call in the table.
template <class Visit>
void ForEachCall(std::span<const CallSlot> slots, Visit visit) {
  const Deadline now = Clock::now();
  for (const CallSlot& slot : slots) {
    const MethodMeter* meter = slot.meter.load(std::memory_order_acquire);
    const Deadline began = slot.began.load(kRelaxed);
    if (meter == nullptr || began > now) continue;
    visit(*meter, absl::FromChrono(now - began), slot);
  }
}

}  // namespace

MethodMeter::MethodMeter(Meters& owner, MethodName name, RecentCalls& recent)
    : owner_(owner), name_(std::move(name)), recent_(recent), shards_(ShardCount()) {}

MethodMeter::Shard& MethodMeter::LocalShard() {
  if (!active_.load(kRelaxed) && !active_.exchange(true) && owner_.wake_) [[unlikely]] {
    owner_.wake_();
  }
  return shards_[RecentCpu() & (shards_.size() - 1)];
}

void MethodMeter::Buckets::Add(Clock::duration sample) {
  const int64_t ns = Nanoseconds(sample);
  size_t bucket = kFirstBucket[std::bit_width(static_cast<uint64_t>(ns))];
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

void MethodMeter::End(CallSlot* slot, const Ending& ending) {
  if (slot != nullptr) {
    slot->began.store(kNever, kRelaxed);
    slot->meter.store(nullptr, std::memory_order_release);
  }
  Shard& shard = LocalShard();
  shard.run.Add(ending.run);
  const int64_t ns = Nanoseconds(ending.run);
  if (ending.suspended) Add(shard.suspended_ns, ns);
  shard.last_ns.store(ns, kRelaxed);
  if (ns < shard.shortest_ns.load(kRelaxed)) shard.shortest_ns.store(ns, kRelaxed);
  if (ns > shard.longest_ns.load(kRelaxed)) shard.longest_ns.store(ns, kRelaxed);
  const auto index = static_cast<size_t>(ending.code);
  constexpr auto kUnknown = static_cast<size_t>(absl::StatusCode::kUnknown);
  auto& ended = ending.late ? shard.ended_late : shard.ended;
  ended[index < ended.size() ? index : kUnknown].fetch_add(1, std::memory_order_release);
}

CallSlot* MethodMeter::BeginServing(Deadline arrival, Deadline now, Deadline due, size_t bytes) {
  Shard& shard = LocalShard();
  Add(shard.begun);
  shard.wait.Add(now - arrival);
  CallSlot* slot = owner_.Claim(*this);
  if (slot == nullptr) return nullptr;
  thread_local const int kThisThread = gettid();
  slot->thread.store(kThisThread, kRelaxed);
  slot->began.store(now, kRelaxed);
  slot->bytes.store(bytes, kRelaxed);
  slot->due.store(due, std::memory_order_release);
  return slot;
}

// Both the answer and a sample may find a call late, and the first counts it.
void MethodMeter::NoteLate(CallSlot* slot) {
  if (slot == nullptr || slot->due.exchange(kNever) != kNever) Add(LocalShard().late);
}

void MethodMeter::NoteRefused(bool by_limit) {
  Shard& shard = LocalShard();
  Add(by_limit ? shard.limited : shard.refused);
}

void MethodMeter::NoteUnreadable() { Add(LocalShard().unreadable); }

void MethodMeter::NoteExpired(Clock::duration wait, bool abandoned) {
  Shard& shard = LocalShard();
  Add(abandoned ? shard.abandoned : shard.expired);
  shard.wait.Add(wait);
}

// The ends are read before the beginnings, so that no call is seen to end before it has begun.
MethodFigures MethodMeter::Read() const {
  MethodFigures figures;
  figures.name = name_;
  int64_t shortest = INT64_MAX;
  for (const Shard& shard : shards_) {
    for (size_t code = 0; code < shard.ended.size(); ++code) {
      const uint64_t late = shard.ended_late[code].load(std::memory_order_acquire);
      const uint64_t ended = shard.ended[code].load(std::memory_order_acquire) + late;
      figures.ended_late[code] += late;
      figures.ended[code] += ended;
      figures.in_progress -= ended;
    }
  }
  for (const Shard& shard : shards_) {
    figures.in_progress += shard.begun.load(kRelaxed);
    figures.refused += shard.refused.load(kRelaxed);
    figures.expired += shard.expired.load(kRelaxed);
    figures.unreadable += shard.unreadable.load(kRelaxed);
    figures.limited += shard.limited.load(kRelaxed);
    figures.abandoned += shard.abandoned.load(kRelaxed);
    figures.suspended += absl::Nanoseconds(shard.suspended_ns.load(kRelaxed));
    figures.late += shard.late.load(kRelaxed);
    shard.wait.AddTo(figures.wait);
    shard.run.AddTo(figures.run);
    if (const int64_t last = shard.last_ns.load(kRelaxed))
      figures.last_run = absl::Nanoseconds(last);
    shortest = std::min(shortest, shard.shortest_ns.load(kRelaxed));
    figures.longest_run =
        std::max(figures.longest_run, absl::Nanoseconds(shard.longest_ns.load(kRelaxed)));
  }
  figures.refused += figures.limited;
  figures.expired += figures.abandoned;
  if (shortest != INT64_MAX) figures.shortest_run = absl::Nanoseconds(shortest);
  return figures;
}

std::shared_ptr<MethodMeter> Meters::For(const MethodName& name) {
  return {&Acquire(name),
          [self = shared_from_this()](MethodMeter* meter) { self->Release(*meter); }};
}

void Meters::NoteUnrouted(absl::StatusCode code, std::string_view peer,
                          std::string_view application) {
  std::call_once(has_unrouted_, [&] {
    MethodName name;
    name.service = name.method = MethodName::kUnknown;
    unrouted_ = &Acquire(name);
  });
  if (RecentCalls& recent = unrouted_->recent(); recent.AdmitFailure(code, Clock::now())) {
    RecentCall call;
    call.time = absl::Now();
    call.peer = peer;
    call.application = application.substr(0, RecentCall::kLongestName);
    call.code = code;
    call.note = code == absl::StatusCode::kUnimplemented ? "not exported" : "unreadable";
    recent.AddFailed(std::move(call), Side::kProvider);
  }
  unrouted_->NoteUnreadable();
}

MethodMeter& Meters::Acquire(const MethodName& name) {
  const std::lock_guard lock(mu_);
  if (name.side == Side::kProvider && slots_.empty()) slots_ = std::vector<CallSlot>(kSlots);
  Method& method = methods_[WithoutPool(name)];
  if (method.pools.empty()) method.generation = ++generations_;
  Method::OnPool& entry =
      method.pools.try_emplace(name.pool, *this, name, method.recent).first->second;
  ++entry.holders;
  return entry.meter;
}

void Meters::Release(const MethodMeter& meter) {
  if (process_.inherited()) return;
  const std::lock_guard lock(mu_);
  const auto found = methods_.find(WithoutPool(meter.name()));
  Method& method = found->second;
  const auto entry = method.pools.find(meter.name().pool);
  if (--entry->second.holders > 0) return;
  if (Method::OnPool& gone = entry->second; wake_ && activity_.size() < kMostDeparted &&
                                            (gone.sampled != nullptr || gone.meter.active_)) {
    gone.was_active = true;
    Sample(gone);
    activity_.back().gained.retired = true;
    wake_();
  }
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
CallSlot* Meters::Claim(MethodMeter& meter) {
  constexpr size_t kStride = 1031;  // shares no factor with kSlots
  static std::atomic<size_t> threads_seen{0};
  thread_local size_t place = threads_seen.fetch_add(1, kRelaxed);
  for (int probes = 0; probes < kMostProbes; ++probes, place += kStride) {
    CallSlot& slot = slots_[place % kSlots];
    MethodMeter* none = nullptr;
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
  ForEachCall(slots_, [&](const MethodMeter& meter, absl::Duration age, const CallSlot& slot) {
    calls.push_back({meter.name(), age, slot.thread.load(kRelaxed)});
  });
  std::ranges::sort(calls, std::greater(), &RunningCall::age);
  return calls;
}

std::vector<Holder> Meters::Holders() const {
  const std::lock_guard lock(mu_);
  std::vector<Holder> holders = CountHolders();
  std::erase_if(holders, [](const Holder& holder) { return holder.threads == 0; });
  std::ranges::sort(holders, std::greater(), &Holder::threads);
  return holders;
}

std::vector<Holder> Meters::CountHolders() const {
  std::map<const MethodMeter*, size_t> places;
  std::vector<Holder> holders;
  ForEachCall(slots_, [&](const MethodMeter& meter, absl::Duration age, const CallSlot& slot) {
    const auto [place, added] = places.try_emplace(&meter, holders.size());
    if (added) holders.emplace_back().name = meter.name();
    Holder& holder = holders[place->second];
    holder.bytes += slot.bytes.load(kRelaxed);
    if (slot.thread.load(kRelaxed) == 0) return;
    ++holder.threads;
    holder.oldest = std::max(holder.oldest, age);
    const std::lock_guard lock(slot.mu);
    if (slot.blocked_on != nullptr) ++holder.blocked[(*slot.blocked_on)()];
  });
  return holders;
}

std::vector<NotableCalls> Meters::Notable() {
  const Deadline now = Clock::now();
  const std::lock_guard lock(mu_);
  std::vector<NotableCalls> all;
  for (auto& [name, method] : methods_) all.emplace_back(method.recent.Read(now)).name = name;
  return all;
}

void Meters::Sample(Method::OnPool& entry) {
  const bool active = entry.meter.active_.load() && entry.meter.active_.exchange(false);
  if (!std::exchange(entry.was_active, active) && !active) return;
  if (entry.sampled == nullptr) entry.sampled = std::make_unique<MethodFigures>();
  MethodFigures gained = entry.meter.Read();
  Subtract(gained, std::exchange(*entry.sampled, gained));
  activity_.push_back({std::move(gained), entry.meter.recent().TakeFailures()});
}

MeterSample Meters::TakeSample() {
  const Deadline now = Clock::now();
  const std::lock_guard lock(mu_);
  MeterSample sample;
  for (CallSlot& slot : slots_) {
    Deadline due = slot.due.load(std::memory_order_acquire);
    if (due > now) {
      sample.next_due = std::min(sample.next_due, due);
    } else if (MethodMeter* const meter = slot.meter.load();
               meter != nullptr && slot.due.compare_exchange_strong(due, kNever)) {
      meter->active_.store(true);
      meter->NoteLate(nullptr);
    }
  }
  for (auto& [name, method] : methods_) {
    for (auto& [pool, entry] : method.pools) Sample(entry);
  }
  sample.methods = std::exchange(activity_, {});
  sample.holders = CountHolders();
  return sample;
}

}  // namespace tandem
