#include "test/framework/fixture.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <map>
#include <set>
#include <utility>

namespace tandem::test {
namespace {

ApplicationOptions Observed(std::string_view name, std::shared_ptr<ChannelHandler> observer) {
  ApplicationOptions options = Quiet(name);
  options.channel_handler = std::move(observer);
  return options;
}

}  // namespace

std::string Patient(const Exported& exported, std::string_view query) {
  return At(exported, Cat("timeout=120000&connect.timeout=60000&", query));
}

Peers::Peers(std::shared_ptr<ChannelHandler> on_server, std::shared_ptr<ChannelHandler> on_client)
    : server(Observed("server", std::move(on_server))),
      client(Observed("client", std::move(on_client))) {}

std::string ThisThreadKind() {
  const std::string name = ThisThreadName();
  return name.substr(0, name.rfind('-'));
}

std::string PoolKind(const Exported& exported) { return Cat("pool", exported.url().port()); }

std::shared_ptr<TestProvider> NewThreadReporter() {
  return std::make_shared<TestProvider>([](ServerCall&, const Note&, Note& reply) {
    reply.set_text(ThisThreadKind());
    return absl::OkStatus();
  });
}

void HoldingProvider::Hold(ServerCall& /*call*/, const Note& /*request*/,
                           Responder<Note> responder) {
  const std::lock_guard lock(mu_);
  kept_.push_back(std::move(responder));
}

bool HoldingProvider::AwaitHeld(size_t count) {
  return Eventually([&] {
    const std::lock_guard lock(mu_);
    return kept_.size() >= count;
  });
}

void HoldingProvider::AnswerAll() {
  std::unique_lock lock(mu_);
  std::vector<Responder<Note>> kept = std::exchange(kept_, {});
  lock.unlock();
  for (Responder<Note>& responder : kept) responder.Send(Note());
}

void Journal::Write(std::string line) {
  const std::lock_guard lock(mu_);
  lines_.push_back(std::move(line));
  grew_.notify_all();
}

Names Journal::Await(size_t count) {
  std::unique_lock lock(mu_);
  grew_.wait_for(lock, kHang, [&] { return lines_.size() >= count; });
  return lines_;
}

struct PoolSpy::State {
  std::mutex mu;  // guards the rest
  std::multiset<std::string> made;
  std::multiset<std::string> open;
  std::map<std::string, std::string> shapes;
};

class PoolSpy::SpiedExecutor final : public Executor {
 public:
  SpiedExecutor(std::shared_ptr<State> state, std::string name, std::unique_ptr<Executor> inner)
      : state_(std::move(state)), name_(std::move(name)), inner_(std::move(inner)) {
    const std::lock_guard lock(state_->mu);
    state_->made.insert(name_);
    state_->open.insert(name_);
  }
  ~SpiedExecutor() override {
    const std::lock_guard lock(state_->mu);
    state_->open.extract(name_);
  }

  void Submit(std::span<Task> tasks) override { inner_->Submit(tasks); }

 private:
  const std::shared_ptr<State> state_;
  const std::string name_;
  const std::unique_ptr<Executor> inner_;
};

class PoolSpy::SpiedPool final : public ThreadPool {
 public:
  SpiedPool(std::shared_ptr<State> state, std::string_view type, std::shared_ptr<ThreadPool> inner)
      : state_(std::move(state)), type_(type), inner_(std::move(inner)) {}

  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view name,
                                                           const Url& url) override {
    absl::StatusOr<std::unique_ptr<Executor>> executor = inner_->CreateExecutor(name, url);
    if (!executor.ok()) return executor;
    {
      const std::lock_guard lock(state_->mu);
      state_->shapes[std::string(name)] = Cat(type_, "/", url.Get("threads").value_or(""));
    }
    return std::make_unique<SpiedExecutor>(state_, std::string(name), *std::move(executor));
  }

 private:
  const std::shared_ptr<State> state_;
  const std::string type_;
  const std::shared_ptr<ThreadPool> inner_;
};

PoolSpy::PoolSpy(Application& app) : state_(std::make_shared<State>()) {
  app.extensions().Wrap<ThreadPool>(
      [state = state_](std::string_view type, std::shared_ptr<ThreadPool> inner) {
        return std::make_shared<SpiedPool>(state, type, std::move(inner));
      });
}

Names PoolSpy::Made() const {
  const std::lock_guard lock(state_->mu);
  return {state_->made.begin(), state_->made.end()};
}

Names PoolSpy::Open() const {
  const std::lock_guard lock(state_->mu);
  return {state_->open.begin(), state_->open.end()};
}

std::string PoolSpy::Shape(const std::string& name) const {
  const std::lock_guard lock(state_->mu);
  return state_->shapes[name];
}

CoreLimit::CoreLimit(int cores) {
  REQUIRE(sched_getaffinity(0, sizeof before_, &before_) == 0);
  cpu_set_t fewer{};
  for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&fewer) < cores; ++cpu) {
    if (CPU_ISSET(cpu, &before_)) CPU_SET(cpu, &fewer);
  }
  REQUIRE(sched_setaffinity(0, sizeof fewer, &fewer) == 0);
}

CoreLimit::~CoreLimit() { sched_setaffinity(0, sizeof before_, &before_); }

// Sockets with SO_REUSEADDR may share an address as long as only one of them listens.
ReservedPort::ReservedPort() : fd_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  REQUIRE(bind(fd_, reinterpret_cast<sockaddr*>(&address), size) == 0);
  REQUIRE(setsockopt(fd_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
  REQUIRE(getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size) == 0);
  number_ = ntohs(address.sin_port);
}

ReservedPort::~ReservedPort() { close(fd_); }

}  // namespace tandem::test
