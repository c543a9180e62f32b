#pragma once

#include <uv.h>

#include <functional>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "remoting/loop/event_loop.h"

namespace tandem {

// A libuv handle must live until its close callback, which comes a turn after uv_close(). These
// classes hide that: each may be destroyed at any moment on its loop, even inside its own callback,
// and never calls back afterwards. Threads: the loop's.

namespace internal {

template <class Uv, class Signature>
struct Handle {
  struct Closer {
    void operator()(Handle* handle) const {
      uv_close(reinterpret_cast<uv_handle_t*>(&handle->uv),
               [](uv_handle_t* closed) { delete static_cast<Handle*>(closed->data); });
    }
  };
  using Ptr = std::unique_ptr<Handle, Closer>;

  Uv uv;
  absl::AnyInvocable<Signature> callback;
};

}  // namespace internal

class Timer final : private EventLoop::Alarm {
 public:
  Timer(EventLoop& loop, std::function<void()> callback)
      : loop_(loop), callback_(std::move(callback)) {}
  ~Timer() { Stop(); }

  // Each replaces any earlier setting.
  void Start(absl::Duration delay);
  void Repeat(absl::Duration period);
  void Stop() { Cancel(); }

 private:
  void OnAlarm() override;

  EventLoop& loop_;
  const std::function<void()> callback_;
  absl::Duration period_;
};

// Reports when a socket is ready. Destroy it before closing the socket.
class SocketWatch {
 public:
  // An error on the socket is reported as UV_DISCONNECT, and ends the watch.
  static absl::StatusOr<SocketWatch> Create(EventLoop& loop, int fd,
                                            absl::AnyInvocable<void(int events)> callback);

  // UV_READABLE, UV_WRITABLE, both or 0.
  void Want(int events);

 private:
  using Handle = internal::Handle<uv_poll_t, void(int)>;

  explicit SocketWatch(Handle* handle) : handle_(handle) {}

  Handle::Ptr handle_;
  int wanted_ = 0;
};

// Calls back whenever the process receives `signal`. Several may watch the same one. In a forked
// child the signal has its default action again.
class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, int signal, absl::AnyInvocable<void()> callback);

 private:
  using Handle = internal::Handle<uv_signal_t, void()>;

  Handle::Ptr handle_;
};

}  // namespace tandem
