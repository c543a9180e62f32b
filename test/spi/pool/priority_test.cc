// The priority pool, tested alone as a user's pool can be.

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "spi/base/text.h"
#include "spi/pool/priority_pool.h"
#include "test/support/catch.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

// A pool whose only thread is held until Release().
class HeldPool {
 public:
  explicit HeldPool(std::string_view query)
      : pool_(Must(MakePriorityPool()->CreateExecutor(
            "pool", *Url::Parse(AnyPort(Cat("threads=1&", query)))))) {
    Submit(Task::ForTesting({.run = [this] { barrier_.Hold(); }}));
    REQUIRE(barrier_.AwaitArrivals(1));
  }
  ~HeldPool() { Release(); }

  void Submit(Task task) { pool_->Submit({&task, 1}); }
  // `name` is noted when it is answered, with a minus if it was refused.
  void Send(const std::string& name, std::string_view priority,
            Task::Clock::time_point deadline = Task::Clock::time_point::max()) {
    Task::FakeRequest request{.deadline = deadline,
                              .answer = [this, name](const absl::Status& outcome) {
                                Note(Cat(outcome.ok() ? "" : "-", name));
                              }};
    if (!priority.empty()) request.attachments.Set("priority", priority);
    Submit(Task::ForTesting(std::move(request)));
  }
  void Note(const std::string& name) {
    const std::lock_guard lock(mu_);
    answers_ += name + " ";
  }

  void Release() { barrier_.Open(); }
  ExecutorStats stats() const { return pool_->Stats().value_or(ExecutorStats()); }
  std::string answers() {
    const std::lock_guard lock(mu_);
    return answers_;
  }

 private:
  Barrier barrier_;
  std::mutex mu_;
  std::string answers_;  // guarded by mu_
  const std::unique_ptr<Executor> pool_;
};

TEST_CASE("the most important call goes first, and the least important is shed first") {
  HeldPool pool("queues=4&priority.wait=600000");
  pool.Send("batch", "-5");
  pool.Send("plain", "");
  pool.Send("garbled", "high");
  pool.Send("checkout", "9");
  pool.Submit(Task::EventForTesting([&] { pool.Note("event"); }));
  CHECK(pool.answers().empty());
  pool.Send("search", "1");
  pool.Send("late", "0");
  CHECK(pool.answers() == "-batch -late ");
  CHECK(pool.stats().waiting == 5);
  CHECK(pool.stats().threads == 1);
  pool.Release();
  CHECK(Eventually(
      [&] { return pool.answers() == "-batch -late event checkout search plain garbled "; }));
}

TEST_CASE("a call that finds no thread is answered, though every thread is blocked") {
  const bool by_deadline = GENERATE(false, true);
  HeldPool pool(Cat("priority.wait=", by_deadline ? 600'000 : 20));
  if (by_deadline) pool.Send("patient", "1");
  pool.Send("unlucky", "0",
            by_deadline ? Task::Clock::now() + std::chrono::milliseconds(40)
                        : Task::Clock::time_point::max());
  CHECK(Eventually([&] { return pool.answers() == "-unlucky "; }));
}

TEST_CASE("the priority pool names a setting that it cannot read") {
  CHECK_THAT(MessageOf(MakePriorityPool()->CreateExecutor(
                 "pool", *Url::Parse(AnyPort("priority.wait=soon")))),
             Has("priority.wait="));
}

}  // namespace
}  // namespace tandem::test
