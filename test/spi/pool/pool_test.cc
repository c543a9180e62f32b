// The rules of the built-in pools and of the repository, without sockets.

#include <atomic>
#include <future>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "spi/base/text.h"
#include "spi/pool/builtin_pools.h"
#include "spi/pool/executor_repository.h"
#include "spi/pool/task.h"
#include "test/support/catch.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

using Names = std::vector<std::string>;

// The pools of one application. It waits for their threads, so declare it after what tasks use.
class Pools {
 public:
  Pools() { REQUIRE_OK(builtin_->RegisterIn(extensions)); }
  ~Pools() {
    builtin_->Close();
    CHECK(threads_.Join(Clock::now() + kHang) == 0);
  }

  // The pool's threads are called "<name>-N".
  absl::StatusOr<std::shared_ptr<Executor>> Acquire(std::string_view query, int port = 1,
                                                    const std::string& name = "worker") {
    const Url url = *Url::Parse(AnyPort(query));
    return repository_.Acquire({{Side::kProvider, port},
                                *PoolSettings::Read(url, {.type = "fixed"}),
                                url,
                                {{name, name}}});
  }
  Names Open() const {
    Names names;
    for (const auto& pool : repository_.Open()) names.push_back(pool->name());
    return names;
  }

  ExtensionRegistry extensions;

 private:
  const ThreadSet threads_;
  const std::shared_ptr<Logger> log_ = std::make_shared<Logger>("", LogLevel::kOff, nullptr);
  const std::shared_ptr<BuiltinPools> builtin_ = std::make_shared<BuiltinPools>(threads_, log_);
  ExecutorRepository repository_{extensions, builtin_->spare(), log_};
};

// Requests that wait at a barrier, and what became of them. They share it with the test.
struct Load {
  [[nodiscard]] bool AwaitFinished(int count) const {
    return Eventually([&] { return finished >= count; });
  }

  Barrier barrier;
  std::atomic<int> refused = 0;
  std::atomic<int> finished = 0;
  std::atomic<int> last_refused = -1;
};

class Request final : public internal::Runnable {
 public:
  Request(std::shared_ptr<Load> load, int number) : load_(std::move(load)), number_(number) {}

  void Run() noexcept override { load_->barrier.Hold(); }
  void Refuse(const absl::Status& /*why*/) noexcept override {
    load_->last_refused = number_;
    ++load_->refused;
  }
  void Finish() noexcept override {
    ++load_->finished;
    delete this;
  }
  bool is_request() const noexcept override { return true; }

 private:
  const std::shared_ptr<Load> load_;
  const int number_;
};

std::shared_ptr<Load> Burst(Executor& pool, int count) {
  auto load = std::make_shared<Load>();
  std::vector<Task> batch;
  for (int i = 0; i < count; ++i) batch.emplace_back(std::make_unique<Request>(load, i));
  pool.Submit(batch);
  return load;
}

// Keeps `count` threads busy at once, then lets them go idle.
void GrowTo(Executor& pool, int count) {
  const auto load = Burst(pool, count);
  CHECK(load->barrier.AwaitArrivals(count));
  load->barrier.Open();
  REQUIRE(load->AwaitFinished(count));
}

// A new thread bears the name of the one that started it until it has taken its own.
bool WorkersSettleAt(size_t count) {
  return Eventually([&] { return ThreadsNamed("worker-").size() == count; });
}

// Stands in for a clock: threads that went idle later, and had longer to live, have retired.
// Destroying it borrows, and so renames, an idle thread of a `cached` pool.
class Witness {
 public:
  explicit Witness(Pools& pools)
      : pool_(Must(pools.Acquire("threadpool=eager&alive=20", 2, "witness"))) {}

  void AwaitRetirement() const {
    GrowTo(*pool_, 8);
    REQUIRE(Eventually([] { return ThreadsNamed("witness-").empty(); }));
  }

 private:
  const std::shared_ptr<Executor> pool_;
};

std::string EachPool() { return GENERATE("fixed", "cached", "limited", "eager"); }

TEST_CASE("a pool starts no thread until it has work") {
  Pools pools;
  const size_t before = ThreadsNamed().size();
  const auto pool = Must(pools.Acquire(Cat("corethreads=4&threadpool=", EachPool())));
  CHECK(ThreadsNamed().size() <= before);
  GrowTo(*pool, 1);
  CHECK(WorkersSettleAt(1));
}

