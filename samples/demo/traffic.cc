// Calls the providers in the registry without retries, and prints who answered in each second.
// It ends when its input closes, or after two minutes, and fails if any call did.

#include <poll.h>

#include <iostream>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "slow.tandem.h"
#include "tandem/tandem.h"

namespace {

constexpr int kCallers = 8;
constexpr int kMostSeconds = 120;
constexpr int kMostTries = 300;
constexpr int kCallsPerMark = 40;

class Tally {
 public:
  void Count(const absl::StatusOr<demo::WorkReply>& reply) {
    const std::lock_guard lock(mu_);
    ++calls_;
    if (reply.ok()) {
      ++this_second_[reply->provider()];
    } else if (++failures_ == 1) {
      std::cout << "   A call failed: " << reply.status() << std::endl;
    }
  }

  void PrintSecond(int second) {
    const std::lock_guard lock(mu_);
    std::cout << absl::StrFormat("   %3d s ", second);
    for (auto& [provider, calls] : this_second_) {
      const std::string bar((calls + kCallsPerMark - 1) / kCallsPerMark, '#');
      std::cout << absl::StrFormat(" %s %4d %-20s", provider, std::exchange(calls, 0), bar);
    }
    std::cout << " failed " << failures_ << std::endl;
  }

  bool PrintTotal() {
    const std::lock_guard lock(mu_);
    std::cout << "\n   " << calls_ << " calls, " << failures_ << " failed\n";
    return calls_ > 0 && failures_ == 0;
  }

 private:
  std::mutex mu_;  // guards the rest
  std::map<std::string, int> this_second_;
  int calls_ = 0;
  int failures_ = 0;
};

}  // namespace

int main() {
  tandem::Application app({.name = "traffic", .log_level = tandem::LogLevel::kError});
  const auto refer = [&] {
    return app.Refer<demo::SlowConsumer>("registry://?retries=0&timeout=10000");
  };
  auto slow = refer();
  for (int tries = 0; absl::IsUnavailable(slow.status()) && tries < kMostTries; ++tries) {
    absl::SleepFor(absl::Milliseconds(100));  // the providers are still starting
    slow = refer();
  }
  if (!slow.ok()) {
    std::cerr << slow.status() << "\n";
    return 1;
  }
  demo::WorkRequest request;
  request.set_milliseconds(5);
  Tally tally;
  std::vector<std::jthread> callers;
  for (int i = 0; i < kCallers; ++i) {
    callers.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) tally.Count(slow->Work(request));
    });
  }
  pollfd input{.fd = 0, .events = POLLIN, .revents = 0};
  for (int second = 1; second <= kMostSeconds && poll(&input, 1, 1000) == 0; ++second) {
    tally.PrintSecond(second);
  }
  callers.clear();
  return tally.PrintTotal() ? 0 : 1;
}
