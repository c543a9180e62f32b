#include "framework/cli/frame.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

using Incident = AdminStatus::Incident;

constexpr size_t kMaxProseBytes = 1000;
constexpr size_t kMostOnScreen = 3;  // of findings, of incidents and of live changes

uint64_t Growth(uint64_t before, uint64_t now) { return now >= before ? now - before : now; }

// The samples that a histogram has gained.
std::vector<uint64_t> Gained(const std::vector<uint64_t>& before, std::vector<uint64_t> counts) {
  for (size_t i = 0; i < std::min(counts.size(), before.size()); ++i) {
    counts[i] = Growth(before[i], counts[i]);
  }
  return counts;
}

double Total(const std::vector<uint64_t>& counts) {
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

Cell Mean(double sum_ms, double count) {
  return count > 0 && sum_ms >= 0 ? Cell::Millis(sum_ms / count) : Cell::Millis(std::nullopt);
}

// The buckets are too coarse for an estimate, so this is an upper bound, and says so.
Cell Quantile(const std::vector<double>& bounds, const std::vector<uint64_t>& counts, double share,
              double longest = INFINITY) {
  double rank = share * Total(counts);
  if (rank == 0 || bounds.empty()) return Cell::Millis(std::nullopt);
  size_t bucket = 0;
  for (; bucket < bounds.size(); ++bucket) {
    rank -= static_cast<double>(counts[bucket]);
    if (rank <= 0) break;
  }
  const double bound = bucket < bounds.size() ? std::min(bounds[bucket], longest) : longest;
  Cell cell = Cell::Millis(std::isinf(bound) ? bounds.back() : bound);
  cell.text = Cat(std::isinf(bound) ? ">" : "<=", cell.text);
  return cell;
}

Cell Limit(const AdminStatus::Pool& pool, const std::string& setting) {
  int64_t limit = 0;
  if (!absl::SimpleAtoi(setting, &limit)) return Cell::Real(std::nullopt);
  return {Cat(limit < 0 ? "no limit" : Cat(limit), pool.limits_known ? "" : "?"), Cat(limit), true};
}

std::string Seconds(absl::Duration length) {
  return length < absl::Seconds(1) ? "under 1s"
                                   : absl::FormatDuration(absl::Trunc(length, absl::Seconds(1)));
}

// The local time with its zone, and with the date unless that is the one of `now`.
std::string ClockTime(absl::Time time, absl::Time now) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const bool today = absl::ToCivilDay(time, zone) == absl::ToCivilDay(now, zone);
  return absl::FormatTime(today ? "%H:%M:%S %Z" : "%Y-%m-%d %H:%M:%S %Z", time, zone);
}

// A peer's `text`, made printable and broken between words. Further lines are indented.
std::string Paragraph(std::string_view text, size_t columns) {
  const std::vector<std::string> words = absl::StrSplit(OneLine(text, kMaxProseBytes), ' ');
  std::string lines;
  std::string line = words.front();
  for (size_t i = 1; i < words.size(); ++i) {
    if (line.size() + words[i].size() >= columns) lines += Cat(std::exchange(line, " "), "\n");
    line += Cat(" ", words[i]);
  }
  return Cat(lines, line, "\n");
}

std::string Describe(const AdminStatus::Finding& finding) {
  return Cat(absl::AsciiStrToUpper(finding.level), "  ", finding.title,
             finding.text.empty() ? "" : ": ", finding.text);
}

std::string Describe(const Incident& incident, absl::Time now) {
  return Cat(ClockTime(incident.start, now), ", for ", Seconds(incident.end - incident.start),
             incident.ongoing ? " so far" : "", "  ", incident.title, ". ", incident.summary);
}

std::vector<std::string> DescribeLiveChanges(const AdminStatus& status) {
  std::vector<std::string> lines;
  for (const AdminStatus::Pool& pool : status.pools) {
    for (const AdminStatus::LiveChange& change : pool.live) {
      lines.push_back(Cat("LIVE  ", pool.name, ": ", change.ToString(), "; a restart loses it"));
    }
  }
  return lines;
}

std::string_view ColourOf(std::string_view level) {
  if (level == "ok") return "\x1b[32m";
  if (level == "warning") return "\x1b[33m";
  return level == "critical" ? "\x1b[1;31m" : "";
}

// The latest incidents that are over, and the worst, which blips would hide. The newest first.
std::vector<Incident> RecentIncidents(std::vector<Incident> incidents) {
  std::erase_if(incidents, [](const Incident& incident) { return incident.ongoing; });
  if (incidents.size() <= kMostOnScreen) return incidents;
  const auto length = [](const Incident& incident) { return incident.end - incident.start; };
  const auto first = incidents.begin();
  std::iter_swap(first + 1, std::ranges::max_element(first + 1, incidents.end(), {}, length));
  std::iter_swap(first + 2,
                 std::ranges::max_element(first + 2, incidents.end(), {}, &Incident::calls));
  incidents.resize(kMostOnScreen);
  std::ranges::sort(incidents, std::greater(), &Incident::start);
  return incidents;
}

}  // namespace

