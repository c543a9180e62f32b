#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "protocol/service/endpoint.h"
#include "spi/base/text.h"
#include "tandem/call.h"

namespace tandem {

// The provider's side of a call, whatever carried it. The task that runs the handler and the
// handler's Completion each hold it, and the last to let go sends the reply. So the request
// outlives both, and no reply is seen before its pool slot is free.
class ServedCall : public ServerCall {
 protected:
  explicit ServedCall(Deadline arrival) : arrival_(arrival) {}
  virtual ~ServedCall() = default;

  // Makes the call's messages. Returns the request, to be filled in.
  google::protobuf::Message& Prepare(const Route& route) {
    owned_request_.reset(route.request_prototype->New());
    owned_reply_.reset(route.reply_prototype->New());
    method_ = route.method;
    meter_ = route.meter.get();
    request_ = owned_request_.get();
    reply_ = owned_reply_.get();
    return *owned_request_;
  }

  void Serve(Service& service) {
    began_ = Clock::now();
    if (*began_ >= deadline_) return Expire();
    slot_ = meter_->BeginServing(arrival_, *began_);
    holds_.store(2, std::memory_order_relaxed);
    service.Invoke(*this, [this](const absl::Status& status) {
      code_ = status.code();
      Answer(status);
      Release();
    });
    if (slot_ != nullptr) slot_->thread.store(0, std::memory_order_relaxed);
  }

  // For a protocol that has only one place for them.
  void FoldReplyHeaders() {
    for (const auto& [key, value] : reply_headers()) {
      if (!reply_attachments().Get(key)) reply_attachments().Set(key, value);
    }
  }

  // The task calls this when it finishes.
  void Release() {
    if (holds_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
    if (began_) meter_->EndServing(slot_, code_, Clock::now() - *began_);
    Publish();
    delete this;
  }

  // Makes the reply, on the thread that completed the call.
  virtual void Answer(const absl::Status& status) = 0;
  // Sends it.
  virtual void Publish() = 0;

  const Deadline arrival_;
  MethodMeter* meter_ = nullptr;  // from Prepare() on

 private:
  // The caller has given up, so running the handler would only keep others waiting.
  void Expire() {
    const Clock::duration wait = *std::exchange(began_, std::nullopt) - arrival_;
    meter_->NoteExpired(wait);
    Answer(absl::DeadlineExceededError(
        Cat(method().full_name(), " was not run: its deadline passed while it waited ",
            absl::ToInt64Milliseconds(absl::FromChrono(wait)), " ms for a thread")));
  }

  std::optional<Deadline> began_;
  CallSlot* slot_ = nullptr;
  absl::StatusCode code_ = absl::StatusCode::kOk;
  std::unique_ptr<google::protobuf::Message> owned_request_;
  std::unique_ptr<google::protobuf::Message> owned_reply_;
  std::atomic<int> holds_{1};
};

}  // namespace tandem
