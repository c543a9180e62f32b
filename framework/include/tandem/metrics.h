#pragma once

// An application's own series on the admin port's /metrics.
//
// The handles below may be used on any thread, and may outlive the application. An update takes no
// lock. A default-constructed handle does nothing.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem {

class MetricSeries;
class MetricStore;

// Values by name. An empty value is the same as no such label.
using MetricLabels = std::map<std::string, std::string>;

// A total that only rises. Copies share it.
class CounterMetric {
 public:
  CounterMetric() = default;

  // Ignores an amount that is negative or not finite.
  void Add(double amount = 1) const;

 private:
  friend class MetricRegistry;

  explicit CounterMetric(std::shared_ptr<MetricSeries> series) : series_(std::move(series)) {}

  std::shared_ptr<MetricSeries> series_;
};

// A value that rises and falls, from 0. Copies share it.
class GaugeMetric {
 public:
  GaugeMetric() = default;

  void Set(double value) const;
  void Add(double amount) const;

 private:
  friend class MetricRegistry;

  explicit GaugeMetric(std::shared_ptr<MetricSeries> series) : series_(std::move(series)) {}

  std::shared_ptr<MetricSeries> series_;
};

// Counts values in buckets. Copies share them.
class HistogramMetric {
 public:
  HistogramMetric() = default;

  // Ignores a value that is not finite.
  void Observe(double value) const;

 private:
  friend class MetricRegistry;

  explicit HistogramMetric(std::shared_ptr<MetricSeries> series) : series_(std::move(series)) {}

  std::shared_ptr<MetricSeries> series_;
};

// Keeps a computed gauge on /metrics. Destroying it, or assigning to it, removes the series and
// waits for a running callback, so declare it after whatever the callback reads.
class [[nodiscard]] ComputedGauge {
 public:
  ComputedGauge() = default;
  ComputedGauge(ComputedGauge&&) = default;
  ComputedGauge& operator=(ComputedGauge&&) = default;

 private:
  friend class MetricRegistry;

  explicit ComputedGauge(std::shared_ptr<void> remover) : remover_(std::move(remover)) {}

  std::shared_ptr<void> remover_;
};

// Makes series, which last as long as the application. The same name and labels give the same
// series again, but that takes a lock, so keep the handle. The first `help` of a name stands.
//
// Fails with kInvalidArgument for a bad or reserved name, kAlreadyExists for a clash with another
// metric, and kResourceExhausted beyond 100,000 series.
// Owner: Application::metrics() returns one, and copies share the series. Threads: any.
class MetricRegistry {
 public:
  absl::StatusOr<CounterMetric> Counter(std::string_view name, std::string_view help,
                                        const MetricLabels& labels = {}) const;

  absl::StatusOr<GaugeMetric> Gauge(std::string_view name, std::string_view help,
                                    const MetricLabels& labels = {}) const;

  // `bounds` are the buckets' inclusive upper bounds, ascending, and the same for all series of a
  // name. The default suits seconds, from 0.00001 to 30.
  absl::StatusOr<HistogramMetric> Histogram(std::string_view name, std::string_view help,
                                            const MetricLabels& labels = {},
                                            std::vector<double> bounds = {}) const;

  // Calls `read` once in each scrape, until the result is destroyed or the application has stopped.
  // It runs on the admin port's thread, which also answers the probes, so it must not block. If it
  // throws, that is logged and the scrape lacks the series. A series takes only one callback.
  absl::StatusOr<ComputedGauge> ComputeGauge(std::string_view name, std::string_view help,
                                             const MetricLabels& labels,
                                             std::function<double()> read) const;

 private:
  friend class Application;

  explicit MetricRegistry(std::shared_ptr<MetricStore> store) : store_(std::move(store)) {}

  std::shared_ptr<MetricStore> store_;
};

}  // namespace tandem
