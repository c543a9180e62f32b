#include "test/support/echo.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <thread>

#include "spi/base/text.h"

namespace tandem::test {

Note MakeNote(std::string_view text, int64_t number) {
  Note note;
  note.set_text(std::string(text));
  note.set_number(number);
  return note;
}

void Barrier::Hold() {
  std::unique_lock lock(mu_);
  ++arrivals_;
  arrived_.notify_all();
  opened_.wait_for(lock, 2 * kHang, [&] { return open_; });
}

void Barrier::Open() {
  const std::lock_guard lock(mu_);
  open_ = true;
  opened_.notify_all();
}

bool Barrier::AwaitArrivals(int count) {
  std::unique_lock lock(mu_);
  return arrived_.wait_for(lock, kHang, [&] { return arrivals_ >= count; });
}

int Barrier::arrivals() {
  const std::lock_guard lock(mu_);
  return arrivals_;
}

absl::Status TestProvider::Say(ServerCall& call, const Note& request, Note& reply) {
  if (say_) return say_(call, request, reply);
  reply = request;
  return absl::OkStatus();
}

absl::Status TestProvider::Hold(ServerCall& /*call*/, const Note& request, Note& reply) {
  barrier.Hold();
  reply = request;
  return absl::OkStatus();
}

std::function<void(Outcome)> Outcomes::Callback() {
  return [state = state_](Outcome outcome) {
    const std::lock_guard lock(state->mu);
    state->all.push_back(std::move(outcome));
    state->grew.notify_all();
  };
}

std::vector<Outcome> Outcomes::Await(size_t count) {
  std::unique_lock lock(state_->mu);
  state_->grew.wait_for(lock, kHang, [&] { return state_->all.size() >= count; });
  return state_->all;
}

int CountOf(const std::vector<Outcome>& outcomes, absl::StatusCode code) {
  return std::ranges::count(outcomes, code, [](const Outcome& one) { return one.status().code(); });
}

ApplicationOptions Quiet(std::string_view name) {
  return {.name = std::string(name), .log_level = LogLevel::kOff};
}

std::string AnyPort(std::string_view query) { return Cat("dubbo://127.0.0.1:0?", query); }

std::string At(const Exported& exported, std::string_view query) {
  const Url& url = exported.url();
  return Cat(url.scheme(), "://", url.has_port() ? url.Address() : url.host(), "?", query);
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kHang;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

std::string ThisThreadName() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

std::vector<std::string> ThreadsNamed(std::string_view prefix) {
  std::vector<std::string> names;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream file(thread.path() / "comm");
    if (std::getline(file, name) && name.starts_with(prefix)) names.push_back(name);
  }
  return names;
}

}  // namespace tandem::test
