#pragma once

#include <uv.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "spi/base/short_mutex.h"
#include "spi/base/thread_set.h"

namespace tandem {

// A libuv loop on a thread of its own.
// Owner: shared by its thread and by all that may post to it, so a late Post() is harmless.
// Threads: Post(), Stop() and IsCurrent() are for any thread, the rest for the loop's.
class EventLoop {
 public:
  using Work = absl::AnyInvocable<void()>;

  // Something with handles on the loop, which keeps it alive until it leaves.
  class Resident {
   public:
    // The loop is stopping: drop every handle. It may have left already.
    virtual void Evict() = 0;

   protected:
    ~Resident() = default;
  };

  static absl::StatusOr<std::shared_ptr<EventLoop>> Start(const ThreadSet& threads,
                                                          std::string name, int number);
  // Whether the calling thread is any loop's, and so must never block.
  static bool OnAnyLoop();

  // Runs `work` on the loop, in order and never inside this call. From the loop itself that is
  // just before it next waits, and costs no system call. After Stop() it returns false and leaves
  // `work` with the caller.
  bool Post(Work&& work);

  // Runs what has been posted, evicts the residents and ends the thread. Does not wait.
  void Stop();

  bool IsCurrent() const;

  void Adopt(std::shared_ptr<Resident> resident);
  // The resident lives on until the current callback has returned.
  void Release(Resident* resident);

  uv_loop_t* uv() { return &loop_; }

  // Every connection of the loop reads into this, so an idle one holds no buffer.
  std::span<char> read_buffer() { return {read_buffer_.get(), kReadBufferSize}; }

 private:
  static constexpr size_t kReadBufferSize = 256 * 1024;

  EventLoop() = default;

  void RunPosted();
  void RunDeferred();
  void Close();

  uv_loop_t loop_{};
  uv_async_t wakeup_{};
  uv_prepare_t before_waiting_{};
  const std::unique_ptr<char[]> read_buffer_ =
      std::make_unique_for_overwrite<char[]>(kReadBufferSize);
  absl::flat_hash_map<Resident*, std::shared_ptr<Resident>> residents_;
  std::vector<Work> deferred_;
  std::vector<Work> running_;
  bool stop_requested_ = false;

  std::atomic<int> wakers_{0};  // threads that are about to use wakeup_

  ShortMutex mu_;
  std::vector<Work> posted_;  // guarded by mu_
  bool stopping_ = false;     // guarded by mu_
};

}  // namespace tandem
