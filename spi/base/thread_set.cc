#include "spi/base/thread_set.h"

#include <pthread.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "spi/base/text.h"
#include "spi/base/thread_shortage.h"

namespace tandem {

// A thread cannot join itself, so each one that ends joins the one that ended before it.
struct ThreadSet::State {
  ~State() {
    if (!last_ended.joinable()) return;
    if (last_ended.get_id() == std::this_thread::get_id()) {
      last_ended.detach();
    } else {
      last_ended.join();
    }
  }

  void End(std::list<std::thread>::iterator self) {
    std::thread earlier;
    {
      const std::lock_guard lock(mu);
      earlier = std::exchange(last_ended, std::move(*self));
      running.erase(self);
      if (running.empty()) all_ended.notify_all();
    }
    if (earlier.joinable()) earlier.join();
  }

  std::mutex mu;
  std::condition_variable all_ended;
  std::list<std::thread> running;  // guarded by mu
  std::thread last_ended;          // guarded by mu
};

ThreadSet::ThreadSet() : state_(std::make_shared<State>()) {}

absl::Status ThreadSet::Start(absl::AnyInvocable<void()> body) const {
  const std::lock_guard lock(state_->mu);
  const auto self = state_->running.emplace(state_->running.end());
  try {
    *self = std::thread([state = state_, self, body = std::move(body)]() mutable {
      std::exchange(body, nullptr)();
      state->End(self);
    });
  } catch (const std::system_error& error) {
    state_->running.erase(self);
    ThreadShortageWatch::Report();
    return absl::ResourceExhaustedError(Cat("cannot start a thread: ", error.what()));
  }
  return absl::OkStatus();
}

size_t ThreadSet::Join(Deadline deadline) const {
  std::unique_lock lock(state_->mu);
  state_->all_ended.wait_until(lock, Clock::ToSystem(deadline),
                               [&] { return state_->running.empty(); });
  const size_t left = state_->running.size();
  std::thread last = std::move(state_->last_ended);
  lock.unlock();
  if (last.joinable()) last.join();
  return left;
}

void NameThisThread(std::string_view prefix, int number) {
  constexpr size_t kLongestName = 15;
  const std::string suffix = Cat("-", number);
  const std::string name = Cat(prefix.substr(0, kLongestName - suffix.size()), suffix);
  pthread_setname_np(pthread_self(), name.c_str());
}

}  // namespace tandem