Frame::Frame(const AdminStatus& before, AdminStatus now) : now_(std::move(now)) {
  const AdminStatus birth;
  const bool follows =
      before.pid == now_.pid && before.start == now_.start && before.uptime_ms < now_.uptime_ms;
  const AdminStatus& base = follows ? before : birth;
  interval_ms_ = now_.uptime_ms - base.uptime_ms;
  AddPools(base);
  AddMethods(base);
  AddHolders();
  AddOldest();
}

std::string Frame::ToJson() const {
  Table registries({{"", "address"}, {"", "connected"}});
  for (const auto& [address, connected] : now_.registries) {
    registries.Add({Cell::Text(address), Cell::Flag(connected)});
  }
  Table live({{"", "pool"}, {"", "key"}, {"", "value"}, {"", "configured"}});
  for (const AdminStatus::Pool& pool : now_.pools) {
    for (const auto& [key, value, configured] : pool.live) {
      live.Add({Cell::Text(pool.name), Cell::Text(key), Cell::Text(value), Cell::Text(configured)});
    }
  }
  JsonMembers members = {{"application", JsonString(now_.application)},
                         {"pid", Cat(now_.pid)},
                         {"uptime_ms", Cell::Millis(now_.uptime_ms).json},
                         {"interval_ms", Cell::Millis(interval_ms_).json},
                         {"state", JsonString(now_.State())},
                         {"health", now_.health_json},
                         {"incidents", now_.incidents_json},
                         {"live_changes", live.ToJson()},
                         {"running_total", Cat(now_.running_total)},
                         {"registries", registries.ToJson()}};
  for (const Section& section : sections_) {
    members.emplace_back(section.key, section.table.ToJson());
  }
  return Cat(JsonObject(members), "\n");
}

std::string Frame::ToText() const {
  std::string text = Heading();
  for (const auto& finding : now_.findings) text += Paragraph(Describe(finding), SIZE_MAX);
  for (const std::string& line : DescribeLiveChanges(now_)) text += Paragraph(line, SIZE_MAX);
  if (!now_.incidents.empty()) text += "\nINCIDENTS\n";
  for (const Incident& each : now_.incidents)
    text += Paragraph(Describe(each, now_.time), SIZE_MAX);
  for (const Section& section : sections_) {
    if (section.table.size() > 0) text += Cat("\n", section.table.ToText(section.most_rows));
  }
  return text;
}

std::string Frame::ToScreen(Size size) const {
  std::string text = Heading();
  for (size_t i = 0; i < std::min(now_.findings.size(), kMostOnScreen); ++i) {
    const AdminStatus::Finding& finding = now_.findings[i];
    text += Cat(ColourOf(finding.level), Paragraph(Describe(finding), size.columns), "\x1b[m");
  }
  if (now_.findings.size() > kMostOnScreen) {
    text += Cat("and ", now_.findings.size() - kMostOnScreen, " more, which --once shows\n");
  }
  const std::vector<std::string> live = DescribeLiveChanges(now_);
  for (size_t i = 0; i < std::min(live.size(), kMostOnScreen); ++i) {
    text += Paragraph(live[i], size.columns);
  }
  const std::vector<Incident> past = RecentIncidents(now_.incidents);
  if (!past.empty()) text += "\n\x1b[7mPAST INCIDENTS\x1b[m\n";
  for (const Incident& each : past) text += Paragraph(Describe(each, now_.time), size.columns);

  size_t lines = std::ranges::count(text, '\n');
  std::vector<size_t> rows;
  for (const Section& section : sections_) {
    rows.push_back(std::min(section.table.size(), section.most_rows));
    if (rows.back() > 0) lines += rows.back() + 2;
  }
  for (; lines > size.lines && std::ranges::max(rows) > 2; --lines) {
    --*std::ranges::max_element(rows);
  }
  for (size_t i = 0; i < sections_.size(); ++i) {
    if (rows[i] == 0) continue;
    const std::string table = sections_[i].table.ToText(rows[i]);
    const size_t titles = table.find('\n');
    text += Cat("\n\x1b[7m", table.substr(0, titles), "\x1b[m", table.substr(titles));
  }
  return text;
}

std::string Frame::Heading() const {
  return Cat(Cell::Text(now_.application).text, "  pid ", now_.pid, "  up ",
             Seconds(absl::Milliseconds(now_.uptime_ms)), "  ", now_.State(), "  ",
             now_.running_total, " running  rates over ", Cell::Millis(interval_ms_).text, "\n");
}

Cell Frame::Rate(uint64_t before, uint64_t now) const {
  return Cell::Real(static_cast<double>(Growth(before, now)) * 1000 / interval_ms_);
}

