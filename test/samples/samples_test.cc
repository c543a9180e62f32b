// Runs each sample as the processes that a user would start.

#include <chrono>
#include <csignal>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "test/support/catch.h"
#include "test/support/subprocess.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

using Strings = std::vector<std::string>;

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + Subprocess::kHang;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

// A provider's process, once it has printed its URL.
class Served {
 public:
  explicit Served(Strings command, Strings environment = {})
      : process_(Must(Subprocess::Start(std::move(command), std::move(environment)))) {
    for (url_ = Must(process_->ReadLine()); !absl::StrContains(url_, "://");
         url_ = Must(process_->ReadLine())) {
      output_ += url_ + "\n";
    }
  }

  // Without the provider's own settings.
  std::string address() const { return url_.substr(0, url_.find('?')); }
  // For a consumer whose calls only a hang times out.
  std::string patient_url() const { return address() + "?timeout=30000"; }

  // Expects a clean exit on `signal`, and returns all that was printed besides the URL.
  std::string Stop(int signal = SIGTERM) {
    // A sample prints its URL before Run() begins to watch for signals.
    CHECK(Eventually([&] { return Catches(signal); }));
    process_->Signal(signal);
    output_ += Must(process_->ReadToEnd());
    CHECK(Must(process_->Wait()) == 0);
    return output_;
  }

 private:
  bool Catches(int signal) const {
    std::ifstream status("/proc/" + std::to_string(process_->pid()) + "/status");
    std::string word;
    while (word != "SigCgt:" && status >> word) continue;
    return status >> word && ((std::stoull(word, nullptr, 16) >> (signal - 1)) & 1U) != 0;
  }

  std::unique_ptr<Subprocess> process_;
  std::string url_;
  std::string output_;
};

std::string OutputOf(Strings command, int exit_code = 0) {
  const auto process = Must(Subprocess::Start(std::move(command)));
  std::string output = Must(process->ReadToEnd());
  CHECK(Must(process->Wait()) == exit_code);
  return output;
}

int LinesOfCode(const std::string& path) {
  std::ifstream file(path);
  REQUIRE(file.is_open());
  int count = 0;
  for (std::string line; std::getline(file, line);) {
    absl::StripAsciiWhitespace(&line);
    if (!line.empty() && !absl::StartsWith(line, "//")) ++count;
  }
  return count;
}

TEST_CASE("the greeter greets, and stops cleanly on a signal") {
  Served provider({GREETER_PROVIDER, GENERATE("dubbo://127.0.0.1:0", "tri://127.0.0.1:0")});
  CHECK(OutputOf({GREETER_CONSUMER, provider.patient_url()}) == "Hello, world\n");
  CHECK(OutputOf({GREETER_CONSUMER, provider.patient_url(), "Tandem"}) == "Hello, Tandem\n");
  CHECK(provider.Stop(GENERATE(SIGTERM, SIGINT)).empty());
}

TEST_CASE("each sample fails on a URL that is wrong") {
  const std::string sample = GENERATE(GREETER_PROVIDER, GREETER_CONSUMER, THREAD_POOL_PROVIDER,
                                      MAILBOX_PROVIDER, MAILBOX_CONSUMER, STREAMS_PROVIDER,
                                      STREAMS_CONSUMER, JAVA_ORDERS_PROVIDER, JAVA_ORDERS_CONSUMER);
  CHECK(OutputOf({sample, "pigeon://127.0.0.1:0"}, 1).empty());
}

TEST_CASE("the greeter takes at most 20 lines to provide and 15 to consume") {
  CHECK(LinesOfCode(SAMPLES_SOURCE "/greeter/provider.cc") <= 20);
  CHECK(LinesOfCode(SAMPLES_SOURCE "/greeter/consumer.cc") <= 15);
}

constexpr const char* kSerialUrl = "dubbo://127.0.0.1:0?threadpool=serial";

TEST_CASE("a user's pool runs the calls, whether registered in code or loaded") {
  Served provider(GENERATE(Strings{THREAD_POOL_PROVIDER, kSerialUrl},
                           Strings{THREAD_POOL_PROVIDER, kSerialUrl, SERIAL_POOL_MODULE}));
  CHECK(OutputOf({GREETER_CONSUMER, provider.patient_url()}) ==
        "Hello, world, from the thread serial\n");
  CHECK_THAT(provider.Stop(), Has("serial pool created for provider:"));
}

