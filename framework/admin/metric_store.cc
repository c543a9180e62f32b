#include "framework/admin/metric_store.h"

#include <algorithm>
#include <cmath>
#include <exception>

#include "absl/strings/ascii.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

constexpr size_t kMaxNameBytes = 200;
constexpr std::string_view kHistogramSuffixes[] = {"_bucket", "_sum", "_count"};

std::string_view NameOf(MetricType type) {
  if (type == MetricType::kCounter) return "counter";
  return type == MetricType::kGauge ? "gauge" : "histogram";
}

size_t SeriesIn(const MetricSpec& spec) {
  return spec.type == MetricType::kHistogram ? spec.bounds.size() + 3 : 1;
}

// `what` says whose name it is.
absl::Status CheckName(std::string_view name, std::string_view what) {
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!name.empty() && name.size() <= kMaxNameBytes && std::ranges::all_of(name, in_name) &&
      !absl::ascii_isdigit(name.front()) && !name.starts_with("__")) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      Cat(Quote(name), " cannot name ", what, ": use 1 to ", kMaxNameBytes,
          " letters, digits and underscores, and do not begin with a digit or __"));
}

absl::Status CheckSpec(const MetricSpec& spec, const MetricLabels& labels) {
  TANDEM_RETURN_IF_ERROR(CheckName(spec.name, "a metric"));
  // A histogram named "tandem" would have tandem_count.
  const std::string_view prefix = std::string_view(spec.name).substr(0, spec.name.find('_'));
  if (prefix == "tandem" || prefix == "dubbo") {
    return absl::InvalidArgumentError(
        Cat("the metric ", spec.name, " has the prefix ", prefix, ", which is Tandem's own"));
  }
  for (const auto& [label, value] : labels) {
    TANDEM_RETURN_IF_ERROR(CheckName(label, Cat("a label of the metric ", spec.name)));
    if (label == "application_name" || label == "le") {
      return absl::InvalidArgumentError(
          Cat("the metric ", spec.name, " has the label ", label, ", which only Tandem sets"));
    }
  }
  for (size_t i = 0; i < spec.bounds.size(); ++i) {
    if (!std::isfinite(spec.bounds[i]) || (i > 0 && spec.bounds[i] <= spec.bounds[i - 1])) {
      return absl::InvalidArgumentError(Cat("the histogram ", spec.name, " has the bound ",
                                            spec.bounds[i], "; bounds must be finite and ascend"));
    }
  }
  return absl::OkStatus();
}

// As Prometheus will see them, so that no two series look the same to it.
MetricLabels Normalize(const MetricLabels& labels) {
  MetricLabels normal;
  for (const auto& [label, value] : labels) {
    if (!value.empty()) normal[label] = OneLine(value, MetricStore::kMaxTextBytes);
  }
  return normal;
}

// Whether `name` is that of one of the series of a histogram.
bool IsPartOf(std::string_view name, const MetricSpec& whole) {
  return whole.type == MetricType::kHistogram && name.starts_with(whole.name) &&
         std::ranges::count(kHistogramSuffixes, name.substr(whole.name.size())) > 0;
}

}  // namespace

MetricSeries::MetricSeries(std::vector<double> bounds, Callback callback)
    : bounds_(std::move(bounds)),
      computed_(callback != nullptr),
      counts_(bounds_.empty() ? 0 : bounds_.size() + 1),
      callback_(computed_ ? std::make_shared<Callback>(std::move(callback)) : nullptr) {}

void MetricSeries::Observe(double value) {
  const auto bucket = std::ranges::lower_bound(bounds_, value) - bounds_.begin();
  counts_[bucket].fetch_add(1, std::memory_order_relaxed);
  Add(value);
}

std::optional<double> MetricSeries::Compute() {
  const std::lock_guard lock(callback_mu_);
  const std::shared_ptr<const Callback> callback = callback_;
  if (callback == nullptr) return std::nullopt;
  return (*callback)();
}

std::vector<uint64_t> MetricSeries::CumulativeCounts() const {
  std::vector<uint64_t> cumulative;
  uint64_t total = 0;
  for (const auto& count : counts_) {
    total += count.load(std::memory_order_relaxed);
    cumulative.push_back(total);
  }
  return cumulative;
}

void MetricSeries::CancelCallback() {
  std::shared_ptr<const Callback> callback;  // destroyed after the lock is released
  const std::lock_guard lock(callback_mu_);
  callback.swap(callback_);
}

