#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "spi/log/logger.h"
#include "tandem/metrics.h"

namespace tandem {

enum class MetricType : uint8_t { kCounter, kGauge, kHistogram };

// What all series of one name have in common.
struct MetricSpec {
  MetricType type = MetricType::kCounter;
  std::string name;
  std::string help;
  std::vector<double> bounds = {};  // a histogram's
};

// The numbers behind one name and set of labels.
// Owner: shared by the store, the user's handles and a scrape. Threads: any.
class MetricSeries {
 public:
  using Callback = std::function<double()>;

  // With a callback, that computes the value.
  MetricSeries(std::vector<double> bounds, Callback callback);

  void Set(double value) { value_.store(value, std::memory_order_relaxed); }
  void Add(double amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  void Observe(double value);

  // Of a histogram, the sum.
  double value() const { return value_.load(std::memory_order_relaxed); }
  // A histogram's count up to each bound, and then of all values.
  std::vector<uint64_t> CumulativeCounts() const;

  bool computed() const { return computed_; }
  // Runs the callback, and throws what it throws. Nothing once that is cancelled.
  std::optional<double> Compute();
  // Waits for the callback, unless that is the caller, and destroys it.
  void CancelCallback();

 private:
  const std::vector<double> bounds_;
  const bool computed_;
  std::atomic<double> value_{0};
  std::vector<std::atomic<uint64_t>> counts_;

  // Held while the callback runs, so that cancelling can wait for it.
  std::recursive_mutex callback_mu_;
  // Guarded by callback_mu_. Shared, because a callback may cancel itself.
  std::shared_ptr<const Callback> callback_;
};

// The metrics that an application has added. It does without prometheus-cpp, which is optional.
// Owner: shared by the application and each MetricRegistry. Threads: any.
class MetricStore {
 public:
  // As Prometheus counts them: a histogram has one for each bucket, its sum and its count.
  static constexpr size_t kMaxSeries = 100'000;
  // Of a label's value or a help text. The rest is cut off.
  static constexpr size_t kMaxTextBytes = 1024;

  struct Sample {
    MetricLabels labels;
    double value = 0;              // or a histogram's sum
    std::vector<uint64_t> counts;  // see CumulativeCounts()
  };
  struct Reading {
    MetricSpec spec;
    std::vector<Sample> samples;
  };

  explicit MetricStore(std::shared_ptr<Logger> log) : log_(std::move(log)) {}

  absl::StatusOr<std::shared_ptr<MetricSeries>> FindOrAdd(const MetricSpec& spec,
                                                          const MetricLabels& labels,
                                                          MetricSeries::Callback callback = {});
  // Takes what a successful FindOrAdd() was given.
  void Remove(const std::string& name, const MetricLabels& labels);

  // Runs the callbacks. Texts come as one line of valid UTF-8.
  std::vector<Reading> Collect();

 private:
  struct Family {
    MetricSpec spec;
    std::map<MetricLabels, std::shared_ptr<MetricSeries>> series;  // never empty
  };

  absl::Status CheckClash(const MetricSpec& spec) const;  // needs mu_
  std::optional<double> ReadOrLog(std::string_view name, MetricSeries& series) const;

  const std::shared_ptr<Logger> log_;
  std::mutex mu_;  // guards the rest
  std::map<std::string, Family> families_;
  size_t series_count_ = 0;
};

}  // namespace tandem
