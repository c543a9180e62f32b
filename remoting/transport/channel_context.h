#pragma once

#include <atomic>
#include <memory>
#include <stop_token>
#include <utility>

#include "remoting/dispatch/all_channel_handler.h"
#include "remoting/transport/memory_budget.h"
#include "remoting/transport/settings.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "spi/meter/meters.h"

namespace tandem {

// What the connections of one server or client have in common.
// Owner: shared by it and them. Threads: any.
class ChannelContext {
 public:
  ChannelContext(ChannelSettings settings, const AllChannelHandler::Parts& handler,
                 std::shared_ptr<MemoryBudget> memory, std::shared_ptr<Meters> meters = nullptr)
      : settings_(std::move(settings)),
        log_(handler.log),
        handler_(handler),
        memory_(std::move(memory)),
        meters_(std::move(meters)) {}

  const ChannelSettings& settings() const { return settings_; }
  Logger& log() const { return *log_; }
  // Null on a port that serves no calls.
  Meters* meters() const { return meters_.get(); }
  AllChannelHandler& handler() { return handler_; }

  MemoryBudget& memory() const { return *memory_; }
  // What its connections charge. Null on a consumer, whose calls outlast them and charge their
  // Link.
  MemoryBudget* connection_memory() const {
    return settings_.side == Side::kProvider ? memory_.get() : nullptr;
  }

  // For a port that begins to drain, on its loop.
  void BeginStop(absl::Duration time) {
    stop_time_.store(absl::ToChronoNanoseconds(time));
    stopping_.request_stop();
  }
  std::stop_token stopping() const { return stopping_.get_token(); }
  // How long it was given.
  absl::Duration stop_time() const { return absl::FromChrono(stop_time_.load()); }

 private:
  const ChannelSettings settings_;
  const std::shared_ptr<Logger> log_;
  AllChannelHandler handler_;
  const std::shared_ptr<MemoryBudget> memory_;
  const std::shared_ptr<Meters> meters_;
  std::stop_source stopping_;
  std::atomic<Clock::duration> stop_time_{};
};

}  // namespace tandem
