#pragma once

// Providers and helpers for tests that make real calls.

#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tandem/tandem.h"
#include "test/support/echo.tandem.h"

namespace tandem::test {

// Only catches a hang.
inline constexpr std::chrono::seconds kHang{60};

using Outcome = absl::StatusOr<Note>;

Note MakeNote(std::string_view text, int64_t number = 0);

// Counts arrivals and holds them until it is opened. Threads: any.
class Barrier {
 public:
  void Hold();
  void Open();
  // False if fewer than `count` have come in kHang.
  [[nodiscard]] bool AwaitArrivals(int count);
  int arrivals();

 private:
  std::mutex mu_;
  std::condition_variable arrived_;
  std::condition_variable opened_;
  int arrivals_ = 0;
  bool open_ = false;
};

// Say() echoes, or runs `say` if there is one. Hold() waits at `barrier`, then echoes.
class TestProvider final : public EchoProvider {
 public:
  using Handler = std::function<absl::Status(ServerCall&, const Note&, Note&)>;

  explicit TestProvider(Handler say = nullptr) : say_(std::move(say)) {}

  absl::Status Say(ServerCall& call, const Note& request, Note& reply) override;
  absl::Status Hold(ServerCall& call, const Note& request, Note& reply) override;

  Barrier barrier;

 private:
  const Handler say_;
};

// Gathers the outcomes of asynchronous calls. Its callbacks may outlive it. Threads: any.
class Outcomes {
 public:
  std::function<void(Outcome)> Callback();
  // All so far, once there are `count` or kHang has passed.
  std::vector<Outcome> Await(size_t count);

 private:
  struct State {
    std::mutex mu;
    std::condition_variable grew;
    std::vector<Outcome> all;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// How many of `outcomes` have this code.
int CountOf(const std::vector<Outcome>& outcomes, absl::StatusCode code);

// Options for an application that logs nothing.
ApplicationOptions Quiet(std::string_view name = "test");

// "dubbo://127.0.0.1:0?<query>".
std::string AnyPort(std::string_view query = {});
// The scheme and address of `exported` with another query.
std::string At(const Exported& exported, std::string_view query = {});

// Polls until `condition` holds, for state that nothing announces. False after kHang.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

std::string ThisThreadName();
// The names of this process's threads that start with `prefix`.
std::vector<std::string> ThreadsNamed(std::string_view prefix = {});

}  // namespace tandem::test
