#pragma once

#include <cstdint>
#include <string_view>

#include "tandem/url.h"

namespace tandem {

enum class RunOn : uint8_t {
  kIoThread,  // the connection's own, where nothing may block
  kPool,      // the pool that the URL chooses
  kSerial,    // one at a time and in order, for the whole server or client, outside the pool
};

// Where each event of a channel runs. Whatever the plan, the reply to a blocking call runs on the
// caller's thread.
struct DispatchPlan {
  RunOn connection = RunOn::kPool;  // connected and disconnected
  RunOn request = RunOn::kPool;
  RunOn reply = RunOn::kPool;
  RunOn sent = RunOn::kPool;
  RunOn caught = RunOn::kPool;
  // Whether requests reach the pool through their provider object's inbox, one at a time.
  bool mailbox = false;
};

// The extension point behind `dispatcher=`. It is asked at Export and Refer, never for a call.
class Dispatcher {
 public:
  static constexpr std::string_view kExtensionKey = "dispatcher";

  virtual ~Dispatcher() = default;

  virtual DispatchPlan Plan(const Url& url) const = 0;
};

}  // namespace tandem
