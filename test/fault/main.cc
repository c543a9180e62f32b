// The fault test. Usage: fault_test PROVIDER_PROGRAM [--registry NAME] [--seed N] [--calls N]
//
// One consumer calls four provider processes, each behind a proxy, directly and through a registry.
// A round has an episode for each fault and each kind of caller that it bears on, and then bouts
// of honest heavy traffic to a fifth provider. The test goes on until it has played a round and
// made the calls. A seed fixes the episodes, their victims and what each caller draws, but not how
// the threads interleave.
//
// Nothing here depends on speed: a fault lasts until it has shown its effect, and the next one
// waits until calls succeed again.

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "spi/base/text.h"
#include "test/fault/dice.h"
#include "test/fault/faulty_proxy.h"
#include "test/fault/faulty_registry.h"
#include "test/fault/heavy_traffic.h"
#include "test/fault/ledger.h"
#include "test/fault/traffic.h"
#include "test/fault/usage.h"
#include "test/fault/verdict.h"
#include "test/support/subprocess.h"

namespace tandem::test {
namespace {

using Callers = Traffic::Callers;
using FaultKind = FaultyProxy::FaultKind;
using Side = FaultyRegistry::Side;

// The survivors have pools whose threads retire, and the last pool is small enough to refuse calls.
constexpr std::array<std::string_view, kProviders> kPools = {
    "threadpool=eager&alive=100", "threadpool=cached&alive=100", "threadpool=fixed",
    "threads=2&dispatcher=message"};

constexpr int64_t kMostCalls = 1'000'000'000;
// For the calls that are made while the last episode plays out.
constexpr int64_t kSpareEntries = 50'000'000;

// Tables and buffers keep the size that they grew to, and so do each thread's caches of blocks.
constexpr int64_t kHeapSlack = 1 << 20;
constexpr int64_t kHeapSlackPerThread = 512 << 10;

struct Flags {
  std::string provider_program;
  std::string registry = "zookeeper";
  uint64_t seed = std::random_device()();
  int64_t calls = 30'000;
};

// A provider's process, and the proxy at whose port it is known.
class Station {
 public:
  Station(int index, const Flags& flags, const Ledger& ledger, std::string registry, uint64_t seed)
      : index_(index),
        arguments_{flags.provider_program, Cat(index), Cat(ledger.fd()), std::move(registry)},
        proxy_(seed) {
    Start();
  }

  FaultyProxy& proxy() { return proxy_; }
  // Tells this process's entries in the registry from all others.
  std::string mark() const { return Cat("provider-", index_, "-", lives_, "-"); }

  void Start() {
    ++lives_;
    std::vector<std::string> arguments = arguments_;
    arguments.push_back(Cat(index_ < kProviders ? kPools[index_] : kHeavyProvider,
                            "&iothreads=2&heartbeat=100&heartbeat.timeout=600000",
                            "&advertise.port=", proxy_.port(), "&extra-keys=mark&mark=", mark()));
    process_ = OrFail(Subprocess::Start(std::move(arguments)));
    proxy_.Route(std::stoi(OrFail(process_->ReadLine(kPatience))));
  }

  void Stop() {
    proxy_.Route(0);
    process_->CloseInput();
    ExpectExit(0);
  }

  void Kill() {
    proxy_.Route(0);
    process_->Signal(SIGKILL);
    ExpectExit(128 + SIGKILL);
  }

  void Freeze() {
    process_->Signal(SIGSTOP);
    siginfo_t event{};
    waitid(P_PID, process_->pid(), &event, WSTOPPED | WEXITED | WNOWAIT);
    if (event.si_code != CLD_STOPPED) Fail("provider ", index_, " has ended by itself");
  }

  void Thaw() { process_->Signal(SIGCONT); }

  Usage Measure() {
    process_->WriteLine("").IgnoreError();
    Usage usage;
    std::istringstream line(OrFail(process_->ReadLine(kPatience)));
    Require(static_cast<bool>(line >> usage), "a provider's report cannot be read");
    return usage;
  }

 private:
  void ExpectExit(int wanted) {
    const int code = OrFail(process_->Wait(kPatience));
    if (code != wanted) Fail("provider ", index_, " exited with ", code, " instead of ", wanted);
  }

