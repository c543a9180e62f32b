#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <utility>
#include <vector>

#include "tandem/executor.h"

namespace tandem {

// The tasks that wait for a pool. Events go first. Requests and resumptions go in the order in
// which they came, so neither can starve the other. Not thread-safe.
class TaskQueue {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  size_t requests() const { return requests_.size(); }

  void Push(Task task) {
    ++size_;
    const bool is_request = task.is_request();
    if (!is_request && task.is_resumption()) [[unlikely]] {
      resumptions_.push_back({std::move(task), requests_taken_ + requests_.size()});
    } else {
      (is_request ? requests_ : events_).push_back(std::move(task));
    }
  }

  Task Pop() {
    --size_;
    if (!events_.empty()) return TakeFront(events_);
    if (!resumptions_.empty() &&
        (requests_.empty() || resumptions_.front().after_requests <= requests_taken_)) {
      return TakeFront(resumptions_).task;
    }
    ++requests_taken_;
    return TakeFront(requests_);
  }

  std::vector<Task> TakeRequestsBeyond(size_t room) {
    const auto first = requests_.begin() + static_cast<ptrdiff_t>(room);
    std::vector<Task> taken(std::make_move_iterator(first),
                            std::make_move_iterator(requests_.end()));
    requests_.erase(first, requests_.end());
    size_ -= taken.size();
    return taken;
  }

  // Marks the requests that wait now, which a shorter queue must not refuse.
  void KeepWaitingRequests() { kept_until_ = requests_taken_ + requests_.size(); }
  size_t kept_requests() const {
    return kept_until_ > requests_taken_ ? kept_until_ - requests_taken_ : 0;
  }

 private:
  struct Resumption {
    Task task;
    uint64_t after_requests;
  };

  template <class T>
  static T TakeFront(std::deque<T>& queue) {
    T front = std::move(queue.front());
    queue.pop_front();
    return front;
  }

  std::deque<Task> events_;
  std::deque<Task> requests_;
  std::deque<Resumption> resumptions_;
  size_t size_ = 0;
  uint64_t requests_taken_ = 0;
  uint64_t kept_until_ = 0;
};

}  // namespace tandem
