#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace tandem::zookeeper {

// How other threads reach the store's. Its mutex guards whatever they hand to it.
// Owner: shared with lookups, which may outlive the store. Threads: any.
struct Wakeup {
  template <class Change>
  void Raise(Change change) {
    {
      const std::lock_guard lock(mu);
      change();
      changed.notify_all();
    }
    poll();
  }

  std::function<void()> poll = [] {};  // asks for Store::Poll()
  std::mutex mu;
  std::condition_variable changed;  // for a request that waits for its reply
  bool closing = false;             // guarded by mu
};

}  // namespace tandem::zookeeper