TEST_CASE("a pool grows to its limit, then queues, then refuses the newest") {
  const std::string type = EachPool();
  CAPTURE(type);
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=6&queues=3&threadpool=", type)));
  const auto load = Burst(*pool, 10);
  CHECK(load->barrier.AwaitArrivals(6));
  CHECK(load->AwaitFinished(1));
  CHECK(load->barrier.arrivals() == 6);
  CHECK(load->last_refused == 9);
  CHECK(WorkersSettleAt(6));

  load->barrier.Open();
  REQUIRE(load->AwaitFinished(10));
  CHECK(load->barrier.arrivals() == 9);
  CHECK(load->refused == 1);
}

TEST_CASE("an accepted task does not wait behind a blocked one while a thread is to spare") {
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=5&queues=100&threadpool=", EachPool())));
  std::vector<std::shared_ptr<Load>> loads;
  for (int i = 0; i < 5; ++i) {
    loads.push_back(Burst(*pool, 1));
    CHECK(loads.back()->barrier.AwaitArrivals(1));
  }
  for (const auto& load : loads) load->barrier.Open();
}

TEST_CASE("a pool whose tasks were brisk still gives threads to those that block") {
  std::atomic<int> ran = 0;
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=8&threadpool=", EachPool())));
  for (int round = 1; round <= 20; ++round) {
    std::vector<Task> brisk;
    for (int i = 0; i < 500; ++i) brisk.push_back(MakeTask([&] { ++ran; }));
    pool->Submit(brisk);
    GrowTo(*pool, 4);
    REQUIRE(Eventually([&] { return ran == 500 * round; }));
  }
}

TEST_CASE("with queues below zero a pool refuses nothing") {
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=1&queues=-1&threadpool=", EachPool())));
  const auto load = Burst(*pool, 2000);
  CHECK(load->barrier.AwaitArrivals(1));
  load->barrier.Open();
  REQUIRE(load->AwaitFinished(2000));
  CHECK(load->refused == 0);
}

TEST_CASE("eager and cached retire idle threads down to corethreads, and grow again") {
  const std::string type = GENERATE("eager", "cached");
  const size_t core = GENERATE(0, 2);
  CAPTURE(type, core);
  Pools pools;
  const auto pool =
      Must(pools.Acquire(Cat("threads=8&alive=1&corethreads=", core, "&threadpool=", type)));
  const Witness witness(pools);
  for (int round = 0; round < 2; ++round) {
    GrowTo(*pool, 8);
    CHECK(WorkersSettleAt(core));
    witness.AwaitRetirement();
    CHECK(WorkersSettleAt(core));
  }
}

TEST_CASE("fixed and limited keep their threads whatever alive says") {
  const std::string type = GENERATE("fixed", "limited");
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=8&alive=1&threadpool=", type)));
  GrowTo(*pool, 8);
  Witness(pools).AwaitRetirement();
  CHECK(WorkersSettleAt(8));
}

TEST_CASE("the counts of a burst hold while idle threads are retiring") {
  const std::string type = GENERATE("eager", "cached");
  const int alive = GENERATE(0, 1);
  Pools pools;
  const auto pool = Must(
      pools.Acquire(Cat("corethreads=2&threads=10&queues=5&alive=", alive, "&threadpool=", type)));
  for (int round = 0; round < 40; ++round) {
    CAPTURE(type, alive, round);
    const auto load = Burst(*pool, 16);
    CHECK(load->barrier.AwaitArrivals(10));
    CHECK(load->AwaitFinished(1));
    CHECK(load->barrier.arrivals() == 10);
    load->barrier.Open();
    REQUIRE(load->AwaitFinished(16));
    REQUIRE(load->refused == 1);
  }
}

// Submits its successor from Finish(), the earliest that a caller could see its reply.
class Relay final : public internal::Runnable {
 public:
  Relay(Executor& pool, Load& load, int left) : pool_(pool), load_(load), left_(left) {}

  void Run() noexcept override {}
  void Refuse(const absl::Status& /*why*/) noexcept override {
    ++load_.refused;
    left_ = 0;
  }
  void Finish() noexcept override {
    if (left_ > 0) {
      SubmitOne(pool_, Task(std::make_unique<Relay>(pool_, load_, left_ - 1)));
    } else {
      ++load_.finished;
    }
    delete this;
  }
  bool is_request() const noexcept override { return true; }

