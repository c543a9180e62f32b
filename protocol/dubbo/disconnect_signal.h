#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "remoting/transport/connection.h"
#include "spi/base/short_mutex.h"

namespace tandem::dubbo {

// A call's cancellation on dubbo://, where a caller can only disconnect. It is made when somebody
// asks for it, since most handlers never do. It is not the connection's own signal, which would
// cancel what a call has started even after that call has been answered.
// Owner: the call. Threads: any.
class DisconnectSignal {
 public:
  const std::stop_token& Token(const Connection& connection) {
    const std::lock_guard lock(mu_);
    if (state_ == nullptr) {
      state_ = std::make_shared<State>();
      // Nobody listens yet, so no user's code runs under the lock.
      state_->link.emplace(connection.closing(), Fire{state_.get()});
      made_.store(true, std::memory_order_release);
    }
    return state_->token;
  }

  // From now on a token that was given does not fire. If it is firing, the loop gets the link:
  // destroying that waits for the user's callbacks, which may be waiting for this thread.
  void Disarm(const Connection& connection) {
    if (!made_.load(std::memory_order_acquire)) return;
    state_->armed.store(false);
    if (connection.closed()) connection.loop().Post([kept = state_] {});
  }

 private:
  struct State;

  struct Fire {
    // The user's callbacks may end the call.
    void operator()() const {
      if (state->armed.load()) std::stop_source(state->source).request_stop();
    }
    State* state;
  };

  struct State {
    std::stop_source source;
    std::stop_token token = source.get_token();
    std::atomic<bool> armed{true};
    std::optional<std::stop_callback<Fire>> link;
  };

  ShortMutex mu_;  // lets one thread make `state_`
  std::atomic<bool> made_{false};
  std::shared_ptr<State> state_;
};

}  // namespace tandem::dubbo
