// Running out of threads, descriptors, ports and disk. This program replaces functions of the C
// library that sanitizers replace too, so they do not run it.

#include <dlfcn.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "framework/discovery/cache.h"
#include "framework/registry/zookeeper/client.h"
#include "test/support/descriptor_limit.h"
#include "test/support/raw_socket.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

std::atomic<size_t> most_threads = SIZE_MAX;
Barrier silent_name_server;

template <class Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): theirs are reserved names.

// RLIMIT_NPROC would count the user's other processes, and does not bind root.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*body)(void*), void* argument) noexcept {
  if (most_threads != SIZE_MAX && ThreadsNamed().size() >= most_threads) return EAGAIN;
  return Real<decltype(::pthread_create)>("pthread_create")(thread, attributes, body, argument);
}

extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  if (host == nullptr || !std::string_view(host).ends_with(".test")) {
    return Real<decltype(::getaddrinfo)>("getaddrinfo")(host, service, hints, found);
  }
  if ((hints->ai_flags & AI_NUMERICHOST) == 0) silent_name_server.Hold();
  return EAI_NONAME;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace {

// While it lives, no thread starts in a process that has `most`.
class ThreadLimit {
 public:
  explicit ThreadLimit(size_t most = 0) { most_threads = most; }
  ~ThreadLimit() { most_threads = SIZE_MAX; }
};

// While it lives, only `left` descriptors are free.
class DescriptorHog {
 public:
  explicit DescriptorHog(int left = 0) {
    for (int fd = 0; (fd = eventfd(0, EFD_CLOEXEC)) >= 0;) held_.emplace_back(fd);
    held_.resize(held_.size() - left);
  }

 private:
  const DescriptorLimit limit_{256, /*hard=*/true};
  std::vector<RawSocket> held_;
};

// Collects a log. Threads: any.
class Log {
 public:
  LogSink Sink() {
    return [this](LogLevel /*level*/, std::string_view line) {
      const std::lock_guard lock(mu_);
      text_ += line;
    };
  }
  [[nodiscard]] bool Await(std::string_view part) {
    return Eventually([&] {
      const std::lock_guard lock(mu_);
      return text_.find(part) != std::string::npos;
    });
  }

 private:
  std::mutex mu_;
  std::string text_;  // guarded by mu_
};

// An application that calls itself, with one loop for each side.
struct Site {
  int Export(std::string_view query = {}) {
    return Must(app.Export(provider, AnyPort(Cat("iothreads=1&", query)))).url().port();
  }
  absl::StatusOr<EchoConsumer> Refer(int port, std::string_view query = {},
                                     std::string_view host = "127.0.0.1") {
    return app.Refer<EchoConsumer>(
        Cat("dubbo://", host, ":", port, "?", kPatient, "iothreads=1&", query));
  }
  void MakeIdleThreads(const EchoConsumer& echo) const {
    constexpr int kThreads = 8;
    Outcomes outcomes;
    for (int i = 0; i < kThreads; ++i) echo.Hold({}, outcomes.Callback());
    CHECK(provider->barrier.AwaitArrivals(kThreads));
    provider->barrier.Open();
    outcomes.Await(kThreads);
  }

  Log log;
  std::shared_ptr<TestProvider> provider = std::make_shared<TestProvider>();
  Application app{ApplicationOptions{.log_sink = log.Sink()}};
};

// It comes first because libuv needs more for the first loop of a process.
TEST_CASE_METHOD(Site, "a loop that lacks descriptors is an error, and leaks none") {
  const RawListener peer;
  const auto open = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto refer_with = [&](int left) {
    const DescriptorHog hog(left);
    return Refer(peer.port(), "check=false");
  };
  for (const int left : {0, 1, 2, 3}) CHECK_THAT(MessageOf(refer_with(left)), Has("open files"));
  const auto before = open();
  CHECK_THAT(MessageOf(refer_with(3)), Has("open files"));
  CHECK(open() == before);
  CHECK_OK(Must(Refer(Export())).Say({}));
}

TEST_CASE_METHOD(Site, "a consumer without descriptors says so, and connects when there are some") {
  const std::string host = GENERATE("127.0.0.1", "localhost");
  const int port = Export();
  const EchoConsumer early = Must(Refer(port, "connections=1"));
  std::optional<DescriptorHog> hog(std::in_place);
  const EchoConsumer late = Must(Refer(port, "check=false", host));
  const Outcome failed = late.Say({});
  CHECK(absl::IsUnavailable(failed.status()));
  CHECK_THAT(MessageOf(failed), Has("Too many open files"));
  CHECK(log.Await("Too many open files"));
  CHECK_OK(early.Say({}));
  hog.reset();
  CHECK(log.Await("connected to"));
  CHECK_OK(late.Say({}));
}

TEST_CASE_METHOD(Site, "a random token needs no descriptor") {
  const DescriptorHog hog;
  CHECK(Must(app.Export(provider, "inproc://here?token=true")).url().Get("token")->size() == 32);
}

TEST_CASE("an admin port without descriptors says so, and answers when there are some") {
  Log log;
  const Application app({.log_sink = log.Sink(), .admin_address = "127.0.0.1:0"});
  const std::string address = app.admin_address();
  std::optional<DescriptorHog> hog(std::in_place, 1);
  const RawSocket probe = RawSocket::Connect(std::stoi(address.substr(address.find(':') + 1)));
  probe.Write("GET /live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
  CHECK(log.Await(Cat("accepting on ", address, " is paused: Too many open files")));
  hog.reset();
  CHECK_THAT(probe.ReadToEnd(), Has("200 OK"));
}

TEST_CASE("an application that is made when there is no thread says so, and throws nothing") {
  const ThreadLimit none;
  Application app(Quiet());
  const auto exported = app.Export(std::make_shared<TestProvider>(), AnyPort());
  CHECK(absl::IsResourceExhausted(exported.status()));
  CHECK_THAT(MessageOf(exported), Has("cannot start a thread"));
  CHECK_OK(app.Shutdown());
}

TEST_CASE_METHOD(Site, "a call that waits for a thread needs no other call to get one") {
  const EchoConsumer echo = Must(Refer(Export(GENERATE("queues=1", "queues=1&threadpool=cached"))));
  Outcomes outcomes;
  {
    const ThreadLimit none;
    echo.Say({}, outcomes.Callback());
    CHECK(log.Await("could not grow"));
    CHECK(log.Await("the process is out of threads"));
  }
  CHECK(CountOf(outcomes.Await(1), absl::StatusCode::kOk) == 1);
}

TEST_CASE_METHOD(Site, "idle threads give way to a pool that can start none") {
  const EchoConsumer greedy = Must(Refer(Export()));
  const EchoConsumer starved = Must(Refer(Export("queues=1")));
  MakeIdleThreads(greedy);
  const ThreadLimit no_more(ThreadsNamed().size() - 1);
  CHECK_OK(starved.Say({}));
}

TEST_CASE_METHOD(Site, "a cluster's delayed work needs no other to get its thread") {
  const EchoConsumer starts_the_loop = Must(Refer(Export()));
  const RawListener nobody(/*listening=*/false);
  REQUIRE(ThreadsNamed("cluster").empty());
  std::optional<ThreadLimit> none(std::in_place);
  const EchoConsumer echo =
      Must(Refer(nobody.port(), "check=false&cluster=failback&failback.period=1&retries=1"));
  CHECK_OK(echo.Say({}));
  CHECK(log.Await("the process is out of threads"));
  none.reset();
  CHECK(log.Await("failback gives up"));
}

TEST_CASE_METHOD(Site, "a name that gets no thread fails its calls, and resolves later") {
  const int port = Export();
  const EchoConsumer starts_the_loop = Must(Refer(port));
  std::optional<ThreadLimit> none(std::in_place);
  const EchoConsumer echo = Must(Refer(port, "check=false", "localhost"));
  CHECK_THAT(MessageOf(echo.Say({})), Has("cannot resolve") && Has("cannot start a thread"));
  none.reset();
  CHECK(log.Await("connected to"));
  CHECK_OK(echo.Say({}));
}

TEST_CASE_METHOD(Site, "a stop that gets no thread does not wait for the handler that began it") {
  std::optional<ThreadLimit> no_more;
  provider = std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
    no_more.emplace(ThreadsNamed().size());
    return app.Shutdown();
  });
  const EchoConsumer echo = Must(Refer(Export()));
  MakeIdleThreads(echo);
  CHECK_OK(echo.Say({}));
  CHECK_OK(app.Shutdown());
}