absl::StatusOr<std::shared_ptr<MetricSeries>> MetricStore::FindOrAdd(
    const MetricSpec& spec, const MetricLabels& labels, MetricSeries::Callback callback) {
  TANDEM_RETURN_IF_ERROR(CheckSpec(spec, labels));
  MetricLabels key = Normalize(labels);
  auto fresh = std::make_shared<MetricSeries>(spec.bounds, std::move(callback));

  const std::lock_guard lock(mu_);
  TANDEM_RETURN_IF_ERROR(CheckClash(spec));
  auto family = families_.find(spec.name);
  if (family != families_.end() && family->second.series.contains(key)) {
    const std::shared_ptr<MetricSeries>& known = family->second.series.at(key);
    if (!known->computed() && !fresh->computed()) return known;
    return absl::AlreadyExistsError(
        Cat("the gauge ", spec.name,
            " has a series with these labels already, and a computed one cannot be shared"));
  }
  if (series_count_ + SeriesIn(spec) > kMaxSeries) {
    return absl::ResourceExhaustedError(
        Cat("the metric ", spec.name, " would take the application beyond ", kMaxSeries,
            " series; use fewer values of labels, or fewer buckets"));
  }
  if (family == families_.end()) {
    family = families_.emplace(spec.name, Family{spec, {}}).first;
    family->second.spec.help = OneLine(spec.help, kMaxTextBytes);
  }
  family->second.series.emplace(std::move(key), fresh);
  series_count_ += SeriesIn(spec);
  return fresh;
}

absl::Status MetricStore::CheckClash(const MetricSpec& spec) const {
  if (const auto same = families_.find(spec.name); same != families_.end()) {
    const MetricSpec& known = same->second.spec;
    if (known.type == spec.type && known.bounds == spec.bounds) return absl::OkStatus();
    return absl::AlreadyExistsError(Cat("the metric ", spec.name, " is a ", NameOf(known.type),
                                        known.type == spec.type ? " with other bounds" : "",
                                        " already"));
  }
  std::vector<std::string> relatives = {spec.name.substr(0, spec.name.rfind('_'))};
  for (const std::string_view suffix : kHistogramSuffixes) {
    relatives.push_back(Cat(spec.name, suffix));
  }
  for (const std::string& name : relatives) {
    const auto other = families_.find(name);
    if (other == families_.end()) continue;
    if (IsPartOf(name, spec) || IsPartOf(spec.name, other->second.spec)) {
      return absl::AlreadyExistsError(
          Cat("the ", NameOf(spec.type), " ", spec.name, " clashes with the ",
              NameOf(other->second.spec.type), " ", name,
              ", as a histogram's series end in _bucket, _sum and _count"));
    }
  }
  return absl::OkStatus();
}

void MetricStore::Remove(const std::string& name, const MetricLabels& labels) {
  const MetricLabels key = Normalize(labels);
  const std::lock_guard lock(mu_);
  Family& family = families_.at(name);
  family.series.erase(key);
  series_count_ -= SeriesIn(family.spec);
  if (family.series.empty()) families_.erase(name);
}

std::vector<MetricStore::Reading> MetricStore::Collect() {
  std::unique_lock lock(mu_);
  const std::map<std::string, Family> families = families_;
  lock.unlock();

  std::vector<Reading> readings;
  for (const auto& [name, family] : families) {
    Reading reading{family.spec, {}};
    for (const auto& [labels, series] : family.series) {
      if (const std::optional<double> value = ReadOrLog(name, *series)) {
        reading.samples.push_back({labels, *value, series->CumulativeCounts()});
      }
    }
    if (!reading.samples.empty()) readings.push_back(std::move(reading));
  }
  return readings;
}

std::optional<double> MetricStore::ReadOrLog(std::string_view name, MetricSeries& series) const {
  if (!series.computed()) return series.value();
  std::optional<double> value;
  // As a task, so that Shutdown() in the callback does not wait for this thread.
  MakeTask([&] {
    try {
      value = series.Compute();
    } catch (const std::exception& error) {
      log_->WarnNoisy("the callback of the gauge ", name, " threw ", Quote(error.what()));
    } catch (...) {
      log_->WarnNoisy("the callback of the gauge ", name, " threw");
    }
  }).Run();
  return value;
}

}  // namespace tandem
