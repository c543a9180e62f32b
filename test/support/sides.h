#pragma once

// A provider's and a consumer's application, and ways to watch what happens between them.

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "spi/base/text.h"
#include "test/support/catch.h"
#include "test/support/echo.h"

namespace tandem::test {

// Consumer settings under which only a hang times out. A key that follows overrides them.
inline constexpr std::string_view kPatient = "timeout=60000&connect.timeout=60000&";

// A patient consumer's URL for a port of 127.0.0.1.
inline std::string Local(int port, std::string_view query = {}) {
  return Cat("dubbo://127.0.0.1:", port, "?", kPatient, query);
}

// A note with `size` bytes of data.
inline Note Bulky(size_t size, int64_t number = 0) {
  Note note = MakeNote("", number);
  note.mutable_data()->assign(size, 'x');
  return note;
}

// Counts the connections of an application and keeps their errors. Threads: any.
class ChannelWatch final : public ChannelHandler {
 public:
  void Connected(Channel& /*channel*/) override { ++connected; }
  void Disconnected(Channel& /*channel*/) override { ++disconnected; }
  void Caught(Channel& /*channel*/, const absl::Status& error) override {
    const std::lock_guard lock(mu_);
    errors_ += error.ToString() + "\n";
  }
  bool WantsSent() const override { return false; }

  // Waits for an error that contains `part`.
  [[nodiscard]] bool AwaitError(std::string_view part) {
    return Eventually([&] {
      const std::lock_guard lock(mu_);
      return errors_.find(part) != std::string::npos;
    });
  }

  std::atomic<int> connected{0};
  std::atomic<int> disconnected{0};

 private:
  std::mutex mu_;
  std::string errors_;  // guarded by mu_
};

// Say() echoes at once. Hold() leaves its reply to the test. Threads: any.
class ParkingProvider final : public EchoDeferredProvider {
 public:
  void Say(ServerCall& /*call*/, const Note& request, Responder<Note> responder) override {
    responder.Send(request);
  }
  void Hold(ServerCall& /*call*/, const Note& /*request*/, Responder<Note> responder) override {
    const std::lock_guard lock(mu_);
    parked_.push_back(std::move(responder));
    ++arrivals;
  }
  void OnStop() override { ++stops; }

  // Waits for the oldest call of Hold() that has not been taken.
  Responder<Note> Take() {
    const auto any = [&] {
      const std::lock_guard lock(mu_);
      return !parked_.empty();
    };
    if (!Eventually(any)) throw std::runtime_error("no call has come");
    const std::lock_guard lock(mu_);
    Responder<Note> oldest = std::move(parked_.front());
    parked_.pop_front();
    return oldest;
  }

  std::atomic<int> arrivals{0};  // at Hold()
  std::atomic<int> stops{0};

 private:
  std::mutex mu_;
  std::deque<Responder<Note>> parked_;  // guarded by mu_
};

// Options for a quiet application that `watch` observes, and whose stop only a hang cuts short.
inline ApplicationOptions Watched(std::string_view name, std::shared_ptr<ChannelWatch> watch) {
  ApplicationOptions options = Quiet(name);
  options.shutdown_wait = absl::FromChrono(kHang);
  options.channel_handler = std::move(watch);
  return options;
}

// Both sides of a call. `wire` is a serialization of dubbo://, or "inproc", for which the two are
// one application. The consumer stops first. Threads: the test's main thread.
class Sides {
 public:
  explicit Sides(std::string wire = "hessian2") : wire_(std::move(wire)) {}

  bool inproc() const { return wire_ == "inproc"; }
  Application& provider() { return provider_; }
  Application& consumer() { return inproc() ? provider_ : consumer_; }

  // All exports share one address.
  Exported Export(const std::shared_ptr<Provider>& service, std::string_view query = {},
                  std::string_view path = {}) {
    Exported exported = Must(provider_.Export(service, Cat(Address(), "/", path, "?", query)));
    port_ = exported.url().port();
    return exported;
  }
  absl::StatusOr<EchoConsumer> Refer(std::string_view query = {}, std::string_view path = {}) {
    return consumer().Refer<EchoConsumer>(Cat(Address(), "/", path, "?", kPatient,
                                              inproc() ? "" : "serialization=" + wire_ + "&",
                                              query));
  }
  // Exports `service` with default settings and refers to it with `query`.
  EchoConsumer Join(const std::shared_ptr<Provider>& service, std::string_view query = {}) {
    Export(service);
    return Must(Refer(query));
  }

  int port() const { return port_; }

 private:
  std::string Address() const {
    return inproc() ? "inproc://here" : Cat("dubbo://127.0.0.1:", port_);
  }

  const std::string wire_;
  int port_ = 0;
  Application provider_{Quiet("provider")};
  Application consumer_{Quiet("consumer")};
};

}  // namespace tandem::test

// Runs the test case once for each way in which a call can travel.
#define EVERY_WIRE() GENERATE(as<std::string>(), "hessian2", "protobuf", "inproc")