  const int index_;
  const std::vector<std::string> arguments_;
  FaultyProxy proxy_;
  int lives_ = 0;
  std::unique_ptr<Subprocess> process_;
};

class FaultTest {
 public:
  explicit FaultTest(const Flags& flags)
      : flags_(flags),
        dice_(flags.seed),
        registry_(FaultyRegistry::Start(flags.registry, dice_.Seed())),
        ledger_(Ledger::Create(flags.calls + kSpareEntries)) {
    for (int i = 0; i < kProviders; ++i) {
      providers_[i] =
          std::make_unique<Station>(i, flags, ledger_, RegistryUrl(Side::kProviders), dice_.Seed());
    }
  }

  void Run() {
    // A first consumer sets up what libraries set up once, here and in the providers.
    registry_->AwaitEntry(Side::kProviders, providers_[0]->mark());
    OpenConsumer("rehearsal");
    CloseConsumer();
    const Usages unconnected = MeasureAtRest();
    OpenConsumer(kConsumerMark);
    const Usages connected = MeasureAtRest();

    traffic_->Start();
    PlayRounds();
    traffic_->Stop();
    traffic_->ReachEveryProvider();
    std::cout << traffic_->Summary() << std::endl;

    AwaitReturnTo(connected, "connected");
    CloseConsumer();
    AwaitReturnTo(unconnected, "after the consumer's stop");
    for (const auto& provider : providers_) provider->Stop();
    Audit();
  }

 private:
  static constexpr std::string_view kConsumerMark = "consumer-under-test";

  // The survivors', and last the consumer's.
  using Usages = std::array<Usage, kSurvivors + 1>;

  struct Fault {
    std::string_view name;
    void (FaultTest::*strike)(int victim);
    int first_victim = 0;
    bool of_registry = false;  // which a lone caller does not use
  };

  std::string RegistryUrl(Side side) const {
    return registry_->url(side) + "?timeout=60000&file-cache=false&shutdown.lag=0";
  }

  void OpenConsumer(std::string_view mark) {
    std::array<int, kProviders> ports{};
    for (int i = 0; i < kProviders; ++i) ports[i] = proxy(i).port();
    traffic_ = std::make_unique<Traffic>(ledger_, watchdog_, calls_, dice_.Seed(),
                                         RegistryUrl(Side::kConsumer), ports, mark);
    traffic_->ReachEveryProvider();
  }

  void CloseConsumer() {
    calls_ = traffic_->next_call();
    traffic_.reset();
    for (int i = 0; i < kProviders; ++i) {
      Await("the consumer's connections to close", [&] { return proxy(i).connections() == 0; });
    }
  }

