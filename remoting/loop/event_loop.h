#pragma once

#include <uv.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "spi/base/short_mutex.h"
#include "spi/base/thread_set.h"
#include "spi/timer/clock_watch.h"
#include "spi/timer/deadline_queue.h"

namespace tandem {

// A libuv loop on a thread of its own.
// Owner: shared by its thread and by all that may post to it, so a late Post() is harmless.
// Threads: Post(), Stop() and IsCurrent() are for any thread, the rest for the loop's.
class EventLoop {
 public:
  using Work = absl::AnyInvocable<void()>;

  // Something with handles on the loop, which keeps it alive until it leaves.
  class HandleOwner {
   public:
    // The loop is stopping: drop every handle. It may have left already.
    virtual void CloseHandles() = 0;

   protected:
    ~HandleOwner() = default;
  };

  // A base for what waits for a time on the loop. It must not be waiting when it is destroyed.
  class Alarm : public DeadlineQueue::Entry {
   public:
    virtual void OnAlarm() = 0;

   protected:
    ~Alarm() = default;
  };

  static absl::StatusOr<std::shared_ptr<EventLoop>> Start(const ThreadSet& threads,
                                                          std::string name, int number);
  // Whether the calling thread is any loop's, and so must never block.
  static bool OnAnyLoop();

  // Runs `work` on the loop, in order and never inside this call. From the loop itself that is
  // just before it next waits, and costs no system call. After Stop() it returns false and leaves
  // `work` with the caller.
  bool Post(Work&& work);

  // Runs what has been posted, has the owners close their handles and ends the thread. Does not
  // wait.
  void Stop();

  bool IsCurrent() const;

  void Adopt(std::shared_ptr<HandleOwner> owner);
  // The owner lives on until the current callback has returned.
  void Release(HandleOwner* owner);

  // Replaces the alarm's earlier time. It goes off up to a millisecond late, never early.
  void SetAlarm(Alarm& alarm, Deadline deadline);

  // A handle's callback says so, which ends the polling for it.
  void NoteEvent() { had_event_ = true; }

  uv_loop_t* uv() { return &loop_; }

  // Every connection of the loop reads into this, so an idle one holds no buffer.
  std::span<char> read_buffer() { return {read_buffer_.get(), kReadBufferSize}; }

 private:
  static constexpr size_t kReadBufferSize = 256 * 1024;

  EventLoop() = default;

  void Run();
  void RunAlarms();
  void StartTimer();
  void RunPosted();
  void RunDeferred();
  void Close();

  uv_loop_t loop_{};
  uv_async_t wakeup_{};
  uv_prepare_t before_waiting_{};
  uv_timer_t timer_{};
  DeadlineQueue alarms_;
  Deadline timer_due_ = kNever;
  std::optional<ClockWatch> clock_watch_;  // while the loop runs
  bool had_event_ = false;
  const std::unique_ptr<char[]> read_buffer_ =
      std::make_unique_for_overwrite<char[]>(kReadBufferSize);
  absl::flat_hash_map<HandleOwner*, std::shared_ptr<HandleOwner>> owners_;
  std::vector<Work> deferred_;
  std::vector<Work> running_;
  bool stop_requested_ = false;

  std::atomic<int> wakers_{0};  // threads that are about to use wakeup_

  ShortMutex mu_;
  std::vector<Work> posted_;  // guarded by mu_
  bool stopping_ = false;     // guarded by mu_
};

}  // namespace tandem