 private:
  Executor& pool_;
  Load& load_;
  int left_;
};

TEST_CASE("a slot is free before its reply can be seen") {
  const int threads = GENERATE(1, 8);
  Load load;
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=", threads, "&threadpool=", EachPool())));
  for (int i = 0; i < threads; ++i) {
    SubmitOne(*pool, Task(std::make_unique<Relay>(*pool, load, 2000)));
  }
  REQUIRE(load.AwaitFinished(threads));
  CHECK(load.refused == 0);
}

TEST_CASE("events wait outside a full pool's limit, go first, and hold up no refusal") {
  std::atomic<int> ahead_of_the_queue = 0;
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=1&queues=1&threadpool=", EachPool())));
  const auto running = Burst(*pool, 1);
  REQUIRE(running->barrier.AwaitArrivals(1));
  const auto queued = Burst(*pool, 1);
  for (int i = 0; i < 100; ++i) {
    SubmitOne(*pool, MakeTask([&ahead_of_the_queue, queued] {
      if (queued->barrier.arrivals() == 0) ++ahead_of_the_queue;
    }));
  }
  CHECK(Burst(*pool, 1)->refused == 1);

  queued->barrier.Open();
  running->barrier.Open();
  REQUIRE(queued->AwaitFinished(1));
  CHECK(queued->refused == 0);
  CHECK(ahead_of_the_queue == 100);
}

TEST_CASE("a pool whose thread is inside an event is not exhausted") {
  Barrier event;
  Pools pools;
  const auto pool = Must(pools.Acquire(Cat("threads=1&threadpool=", EachPool())));
  SubmitOne(*pool, MakeTask([&] { event.Hold(); }));
  REQUIRE(event.AwaitArrivals(1));
  const auto load = Burst(*pool, 1);
  load->barrier.Open();
  event.Open();
  REQUIRE(load->AwaitFinished(1));
  CHECK(load->refused == 0);
}

TEST_CASE("cached pools that compute without pause delay no other") {
  std::atomic<bool> stop = false;
  Pools pools;
  const auto greedy = Must(pools.Acquire("threadpool=cached", 1, "greedy"));
  const auto modest = Must(pools.Acquire("threadpool=cached", 2, "modest"));
  const Deadline give_up = Clock::now() + 2 * kHang;
  for (int i = 0; i < 4; ++i) {
    SubmitOne(*greedy, MakeTask([&stop, give_up] {
      while (!stop && Clock::now() < give_up) continue;
    }));
  }
  GrowTo(*modest, 2);
  stop = true;
}

TEST_CASE("a pool closes with its last user, after running what it had accepted") {
  Pools pools;
  auto first = Must(pools.Acquire("threads=2&queues=2"));
  auto second = Must(pools.Acquire("threads=2&queues=2"));
  CHECK(first == second);
  first.reset();
  CHECK(pools.Open() == Names{"worker"});

  const auto load = Burst(*second, 4);
  CHECK(load->barrier.AwaitArrivals(2));
  second.reset();
  CHECK(pools.Open().empty());
  load->barrier.Open();
  REQUIRE(load->AwaitFinished(4));
  CHECK(load->refused == 0);
  CHECK(WorkersSettleAt(0));
}

TEST_CASE("the last user of a pool may leave from one of its threads") {
  Barrier barrier;
  Pools pools;
  auto pool = Must(pools.Acquire(""));
  SubmitOne(*pool, MakeTask([&barrier, pool] { barrier.Hold(); }));
  CHECK(barrier.AwaitArrivals(1));
  pool.reset();
  barrier.Open();
  CHECK(WorkersSettleAt(0));
  CHECK(pools.Open().empty());
}

TEST_CASE("pools that differ in key or settings are apart, and so are their names") {
  Pools pools;
  const auto pool = Must(pools.Acquire("threads=200"));
  CHECK(Must(pools.Acquire("threadpool=fixed&timeout=5")) == pool);
  const auto other_port = Must(pools.Acquire("threads=200", 2));
  const auto other_size = Must(pools.Acquire("threads=3"));
  CHECK(pools.Open() == Names{"worker", "worker#2", "worker#3"});
}

