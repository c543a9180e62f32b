// What the status page's test looks at: a shop with a small pool, its customers, and the warehouses
// that it calls. It prints its admin address. A line on standard input names its next Mood, and
// the end of the input stops it. Its ports are fixed, so it belongs in a network namespace.

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "serial_pool.h"
#include "shop.tandem.h"
#include "tandem/tandem.h"

namespace {

// Each makes one call at a time, so a pool with more threads than these refuses nothing.
constexpr int kBuyers = 36;
constexpr int kBrowsers = 6;
constexpr int kLongestSilenceMs = 120'000;
constexpr const char* kTraceParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00";

enum class Mood {
  kCalm,
  kSlow,     // Charge() takes about 3 s
  kRush,     // nobody buys, and everybody calls GetCart()
  kFailing,  // every call fails
  kClosure,  // the third warehouse closes for good, and stays on the shop's list
};

template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << result.status() << "\n";
    std::_Exit(1);
  }
  return *std::move(result);
}

void Pause(int least_ms, int most_ms) {
  thread_local std::minstd_rand random(std::random_device{}());
  std::this_thread::sleep_for(
      std::chrono::milliseconds(std::uniform_int_distribution(least_ms, most_ms)(random)));
}

class Stock final : public shop::StockProvider {
 public:
  absl::Status Reserve(tandem::ServerCall& /*call*/, const shop::Order& /*request*/,
                       shop::Order& /*reply*/) override {
    return ++calls_ % 25 == 0 ? absl::NotFoundError("sold out") : absl::OkStatus();
  }

 private:
  std::atomic<int> calls_ = 0;
};

class Checkout final : public shop::CheckoutProvider {
 public:
  absl::Status GetCart(tandem::ServerCall& /*call*/, const shop::Order& /*request*/,
                       shop::Order& /*reply*/) override {
    Pause(90, 110);
    return Outcome();
  }

  absl::Status Charge(tandem::ServerCall& /*call*/, const shop::Order& /*request*/,
                      shop::Order& /*reply*/) override {
    mood == Mood::kSlow ? Pause(2600, 3400) : Pause(20, 60);
    return Outcome();
  }

  std::atomic<Mood> mood = Mood::kCalm;

 private:
  absl::Status Outcome() const {
    return mood == Mood::kFailing ? absl::InternalError("the database is away") : absl::OkStatus();
  }
};

std::jthread Repeat(int pause_ms, std::function<void()> call) {
  return std::jthread([pause_ms, call = std::move(call)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      call();
      Pause(pause_ms / 2, pause_ms * 3 / 2);
    }
  });
}

// Empty at the end of the input, or if nobody seems to be there any more.
std::optional<Mood> AwaitMood() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  std::string line;
  if (poll(&input, 1, kLongestSilenceMs) != 1 || !std::getline(std::cin, line)) return std::nullopt;
  const std::map<std::string, Mood> moods = {{"calm", Mood::kCalm},
                                             {"slow", Mood::kSlow},
                                             {"rush", Mood::kRush},
                                             {"failing", Mood::kFailing},
                                             {"closure", Mood::kClosure}};
  return moods.at(line);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) {
    std::cerr << "usage: shop NAME GROUP CONFIG ADMIN_ADDRESS TOKEN\n";
    return 2;
  }
  const std::string checkout_url = std::string("dubbo://127.0.0.1:20880?group=") + argv[2];
  constexpr auto kQuiet = tandem::LogLevel::kError;

  tandem::Application warehouses({.name = "warehouses", .log_level = kQuiet});
  for (const char* url : {"dubbo://127.0.0.11:20881", "dubbo://127.0.0.12:20882"}) {
    Must(warehouses.Export(std::make_shared<Stock>(), url));
  }
  tandem::Application third({.name = "third-warehouse", .log_level = kQuiet});
  Must(third.Export(std::make_shared<Stock>(), "dubbo://127.0.0.13:20883"));

  tandem::Application app({.name = argv[1],
                           .log_level = kQuiet,
                           .config_file = argv[3],
                           .admin_address = argv[4],
                           .admin_token = argv[5]});
  const auto serial = std::make_shared<SerialPool>();
  if (!app.extensions().Register<tandem::ThreadPool>("serial", serial).ok()) return 1;
  const auto checkout = std::make_shared<Checkout>();
  Must(app.Export(checkout, checkout_url));
  const auto stock = Must(
      app.Refer<shop::StockConsumer>("dubbo://127.0.0.11:20881,127.0.0.12:20882,127.0.0.13:20883"));
  if (!app.Online().ok()) return 1;

  tandem::Application customers({.name = "customers", .log_level = kQuiet});
  const auto till = Must(customers.Refer<shop::CheckoutConsumer>(checkout_url + "&timeout=60000"));
  const auto ignore = [](const absl::StatusOr<shop::Order>& /*reply*/) {};
  const shop::Order order;
  tandem::CallOptions traced;
  traced.Attach("traceparent", kTraceParent);
  const auto buy = [&] {
    while (checkout->mood == Mood::kRush) {
      ignore(till.GetCart(order));
      Pause(10, 30);
    }
    ignore(till.Charge(order, traced));
  };
  std::vector<std::jthread> load;
  for (int i = 0; i < kBuyers; ++i) {
    load.push_back(Repeat(600, buy));
    Pause(10, 30);  // or they would all come at once, and fill the pool
  }
  for (int i = 0; i < kBrowsers; ++i) {
    load.push_back(Repeat(60, [&] { ignore(till.GetCart(order)); }));
  }
  load.push_back(Repeat(30, [&] { stock.Reserve(order, ignore); }));

  std::cout << app.admin_address() << std::endl;
  while (const std::optional<Mood> mood = AwaitMood()) {
    checkout->mood = *mood;
    if (*mood == Mood::kClosure && !third.Shutdown().ok()) return 1;
  }
  checkout->mood = Mood::kCalm;
  for (std::jthread& thread : load) thread.request_stop();
}
