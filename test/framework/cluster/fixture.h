#pragma once

// Several providers of Echo, each an application of its own, and ways to see who serves what.

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "spi/base/text.h"
#include "test/support/sides.h"

namespace tandem::test {

// Say() replies with the node's name. Threads: the test's, but for the counters.
class Node {
 public:
  using Behaviour = std::function<absl::Status(ServerCall&)>;

  Node(std::string name, const std::string& url, const std::string& registry = "")
      : name(std::move(name)), app(Options(registry)), exported(Must(app.Export(provider, url))) {}
  ~Node() { provider->barrier.Open(); }

  std::string address() const { return exported.url().Address(); }

  const std::string name;
  std::atomic<int> calls{0};
  std::atomic<absl::StatusCode> fails_with{absl::StatusCode::kOk};
  std::atomic<bool> holds{false};  // at the provider's barrier
  Behaviour behaviour;             // set before the first call
  const std::shared_ptr<ChannelWatch> watch = std::make_shared<ChannelWatch>();
  const std::shared_ptr<TestProvider> provider =
      std::make_shared<TestProvider>([this](ServerCall& call, const Note& request, Note& reply) {
        ++calls;
        if (holds) provider->barrier.Hold();
        reply = MakeNote(name, request.number());
        return behaviour ? behaviour(call) : absl::Status(fails_with, "told to fail");
      });
  Application app;
  const Exported exported;

 private:
  ApplicationOptions Options(const std::string& registry) const {
    ApplicationOptions options = Watched("shop", watch);
    options.registry = registry;
    return options;
  }
};

using Tally = std::map<std::string, int>;

// Who answered `count` calls, made one after another. A failure counts under its code.
inline Tally Spread(const EchoConsumer& echo, int count, const CallOptions& options = {}) {
  Tally tally;
  for (int i = 0; i < count; ++i) {
    const Outcome outcome = echo.Say(MakeNote("", i), options);
    ++tally[outcome.ok() ? outcome->text() : absl::StatusCodeToString(outcome.status().code())];
  }
  return tally;
}

// Waits until calls are answered by exactly these nodes, given as "ab".
[[nodiscard]] inline bool Reaches(const EchoConsumer& echo, std::string_view names,
                                  const CallOptions& options = {}) {
  return Eventually([&] {
    std::string seen;
    for (const auto& [name, count] : Spread(echo, 60, options)) seen += name;
    return seen == names;
  });
}

// Blocking and asynchronous calls, each with a number of its own, from now until Stop().
class Load {
 public:
  explicit Load(const EchoConsumer& echo) {
    for (const bool blocking : {true, true, false}) {
      threads_.emplace_back([this, echo, blocking](const std::stop_token& stop) {
        const auto end = std::chrono::steady_clock::now() + 3 * kHang;
        while (!stop.stop_requested() && std::chrono::steady_clock::now() < end) {
          Record(blocking ? std::vector{echo.Say(MakeNote("", ++sent_))} : Burst(echo));
          std::this_thread::sleep_for(std::chrono::microseconds(500));
        }
      });
    }
  }

  // Returns the failures.
  std::vector<std::string> Stop() {
    threads_.clear();
    return failures_;
  }

 private:
  std::vector<Outcome> Burst(const EchoConsumer& echo) {
    constexpr int kSize = 8;
    Outcomes outcomes;
    for (int i = 0; i < kSize; ++i) echo.Say(MakeNote("", ++sent_), outcomes.Callback());
    return outcomes.Await(kSize);
  }

  void Record(const std::vector<Outcome>& outcomes) {
    const std::lock_guard lock(mu_);
    for (const Outcome& outcome : outcomes) {
      if (!outcome.ok()) failures_.push_back(outcome.status().ToString());
    }
  }

  std::atomic<int64_t> sent_{0};
  std::mutex mu_;
  std::vector<std::string> failures_;  // guarded by mu_
  std::vector<std::jthread> threads_;
};

// Keeps what an application logs. Threads: any.
class LogCapture {
 public:
  ApplicationOptions Options(std::string_view name, std::string registry = "") const {
    return {.name = std::string(name),
            .log_sink =
                [state = state_](LogLevel /*level*/, std::string_view line) {
                  const std::lock_guard lock(state->mu);
                  state->text += Cat(line, "\n");
                },
            .registry = std::move(registry)};
  }

  std::string text() const {
    const std::lock_guard lock(state_->mu);
    return state_->text;
  }
  [[nodiscard]] bool Await(std::string_view part) const {
    return Eventually([&] { return text().find(part) != std::string::npos; });
  }

 private:
  struct State {
    std::mutex mu;
    std::string text;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tandem::test

#define BOTH_PROTOCOLS() GENERATE(as<std::string>(), "dubbo", "tri")
