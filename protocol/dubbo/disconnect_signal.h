#pragma once

#include <memory>
#include <mutex>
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
      state_ = std::make_unique<State>();
      // Nobody listens yet, so no user's code runs under the lock.
      if (!disarmed_)
        state_->link = std::make_unique<Link>(connection.closing(), Fire{state_->source});
    }
    return state_->token;
  }

  // From now on it does not fire.
  void Disarm() {
    std::unique_lock lock(mu_);
    disarmed_ = true;
    const std::unique_ptr<Link> link = state_ != nullptr ? std::move(state_->link) : nullptr;
    lock.unlock();
  }

 private:
  struct Fire {
    void operator()() const { std::stop_source(source).request_stop(); }  // That may end the call.
    std::stop_source source;
  };
  using Link = std::stop_callback<Fire>;

  struct State {
    std::stop_source source;
    std::stop_token token = source.get_token();
    std::unique_ptr<Link> link;
  };

  ShortMutex mu_;  // guards the rest
  bool disarmed_ = false;
  std::unique_ptr<State> state_;
};

}  // namespace tandem::dubbo
