#include "framework/monitor/incident_log.h"

#include <algorithm>
#include <functional>

#include "absl/time/clock.h"

namespace tandem {
namespace {

constexpr size_t kMostSuspects = 256;
constexpr size_t kMostBlamed = 5;
constexpr std::chrono::minutes kBetweenLines{1};

template <class Key>
void AddWeight(std::map<Key, double>& weights, const Key& key, double weight) {
  if (weights.size() < kMostSuspects || weights.contains(key)) weights[key] += weight;
}

// It grows with the calls that were lost and with the length, and fades over days.
double SeverityOf(const Incident& incident, absl::Time now) {
  const double days = absl::FDivDuration(now - incident.start - incident.length, absl::Hours(24));
  return static_cast<double>(1 + incident.impact.lost()) *
         (1 + absl::ToDoubleSeconds(incident.length)) / (1 + std::max(days, 0.0));
}

}  // namespace

void IncidentLog::Open::Add(const Sign& sign, Deadline now) {
  const Deadline due = now + (sign.sparse ? kSparseGap : kGap);
  ends = last_sign == now ? std::max(ends, due) : due;
  last_sign = now;
  standing = sign.standing;
  incident.impact += sign.impact;
  for (const auto& [cause, weight] : sign.causes) AddWeight(causes, cause, weight);
  for (const Blame& part : sign.blame) {
    all_blame += part.share;
    for (const auto& [callee, share] : part.blocked) {
      AddWeight(blocked, {callee.service, callee.method}, share);
      if (!callee.provider.empty()) AddWeight(blocked, callee, share);
    }
    if (blame.size() == kMostSuspects && !blame.contains(part.suspect)) continue;
    Blame& sum = blame[part.suspect];
    sum.suspect = part.suspect;
    sum.share += part.share;
    sum.thread_time += part.thread_time;
    sum.most_threads = std::max(sum.most_threads, part.most_threads);
    sum.oldest = std::max(sum.oldest, part.oldest);
  }
}

Incident IncidentLog::Open::Read() const {
  Incident whole = incident;
  whole.length = absl::FromChrono(last_sign - began);
  const auto heaviest = std::ranges::max_element(causes, {}, &decltype(causes)::value_type::second);
  if (heaviest != causes.end()) whole.cause = heaviest->first;
  for (const auto& [suspect, sum] : blame) {
    if (sum.share > 0) whole.blame.emplace_back(sum).share /= all_blame;
  }
  std::ranges::sort(whole.blame, std::greater(), &Blame::share);
  whole.blame.resize(std::min(whole.blame.size(), kMostBlamed));
  whole.blame.shrink_to_fit();
  whole.downstream = Downstream();
  return whole;
}

// A method weighs as much as all its providers, and comes before them.
std::optional<Blame> IncidentLog::Open::Downstream() const {
  const auto method = std::ranges::max_element(blocked, {}, &decltype(blocked)::value_type::second);
  if (method == blocked.end() || method->second <= all_blame / 4) return std::nullopt;
  for (auto at = std::next(method); at != blocked.end() && !at->first.provider.empty(); ++at) {
    if (at->second >= method->second * 2 / 3) return Blame{at->first, at->second / all_blame};
  }
  return Blame{method->first, method->second / all_blame};
}

void IncidentLog::Add(std::span<const Sign> signs, Deadline now) {
  std::erase_if(open_, [&](const auto& entry) {
    const bool over = !entry.second.standing && now >= entry.second.ends;
    if (over) End(entry.second);
    return over;
  });
  for (auto& [key, open] : open_) open.standing = false;
  for (const Sign& sign : signs) {
    const auto [entry, added] = open_.try_emplace(sign.key);
    Open& open = entry->second;
    if (added) {
      open.incident.id = ++last_id_;
      open.incident.key = sign.key;
      open.incident.start = absl::Now() - absl::FromChrono(now - sign.since);
      open.began = sign.since;
      ++totals_[static_cast<size_t>(sign.key.kind)];
    }
    open.Add(sign, now);
  }
  for (auto& [key, open] : open_) {
    const bool fresh = open.logged == Deadline();
    if (!fresh && (open.last_sign < now || now < open.logged + kBetweenLines)) continue;
    open.logged = now;
    Write(open.Read(), fresh ? "began" : "goes on");
  }
}

void IncidentLog::EndAll() {
  for (const auto& [key, open] : std::exchange(open_, {})) End(open);
}

void IncidentLog::End(const Open& open) {
  Incident& incident = ended_.emplace_back(open.Read());
  incident.ongoing = false;
  Write(incident, "ended");
  if (ended_.size() <= kMostKept) return;
  const absl::Time now = absl::Now();
  ended_.erase(std::ranges::min_element(ended_.begin(), ended_.end() - kLatestKept, {},
                                        [&](const Incident& one) { return SeverityOf(one, now); }));
}

// Not as a noisy line, since the refusals beside it would crowd it out.
void IncidentLog::Write(const Incident& incident, std::string_view phase) const {
  log_->Log(LogLevel::kWarning, "incident ", incident.id, " ", phase, " (from ",
            absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", incident.start, absl::UTCTimeZone()), ", ",
            absl::FormatDuration(absl::Trunc(incident.length, absl::Milliseconds(100))),
            "): ", incident.Title(), ". ", incident.Summary());
}

Deadline IncidentLog::next_end() const {
  Deadline next = kNever;
  for (const auto& [key, open] : open_) {
    if (!open.standing) next = std::min(next, open.ends);
  }
  return next;
}

std::vector<Incident> IncidentLog::List() const {
  std::vector<Incident> all = ended_;
  for (const auto& [key, open] : open_) all.push_back(open.Read());
  std::ranges::sort(all, std::greater(), &Incident::id);
  return all;
}

}  // namespace tandem