TEST_CASE_METHOD(Site, "a stop waits for no name, and drops those that were next") {
  constexpr int kAtOnce = 4;
  std::vector<EchoConsumer> consumers;
  for (int i = 0; i < 2 * kAtOnce; ++i) {
    consumers.push_back(Must(Refer(1, "check=false", Cat("host", i, ".test"))));
  }
  CHECK(silent_name_server.AwaitArrivals(kAtOnce));
  CHECK_OK(app.Shutdown());
  silent_name_server.Open();
  CHECK(Eventually([] { return ThreadsNamed("resolve").empty(); }));
  CHECK(silent_name_server.arrivals() == kAtOnce);
}

// meson.build runs the hidden cases in namespaces of their own, where there are 8 local ports.
TEST_CASE_METHOD(Site, "a consumer without local ports says so, and connects when there are some",
                 "[.isolated]") {
  const int port = Export();
  std::vector<RawListener> hogs(7);
  const EchoConsumer echo = Must(Refer(port, "check=false"));
  CHECK_THAT(MessageOf(echo.Say({})), Has("the local ports may have run out"));
  CHECK(log.Await("the local ports may have run out"));
  hogs.clear();
  CHECK(log.Await("connected to"));
  CHECK_OK(echo.Say({}));
}

TEST_CASE("a registry's cache on a full disk is written when there is room", "[.isolated]") {
  std::string folder = std::filesystem::temp_directory_path() / "tandem-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  const absl::Cleanup remove = [&] {
    umount(folder.c_str());
    std::filesystem::remove(folder);
  };
  REQUIRE(mount("none", folder.c_str(), "tmpfs", 0, "size=1") == 0);
  std::ofstream(folder + "/hog") << "one page";

  Log log;
  Logger logger("", LogLevel::kInfo, log.Sink());
  discovery::Cache cache(folder + "/cache.json", logger);
  cache.KeepRule("rule", "text");
  CHECK(log.Await("No space left on device"));
  std::filesystem::remove(folder + "/hog");
  CHECK(Eventually([&] { return std::filesystem::exists(folder + "/cache.json"); }));
}

