#include "framework/trace/otlp_exporter.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_replace.h"
#include "framework/discovery/backoff.h"
#include "framework/trace/otlp_encoder.h"
#include "framework/trace/otlp_transport.h"
#include "spi/base/short_mutex.h"
#include "spi/base/status_macros.h"
#include "spi/base/thread_set.h"

namespace tandem {
namespace {

constexpr size_t kMaxQueueBytes = size_t{16} << 20U;
// A batch with this many is sent without waiting for more spans.
constexpr size_t kFullBatchBytes = size_t{1} << 20U;

constexpr absl::Duration kFlushTime = absl::Milliseconds(800);
constexpr absl::Duration kLongestRetryAfter = absl::Minutes(5);
constexpr absl::Duration kBetweenWarnings = absl::Minutes(1);
constexpr size_t kLongestQuote = 300;

size_t HeapBytes(const absl::Status& status) {
  if (status.ok()) return 0;
  size_t bytes = status.message().size();
  status.ForEachPayload([&](absl::string_view, const absl::Cord& value) { bytes += value.size(); });
  return bytes;
}

size_t HeapBytes(const SpanData& span) {
  size_t bytes = span.trace_state.size() + span.peer.size() + HeapBytes(span.status);
  for (const SpanData::Attempt& attempt : span.attempts) {
    bytes += sizeof attempt + attempt.peer.size() + HeapBytes(attempt.status);
  }
  for (const auto& attribute : span.attributes) {
    const auto* text = std::get_if<std::string>(&attribute.second);
    bytes += sizeof attribute + attribute.first.size() + (text != nullptr ? text->size() : 0);
  }
  return bytes;
}

// For a collector that has never taken a span.
std::string SetupHint(const OtlpSettings& settings) {
  return Cat(settings.grpc ? "; this is gRPC, usually on port 4317, and "
                             "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf chooses HTTP"
                           : "; this is HTTP, usually on port 4318, with /v1/traces appended to "
                             "any endpoint but OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
             settings.tls() ? "; an endpoint that begins with http:// has no TLS" : "");
}

// Gathers spans into batches, whose memory it reuses.
// Threads: Push() and Close() on any, the rest on the one that sends.
class SpanQueue {
 public:
  explicit SpanQueue(const OtlpSettings& settings)
      : max_spans_(settings.max_queue), max_batch_(settings.max_batch), delay_(settings.delay) {}

  // False if it is full or closed.
  bool Push(SpanData&& span) {
    const size_t bytes = HeapBytes(span);
    std::unique_lock lock(mu_);
    if (closed_ || spans_ == max_spans_ || bytes_ + bytes > kMaxQueueBytes) return false;
    if (batches_.empty() || IsFull(batches_.back())) {
      if (spare_.empty()) spare_.emplace_back();
      batches_.splice(batches_.end(), spare_, spare_.begin());
      batches_.back().due = After(delay_);
    }
    Batch& batch = batches_.back();
    batch.spans.push_back(std::move(span));
    batch.bytes += bytes;
    bytes_ += bytes;
    const bool wake = ++spans_ == 1 || IsFull(batch);
    lock.unlock();
    if (wake) changed_.notify_one();
    return true;
  }

  // Waits for a batch that is full or due, and swaps it into `spans`. False once the queue is
  // closed and empty.
  bool Pop(std::vector<SpanData>& spans) {
    spans.clear();
    std::unique_lock lock(mu_);
    changed_.wait(lock, [&] { return closed_ || !batches_.empty(); });
    if (batches_.empty()) return false;
    Batch& batch = batches_.front();
    changed_.wait_until(lock, Clock::ToSystem(batch.due), [&] { return closed_ || IsFull(batch); });
    spans.swap(batch.spans);
    spans_ -= spans.size();
    bytes_ -= std::exchange(batch.bytes, 0);
    spare_.splice(spare_.begin(), batches_, batches_.begin());
    return true;
  }

