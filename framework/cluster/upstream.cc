#include "framework/cluster/upstream.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/time/clock.h"
#include "protocol/service/service_key.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

constexpr int64_t kMaxInt = std::numeric_limits<int32_t>::max();
constexpr int kHighestWeight = 1'000'000;

// What an outcome says of the provider's health. A full pool says nothing: ejecting busy providers
// would overload the rest. Nor does a failure to connect, if available() reflects it.
enum class HealthSignal : uint8_t { kNone, kGood, kBad };

HealthSignal HealthSignalOf(const absl::Status& outcome, const ClientCall& attempt,
                            const Invoker& invoker) {
  if (attempt.never_ran() && !absl::IsUnimplemented(outcome)) {
    const bool unreachable = absl::IsUnavailable(outcome) || (absl::IsDeadlineExceeded(outcome) &&
                                                              attempt.timeout() > absl::Duration());
    return unreachable && invoker.available() ? HealthSignal::kBad : HealthSignal::kNone;
  }
  switch (outcome.code()) {
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kDataLoss:
    case absl::StatusCode::kUnimplemented:
      return HealthSignal::kBad;
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kResourceExhausted:
      return HealthSignal::kNone;
    default:
      return HealthSignal::kGood;
  }
}

}  // namespace

ProviderState::ProviderState(Url url, Chain chain, int methods, std::shared_ptr<Logger> log,
                             std::shared_ptr<Ejections> ejections)
    : url_(std::move(url)),
      chain_(std::move(chain)),
      log_(std::move(log)),
      ejections_(std::move(ejections)),
      methods_(methods) {}

ProviderState::~ProviderState() {
  if (ejections_ != nullptr) ejections_->Remove(*this);
}

absl::Duration ProviderState::latency(int method) const {
  const MethodFigures& figures = methods_[method];
  if (Clock::now() > figures.measured_at.load(kRelaxed) + kLatencyMemory) return {};
  return absl::Nanoseconds(figures.latency_ns.load(kRelaxed));
}

std::optional<int> ProviderState::load() const {
  const int percent = load_.load(kRelaxed);
  return percent >= 0 ? std::optional(percent) : std::nullopt;
}

void ProviderState::Begin(const ClientCall& attempt, Deadline now) {
  methods_[attempt.method().index()].active.fetch_add(1, kRelaxed);
  if (failing() && now >= next_probe_.load(kRelaxed)) {
    const int doublings = std::min(probes_.fetch_add(1, kRelaxed) + 1, 8);
    next_probe_.store(After(std::min(kFirstPause * (1 << doublings), kLastPause), now), kRelaxed);
  }
}

void ProviderState::End(const ClientCall& attempt, const absl::Status& outcome, Deadline began,
                        Deadline now) {
  MethodFigures& figures = methods_[attempt.method().index()];
  figures.active.fetch_sub(1, kRelaxed);
  if (log_ == nullptr) return;
  const HealthSignal sign = HealthSignalOf(outcome, attempt, invoker());
  if (sign == HealthSignal::kGood) NoteSuccess();
  if (sign == HealthSignal::kBad) NoteFailure(attempt, outcome, now);

  if (attempt.stream() != nullptr) return;
  const bool fresh = now <= figures.measured_at.load(kRelaxed) + kLatencyMemory;
  const int64_t average = fresh ? figures.latency_ns.load(kRelaxed) : 0;
  int64_t sample = std::chrono::nanoseconds(now - began).count();
  if (absl::IsCancelled(outcome)) {
    sample = std::max(sample, average);
  } else if (sign != HealthSignal::kGood || absl::IsUnknown(outcome)) {
    // A provider that fails at once must not look fast.
    sample = std::min(2 * std::max(sample, average), kLatencyMemory.count());
  }
  figures.latency_ns.store(average == 0 ? sample : average + (sample - average) / 4, kRelaxed);
  figures.measured_at.store(now, kRelaxed);
}

void ProviderState::NoteFailure(const ClientCall& attempt, const absl::Status& outcome,
                                Deadline now) {
  if (failing() || failures_.fetch_add(1, kRelaxed) + 1 != kMostFailures) return;
  probes_.store(0, kRelaxed);
  next_probe_.store(After(kFirstPause, now), kRelaxed);
  log_->WarnNoisy(url_.Address(), " is ejected after ", kMostFailures,
                  " failures in a row, the last of them: ", outcome.ToString());
  Report(*attempt.method().service(), Cat(kMostFailures, " calls in a row failed, the last with ",
                                          absl::StatusCodeToString(outcome.code())));
}

// Callers share these cache lines, so an outage writes them once a second.
void ProviderState::NoteAvailability(bool available,
                                     const google::protobuf::ServiceDescriptor& service) {
  const Deadline now = Clock::now();
  const Deadline since = unavailable_since_.load(kRelaxed);
  if (available) {
    unavailable_since_.store(kNever, kRelaxed);
    down_until_.store(Deadline(), kRelaxed);
  } else if (since == kNever) {
    unavailable_since_.store(now, kRelaxed);
  } else if (now >= since + kLongOutage &&
             now + kVerdictMemory >= down_until_.load(kRelaxed) + std::chrono::seconds(1)) {
    down_until_.store(now + kVerdictMemory, kRelaxed);
    Report(service, "it was listed, but unreachable or not taking calls");
  }
}

void ProviderState::Report(const google::protobuf::ServiceDescriptor& service,
                           std::string cause) const {
  if (ejections_ == nullptr) return;
  ejections_->Add(*this,
                  {ServiceKey::Of(url_, service).ListedName(), url_.Address(), std::move(cause)});
}

void ProviderState::NoteSuccess() {
  if (failures_.load(kRelaxed) == 0 || failures_.exchange(0, kRelaxed) < kMostFailures) return;
  log_->Log(LogLevel::kInfo, url_.Address(), " answers again");
  if (ejections_ != nullptr) ejections_->Remove(*this);
}

// A value that cannot be read counts as absent: a provider's slip should not take it out of use.
Upstream::Upstream(Url url, const google::protobuf::ServiceDescriptor& service,
                   std::shared_ptr<ProviderState> state)
    : url_(std::move(url)), state_(std::move(state)) {
  for (int i = 0; i < service.method_count(); ++i) {
    ParameterReader reader(url_, service.method(i)->name());
    const int64_t weight = reader.Int("weight", std::nullopt, -kMaxInt, kMaxInt);
    weights_.push_back(std::clamp<int64_t>(weight, 0, kHighestWeight));
  }
  ParameterReader reader(url_);
  const absl::Time started = absl::FromUnixMillis(reader.Int("timestamp"));
  const absl::Duration warm_up = reader.Millis("warmup");
  // A provider whose clock is ahead has only just started.
  const absl::Duration left = std::min(started + warm_up - absl::Now(), warm_up);
  if (left <= absl::ZeroDuration()) return;
  warm_at_ = After(left);
  warm_up_ = absl::ToChronoNanoseconds(warm_up);
}

int Upstream::WarmthPercent() const {
  if (warm_up_ == Clock::duration::zero()) return 100;
  const Clock::duration left = std::max(warm_at_ - Clock::now(), Clock::duration::zero());
  return 100 * (warm_up_ - left) / warm_up_;
}

int Upstream::Weight(const google::protobuf::MethodDescriptor& method) const {
  const int full = weights_[method.index()];
  return std::max(full * WarmthPercent() / 100, std::min(full, 1));
}

}  // namespace tandem
