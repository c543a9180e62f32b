// The server of the bare echo. Forms: pool (200 threads) and direct (the loop replies itself).

#include <arpa/inet.h>
#include <uv.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "test/bench/bare.h"
#include "test/bench/program.h"

ABSL_FLAG(std::string, form, "pool", "pool or direct");

namespace tandem::bench {
namespace {

constexpr int kThreads = 200;

struct Request {
  Connection* connection;
  Header header;
  std::string body;
};

void Reply(Loop& loop, Connection& connection, const Header& header, std::string_view body) {
  std::this_thread::sleep_for(std::chrono::milliseconds(header.sleep_ms));
  loop.Send(connection, header, body);
}

// One queue, one mutex and one condition variable. A wake-up for each request would cost more than
// the request, so one worker is woken at a time, and it wakes the next if more requests wait.
// Owner: main(), for as long as the process lives. Threads: any.
class Pool {
 public:
  void Submit(std::vector<Request>& batch) {
    std::unique_lock lock(mu_);
    for (Request& request : batch) queue_.push_back(std::move(request));
    UnlockAndWake(lock);
    batch.clear();
  }

  [[noreturn]] void Work(Loop& loop) {
    while (true) {
      std::unique_lock lock(mu_);
      while (queue_.empty()) {
        ++asleep_;
        wake_.wait(lock);
        --asleep_;
        waking_ = false;
      }
      const Request request = std::move(queue_.front());
      queue_.pop_front();
      UnlockAndWake(lock);
      Reply(loop, *request.connection, request.header, request.body);
    }
  }

 private:
  void UnlockAndWake(std::unique_lock<std::mutex>& lock) {
    const bool wake = !queue_.empty() && asleep_ > 0 && !std::exchange(waking_, true);
    lock.unlock();
    if (wake) wake_.notify_one();
  }

  std::mutex mu_;
  std::condition_variable wake_;
  std::deque<Request> queue_;  // guarded by mu_, as are the next two
  int asleep_ = 0;
  bool waking_ = false;
};

// Returns the port.
int Listen(Loop& loop) {
  Connection& listener = loop.NewConnection();
  sockaddr_in address{};
  Must(uv_ip4_addr("127.0.0.1", 0, &address));
  Must(uv_tcp_bind(&listener.tcp, reinterpret_cast<sockaddr*>(&address), 0));
  Must(uv_listen(listener.stream(), SOMAXCONN, [](uv_stream_t* stream, int status) {
    Must(status);
    Connection& connection = Loop::Of(stream).NewConnection();
    Must(uv_accept(stream, connection.stream()));
    Loop::StartReading(connection);
  }));
  int size = sizeof address;
  Must(uv_tcp_getsockname(&listener.tcp, reinterpret_cast<sockaddr*>(&address), &size));
  return ntohs(address.sin_port);
}

[[noreturn]] void Serve(bool direct) {
  Pool pool;
  std::vector<Request> batch;
  Loop loop(
      [&](Connection& connection, const Header& header, std::string_view body) {
        if (direct) return Reply(Loop::Of(&connection.tcp), connection, header, body);
        batch.push_back({&connection, header, std::string(body)});
      },
      [&] {
        if (!batch.empty()) pool.Submit(batch);
      });
  const int port = Listen(loop);
  for (int i = 0; !direct && i < kThreads; ++i) std::thread([&] { pool.Work(loop); }).detach();
  std::thread([&] { loop.Run(); }).detach();
  AnswerAndLinger(std::to_string(port));
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  std::signal(SIGPIPE, SIG_IGN);
  const std::string form = absl::GetFlag(FLAGS_form);
  if (form != "pool" && form != "direct") tandem::bench::Quit("--form must be pool or direct");
  tandem::bench::Serve(form == "direct");
}
