#pragma once

// What the tests of heavy, honest load share.

#include <memory>
#include <string>
#include <string_view>

#include "test/protocol/triple/fixture.h"
#include "test/support/coroutine_flow.h"

namespace tandem::test {

inline constexpr size_t kMiB = 1 << 20;

// Both sides of a call, on either protocol. The consumer stops first.
struct Peers {
  explicit Peers(std::string protocol) : scheme(std::move(protocol)) {}

  void Export(const std::shared_ptr<Provider>& provider, std::string_view query = {}) {
    port =
        Must(server.Export(provider, Cat(scheme, "://127.0.0.1:", port, "?", query))).url().port();
  }
  template <class Consumer = EchoConsumer>
  Consumer Refer(std::string_view query = {}) {
    return Must(client.Refer<Consumer>(Cat(scheme, "://127.0.0.1:", port, "?", kPatient, query)));
  }

  const std::string scheme;
  int port = 0;
  const std::shared_ptr<ChannelWatch> on_server = std::make_shared<ChannelWatch>();
  Application server{Watched("server", on_server)};
  Application client{Quiet("client")};
};

// Counts how calls end, and keeps no reply. Threads: any.
class Tally {
 public:
  auto Callback() {
    return [this](const auto& outcome) { Note(StatusOf(outcome)); };
  }
  void Note(const absl::Status& outcome) {
    const std::lock_guard lock(mu_);
    failure_.Update(outcome);
    ++ended_;
  }

  // The first failure, once `count` have ended.
  absl::Status Await(int count) {
    if (!Eventually([&] { return ended_ >= count; })) {
      return absl::DeadlineExceededError(Cat("only ", ended_.load(), " calls have ended"));
    }
    const std::lock_guard lock(mu_);
    return failure_;
  }

 private:
  std::mutex mu_;
  absl::Status failure_;  // guarded by mu_
  std::atomic<int> ended_{0};
};

}  // namespace tandem::test

#define EACH_PROTOCOL() GENERATE(as<std::string>(), "dubbo", "tri")
