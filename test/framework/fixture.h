#pragma once

// What the tests of pools, dispatchers and mailboxes share.

#include <sched.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "spi/base/text.h"
#include "tandem/executor.h"
#include "test/support/catch.h"
#include "test/support/echo.h"

namespace tandem::test {

using Names = std::vector<std::string>;

// At(), with timeouts that only catch a hang.
std::string Patient(const Exported& exported, std::string_view query = {});

// Two applications. The consumer's stops first, so the provider's has no peer to wait for.
// Declare it after whatever handlers and callbacks use.
struct Peers {
  explicit Peers(std::shared_ptr<ChannelHandler> on_server = nullptr,
                 std::shared_ptr<ChannelHandler> on_client = nullptr);

  Exported Export(const std::shared_ptr<Provider>& provider, std::string_view query = {}) {
    return Must(server.Export(provider, AnyPort(query)));
  }
  EchoConsumer Refer(const Exported& exported, std::string_view query = {}) {
    return Must(client.Refer<EchoConsumer>(Patient(exported, query)));
  }
  // Returns once the provider has queued the earlier calls of Refer(exported, query): the check
  // follows them on their connection, and is answered by the I/O thread.
  void AwaitQueued(const Exported& exported, std::string_view query = {}) {
    Refer(exported, query);
  }

  Application server;
  Application client;
};

// Runs the test case once for each protocol that has connections.
inline Exported ExportOnEach(Peers& peers, const std::shared_ptr<Provider>& provider,
                             std::string_view query = {}) {
  const std::string scheme = GENERATE("dubbo", "tri");
  UNSCOPED_INFO(scheme);
  return Must(peers.server.Export(provider, Cat(scheme, "://127.0.0.1:0?", query)));
}

// "pool20880" on the thread "pool20880-3".
std::string ThisThreadKind();
// The same for the threads of the port's shared pool.
std::string PoolKind(const Exported& exported);

// A provider whose Say() replies with ThisThreadKind().
std::shared_ptr<TestProvider> NewThreadReporter();

// Leaves the calls of Hold() unanswered, without keeping a thread, until AnswerAll().
class HoldingProvider final : public EchoDeferredProvider {
 public:
  void Hold(ServerCall& call, const Note& request, Responder<Note> responder) override;

  [[nodiscard]] bool AwaitHeld(size_t count);
  void AnswerAll();

 private:
  std::mutex mu_;
  std::vector<Responder<Note>> kept_;  // guarded by mu_
};

// Lines in the order in which they were written. Threads: any.
class Journal {
 public:
  void Write(std::string line);
  // All so far, once there are `count` or kHang has passed.
  Names Await(size_t count);

 private:
  std::mutex mu_;
  std::condition_variable grew_;
  Names lines_;  // guarded by mu_
};

// Sees the pools that an application makes and closes from now on. Threads: any.
class PoolSpy {
 public:
  explicit PoolSpy(Application& app);

  // Both are sorted. A pool closes in the background.
  Names Made() const;
  Names Open() const;
  // The pool's type and size, as "fixed/200".
  std::string Shape(const std::string& name) const;

 private:
  struct State;
  class SpiedPool;
  class SpiedExecutor;

  const std::shared_ptr<State> state_;  // shared with the pools
};

// While it lives, this thread and those that it starts run on at most `cores` cores.
class CoreLimit {
 public:
  explicit CoreLimit(int cores);
  CoreLimit(const CoreLimit&) = delete;
  CoreLimit& operator=(const CoreLimit&) = delete;
  ~CoreLimit();

 private:
  cpu_set_t before_{};
};

// Keeps a free port of 127.0.0.1 from other programs, but lets an application listen on it.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  int number() const { return number_; }

 private:
  const int fd_;
  int number_ = 0;
};

}  // namespace tandem::test