  // Waits until `until`, unless the queue is closed first. Returns whether it is.
  bool AwaitClosed(Deadline until) {
    std::unique_lock lock(mu_);
    if (until <= Clock::now()) return closed_;
    return changed_.wait_until(lock, Clock::ToSystem(until), [&] { return closed_; });
  }

  void Close() {
    const std::lock_guard lock(mu_);
    closed_ = true;
    changed_.notify_one();
  }

 private:
  struct Batch {
    std::vector<SpanData> spans;
    size_t bytes = 0;
    Deadline due;
  };

  bool IsFull(const Batch& batch) const {
    return batch.spans.size() == max_batch_ || batch.bytes >= kFullBatchBytes;
  }

  const size_t max_spans_;
  const size_t max_batch_;
  const absl::Duration delay_;

  ShortMutex mu_;  // guards the rest
  bool closed_ = false;
  size_t spans_ = 0;
  size_t bytes_ = 0;
  std::list<Batch> batches_;  // all but the last are full
  std::list<Batch> spare_;
  std::condition_variable_any changed_;
};

class BatchExporter final : public OtlpExporter {
 public:
  BatchExporter(OtlpSettings settings, std::unique_ptr<OtlpTransport> transport,
                std::shared_ptr<Logger> log)
      : settings_(std::move(settings)),
        log_(std::move(log)),
        queue_(settings_),
        transport_(std::move(transport)),
        encoder_(settings_) {}
  ~BatchExporter() override { Close(); }

  absl::Status StartThread() {
    return thread_.Start([this] {
      NameThisThread("otlp", 1);
      Run();
    });
  }

  void Export(SpanData&& span) override {
    if (!queue_.Push(std::move(span))) overflowed_.fetch_add(1, std::memory_order_relaxed);
  }

  void Close() final {
    queue_.Close();
    thread_.Join(After(kFlushTime));
    abandon_.request_stop();
    thread_.Join(kNever);
  }

  Counts counts() const override { return {.exported = exported_, .dropped = overflowed_ + lost_}; }

 private:
  void Run() {
    for (std::vector<SpanData> batch; queue_.Pop(batch);) {
      if (abandon_.stop_requested()) {
        lost_ += batch.size();
        continue;
      }
      for (const SpanData& span : batch) {
        if (!encoder_.Add(span)) {
          ++lost_;
          WarnSeldom("a span was dropped for being over ", OtlpEncoder::kMaxSpanBytes, " bytes");
        }
        if (encoder_.full()) Flush();
      }
      if (encoder_.spans() > 0) Flush();
    }
    transport_.reset();
  }

  void Flush() {
    const uint64_t spans = encoder_.spans();
    const uint64_t accepted = SendWithRetries();
    encoder_.Clear();
    exported_ += accepted;
    lost_ += spans - accepted;
  }

  // Returns how many spans the collector accepted. The back-off carries over from one request to
  // the next. A stop cuts it short for one last try.
  uint64_t SendWithRetries() {
    const Deadline deadline = After(settings_.batch_timeout);
    while (true) {
      const bool last_try = queue_.AwaitClosed(std::min(next_try_, deadline));
      if (abandon_.stop_requested()) return 0;
      if (!last_try && std::max(next_try_, Clock::now()) >= deadline) return 0;
      const OtlpTransport::Outcome outcome =
          transport_->Send(encoder_.request(), std::min(settings_.timeout, TimeUntil(deadline)),
                           abandon_.get_token());
      if (outcome.status.ok()) return NoteSuccess(outcome.response.partial_success());
      NoteFailure(outcome);
      if (!outcome.retryable) return 0;
      if (last_try) abandon_.request_stop();
    }
  }