void Frame::AddPools(const AdminStatus& base) {
  std::map<std::string, AdminStatus::Pool> before;
  for (const AdminStatus::Pool& pool : base.pools) before[pool.name] = pool;
  std::vector<AdminStatus::Pool> pools = now_.pools;
  std::ranges::sort(pools, std::greater(), [&](const AdminStatus::Pool& pool) {
    return std::tuple(Growth(before[pool.name].refused, pool.refused), pool.busy, pool.name);
  });
  Table table({{"POOL", "name"},
               {"TYPE", "threadpool"},
               {"BUSY", "busy"},
               {"THREADS", "threads"},
               {"WAITING", "waiting"},
               {"QUEUES", "queues"},
               {"", "limits_known"},
               {"DONE/S", "completed_rate"},
               {"REFUSED/S", "refused_rate"},
               {"REFUSED", "refused"}});
  for (const AdminStatus::Pool& pool : pools) {
    const AdminStatus::Pool& old = before[pool.name];
    table.Add({Cell::Text(pool.name), Cell::Text(pool.type), Cell::Count(pool.busy),
               Limit(pool, pool.most_threads), Cell::Count(pool.waiting), Limit(pool, pool.queues),
               Cell::Flag(pool.limits_known), Rate(old.completed, pool.completed),
               Rate(old.refused, pool.refused), Cell::Count(pool.refused)});
  }
  sections_.push_back({"pools", std::move(table)});
}

// The names come last in these tables, where a narrow terminal cuts off the least.
void Frame::AddMethods(const AdminStatus& base) {
  using Method = AdminStatus::Method;
  const auto key = [](const Method& m) { return std::tuple(m.side, m.service, m.name, m.pool); };
  std::map<decltype(key(Method())), Method> before;
  for (const Method& method : base.methods) before[key(method)] = method;
  std::vector<Method> methods = now_.methods;
  std::ranges::sort(methods, std::greater(), [&](const Method& method) {
    const Method& old = before[key(method)];
    return std::tuple(method.in_progress, Growth(old.ended, method.ended),
                      Growth(old.failed, method.failed), method.ended + method.refused,
                      key(method));
  });
  Table table({{"METHOD", "method"},
               {"ACTIVE", "in_progress"},
               {"CALLS/S", "rate"},
               {"ERRORS/S", "failed_rate"},
               {"REFUSED/S", "refused_rate"},
               {"", "expired_rate"},
               {"", "late_rate"},
               {"WAIT P99", "wait_p99_ms"},
               {"RUN MEAN", "run_mean_ms"},
               {"", "run_p50_ms"},
               {"RUN P99", "run_p99_ms"},
               {"SIDE", "side"},
               {"SERVICE", "service"},
               {"RUNS ON", "pool"}});
  for (const Method& method : methods) {
    const Method& old = before[key(method)];
    const std::vector<uint64_t> runs = Gained(old.run, method.run);
    table.Add({Cell::Text(method.name), Cell::Count(method.in_progress),
               Rate(old.ended, method.ended), Rate(old.failed, method.failed),
               Rate(old.refused, method.refused), Rate(old.expired, method.expired),
               Rate(old.late, method.late),
               Quantile(now_.bounds_ms, Gained(old.wait, method.wait), 0.99),
               Mean(method.run_sum_ms - old.run_sum_ms, Total(runs)),
               Quantile(now_.bounds_ms, runs, 0.5, method.longest_ms),
               Quantile(now_.bounds_ms, runs, 0.99, method.longest_ms), Cell::Text(method.side),
               Cell::Text(method.service), Cell::Text(method.pool)});
  }
  sections_.push_back({"methods", std::move(table)});
}

void Frame::AddHolders() {
  Table table({{"HOLDING THREADS", "method"},
               {"THREADS", "threads"},
               {"OLDEST", "oldest_ms"},
               {"POOL", "pool"},
               {"SERVICE", "service"}});
  for (const AdminStatus::Holder& holder : now_.holders) {
    table.Add({Cell::Text(holder.method), Cell::Count(holder.threads),
               Cell::Millis(holder.oldest_ms), Cell::Text(holder.pool),
               Cell::Text(holder.service)});
  }
  sections_.push_back({"holders", std::move(table)});
}

void Frame::AddOldest() {
  Table table({{"OLDEST CALLS", "method"},
               {"AGE", "age_ms"},
               {"THREAD", "thread"},
               {"POOL", "pool"},
               {"SERVICE", "service"}});
  for (const AdminStatus::Call& call : now_.running) {
    table.Add({Cell::Text(call.method), Cell::Millis(call.age_ms),
               call.thread != 0 ? Cell::Count(call.thread) : Cell::Real(std::nullopt),
               Cell::Text(call.pool), Cell::Text(call.service)});
  }
  sections_.push_back({"running", std::move(table), 6});
}

}  // namespace tandem::cli
