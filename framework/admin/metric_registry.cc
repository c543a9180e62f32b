// The public face of MetricStore.

#include <cmath>

#include "framework/admin/metric_store.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/meter/figures.h"
#include "tandem/metrics.h"

namespace tandem {

void CounterMetric::Add(double amount) const {
  if (series_ != nullptr && amount > 0 && std::isfinite(amount)) series_->Add(amount);
}

void GaugeMetric::Set(double value) const {
  if (series_ != nullptr) series_->Set(value);
}

void GaugeMetric::Add(double amount) const {
  if (series_ != nullptr) series_->Add(amount);
}

void HistogramMetric::Observe(double value) const {
  if (series_ != nullptr && std::isfinite(value)) series_->Observe(value);
}

absl::StatusOr<CounterMetric> MetricRegistry::Counter(std::string_view name, std::string_view help,
                                                      const MetricLabels& labels) const {
  const MetricSpec spec{MetricType::kCounter, std::string(name), std::string(help)};
  TANDEM_ASSIGN_OR_RETURN(auto series, store_->FindOrAdd(spec, labels));
  return CounterMetric(std::move(series));
}

absl::StatusOr<GaugeMetric> MetricRegistry::Gauge(std::string_view name, std::string_view help,
                                                  const MetricLabels& labels) const {
  const MetricSpec spec{MetricType::kGauge, std::string(name), std::string(help)};
  TANDEM_ASSIGN_OR_RETURN(auto series, store_->FindOrAdd(spec, labels));
  return GaugeMetric(std::move(series));
}

absl::StatusOr<HistogramMetric> MetricRegistry::Histogram(std::string_view name,
                                                          std::string_view help,
                                                          const MetricLabels& labels,
                                                          std::vector<double> bounds) const {
  if (bounds.empty()) {
    for (const int64_t micros : tandem::Histogram::kBoundsMicros) bounds.push_back(micros / 1e6);
  }
  const MetricSpec spec{MetricType::kHistogram, std::string(name), std::string(help),
                        std::move(bounds)};
  TANDEM_ASSIGN_OR_RETURN(auto series, store_->FindOrAdd(spec, labels));
  return HistogramMetric(std::move(series));
}

absl::StatusOr<ComputedGauge> MetricRegistry::ComputeGauge(std::string_view name,
                                                           std::string_view help,
                                                           const MetricLabels& labels,
                                                           std::function<double()> read) const {
  if (read == nullptr) {
    return absl::InvalidArgumentError(Cat("the callback of the gauge ", Quote(name), " is null"));
  }
  const MetricSpec spec{MetricType::kGauge, std::string(name), std::string(help)};
  TANDEM_ASSIGN_OR_RETURN(auto series, store_->FindOrAdd(spec, labels, std::move(read)));
  const auto remove = [store = store_, name = spec.name, labels, series](void* /*nothing*/) {
    series->CancelCallback();
    store->Remove(name, labels);
  };
  return ComputedGauge(std::shared_ptr<void>(nullptr, remove));
}

}  // namespace tandem
