#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "google/protobuf/arena.h"
#include "protocol/service/endpoint.h"
#include "spi/base/recycler.h"
#include "tandem/call.h"

namespace tandem {

// The provider's side of a call, whatever carried it. The task that runs the handler and the
// handler's Completion each hold it, and the last to let go sends the reply. So the request
// outlives both, and no reply is seen before its pool slot is free.
class ServedCall : public ServerCall {
 protected:
  explicit ServedCall(Deadline arrival) : arrival_(arrival) {}
  virtual ~ServedCall() = default;

  // Makes the call's messages. Returns the request, to be filled in from that many bytes.
  google::protobuf::Message& Prepare(const Route& route, size_t request_bytes) {
    if (request_bytes >= kLeastForArena) arena_ = NewArena();
    google::protobuf::Message* const request = route.request_prototype->New(arena_.get());
    if (arena_ == nullptr) owned_request_.reset(request);
    owned_reply_.reset(route.reply_prototype->New());
    method_ = route.method;
    meter_ = route.meter.get();
    admission_ = route.admission.get();
    request_ = request;
    reply_ = owned_reply_.get();
    return *request;
  }

  void Serve(Service& service) {
    began_ = Clock::now();
    if (const absl::Status admitted = admission_->Enter({arrival_, *began_, deadline_});
        !admitted.ok()) [[unlikely]] {
      return Decline(admitted);
    }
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
    if (began_) {
      const Deadline now = Clock::now();
      meter_->EndServing(slot_, code_, now - *began_);
      admission_->Leave({arrival_, *began_, deadline_}, now);
    }
    Publish();
    delete this;
  }

  // Makes the reply, on the thread that completed the call.
  virtual void Answer(const absl::Status& status) = 0;
  // Makes one that tells the caller that the call has not run.
  virtual void TurnAway(const absl::Status& why) = 0;
  // Sends either.
  virtual void Publish() = 0;

  const Deadline arrival_;
  MethodMeter* meter_ = nullptr;  // from Prepare() on

 private:
  // A request of many parts is built and freed several times faster on an arena. A reply stays off
  // it, or moving one into it would be a copy.
  static constexpr size_t kLeastForArena = 1024;

  static std::unique_ptr<google::protobuf::Arena> NewArena() {
    google::protobuf::ArenaOptions options;
    options.start_block_size = 4 * 1024;
    options.max_block_size = 64 * 1024;
    options.block_alloc = AllocateRecycled;
    options.block_dealloc = Recycle;
    return std::make_unique<google::protobuf::Arena>(options);
  }

  void Decline(const absl::Status& why) {
    const Clock::duration wait = *std::exchange(began_, std::nullopt) - arrival_;
    if (absl::IsDeadlineExceeded(why)) {
      meter_->NoteExpired(wait);
      Answer(why);
    } else {
      meter_->NoteTurnedAway();
      TurnAway(why);
    }
  }

  Admission* admission_ = nullptr;
  std::optional<Deadline> began_;
  CallSlot* slot_ = nullptr;
  absl::StatusCode code_ = absl::StatusCode::kOk;
  std::unique_ptr<google::protobuf::Arena> arena_;
  std::unique_ptr<google::protobuf::Message> owned_request_;
  std::unique_ptr<google::protobuf::Message> owned_reply_;
  std::atomic<int> holds_{1};
};

}  // namespace tandem
