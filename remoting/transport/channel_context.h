#pragma once

#include <memory>
#include <utility>

#include "remoting/dispatch/all_channel_handler.h"
#include "remoting/transport/memory_budget.h"
#include "remoting/transport/settings.h"
#include "spi/log/logger.h"

namespace tandem {

// What the connections of one server or client have in common.
// Owner: shared by it and them. Threads: any.
class ChannelContext {
 public:
  ChannelContext(ChannelSettings settings, const AllChannelHandler::Parts& handler)
      : settings_(std::move(settings)), log_(handler.log), handler_(handler) {}

  const ChannelSettings& settings() const { return settings_; }
  Logger& log() const { return *log_; }
  AllChannelHandler& handler() { return handler_; }

  // The halves of a port's `memory`, and null on a consumer. Calls end by themselves, so when
  // theirs is short, new ones are refused. Buffers stay as long as a peer likes, so when theirs is
  // exceeded, the server closes connections.
  MemoryBudget* call_budget() { return is_provider() ? &call_budget_ : nullptr; }
  MemoryBudget* buffer_budget() { return is_provider() ? &buffer_budget_ : nullptr; }

 private:
  bool is_provider() const { return settings_.side == Side::kProvider; }

  const ChannelSettings settings_;
  const std::shared_ptr<Logger> log_;
  AllChannelHandler handler_;
  MemoryBudget call_budget_{settings_.memory / 2};
  MemoryBudget buffer_budget_{settings_.memory / 2};
};

}  // namespace tandem