  void PlayRounds() {
    static constexpr std::array<Fault, 10> kFaults = {{
        {"cut", &FaultTest::Cut},
        {"stall", &FaultTest::Stall},
        {"split", &FaultTest::Split},
        {"delay", &FaultTest::Delay},
        {"freeze", &FaultTest::Freeze},
        {"kill", &FaultTest::Kill, kSurvivors},
        {"restart", &FaultTest::Restart, kSurvivors},
        {"the registry drops the provider", &FaultTest::DropProvider, 0, true},
        {"the registry drops the consumer", &FaultTest::DropConsumer, 0, true},
        {"the registry restarts", &FaultTest::RestartRegistry, 0, true},
    }};
    static constexpr std::array kCallers = {"a crowd", "a lone caller on dubbo://",
                                            "a lone caller on tri://"};
    std::vector<std::pair<const Fault*, Callers>> episodes;
    for (const Fault& fault : kFaults) {
      for (const Callers callers : {Callers::kCrowd, Callers::kLoneDubbo, Callers::kLoneTri}) {
        if (!fault.of_registry || callers == Callers::kCrowd)
          episodes.emplace_back(&fault, callers);
      }
    }
    // A long run has some forty rounds, and most of its calls come from the crowd.
    const int64_t calm = std::clamp<int64_t>(flags_.calls / 500, 1000, 20'000);
    for (int round = 1; round == 1 || traffic_->next_call() < flags_.calls; ++round) {
      std::ranges::shuffle(episodes, dice_.engine());
      for (const auto& [fault, callers] : episodes) {
        if (round > 1 && traffic_->next_call() >= flags_.calls) return;
        const int victim = dice_.Between(fault->first_victim, kProviders - 1);
        std::cout << "round " << round << ", call " << traffic_->next_call() << ", "
                  << kCallers[static_cast<int>(callers)] << ", provider " << victim << ": "
                  << fault->name << std::endl;
        Play(*fault, callers, victim, callers == Callers::kCrowd ? calm : calm / 5);
      }
      PlayHeavyTraffic(round);
    }
  }

  // A slow network is no excuse for a failure. One that has stopped is: the provider may close it.
  void PlayHeavyTraffic(int round) {
    Station heavy(kProviders, flags_, ledger_, RegistryUrl(Side::kProviders), dice_.Seed());
    FaultyProxy& network = heavy.proxy();
    for (const FaultKind kind : {dice_.OneIn(2) ? FaultKind::kNone : FaultKind::kDelay,
                                 dice_.OneIn(2) ? FaultKind::kStall : FaultKind::kCut}) {
      const bool lossy = kind == FaultKind::kStall || kind == FaultKind::kCut;
      const std::string summary = SendHeavyTraffic(network.port(), dice_.Seed(), lossy, [&] {
        if (!lossy) return network.Set({.kind = kind, .one_in = 64});
        std::this_thread::sleep_for(std::chrono::milliseconds(dice_.Between(0, 100)));
        network.Set({.kind = kind});
        std::this_thread::sleep_for(
            std::chrono::milliseconds(kind == FaultKind::kStall ? 500 : 50));
        network.Set({});
      });
      network.Set({});
      std::cout << "round " << round << ", " << (lossy ? "a bad" : "a working")
                << " network: " << summary << std::endl;
    }
    heavy.Stop();
  }

  void Play(const Fault& fault, Callers callers, int victim, int64_t calm) {
    traffic_->Choose(callers, victim);
    traffic_->AwaitMoreCalls(calm);
    // Meanwhile another provider's network is bad too.
    const int bystander = (victim + dice_.Between(1, kProviders - 1)) % kProviders;
    constexpr std::array kFaultKinds = {FaultKind::kCut, FaultKind::kStall, FaultKind::kSplit,
                                        FaultKind::kDelay};
    proxy(bystander).Set(DrawFaultSpec(kFaultKinds[dice_.Between(0, kFaultKinds.size() - 1)]));
    (this->*fault.strike)(victim);
    proxy(bystander).Set({});
    proxy(victim).Set({});
    traffic_->AwaitAnswers(victim);
  }

  FaultyProxy& proxy(int provider) { return providers_[provider]->proxy(); }

  FaultyProxy::FaultSpec DrawFaultSpec(FaultKind kind) {
    const int ways = dice_.Between(0, 2);
    return {.kind = kind,
            .to_server = ways != 0,
            .to_client = ways != 1,
            .one_in = dice_.OneIn(2) ? 1 : 16};
  }

  void Inject(int victim, FaultKind kind, int faults_injected) {
    proxy(victim).Set(DrawFaultSpec(kind));
    Await("the proxy to inject faults",
          [&] { return proxy(victim).faults_injected() >= faults_injected; });
  }

  void AwaitLostCall(int victim) {
    const auto& lost = traffic_->figures(victim).lost;
    Await("a call to be lost", [&lost, before = lost.load()] { return lost > before; });
  }

  // Nothing but their deadlines can end the victim's calls now.
  void AwaitTimeouts(int victim) {
    const auto& timed_out = traffic_->figures(victim).timed_out;
    Await("a call to time out",
          [&timed_out, before = timed_out.load()] { return timed_out > before; });
    traffic_->AwaitCallsInFlight();
  }

  void Cut(int victim) {
    Inject(victim, FaultKind::kCut, 1);
    AwaitLostCall(victim);
  }

  void Stall(int victim) {
    Inject(victim, FaultKind::kStall, 1);
    AwaitTimeouts(victim);
    if (dice_.OneIn(3)) Inject(victim, FaultKind::kCut, 1);
  }

  void Split(int victim) { Inject(victim, FaultKind::kSplit, 200); }
  void Delay(int victim) { Inject(victim, FaultKind::kDelay, 40); }

  void Freeze(int victim) {
    providers_[victim]->Freeze();
    AwaitTimeouts(victim);
    if (dice_.OneIn(2) && victim >= kSurvivors) return Kill(victim);
    providers_[victim]->Thaw();
  }

  void Kill(int victim) {
    providers_[victim]->Kill();
    AwaitLostCall(victim);
    providers_[victim]->Start();
  }

  void Restart(int victim) {
    providers_[victim]->Stop();
    providers_[victim]->Start();
  }

  void DropProvider(int victim) { registry_->Drop(Side::kProviders, providers_[victim]->mark()); }
  void DropConsumer(int /*victim*/) { registry_->Drop(Side::kConsumer, kConsumerMark); }

  void RestartRegistry(int victim) {
    traffic_->Choose(Callers::kLoneTri, victim);  // The crowd would starve a JVM that starts.
    registry_->Restart();
    traffic_->Choose(Callers::kCrowd, victim);
    for (const auto& provider : providers_) {
      registry_->AwaitEntry(Side::kProviders, provider->mark());
    }
    registry_->AwaitEntry(Side::kConsumer, kConsumerMark);
  }

  Usage Measure(int process) {
    return process < kSurvivors ? providers_[process]->Measure() : Usage::OfThisProcess();
  }

  Usages MeasureAtRest() {
    Usages usages;
    for (int i = 0; i <= kSurvivors; ++i) {
      Await("idle threads to retire", [&] { return (usages[i] = Measure(i)).workers == 0; });
    }
    return usages;
  }

  void AwaitReturnTo(const Usages& start, std::string_view when) {
    for (int i = 0; i <= kSurvivors; ++i) {
      const Usage& then = start[i];
      Usage now;
      const bool returned = ComesTrue([&] {
        now = Measure(i);
        const int64_t slack = kHeapSlack + (kHeapSlackPerThread * (now.io_threads + now.standby));
        // A consumer that has stopped keeps nothing on standby.
        const int standby = i == kSurvivors && traffic_ == nullptr ? 0 : now.standby;
        return now.threads - standby <= then.threads - then.standby &&
               now.descriptors <= then.descriptors && now.heap <= then.heap + slack;
      });
      const std::string report =
          Cat(i < kSurvivors ? Cat("provider ", i) : "the consumer", ", ", when, ": threads ",
              then.threads - then.standby, " -> ", now.threads - now.standby, " and ", now.standby,
              " on standby, descriptors ", then.descriptors, " -> ", now.descriptors, ", heap ",
              then.heap / 1024, " -> ", now.heap / 1024, " KiB");
      if (!returned) Fail("something leaks in ", report);
      std::cout << report << std::endl;
    }
  }

  // Nothing is left that could run or end a call.
  void Audit() const {
    int64_t ran_and_failed = 0;
    int64_t ran_again = 0;
    for (int64_t call = 0; call < calls_; ++call) {
      const Ledger::Entry& entry = ledger_[call];
      const int runs = entry.runs.value();
      const bool succeeded = entry.successes.value() > 0;
      if (entry.ends.value() != 1) Fail("call ", call, " ended ", entry.ends.value(), " times");
      if (succeeded && runs == 0) Fail("call ", call, " succeeded without running");
      if (runs > 1 && entry.idempotent.value() == 0) {
        Fail("call ", call, " is not idempotent and ran ", runs, " times");
      }
      if (runs > 0 && !succeeded) ++ran_and_failed;
      if (runs > 1) ++ran_again;
    }
    std::cout << calls_ << " calls ended once; " << ran_and_failed << " ran but failed, and "
              << ran_again << " idempotent ones ran more than once" << std::endl;
  }

  const Flags flags_;
  Dice dice_;
  const std::unique_ptr<FaultyRegistry> registry_;
  const Ledger ledger_;
  const Watchdog watchdog_;
  std::array<std::unique_ptr<Station>, kProviders> providers_;
  std::unique_ptr<Traffic> traffic_;
  int64_t calls_ = 0;  // by the consumers that have closed
};

Flags ReadFlags(const std::vector<std::string>& words) {
  constexpr std::string_view kUsage =
      "usage: fault_test PROVIDER_PROGRAM [--registry NAME] [--seed N] [--calls N]";
  Require(words.size() % 2 == 1, kUsage);
  Flags flags{.provider_program = words[0]};
  for (size_t i = 1; i < words.size(); i += 2) {
    if (words[i] == "--registry") {
      flags.registry = words[i + 1];
      continue;
    }
    Require((words[i] == "--seed" && absl::SimpleAtoi(words[i + 1], &flags.seed)) ||
                (words[i] == "--calls" && absl::SimpleAtoi(words[i + 1], &flags.calls)),
            kUsage);
  }
  if (flags.calls < 0 || flags.calls > kMostCalls) Fail("--calls must be from 0 to ", kMostCalls);
  return flags;
}

}  // namespace
}  // namespace tandem::test

int main(int argc, char** argv) {
  const tandem::test::Flags flags = tandem::test::ReadFlags({argv + 1, argv + argc});
  std::cout << "--registry " << flags.registry << " --seed " << flags.seed << " --calls "
            << flags.calls << std::endl;
  tandem::test::FaultTest(flags).Run();
  std::cout << "passed with --seed " << flags.seed << std::endl;
  return 0;
}
