#include "protocol/service/admission.h"

#include <algorithm>
#include <chrono>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr Clock::duration kZero = Clock::duration::zero();

// Whether the call has spent enough of its time in the queue for the queue to be at fault.
bool HasWaited(const Admission::Times& call) {
  return call.began - call.arrival > (call.deadline - call.arrival) / 10;
}

// The caller's clock started before the request came, and runs until the reply has got back.
Clock::duration Margin(const Admission::Times& call) {
  return std::min<Clock::duration>((call.deadline - call.arrival) / 20,
                                   std::chrono::milliseconds(10));
}

int64_t Millis(Clock::duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

}  // namespace

absl::StatusOr<Admission::Settings> Admission::Settings::Read(
    const Url& url, const google::protobuf::MethodDescriptor& method) {
  ParameterReader reader(url, method.name());
  const Settings settings{
      .executes = static_cast<int>(reader.Int("executes")),
      .longest_wait = absl::ToChronoNanoseconds(reader.Millis("queue.timeout"))};
  TANDEM_RETURN_IF_ERROR(reader.status());
  return settings;
}

absl::Status Admission::Enter(const Times& call) {
  if (call.began >= call.deadline) return Shed(call);
  if (const Clock::duration needed = needed_.load(kRelaxed);
      needed > kZero && HasWaited(call) && call.deadline - call.began < needed + Margin(call)) {
    return Shed(call);
  }
  if (settings_.longest_wait > kZero && call.began - call.arrival > settings_.longest_wait) {
    return Refuse(Cat("it waited ", Millis(call.began - call.arrival),
                      " ms for a thread, and queue.timeout=", Millis(settings_.longest_wait)));
  }
  if (settings_.executes == 0) return absl::OkStatus();
  for (int running = running_.load(kRelaxed); running < settings_.executes;) {
    if (running_.compare_exchange_weak(running, running + 1)) return absl::OkStatus();
  }
  return Refuse(Cat("executes=", settings_.executes, " calls of it are running"));
}

// Racy update; losing a sample is harmless.
void Admission::Leave(const Times& call, Deadline now) {
  if (settings_.executes > 0) running_.fetch_sub(1);
  const Clock::duration needed = needed_.load(kRelaxed);
  const Clock::duration run = now - call.began;
  const Deadline due = call.deadline - Margin(call);
  if (now <= due) {
    if (needed > kZero) needed_.store(needed * 255 / 256, kRelaxed);
  } else if (HasWaited(call) && call.arrival + run <= due) {
    // It aims a quarter above the run, and gets there in steps so that one slow call does little.
    const Clock::duration aim = run * 5 / 4;
    if (aim > needed) needed_.store(needed + ((aim - needed) / 4), kRelaxed);
  }
}

absl::Status Admission::Shed(const Times& call) const {
  return absl::DeadlineExceededError(Cat(method_.full_name(), " was not run: its deadline ",
                                         call.began >= call.deadline ? "passed" : "came too close",
                                         " while it waited ", Millis(call.began - call.arrival),
                                         " ms for a thread"));
}

absl::Status Admission::Refuse(std::string_view why) const {
  absl::Status refusal =
      absl::ResourceExhaustedError(Cat(method_.full_name(), " was not run: ", why));
  log_->WarnNoisy(refusal.message());
  return refusal;
}

}  // namespace tandem
