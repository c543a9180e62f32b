#include "framework/admin/metrics.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "framework/admin/metric_store.h"
#include "framework/monitor/sample.h"
#include "prometheus/client_metric.h"
#include "prometheus/metric_family.h"
#include "prometheus/metric_type.h"
#include "prometheus/text_serializer.h"
#include "spi/base/text.h"

namespace tandem::admin {
namespace {

using Code = absl::StatusCode;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Dubbo's defaults.
constexpr std::chrono::seconds kWindow{120};
constexpr std::chrono::seconds kRateWindow{3};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr auto& kBounds = Histogram::kBoundsMicros;

// One byte that is not UTF-8 would make Prometheus drop the whole scrape.
Labels With(Labels labels, std::string name, std::string_view value) {
  labels.push_back({std::move(name), OneLine(value, MetricStore::kMaxTextBytes)});
  return labels;
}

prometheus::MetricType TypeOf(MetricType type) {
  if (type == MetricType::kCounter) return prometheus::MetricType::Counter;
  if (type == MetricType::kGauge) return prometheus::MetricType::Gauge;
  return prometheus::MetricType::Histogram;
}

// The series of one scrape. Prometheus rejects one that comes twice, so the larger value stands.
class Scrape {
 public:
  void Counter(const std::string& name, std::string_view help, const Labels& labels, double value) {
    double& kept = Find(name, help, prometheus::MetricType::Counter, labels).counter.value;
    kept = std::max(kept, value);
  }

  void Gauge(const std::string& name, std::string_view help, const Labels& labels, double value) {
    double& kept = Find(name, help, prometheus::MetricType::Gauge, labels).gauge.value;
    kept = std::max(kept, value);
  }

  void Seconds(const std::string& name, std::string_view help, const Labels& labels,
               const Histogram& histogram) {
    auto& out = Find(name, help, prometheus::MetricType::Histogram, labels).histogram;
    out = {};
    for (size_t i = 0; i < histogram.counts.size(); ++i) {
      out.sample_count += histogram.counts[i];
      out.bucket.push_back({out.sample_count, i < kBounds.size() ? kBounds[i] / 1e6 : kInfinity});
    }
    out.sample_sum = absl::ToDoubleSeconds(histogram.sum);
  }

  // One of the program's own metrics, whose series are distinct already.
  void Custom(const MetricStore::Reading& reading, const Labels& application) {
    const MetricSpec& spec = reading.spec;
    prometheus::MetricFamily& family = families_[spec.name].whole;
    // The serializer escapes the values of labels, but not the help.
    family = {spec.name, absl::StrReplaceAll(spec.help, {{"\\", "\\\\"}}), TypeOf(spec.type), {}};
    for (const MetricStore::Sample& sample : reading.samples) {
      prometheus::ClientMetric& out = family.metric.emplace_back();
      out.label = application;
      for (const auto& [name, value] : sample.labels) out.label.push_back({name, value});
      // The family's type decides which of these is written.
      out.counter.value = out.gauge.value = out.histogram.sample_sum = sample.value;
      for (size_t i = 0; i < sample.counts.size(); ++i) {
        out.histogram.sample_count = sample.counts[i];
        out.histogram.bucket.push_back(
            {sample.counts[i], i < spec.bounds.size() ? spec.bounds[i] : kInfinity});
      }
    }
  }

