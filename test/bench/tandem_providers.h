#pragma once

// Tandem's handlers, for each kind of work. Owner: the application. Threads: any, several at once.

#include <chrono>
#include <ctime>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "echo.tandem.h"
#include "ranking.tandem.h"
#include "shapes.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/ranking.h"

namespace tandem::bench {

class BlockingEcho final : public ::bench::EchoProvider {
 public:
  absl::Status Call(ServerCall& /*call*/, const ::bench::Payload& request,
                    ::bench::Payload& reply) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(request.sleep_ms()));
    reply.set_data(request.data());
    return absl::OkStatus();
  }
};

class DeferredEcho final : public ::bench::EchoDeferredProvider {
 public:
  void Call(ServerCall& /*call*/, const ::bench::Payload& request,
            Responder<::bench::Payload> responder) override {
    ::bench::Payload reply;
    reply.set_data(request.data());
    responder.Send(std::move(reply));
  }
};

class CoroutineEcho final : public ::bench::EchoCoProvider {
 public:
  Coroutine<absl::Status> Call(ServerCall& /*call*/, const ::bench::Payload& request,
                               ::bench::Payload& reply) override {
    reply.set_data(request.data());
    co_return absl::OkStatus();
  }
};

// Waits as for an accelerator: 5 ms for a batch, and 50 microseconds for each call in it.
class BatchingEcho final : public ::bench::EchoBatchingProvider {
 public:
  absl::Status Call(Batch<::bench::Payload, ::bench::Payload> batch) override {
    std::this_thread::sleep_for(std::chrono::microseconds(5000 + (50 * batch.size())));
    for (const auto& item : batch) item.reply.set_data(item.request.data());
    return absl::OkStatus();
  }
};

// Spins, or sleeps as the request says. It spins by the thread's own clock, so a handler that loses
// its core takes longer.
class ModelledEcho final : public ::bench::EchoProvider {
 public:
  // The flags in tandem_server.cc explain each field.
  struct Model {
    std::chrono::microseconds spin;
    int sleep_one_in;
    std::chrono::duration<double> slow_from;
    std::chrono::duration<double> slow_for;
  };

  explicit ModelledEcho(Model model) : model_(model) {}

  absl::Status Call(ServerCall& /*call*/, const ::bench::Payload& request,
                    ::bench::Payload& reply) override {
    static const auto kFirstCall = std::chrono::steady_clock::now();
    thread_local std::minstd_rand random(std::random_device{}());
    if (model_.sleep_one_in > 0 && random() % model_.sleep_one_in == 0) {
      const auto slow = std::chrono::steady_clock::now() - kFirstCall - model_.slow_from;
      const int factor = slow.count() >= 0 && slow < model_.slow_for ? 10 : 1;
      std::this_thread::sleep_for(factor * std::chrono::milliseconds(request.sleep_ms()));
    } else {
      const std::chrono::nanoseconds end = ThreadCpuTime() + model_.spin;
      while (ThreadCpuTime() < end) continue;
    }
    reply.set_data(request.data());
    return absl::OkStatus();
  }

 private:
  static std::chrono::nanoseconds ThreadCpuTime() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  const Model model_;
};

class StreamEcho final : public ::bench::StreamsProvider {
 public:
  absl::Status Echo(ServerCall& /*call*/, Reader<::bench::Chunk> requests,
                    Writer<::bench::Chunk> replies) override {
    while (const std::optional<::bench::Chunk> request = requests.Read()) {
      ::bench::Chunk reply;
      reply.set_data(request->data());
      if (!replies.Write(reply)) break;
    }
    return absl::OkStatus();
  }
};

class ShapeEcho final : public ::bench::ShapesProvider {
 public:
  absl::Status Call(ServerCall& /*call*/, const ::bench::Shape& request,
                    ::bench::Shape& reply) override {
    reply = request;
    return absl::OkStatus();
  }
};

class Ranker final : public ::bench::RankerProvider {
 public:
  absl::Status Rank(ServerCall& /*call*/, const ::bench::RankRequest& request,
                    ::bench::RankReply& reply) override {
    bench::Rank(request, reply);
    return absl::OkStatus();
  }
};

}  // namespace tandem::bench
