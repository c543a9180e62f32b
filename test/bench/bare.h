#pragma once

// The least that an echo on libuv can do, as the limit for any framework: frames with a length and
// an id, and one write for all that are ready. It has no serialization, timeouts, metrics or
// limits, and trusts its peer.

#include <uv.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "test/bench/program.h"

namespace tandem::bench {

// In the machine's byte order. The body follows.
struct Header {
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

  uint32_t body_bytes;
  uint32_t id;
  uint32_t sleep_ms;
};

inline void Must(int result) {
  if (result < 0) Quit(uv_strerror(result));
}

struct Connection {
  uv_stream_t* stream() { return reinterpret_cast<uv_stream_t*>(&tcp); }

  uv_tcp_t tcp;
  std::string unfinished;  // The start of a frame.
  std::string outbox;      // guarded by the Loop's mu_
};

// An event loop and its connections, which last as long as the process.
// Owner: main(). Threads: Send() on any; the rest before Run(), or inside the loop's callbacks.
class Loop {
 public:
  using OnFrame = std::function<void(Connection&, const Header&, std::string_view body)>;

  // Both run on the loop: `on_frame` for each frame, and `after_read` after those of one read.
  Loop(OnFrame on_frame, std::function<void()> after_read)
      : on_frame_(std::move(on_frame)), after_read_(std::move(after_read)) {
    Must(uv_loop_init(&loop_));
    loop_.data = this;
    Must(uv_async_init(&loop_, &wake_, [](uv_async_t* wake) { Of(wake).Flush(); }));
  }

  template <class Handle>
  static Loop& Of(Handle* handle) {
    return *static_cast<Loop*>(handle->loop->data);
  }

  Connection& NewConnection() {
    Connection& connection = connections_.emplace_back();
    Must(uv_tcp_init(&loop_, &connection.tcp));
    connection.tcp.data = &connection;
    return connection;
  }

  static void StartReading(Connection& connection) {
    Must(uv_tcp_nodelay(&connection.tcp, 1));
    Must(uv_read_start(
        connection.stream(),
        [](uv_handle_t* handle, size_t /*suggested*/, uv_buf_t* buffer) {
          *buffer = uv_buf_init(Of(handle).read_buffer_.data(), kReadBytes);
        },
        [](uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
          if (size < 0) return uv_close(reinterpret_cast<uv_handle_t*>(stream), nullptr);
          Of(stream).Read(*static_cast<Connection*>(stream->data),
                          {buffer->base, static_cast<size_t>(size)});
        }));
  }

  void Run() {
    on_loop_ = true;
    uv_run(&loop_, UV_RUN_DEFAULT);
  }

  void Send(Connection& connection, const Header& header, std::string_view body) {
    std::unique_lock lock(mu_);
    const bool is_first = connection.outbox.empty();
    if (is_first) unflushed_.push_back(&connection);
    const size_t waiting = connection.outbox.append(header.bytes()).append(body).size();
    lock.unlock();
    if (!on_loop_ && is_first) uv_async_send(&wake_);
    if (on_loop_ && waiting >= kFlushBytes) Flush();
  }

 private:
  static constexpr size_t kReadBytes = 256 << 10;
  // Lets the peer begin on a long batch while this side finishes it.
  static constexpr size_t kFlushBytes = 8 << 10;

  struct SlowWrite {
    uv_write_t request;
    std::string bytes;
  };

  void Read(Connection& connection, std::string_view bytes) {
    const bool continues = !connection.unfinished.empty();
    if (continues) bytes = connection.unfinished.append(bytes);
    for (Header header{}; bytes.size() >= sizeof header;) {
      std::memcpy(&header, bytes.data(), sizeof header);
      if (bytes.size() < sizeof header + header.body_bytes) break;
      on_frame_(connection, header, bytes.substr(sizeof header, header.body_bytes));
      bytes.remove_prefix(sizeof header + header.body_bytes);
    }
    if (continues) {
      connection.unfinished.erase(0, connection.unfinished.size() - bytes.size());
    } else {
      connection.unfinished = bytes;
    }
    after_read_();
    Flush();
  }

  void Flush() {
    std::unique_lock lock(mu_);
    flushing_.swap(unflushed_);
    for (Connection* connection : flushing_) {
      writing_.swap(connection->outbox);
      lock.unlock();
      Write(*connection);
      writing_.clear();
      lock.lock();
    }
    flushing_.clear();
  }

  void Write(Connection& connection) {
    uv_buf_t buffer = uv_buf_init(writing_.data(), writing_.size());
    const int result = uv_try_write(connection.stream(), &buffer, 1);
    if (result < 0 && result != UV_EAGAIN) return;  // The peer has gone.
    const size_t written = result < 0 ? 0 : result;
    if (written == writing_.size()) return;

    auto* rest = new SlowWrite{.request = {}, .bytes = writing_.substr(written)};
    rest->request.data = rest;
    buffer = uv_buf_init(rest->bytes.data(), rest->bytes.size());
    Must(uv_write(&rest->request, connection.stream(), &buffer, 1,
                  [](uv_write_t* done, int) { delete static_cast<SlowWrite*>(done->data); }));
  }

  static inline thread_local bool on_loop_ = false;

  const OnFrame on_frame_;
  const std::function<void()> after_read_;
  uv_loop_t loop_;
  uv_async_t wake_;
  std::deque<Connection> connections_;
  std::array<char, kReadBytes> read_buffer_;
  std::vector<Connection*> flushing_;
  std::string writing_;

  std::mutex mu_;
  std::vector<Connection*> unflushed_;  // guarded by mu_
};

}  // namespace tandem::bench