  std::string Text() && {
    std::vector<prometheus::MetricFamily> all;
    for (auto& [name, family] : families_) all.push_back(std::move(family.whole));
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  struct Family {
    prometheus::MetricFamily whole;
    std::map<std::string, size_t> places;  // by the values of the labels
  };

  prometheus::ClientMetric& Find(const std::string& name, std::string_view help,
                                 prometheus::MetricType type, const Labels& labels) {
    Family& family = families_[name];
    if (family.places.empty()) family.whole = {name, std::string(help), type, {}};
    std::string key;
    for (const auto& label : labels) key.append(label.value).push_back('\n');
    const auto [place, added] = family.places.try_emplace(std::move(key), family.places.size());
    if (added) family.whole.metric.emplace_back().label = labels;
    return family.whole.metric[place->second];
  }

  std::map<std::string, Family> families_;
};

template <class Counts>
uint64_t Sum(const Counts& counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

std::map<MethodName, MethodFigures> SumOverPools(const std::vector<MethodFigures>& methods) {
  std::map<MethodName, MethodFigures> sums;
  for (const MethodFigures& part : methods) {
    MethodName name = part.name;
    name.pool.clear();
    MethodFigures& sum = sums[name];
    sum.name = std::move(name);
    sum.generation = part.generation;
    Accumulate(sum, part);
  }
  return sums;
}

MethodFigures Since(const std::map<MethodName, MethodFigures>& earlier, const MethodName& name,
                    MethodFigures now) {
  if (const auto then = earlier.find(name); then != earlier.end()) Subtract(now, then->second);
  return now;
}

double MeanMillis(const Histogram& histogram) {
  const uint64_t count = CountOf(histogram);
  return count == 0 ? 0 : absl::ToDoubleMilliseconds(histogram.sum) / count;
}

// Takes the runs of a bucket to be spread evenly over the part of it that has ever had one.
double QuantileMillis(const MethodFigures& method, double quantile) {
  const auto& counts = method.run.counts;
  const double shortest = absl::ToDoubleMilliseconds(method.shortest_run);
  const double longest = absl::ToDoubleMilliseconds(method.longest_run);
  const auto seen = [&](double millis) { return std::min(std::max(millis, shortest), longest); };
  double rank = quantile * Sum(counts);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0 && rank <= counts[i]) {
      const double low = seen(i == 0 ? 0 : kBounds[i - 1] / 1e3);
      const double high = i < kBounds.size() ? seen(kBounds[i] / 1e3) : longest;
      return low + (high - low) * rank / counts[i];
    }
    rank -= counts[i];
  }
  return 0;
}

// Calls, as Dubbo sorts them. The last seven add up to `failed`.
struct Outcomes {
  explicit Outcomes(const MethodFigures& method) {
    const auto ended = [&](Code code) { return method.ended[static_cast<int>(code)]; };
    all = Sum(method.ended) + method.refused + method.expired + method.unreadable;
    succeeded = ended(Code::kOk);
    failed = all - succeeded;
    timeout = ended(Code::kDeadlineExceeded) + method.expired;
    limit = ended(Code::kResourceExhausted) + method.refused;
    network = ended(Code::kUnavailable);
    const uint64_t not_exported =
        method.name.service == MethodName::kUnknown ? method.unreadable : 0;
    no_service = ended(Code::kUnimplemented) + not_exported;
    codec = method.unreadable - not_exported;
    unknown = ended(Code::kCancelled) + ended(Code::kInternal) + ended(Code::kDataLoss);
    business = failed - timeout - limit - network - no_service - codec - unknown;
  }