TEST_CASE("the figures of a pool that keeps its own are those") {
  Pools pools;
  const auto pool = std::static_pointer_cast<ManagedExecutor>(
      Must(pools.Acquire("threadpool=priority&threads=3")));
  GrowTo(*pool, 2);
  const PoolFigures figures = pool->Figures();
  CHECK(figures.threads == 2);
  CHECK(figures.busy == 0);
  CHECK(figures.settings.at("queues") == "1000");
}

TEST_CASE("a pool can become adaptive and back while calls run, and can be told queues=0") {
  Pools pools;
  const auto pool =
      std::static_pointer_cast<ManagedExecutor>(Must(pools.Acquire("threads=1&queues=-1")));
  const auto load = Burst(*pool, 30);
  REQUIRE(load->barrier.AwaitArrivals(1));
  REQUIRE_OK(pool->Override({{"threadpool", "adaptive"}, {"threads", "20"}}, pools.extensions));
  CHECK(load->barrier.AwaitArrivals(20));
  REQUIRE_OK(pool->Override({{"threadpool", ""}, {"threads", "30"}}, pools.extensions));
  CHECK(load->barrier.AwaitArrivals(30));
  load->barrier.Open();
  REQUIRE(load->AwaitFinished(30));

  const auto brief = std::static_pointer_cast<ManagedExecutor>(Must(pools.Acquire("threads=1")));
  const auto running = Burst(*brief, 1);
  REQUIRE(running->barrier.AwaitArrivals(1));
  REQUIRE_OK(brief->Override({{"queues", "0"}}, pools.extensions));
  CHECK(Burst(*brief, 1)->refused == 1);
  running->barrier.Open();
}

// Makes `fixed` pools, or fails to, and counts the attempts.
class Maker final : public ThreadPool {
 public:
  explicit Maker(Pools& pools) : fixed_(Must(pools.extensions.Get<ThreadPool>("fixed"))) {}

  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view name,
                                                           const Url& url) override {
    ++attempts;
    std::this_thread::yield();
    if (broken) throw std::runtime_error("no threads today");
    return fixed_->CreateExecutor(name, url);
  }

  std::atomic<int> attempts = 0;
  std::atomic<bool> broken = false;

 private:
  const std::shared_ptr<ThreadPool> fixed_;
};

TEST_CASE("64 threads that ask at once get one pool for each key") {
  constexpr int kThreads = 64;
  constexpr int kKeys = 4;
  Pools pools;
  const auto maker = std::make_shared<Maker>(pools);
  REQUIRE_OK(pools.extensions.Register<ThreadPool>("mine", maker));
  std::latch start(kThreads);
  std::vector<std::future<absl::StatusOr<std::shared_ptr<Executor>>>> askers;
  for (int i = 0; i < kThreads; ++i) {
    askers.push_back(std::async(std::launch::async, [&, i] {
      start.arrive_and_wait();
      return pools.Acquire("threadpool=mine", i % kKeys);
    }));
  }
  std::vector<std::shared_ptr<Executor>> got;
  for (auto& asker : askers) got.push_back(Must(asker.get()));
  for (int i = 0; i < kThreads; ++i) CHECK(got[i] == got[i % kKeys]);
  CHECK(maker->attempts == kKeys);
}

TEST_CASE("a pool that is closed and opened from many threads loses no task") {
  std::atomic<int> ran = 0;
  Pools pools;
  {
    std::vector<std::jthread> users;
    for (int i = 0; i < 8; ++i) {
      users.emplace_back([&] {
        for (int round = 0; round < 50; ++round) {
          if (const auto pool = pools.Acquire(""); pool.ok()) {
            SubmitOne(**pool, MakeTask([&ran] { ++ran; }));
          }
        }
      });
    }
  }
  CHECK(Eventually([&] { return ran == 400; }));
  CHECK(pools.Open().empty());
}

TEST_CASE("a ThreadPool that throws fails that request for a pool and not the next") {
  Pools pools;
  const auto maker = std::make_shared<Maker>(pools);
  REQUIRE_OK(pools.extensions.Register<ThreadPool>("mine", maker));
  maker->broken = true;
  CHECK_THAT(MessageOf(pools.Acquire("threadpool=mine")),
             Has("threadpool=mine") && Has("no threads today"));
  CHECK(pools.Open().empty());
  maker->broken = false;
  CHECK_OK(pools.Acquire("threadpool=mine"));
}

}  // namespace
}  // namespace tandem::test
