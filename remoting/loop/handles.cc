#include "remoting/loop/handles.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <utility>

#include "spi/base/text.h"

namespace tandem {
namespace {

auto HandlerOf(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

// libuv's handler writes to a pipe that a forked child shares, so the parent would take the child's
// signals for its own.
void KeepFromChildren(int signal) {
  static std::array<std::atomic<void (*)(int)>, NSIG> handlers;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] {
    for (int number = 1; number < NSIG; ++number) {
      if (handlers[number] != nullptr && HandlerOf(number) == handlers[number]) {
        std::signal(number, SIG_DFL);
      }
    }
  });
  handlers[signal] = HandlerOf(signal);
}

}  // namespace

void Timer::Start(absl::Duration delay) {
  period_ = absl::ZeroDuration();
  loop_.SetAlarm(*this, delay > absl::ZeroDuration() ? After(delay) : Deadline());
}

void Timer::Repeat(absl::Duration period) {
  Start(period);
  period_ = period;
}

void Timer::OnAlarm() {
  if (period_ > absl::ZeroDuration()) Repeat(period_);
  std::function<void()>{callback_}();  // It may destroy the timer.
}

absl::StatusOr<SocketWatch> SocketWatch::Create(EventLoop& loop, int fd,
                                                absl::AnyInvocable<void(int)> callback) {
  auto handle = std::make_unique<Handle>();
  if (const int code = uv_poll_init_socket(loop.uv(), &handle->uv, fd); code != 0) {
    return absl::UnavailableError(Cat("cannot watch a socket: ", uv_strerror(code)));
  }
  handle->uv.data = handle.get();
  handle->callback = std::move(callback);
  return SocketWatch(handle.release());
}

void SocketWatch::Want(int events) {
  if (std::exchange(wanted_, events) == events) return;
  uv_poll_start(&handle_->uv, events, [](uv_poll_t* poll, int status, int ready) {
    static_cast<EventLoop*>(poll->loop->data)->NoteEvent();
    static_cast<Handle*>(poll->data)->callback(status < 0 ? UV_DISCONNECT : ready);
  });
}

SignalWatch::SignalWatch(EventLoop& loop, int signal, absl::AnyInvocable<void()> callback)
    : handle_(new Handle{{}, std::move(callback)}) {
  uv_signal_init(loop.uv(), &handle_->uv);
  handle_->uv.data = handle_.get();
  uv_signal_start(
      &handle_->uv, [](uv_signal_t* watch, int) { static_cast<Handle*>(watch->data)->callback(); },
      signal);
  KeepFromChildren(signal);
}

}  // namespace tandem
