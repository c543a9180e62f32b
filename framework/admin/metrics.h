#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "framework/admin/report.h"
#include "spi/base/clock.h"
#include "spi/meter/figures.h"

namespace tandem::admin {

// Writes reports in Prometheus's text format. Dubbo's sliding windows are differences from the
// reports of earlier scrapes, so they cost a call nothing and need no timer.
// Owner: the admin port. Threads: one at a time.
class Metrics {
 public:
  // Nothing had been counted at `start`.
  explicit Metrics(Deadline start) : history_{{start, {}}} {}

  // `ip` is the address at which the scraper reached this process.
  std::string Render(const Report& report, std::string_view ip, Deadline now);

 private:
  struct Sample {
    Deadline time;
    std::map<MethodName, MethodFigures> methods;  // summed over pools
  };

  std::deque<Sample> history_;  // the oldest first, and never empty
};

}  // namespace tandem::admin