  uint64_t all, succeeded, failed, timeout, limit, network, no_service, codec, unknown, business;
};

struct OutcomeNames {
  uint64_t Outcomes::* count;
  std::string_view total;
  std::string_view aggregate;
  std::string_view help;
};

constexpr OutcomeNames kOutcomes[] = {
    {&Outcomes::all, "total", "total_aggregate", "Calls that ended or were rejected"},
    {&Outcomes::succeeded, "succeed_total", "succeed_aggregate", "Calls that succeeded"},
    {&Outcomes::failed, "failed_total", "failed_total_aggregate", "Calls that failed"},
    {&Outcomes::timeout, "timeout_total", "timeout_failed_aggregate", "Calls that timed out"},
    {&Outcomes::limit, "limit_total", "limit_aggregate", "Calls that met a limit"},
    {&Outcomes::network, "failed_network_total", "failed_network_total_aggregate",
     "Calls that found their peer unavailable"},
    {&Outcomes::no_service, "failed_service_unavailable_total",
     "failed_service_unavailable_total_aggregate", "Calls that found no such service or method"},
    {&Outcomes::codec, "failed_codec_total", "failed_codec_total_aggregate",
     "Calls that could not be read"},
    {&Outcomes::unknown, "unknown_failed_total", "failed_aggregate",
     "Calls that were cancelled or met an internal error"},
    {&Outcomes::business, "business_failed_total", "business_failed_aggregate",
     "Calls that their handler failed"},
};

constexpr std::pair<std::string_view, double> kQuantiles[] = {
    {"milliseconds_p50", 0.5},         {"milliseconds_p90", 0.9},
    {"milliseconds_p95", 0.95},        {"milliseconds_p99", 0.99},
    {"min_milliseconds_aggregate", 0}, {"max_milliseconds_aggregate", 1}};

std::string_view NameOf(Side side) { return side == Side::kProvider ? "provider" : "consumer"; }

Labels LabelsOf(Labels labels, const MethodName& name) {
  std::string_view interface = name.service;
  if (interface.starts_with(name.group + "/")) interface.remove_prefix(name.group.size() + 1);
  if (interface.ends_with(":" + name.version)) interface.remove_suffix(name.version.size() + 1);
  labels = With(std::move(labels), "interface", interface);
  labels = With(std::move(labels), "method", name.method);
  labels = With(std::move(labels), "group", name.group);
  return With(std::move(labels), "version", name.version);
}

void WriteAsDubbo(Scrape& scrape, Side side, const Labels& labels, const MethodFigures& total,
                  const MethodFigures& window, double rate) {
  const std::string prefix = Cat("dubbo_", NameOf(side), "_");
  const Outcomes ever(total);
  const Outcomes lately(window);
  for (const OutcomeNames& names : kOutcomes) {
    scrape.Counter(Cat(prefix, "requests_", names.total), names.help, labels, ever.*names.count);
    scrape.Gauge(Cat(prefix, "requests_", names.aggregate),
                 Cat(names.help, " in the last two minutes"), labels, lately.*names.count);
  }
  const auto gauge = [&](std::string_view name, std::string_view help, double value) {
    scrape.Gauge(Cat(prefix, name), help, labels, value);
  };
  // Dubbo has had both spellings, and so have dashboards.
  gauge("requests_processing", "Calls in progress", total.in_progress);
  gauge("requests_processing_total", "Calls in progress", total.in_progress);
  gauge("qps_total", "Calls a second, lately", rate);

  gauge("rt_milliseconds_last", "The latest run", absl::ToDoubleMilliseconds(total.last_run));
  gauge("rt_milliseconds_min", "The shortest run", absl::ToDoubleMilliseconds(total.shortest_run));
  gauge("rt_milliseconds_max", "The longest run", absl::ToDoubleMilliseconds(total.longest_run));
  gauge("rt_milliseconds_sum", "All runs together", absl::ToDoubleMilliseconds(total.run.sum));
  gauge("rt_milliseconds_avg", "The mean run", MeanMillis(total.run));
  gauge("rt_avg_milliseconds_aggregate", "The mean run of the last two minutes",
        MeanMillis(window.run));
  for (const auto& [name, quantile] : kQuantiles) {
    gauge(Cat("rt_", name), "An estimate over the runs of the last two minutes",
          QuantileMillis(window, quantile));
  }
  scrape.Seconds(prefix + "rt_milliseconds_histogram_seconds", "Run time, in seconds", labels,
                 total.run);
}

void WriteAsTandem(Scrape& scrape, Side side, const Labels& method, const MethodFigures& total) {
  const Labels labels = With(method, "side", NameOf(side));
  for (int i = 0; i < MethodFigures::kCodes; ++i) {
    // Prometheus sees no increase in a series' first value, so those that alerts read begin at
    // zero.
    const auto code = static_cast<Code>(i);
    const bool always = code == Code::kOk || code == Code::kDeadlineExceeded || IsFault(code);
    if (!always && total.ended[i] == 0) continue;
    scrape.Counter("tandem_calls_total", "Calls that began and ended, by status code",
                   With(labels, "code", absl::StatusCodeToString(code)), total.ended[i]);
  }
  scrape.Gauge("tandem_calls_in_progress", "Calls in progress", labels, total.in_progress);
  scrape.Seconds("tandem_call_run_seconds",
                 "From a thread to the reply, or a consumer's whole call", labels, total.run);
  if (side == Side::kConsumer) return;
  scrape.Seconds("tandem_call_wait_seconds", "From arrival to a thread", labels, total.wait);
  scrape.Counter("tandem_calls_refused_total", "Calls that a full pool rejected", labels,
                 total.refused);
  scrape.Counter("tandem_calls_expired_total", "Calls past their deadline when their turn came",
                 labels, total.expired);
  scrape.Counter("tandem_calls_unreadable_total", "Calls that could not be read", labels,
                 total.unreadable);
  scrape.Counter("tandem_calls_late_total", "Calls that ran past their deadline", labels,
                 total.late);
}

double NumberIn(const Url::Parameters& settings, std::string_view key) {
  const auto found = settings.find(key);
  int64_t number = 0;
  if (found == settings.end() || !absl::SimpleAtoi(found->second, &number)) return 0;
  return number < 0 ? kInfinity : number;
}

// Consumers' pools are named after providers, which come and go and may be thousands. They stand
// here as one.
void WritePools(Scrape& scrape, const Labels& application, const Labels& process,
                const std::vector<PoolFigures>& pools) {
  std::map<std::string_view, std::vector<const PoolFigures*>> by_name;
  for (const PoolFigures& pool : pools) {
    by_name[pool.side == Side::kConsumer ? NameOf(pool.side) : pool.name].push_back(&pool);
  }
  for (const auto& entry : by_name) {
    const auto sum = [&](auto read) {
      double total = 0;
      for (const PoolFigures* pool : entry.second) total += std::invoke(read, *pool);
      return total;
    };
    const auto setting = [&](std::string_view key) {
      return sum([&](const PoolFigures& pool) { return NumberIn(pool.settings, key); });
    };
    const Labels labels = With(process, "thread_pool_name", entry.first);
    const auto gauge = [&](std::string_view name, std::string_view help, double value) {
      scrape.Gauge(Cat("dubbo_thread_pool_", name), help, labels, value);
    };
    gauge("core_size", "The setting corethreads", setting("corethreads"));
    gauge("max_size", "The setting threads", setting("threads"));
    gauge("largest_size", "The most threads ever busy at once", sum(&PoolFigures::most_threads));
    gauge("active_size", "Busy threads", sum(&PoolFigures::busy));
    gauge("thread_count", "Busy and idle threads", sum(&PoolFigures::threads));
    gauge("queue_size", "Tasks that wait for a thread", sum(&PoolFigures::waiting));
    gauge("reject_thread_count", "Calls rejected", sum(&PoolFigures::refused));

    const Labels own = With(application, "thread_pool_name", entry.first);
    scrape.Gauge("tandem_pool_thread_limit", "The setting threads", own, setting("threads"));
    scrape.Gauge("tandem_pool_queue_limit", "The setting queues", own, setting("queues"));
    // A sum falls when one of its pools closes, which a counter must not.
    if (entry.second.front()->side == Side::kConsumer) continue;
    scrape.Counter("tandem_pool_completed_total", "Tasks run", own, sum(&PoolFigures::completed));
    scrape.Counter("tandem_pool_refused_total", "Calls rejected", own, sum(&PoolFigures::refused));
  }
}

void WriteIncidents(Scrape& scrape, const Labels& application, const Monitor::Findings& found) {
  for (size_t i = 0; i < kIncidentKindNames.size(); ++i) {
    const Labels labels = With(application, "kind", kIncidentKindNames[i]);
    scrape.Counter("tandem_incidents_total", "Incidents that have begun", labels, found.totals[i]);
    scrape.Gauge("tandem_incidents_ongoing", "Incidents that have not ended", labels,
                 std::ranges::count_if(found.incidents, [&](const Incident& incident) {
                   return incident.ongoing && incident.KindName() == kIncidentKindNames[i];
                 }));
  }
}

void WriteState(Scrape& scrape, const Labels& application, const Report& report) {
  scrape.Gauge("tandem_online", "Whether the application is online", application, report.online);
  scrape.Gauge("tandem_start_time_seconds", "When the application began, since 1970", application,
               absl::ToUnixSeconds(report.started));
  scrape.Counter("tandem_spans_exported_total", "Spans that the collector has accepted",
                 application, report.spans_exported);
  scrape.Counter("tandem_spans_dropped_total", "Sampled spans that it has not", application,
                 report.spans_dropped);
  for (const Report::Port& port : report.ports) {
    scrape.Gauge("tandem_provider_connections", "Connections to a port",
                 With(application, "address", port.address), port.connections);
  }
  scrape.Gauge("tandem_consumer_connections", "Connections to providers", application,
               report.consumer_connections);
  for (const Report::Registry& registry : report.registries) {
    scrape.Gauge("tandem_registry_connected", "Whether a registry is within reach",
                 With(application, "address", registry.address), registry.connected);
  }
  for (const Report::Export& exported : report.exports) {
    scrape.Gauge("tandem_export_registered", "Whether an export is listed in the registry",
                 With(With(application, "service", exported.service), "address", exported.address),
                 exported.registered());
  }
  for (const Report::Consumer& consumer : report.consumers) {
    const Labels labels =
        With(With(application, "service", consumer.service), "address", consumer.address);
    scrape.Gauge("tandem_providers_stale", "Whether a consumer's providers outlive an empty list",
                 labels, consumer.stale);
    for (const std::string_view state : {"up", "down", "set aside"}) {
      scrape.Gauge("tandem_providers", "A consumer's providers, by state",
                   With(labels, "state", state),
                   std::ranges::count(consumer.providers, state, &Report::Provider::state));
    }
  }
}

// Dubbo Admin finds an instance's series by the address under which it is registered.
Labels ProcessLabels(const Labels& application, std::string_view ip) {
  if (const char* told = std::getenv("DUBBO_IP_TO_REGISTRY"); told != nullptr && *told != 0) {
    ip = told;
  }
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return With(With(With(application, "ip", ip), "hostname", host.data()), "pid", Cat(getpid()));
}

}  // namespace

std::string Metrics::Render(const Report& report, std::string_view ip, Deadline now) {
  // The window begins at the scrape that is nearest to where it should.
  const auto miss = [&](const Sample& sample) {
    return std::chrono::abs(now - kWindow - sample.time);
  };
  while (history_.size() > 1 && miss(history_[1]) <= miss(history_[0])) history_.pop_front();
  const Sample* recent = &history_.front();
  for (const Sample& sample : history_) {
    if (now - sample.time >= kRateWindow) recent = &sample;
  }
  const double seconds = std::max(std::chrono::duration<double>(now - recent->time).count(), 1.0);

  Scrape scrape;
  const Labels application = With({}, "application_name", report.application);
  const Labels module = With(application, "application_module_id", "1.1");
  Sample sample{now, SumOverPools(report.methods)};
  for (Sample& earlier : history_) {
    std::erase_if(earlier.methods, [&](const auto& then) {
      const auto current = sample.methods.find(then.first);
      return current == sample.methods.end() ||
             current->second.generation != then.second.generation;
    });
  }
  for (const auto& [name, total] : sample.methods) {
    WriteAsDubbo(scrape, name.side, LabelsOf(module, name), total,
                 Since(history_.front().methods, name, total),
                 Outcomes(Since(recent->methods, name, total)).all / seconds);
    WriteAsTandem(scrape, name.side, LabelsOf(application, name), total);
  }
  if (now - history_.back().time >= kRateWindow) history_.push_back(std::move(sample));

  const Labels process = ProcessLabels(application, ip);
  scrape.Counter("dubbo_application_info_total", "Always 1", process, 1);
  WritePools(scrape, application, process, report.pools);
  WriteState(scrape, application, report);
  WriteIncidents(scrape, application, report.monitored);
  if (report.metrics != nullptr) {
    for (const auto& reading : report.metrics->Collect()) scrape.Custom(reading, application);
  }
  return std::move(scrape).Text();
}

}  // namespace tandem::admin
