#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "framework/monitor/detector.h"
#include "framework/monitor/history.h"
#include "framework/monitor/incident_log.h"
#include "spi/base/short_mutex.h"
#include "spi/base/thread_set.h"
#include "spi/timer/scheduler.h"

namespace tandem {

// Samples an application five times a second for as long as anything happens in it, and keeps its
// incidents and its history. It has a thread of its own from the first Wake(), which otherwise
// sleeps. Owner: shared by the application and, weakly, whatever wakes it. Threads: any.
class Monitor : public std::enable_shared_from_this<Monitor> {
 public:
  static constexpr std::chrono::milliseconds kPeriod{200};

  struct Findings {
    std::vector<Incident> incidents;  // the newest first
    IncidentLog::Totals totals{};
    RecentOutcomes outcomes;
  };

  // `meters`, and whatever `read` uses, must last until `threads` have been joined. `read` runs
  // under no lock, on any thread.
  Monitor(Meters& meters, std::function<Gauges()> read, ThreadSet threads,
          std::shared_ptr<Logger> log);

  // The result asks for a sample soon. It is quick, and takes no lock that a sample holds.
  std::function<void()> Waker();

  // Each takes a sample first.
  Findings Report();
  Charts Draw(std::chrono::seconds length);

  void RetryThread() { scheduler_->RetryThread(); }
  // Takes a last sample, and ends the incidents that go on.
  void Close();

 private:
  void SampleBy(Deadline time);
  // Returns with mu_ held.
  std::unique_lock<std::mutex> TakeSample();

  Meters& meters_;
  const std::function<Gauges()> read_;
  const std::shared_ptr<Scheduler> scheduler_;

  ShortMutex timer_mu_;  // guards these two
  Deadline due_ = kNever;
  Scheduler::JobId job_ = 0;

  std::mutex mu_;  // guards the rest
  Detector detector_;
  IncidentLog incidents_;
  History history_{Clock::now()};
  Deadline last_sample_ = Clock::now();
  bool watching_ = false;  // whether the last sample left something to follow
  bool closed_ = false;
};

}  // namespace tandem
