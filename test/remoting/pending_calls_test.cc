#include "remoting/exchange/pending_calls.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <random>
#include <vector>

#include "test/support/catch.h"

namespace tandem {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using Ids = std::vector<uint64_t>;

constexpr Deadline kStart{std::chrono::hours(1)};

class IdleCall final : public PendingCall {
 public:
  void Run() noexcept override {}
  const std::shared_ptr<Executor>& executor() const override { return none_; }
  std::string_view name() const override { return "idle"; }
  absl::Duration timeout() const override { return absl::InfiniteDuration(); }

 private:
  const std::shared_ptr<Executor> none_;
};

void Add(PendingCalls& calls, uint64_t id, Deadline deadline) {
  PendingCallPtr call(new IdleCall);
  call->info.id = id;
  call->deadline = deadline;
  calls.Add(std::move(call));
}

// Takes out all that have expired by `now`.
Ids Expire(PendingCalls& calls, Deadline now) {
  Ids ids;
  while (PendingCall* call = calls.NextExpired(now)) ids.push_back(calls.Take(*call)->info.id);
  std::ranges::sort(ids);
  return ids;
}

TEST_CASE("a pending call expires at its deadline, and never before") {
  PendingCalls calls;
  Add(calls, 1, kStart + milliseconds(30));
  Add(calls, 2, kStart + milliseconds(10));
  Add(calls, 3, kStart + microseconds(10'001));
  Add(calls, 4, kNever);

  CHECK(calls.NextExpiry() == kStart + milliseconds(10));
  CHECK(Expire(calls, kStart + microseconds(9'999)).empty());
  CHECK(Expire(calls, kStart + milliseconds(10)) == Ids{2});
  CHECK(calls.NextExpiry() == kStart + milliseconds(11));
  CHECK(Expire(calls, kStart + std::chrono::years(100)) == Ids{1, 3});
  CHECK(calls.NextExpiry() == kNever);
  CHECK(calls.Find(4) != nullptr);
}

TEST_CASE("an answered call does not expire, wherever it stood among those of its millisecond") {
  const uint64_t answered = GENERATE(1, 2, 3);
  PendingCalls calls;
  Ids others = {1, 2, 3};
  for (const uint64_t id : others) Add(calls, id, kStart);
  std::erase(others, answered);

  calls.Take(*calls.Find(answered));
  CHECK(calls.Find(answered) == nullptr);
  CHECK(Expire(calls, kStart) == others);
}

TEST_CASE("calls are selected oldest first") {
  PendingCalls calls;
  for (uint64_t id = 1; id <= 9; ++id) Add(calls, id, kStart - milliseconds(id));
  Ids odd;
  for (const PendingCall* call :
       calls.Select([](const PendingCall& one) { return one.info.id % 2 == 1; })) {
    odd.push_back(call->info.id);
  }
  CHECK(odd == Ids{1, 3, 5, 7, 9});
}

TEST_CASE("under any mix of replies and timeouts each call leaves exactly once") {
  std::minstd_rand random(7);
  PendingCalls calls;
  std::map<uint64_t, Deadline> waiting;
  Deadline now = kStart;
  for (uint64_t id = 1; id <= 3000; ++id) {
    waiting[id] = now + milliseconds(random() % 20);
    Add(calls, id, waiting[id]);

    const uint64_t answered = id - random() % std::min<uint64_t>(id, 30);
    PendingCall* found = calls.Find(answered);
    REQUIRE((found != nullptr) == (waiting.erase(answered) == 1));
    if (found != nullptr) calls.Take(*found);

    if (id % 4 == 0) now += milliseconds(1);
    Ids due;
    for (const auto& [other, deadline] : waiting) {
      if (deadline <= now) due.push_back(other);
    }
    REQUIRE(Expire(calls, now) == due);
    for (const uint64_t other : due) waiting.erase(other);
  }
}

}  // namespace
}  // namespace tandem
