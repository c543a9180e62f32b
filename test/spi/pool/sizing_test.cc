// What decides how many requests wait and run, without threads.

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "spi/pool/adaptive_limiter.h"
#include "spi/pool/adaptive_size.h"
#include "spi/pool/brief_queue.h"
#include "spi/pool/task.h"
#include "spi/pool/task_queue.h"
#include "spi/timer/clock_watch.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using std::chrono::milliseconds;

TEST_CASE("a brief queue has room for what its pool gets through in 50 ms") {
  const uint64_t each_millisecond = GENERATE(0, 1, 40);
  BriefQueue queue;
  const Deadline full = Clock::now();
  for (int ms = 0; ms < 50; ++ms) {
    REQUIRE(queue.Room(full + milliseconds(ms), ms * each_millisecond) > 1'000'000);
  }
  CHECK(queue.Room(full + milliseconds(50), 50 * each_millisecond) == 50 * each_millisecond);
}

TEST_CASE("a brief queue stays shut while its pool is stuck, and opens once it has moved") {
  BriefQueue queue;
  const Deadline full = Clock::now();
  queue.Room(full, 7);
  CHECK(queue.Room(full + milliseconds(50), 7) == 0);
  CHECK(queue.Room(full + milliseconds(1500), 7) == 0);
  CHECK(queue.Room(full + milliseconds(1510), 207) == 200);
  CHECK(queue.Room(full + milliseconds(3000), 207) > 1'000'000);
}

TEST_CASE("events go first, and requests and resumptions in the order in which they came") {
  std::string order;
  TaskQueue queue;
  for (const char name : std::string("aXYb1cZ2")) {
    const auto note = [&order, name] { order += name; };
    queue.Push(name >= 'a'   ? Task::ForTesting({.run = note})
               : name >= 'A' ? Task(std::make_unique<Resumption>(MakeTask(note)))
                             : Task::EventForTesting(note));
  }
  CHECK(queue.requests() == 3);
  while (!queue.empty()) queue.Pop().Run();
  CHECK(order == "12aXYbcZ");
}

TEST_CASE("an adaptive pool grows while its threads are blocked and shrinks while they crowd") {
  AdaptiveSize size(/*cores=*/2);
  const auto next = [&](int threads, int runnable, int waiting = 1000) {
    return size.NextLimit(
        {.limit = threads, .workers = threads, .waiting = waiting, .runnable = runnable});
  };
  CHECK(next(2, 0) == 8);
  CHECK(next(100, 0) == 150);
  CHECK(next(100, 0, /*waiting=*/3) == 103);
  CHECK(next(6, 6) == 6);
  CHECK(next(80, 10) == 80);
  CHECK(next(80, 10) == 70);
  CHECK(next(70, 8) == 70);
}

// Plays a pool's part towards the adaptive limiter, a millisecond at a time.
class LimitedPool {
 public:
  // Returns how many were refused.
  int Offer(int requests, const std::string& method = "Shop.Buy") {
    int refused = 0;
    for (int i = 0; i < requests; ++i) {
      Task request = Task::ForTesting({.method = method, .deadline = After(absl::Seconds(1))});
      if (limiter_->Admit(request).ok()) {
        waiting.push_back(std::move(request));
      } else {
        ++refused;
      }
    }
    return refused;
  }

  void Serve(size_t requests, absl::Duration each = absl::Milliseconds(1)) {
    const auto last = waiting.begin() + static_cast<ptrdiff_t>(std::min(requests, waiting.size()));
    for (auto task = waiting.begin(); task != last; ++task) limiter_->Started(*task, {});
    AdvanceClock(each);
    for (auto task = waiting.begin(); task != last; ++task) limiter_->Ended(*task, each);
    waiting.erase(waiting.begin(), last);
  }

  std::vector<Task> waiting;

 private:
  const std::unique_ptr<Limiter> limiter_ =
      Must(MakeAdaptiveLimiterFactory(/*cores=*/2)->CreateLimiter("pool", Url()));
};

TEST_CASE("the adaptive limiter lets a burst wait, and callers that wait for their replies") {
  LimitedPool pool;
  CHECK(pool.Offer(1000) == 0);
  while (!pool.waiting.empty()) pool.Serve(50);
  int refused = pool.Offer(64);
  for (int step = 0; step < 100; ++step) {
    pool.Serve(32, absl::Milliseconds(10));
    refused += pool.Offer(32);
  }
  CHECK(refused == 0);
}

TEST_CASE("under overload the adaptive limiter keeps the queue short, and afterwards lets go") {
  LimitedPool pool;
  for (int ms = 0; ms < 1000; ++ms) {
    pool.Offer(6);
    pool.Serve(2);
  }
  CHECK(pool.Offer(100) > 90);
  CHECK(pool.waiting.size() <= 8);
  const bool falls_idle = GENERATE(false, true);
  for (int ms = 0; ms < (falls_idle ? 1000 : 200); ++ms) {
    pool.Serve(2);
    if (!falls_idle) pool.Offer(1);
  }
  pool.Serve(2);
  CHECK(pool.Offer(100) == 0);
}

TEST_CASE("the adaptive limiter holds back a method that runs late, and only until it does not") {
  LimitedPool pool;
  // What it waits for serves one call in each 10 ms, however many there are.
  int admitted = 0;
  const auto round = [&](absl::Duration each) {
    admitted = 400 - pool.Offer(400);
    pool.Serve(400, each * admitted);
  };
  for (int i = 0; i < 12; ++i) round(absl::Milliseconds(10));
  CHECK(admitted <= 110);
  CHECK(admitted >= 10);
  CHECK(pool.Offer(400, "Shop.Browse") == 0);
  pool.Serve(400);
  for (int i = 0; i < 100; ++i) round(absl::Microseconds(500));
  CHECK(admitted == 400);
}

}  // namespace
}  // namespace tandem::test
