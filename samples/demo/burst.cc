// Sends a burst of slow calls and prints one line about them: how many were served, how many were
// refused, how many threads served them, the median and the longest latency of those served in
// milliseconds, and the text of one refusal.

#include <algorithm>
#include <future>
#include <iostream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "slow.tandem.h"
#include "tandem/tandem.h"

namespace {

struct Outcome {
  absl::StatusOr<demo::WorkReply> reply;
  absl::Duration latency;
};

std::future<Outcome> Start(const demo::SlowConsumer& slow, const demo::WorkRequest& request) {
  std::promise<Outcome> promise;
  std::future<Outcome> outcome = promise.get_future();
  slow.Work(request, tandem::CallOptions().SetTimeout(absl::Seconds(10)),
            [promise = std::move(promise),
             began = absl::Now()](absl::StatusOr<demo::WorkReply> reply) mutable {
              promise.set_value({std::move(reply), absl::Now() - began});
            });
  return outcome;
}

int Fail(const absl::Status& why) {
  std::cerr << why << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  int calls = 0;
  int milliseconds = 0;
  if (argc != 4 || !absl::SimpleAtoi(argv[2], &calls) ||
      !absl::SimpleAtoi(argv[3], &milliseconds)) {
    std::cerr << "usage: burst URL CALLS MILLISECONDS\n";
    return 2;
  }
  tandem::Application app({.name = "burst", .log_level = tandem::LogLevel::kError});
  const auto slow = app.Refer<demo::SlowConsumer>(argv[1]);
  if (!slow.ok()) return Fail(slow.status());

  demo::WorkRequest request;
  request.set_milliseconds(milliseconds);
  std::vector<std::future<Outcome>> pending;
  for (int i = 0; i < calls; ++i) pending.push_back(Start(*slow, request));

  std::vector<absl::Duration> served;
  std::set<int> threads;
  int refused = 0;
  std::string refusal;
  for (std::future<Outcome>& call : pending) {
    const auto [reply, latency] = call.get();
    if (reply.ok()) {
      served.push_back(latency);
      threads.insert(reply->thread());
    } else if (absl::IsResourceExhausted(reply.status())) {
      if (refused++ == 0) refusal = std::string(reply.status().message());
    } else {
      return Fail(reply.status());
    }
  }
  if (served.empty()) return Fail(absl::UnavailableError("no call was served"));

  std::ranges::sort(served);
  std::cout << served.size() << " " << refused << " " << threads.size() << " "
            << absl::ToInt64Milliseconds(served[served.size() / 2]) << " "
            << absl::ToInt64Milliseconds(served.back()) << " " << refusal << "\n";
}
