#include "remoting/loop/event_loop.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <thread>
#include <utility>

#include "spi/base/busy_poll.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

thread_local const EventLoop* current_loop = nullptr;

// Deferred work that keeps deferring more gets this many rounds before sockets have their turn.
constexpr int kDeferredRounds = 4;

template <class Handle>
void CloseHandle(Handle& handle) {
  uv_close(reinterpret_cast<uv_handle_t*>(&handle), nullptr);
}

absl::Status StartError(int code) {
  return absl::ResourceExhaustedError(Cat("cannot start an I/O loop: ", uv_strerror(code)));
}

// 0 if `count` more descriptors can be opened, or else libuv's code for the error.
int TryDescriptors(int count) {
  std::vector<int> opened(count);
  int code = 0;
  for (int& fd : opened) {
    fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0) code = uv_translate_sys_error(errno);
  }
  for (const int fd : opened) {
    if (fd >= 0) close(fd);
  }
  return code;
}

// libuv aborts if a process's first loop gets its epoll descriptor but not the pipe that follows.
// After a later failure it leaves that descriptor open.
int InitLoop(uv_loop_t* loop) {
  if (const int code = TryDescriptors(3); code != 0) return code;
  const int code = uv_loop_init(loop);
  if (code != 0 && uv_backend_fd(loop) > 0) close(uv_backend_fd(loop));
  return code;
}

}  // namespace

absl::StatusOr<std::shared_ptr<EventLoop>> EventLoop::Start(const ThreadSet& threads,
                                                            std::string name, int number) {
  std::shared_ptr<EventLoop> self(new EventLoop);
  uv_loop_t* loop = &self->loop_;
  if (const int code = InitLoop(loop); code != 0) return StartError(code);
  loop->data = self.get();
  const int code = uv_async_init(loop, &self->wakeup_, [](uv_async_t* handle) {
    static_cast<EventLoop*>(handle->loop->data)->RunPosted();
  });
  if (code != 0) {
    uv_loop_close(loop);
    return StartError(code);
  }
  uv_prepare_init(loop, &self->before_waiting_);
  uv_prepare_start(&self->before_waiting_, [](uv_prepare_t* handle) {
    static_cast<EventLoop*>(handle->loop->data)->RunDeferred();
  });

  uv_timer_init(loop, &self->timer_);
  absl::Status started = threads.Start([self, name = std::move(name), number] {
    NameThisThread(name, number);
    current_loop = self.get();
    self->Run();
    current_loop = nullptr;
  });
  if (started.ok()) return self;
  self->Close();
  self->Run();
  return started;
}

void EventLoop::Run() {
  clock_watch_.emplace([this] { Post([this] { RunAlarms(); }); });
  BusyPoll poll;
  for (bool alive = true; alive;) {
    const bool polled = poll.Until([&] {
      had_event_ = false;
      alive = uv_run(&loop_, UV_RUN_NOWAIT) != 0;
      return had_event_ || !alive;
    });
    if (!polled) alive = uv_run(&loop_, UV_RUN_ONCE) != 0;
  }
  clock_watch_.reset();
  [[maybe_unused]] const int busy = uv_loop_close(&loop_);
  assert(busy == 0);
}

// The timer stays set for an alarm that has been cancelled since, so most do not touch it.
void EventLoop::SetAlarm(Alarm& alarm, Deadline deadline) {
  assert(IsCurrent());
  alarms_.Add(alarm, deadline);
  if (deadline < timer_due_ && alarms_.NextExpiry() < timer_due_) StartTimer();
}

void EventLoop::StartTimer() {
  timer_due_ = alarms_.NextExpiry();
  if (clock_watch_->SleepUntil(timer_due_) == kNever) return;
  uv_update_time(&loop_);
  uv_timer_start(
      &timer_, [](uv_timer_t* timer) { static_cast<EventLoop*>(timer->loop->data)->RunAlarms(); },
      std::max<int64_t>(CeilMillis(timer_due_ - Clock::now()), 0), 0);
}

void EventLoop::RunAlarms() {
  const Deadline now = Clock::now();
  while (auto* const alarm = static_cast<Alarm*>(alarms_.PopExpired(now))) alarm->OnAlarm();
  StartTimer();
}

bool EventLoop::OnAnyLoop() { return current_loop != nullptr; }

bool EventLoop::IsCurrent() const { return current_loop == this; }

bool EventLoop::Post(Work&& work) {
  if (IsCurrent()) {
    if (uv_is_closing(reinterpret_cast<uv_handle_t*>(&wakeup_)) != 0) return false;
    deferred_.push_back(std::move(work));
    return true;
  }
  {
    const std::lock_guard lock(mu_);
    if (stopping_) return false;
    posted_.push_back(std::move(work));
    if (posted_.size() > 1) return true;
    wakers_.fetch_add(1);
  }
  // Outside the lock, or the loop would wake only to wait for it.
  uv_async_send(&wakeup_);
  wakers_.fetch_sub(1);
  return true;
}

void EventLoop::Stop() {
  Post([this] { stop_requested_ = true; });
}

void EventLoop::Adopt(std::shared_ptr<HandleOwner> owner) {
  assert(IsCurrent());
  HandleOwner* key = owner.get();
  owners_.emplace(key, std::move(owner));
}

void EventLoop::Release(HandleOwner* owner) {
  assert(IsCurrent());
  if (auto entry = owners_.extract(owner)) {
    deferred_.emplace_back([last = std::move(entry.mapped())] {});
  }
}

void EventLoop::RunPosted() {
  NoteEvent();
  {
    const std::lock_guard lock(mu_);
    running_.swap(posted_);
  }
  for (Work& work : running_) work();
  running_.clear();
}

void EventLoop::RunDeferred() {
  for (int round = 0; round < kDeferredRounds && !deferred_.empty(); ++round) {
    running_.swap(deferred_);
    for (Work& work : running_) work();
    running_.clear();
  }
  if (stop_requested_) {
    Close();
  } else if (!deferred_.empty()) {
    uv_async_send(&wakeup_);
  }
}

// Refuses work first and closes the owners' handles last, so that no accepted work finds the loop
// gone.
void EventLoop::Close() {
  std::vector<Work> last;
  {
    const std::lock_guard lock(mu_);
    stopping_ = true;
    last.swap(posted_);
  }
  while (wakers_.load() > 0) std::this_thread::yield();
  CloseHandle(wakeup_);
  CloseHandle(before_waiting_);
  CloseHandle(timer_);
  for (Work& work : last) work();
  for (Work& work : std::exchange(deferred_, {})) work();
  for (const auto& [key, owner] : std::exchange(owners_, {})) owner->CloseHandles();
  deferred_.clear();
}

}  // namespace tandem