TEST_CASE_METHOD(Site, "a registry's session waits for threads and for descriptors") {
  const RawListener server;
  const auto registry = Must(app.extensions().Get<Registry>("zookeeper"));
  const Url url =
      Must(Url::Parse(Cat("zookeeper://127.0.0.1:", server.port(), "?file-cache=false")));
  std::optional<ThreadLimit> limit;
  std::optional<DescriptorHog> hog;
  const bool threads = GENERATE(true, false);
  if (threads) {
    limit.emplace(ThreadsNamed().size() + 1);  // for the session itself
  } else {
    hog.emplace();
  }
  const auto session = Must(registry->Connect(url));
  CHECK(log.Await(threads ? "is unavailable: cannot start a thread" : "Too many open files"));
  limit.reset();
  hog.reset();
  CHECK(Eventually([&] { return server.HasCaller(); }));
}

std::vector<std::function<void()>> queued_completions;

// As the C client does when it has no memory for the request.
extern "C" int zoo_aget(zhandle_t* /*zh*/, const char* /*path*/, int /*watch*/,
                        data_completion_t completion, const void* data) {
  queued_completions.emplace_back([=] { completion(ZCONNECTIONLOSS, nullptr, 0, nullptr, data); });
  return ZMARSHALLINGERROR;
}

TEST_CASE("a batch ends at a request that cannot be marshalled, which may yet complete") {
  const RawListener nobody(/*listening=*/false);
  const auto client =
      Must(zookeeper::ZkClient::Open(Cat("127.0.0.1:", nobody.port()), "", absl::Seconds(10),
                                     std::make_shared<zookeeper::Wakeup>()));
  const std::vector<zookeeper::ZkClient::Query> queries(3, {.path = "/node"});
  const auto replies = client->Read(queries);
  REQUIRE(replies.size() == queries.size());
  for (const auto& reply : replies) CHECK(absl::IsUnavailable(reply.status));
  REQUIRE(queued_completions.size() == 1);
  queued_completions.front()();
}

}  // namespace
}  // namespace tandem::test