  void NoteFailure(const OtlpTransport::Outcome& outcome) {
    if (backoff_.failures() == 0) {
      dropped_before_outage_ = counts().dropped;
      log_->Log(LogLevel::kWarning, "cannot export spans to ", settings_.collector.ToString(), ": ",
                abandon_.stop_requested() ? "it did not answer before the stop"
                                          : Redact(outcome.status.message()),
                exported_ == 0 ? SetupHint(settings_) : "");
    }
    backoff_.Fail();
    next_try_ = std::max(backoff_.at(), After(std::min(outcome.retry_after, kLongestRetryAfter)));
  }

  uint64_t NoteSuccess(const otlp::ExportResponse::PartialSuccess& partial) {
    const uint64_t overflowed = overflowed_;
    if (backoff_.failures() > 0) {
      log_->Log(LogLevel::kInfo, "exporting spans to ", settings_.collector.ToString(), " again; ",
                counts().dropped - dropped_before_outage_, " were dropped meanwhile");
    } else if (overflowed > overflowed_seen_) {
      WarnSeldom("the queue of spans was full, and ", overflowed,
                 " have been dropped so far; sample fewer, or raise OTEL_BSP_MAX_QUEUE_SIZE=",
                 settings_.max_queue);
    }
    overflowed_seen_ = overflowed;
    backoff_.Reset();
    next_try_ = {};

    const int spans = encoder_.spans();
    const int64_t rejected = std::clamp<int64_t>(partial.rejected_spans(), 0, spans);
    if (rejected > 0 || !partial.message().empty()) {
      WarnSeldom(settings_.collector.ToString(), " rejected ", rejected, " of ", spans,
                 " spans: ", Redact(partial.message()));
    }
    return spans - rejected;
  }

  void WarnSeldom(const auto&... pieces) {
    if (Clock::now() < next_warning_) return;
    next_warning_ = After(kBetweenWarnings);
    log_->Log(LogLevel::kWarning, pieces...);
  }

  // A collector may quote a credential that it refuses, with or without a word such as "Bearer".
  std::string Redact(absl::string_view text) const {
    constexpr size_t kShortestSecret = 4;
    std::string redacted(text);
    for (const auto& [name, value] : settings_.headers) {
      const std::string secret = value.substr(value.rfind(' ') + 1);
      if (secret.size() >= kShortestSecret) absl::StrReplaceAll({{secret, "***"}}, &redacted);
    }
    return OneLine(redacted, kLongestQuote);
  }

  const OtlpSettings settings_;
  const std::shared_ptr<Logger> log_;
  const ThreadSet thread_;
  SpanQueue queue_;
  std::stop_source abandon_;  // what has not been sent by then is dropped
  std::atomic<uint64_t> exported_{0};
  std::atomic<uint64_t> overflowed_{0};  // dropped before the queue
  std::atomic<uint64_t> lost_{0};        // and after it

  // The thread's own.
  std::unique_ptr<OtlpTransport> transport_;
  OtlpEncoder encoder_;
  Backoff backoff_;
  Deadline next_try_;
  Deadline next_warning_;
  uint64_t dropped_before_outage_ = 0;
  uint64_t overflowed_seen_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<OtlpExporter>> OtlpExporter::Start(
    const OtlpSettings& settings, const Refer& refer, const std::shared_ptr<Logger>& log) {
  absl::StatusOr<std::unique_ptr<OtlpTransport>> transport =
      OtlpTransport::Create(settings, refer, log);
  if (!transport.ok()) {
    return absl::Status(transport.status().code(),
                        Cat("cannot export spans to ", settings.collector.ToString(), ": ",
                            transport.status().message()));
  }
  auto exporter = std::make_shared<BatchExporter>(settings, *std::move(transport), log);
  TANDEM_RETURN_IF_ERROR(exporter->StartThread());
  log->Log(LogLevel::kInfo, "exporting spans to ", settings.collector.ToString(), " by OTLP over ",
           settings.grpc ? "gRPC" : "HTTP");
  return exporter;
}

}  // namespace tandem