TEST_CASE("TANDEM_EXTENSIONS gives a user's pool to a program that was built without it") {
  CHECK(OutputOf({GREETER_PROVIDER, kSerialUrl}, 1).empty());

  Served provider({GREETER_PROVIDER, kSerialUrl}, {"TANDEM_EXTENSIONS=" SERIAL_POOL_MODULE});
  CHECK(OutputOf({GREETER_CONSUMER, provider.patient_url()}) == "Hello, world\n");
  CHECK_THAT(provider.Stop(), Has("serial pool created for provider:"));
}

TEST_CASE("the mailbox's counter loses no addition between OnStart and OnStop") {
  Served provider({MAILBOX_PROVIDER, "dubbo://127.0.0.1:0?dispatcher=mailbox"});
  const std::string url = provider.patient_url();
  CHECK(OutputOf({MAILBOX_CONSUMER, url}) == "total 500\n");
  CHECK(OutputOf({MAILBOX_CONSUMER, url}) == "total 1000\n");
  CHECK(provider.Stop() == "counter opened\ncounter closed at 1000\n");
}

TEST_CASE("the ranker passes its unit test, and starts though its sources are down") {
  OutputOf({RANKER_TEST});
  int lines = 0;
  for (const char* file : {"ranker.proto", "ranker.h", "main.cc", "ranker_test.cc"}) {
    lines += LinesOfCode(std::string(SAMPLES_SOURCE "/ranker/") + file);
  }
  CHECK(lines < 120);
  const std::string source = "inproc://nobody?check=false";
  Served ranker({RANKER, "dubbo://127.0.0.1:0", source, source, source});
  CHECK(ranker.Stop().empty());
}

TEST_CASE("each kind of stream works between either form of provider and of consumer") {
  Served provider({STREAMS_PROVIDER, "tri://127.0.0.1:0", GENERATE("blocking", "coroutines")});
  for (const char* form : {"blocking", "coroutines"}) {
    CHECK(OutputOf({STREAMS_CONSUMER, provider.address(), form}) ==
          "count 1\ncount 2\ncount 3\nsum 5050\nsquare 4\nsquare 16\nsquare 256\n");
  }
  CHECK(provider.Stop().empty());
}

TEST_CASE("the Java order service takes a typed and a generic call, and throws what it declares") {
  Served provider({JAVA_ORDERS_PROVIDER, "dubbo://127.0.0.1:0/com.shop.OrderService"});
  const std::string url = provider.patient_url();
  CHECK(OutputOf({JAVA_ORDERS_CONSUMER, url}) ==
        "placed order 1\n"
        R"({"class":"com.shop.Order","id":1,"customer":"Ada","total":"19.90","state":"PAID"})"
        "\n");
  CHECK(OutputOf({JAVA_ORDERS_CONSUMER, url, "9"}, 1) ==
        "placed order 2\ncom.shop.NoSuchOrderException: no such order\n");
  CHECK(provider.Stop().empty());
}

TEST_CASE("a user's filter, router and cluster each decide a call") {
  CHECK(OutputOf({EXTENSIONS}) ==
        "no user: UNAUTHENTICATED: who are you?\n"
        "any zone: Hello, Ada (checked: yes)\n"
        "the east: UNAVAILABLE: nobody is left\n");
}

#if TANDEM_HAS_ZOOKEEPER
TEST_CASE("either form of relay finds a greeter, is found itself, and traces a call") {
  const ZooKeeperServer server;
  const ZooKeeperClient zookeeper(server);
  const std::string registry = server.url() + "?timeout=30000&shutdown.lag=0";
  const auto listed = [&](size_t providers) {
    return Eventually(
        [&] { return zookeeper.Children("/dubbo/demo.Greeter/providers").size() == providers; });
  };
  Served greeter({GREETER_PROVIDER, "dubbo://127.0.0.1:0"}, {"DUBBO_REGISTRY_ADDRESS=" + registry});

  for (const char* form : {"callback", "coroutine"}) {
    REQUIRE(listed(1));
    Served relay({RELAY, form}, {"DUBBO_REGISTRY_ADDRESS=" + registry, "DUBBO_PROTOCOL_PORT=0",
                                 "DUBBO_APPLICATION_QOS_PORT=0", "DUBBO_CONSUMER_TIMEOUT=30000"});
    REQUIRE(listed(2));
    CHECK(OutputOf({GREETER_CONSUMER,
                    server.url() + "?group=relay&timeout=30000&registry.timeout=30000"}) ==
          "Hello, world\n");
    const std::string spans = relay.Stop();
    const std::string trace = spans.substr(spans.rfind(' ') + 1);
    CHECK(spans == "called SayHello in trace " + trace + "served SayHello in trace " + trace);
  }
  CHECK(greeter.Stop().empty());
}
#endif

}  // namespace
}  // namespace tandem::test
