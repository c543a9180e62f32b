#include "protocol/service/served_call.h"

#include "spi/base/recycler.h"

namespace tandem {
namespace {

// A request of many parts is built and freed several times faster on an arena. A reply stays off
// it, or moving one into it would be a copy.
constexpr size_t kLeastForArena = 1024;

std::unique_ptr<google::protobuf::Arena> NewArena() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = 4 * 1024;
  options.max_block_size = 64 * 1024;
  options.block_alloc = AllocateRecycled;
  options.block_dealloc = Recycle;
  return std::make_unique<google::protobuf::Arena>(options);
}

}  // namespace

google::protobuf::Message& ServedCall::Prepare(size_t request_bytes) {
  route_ = target().route;
  if (request_bytes >= kLeastForArena) arena_ = NewArena();
  google::protobuf::Message* const request = route_->request_prototype->New(arena_.get());
  if (arena_ == nullptr) owned_request_.reset(request);
  owned_reply_.reset(route_->reply_prototype->New());
  method_ = route_->method;
  request_ = request;
  reply_ = owned_reply_.get();
  return *request;
}

void ServedCall::Serve() {
  if (cancellation_.stop_requested()) {
    target().route->meter->NoteExpired(Clock::now() - arrival_);
    Answer(absl::CancelledError("the caller has gone"));
    return;
  }
  if (const absl::Status parsed = Parse(); !parsed.ok()) {
    // The route was only a guess if the group or the path turns out not to be exported.
    if (!absl::IsUnimplemented(parsed)) target().route->meter->NoteUnreadable();
    return Reject(parsed);
  }
  const Deadline now = Clock::now();
  if (const absl::Status admitted = route_->admission->Enter({arrival_, now, deadline_});
      !admitted.ok()) [[unlikely]] {
    return Shed(admitted, now);
  }
  began_ = now;
  slot_ = route_->meter->BeginServing(arrival_, now);
  holds_.store(2, std::memory_order_relaxed);
  target().endpoint->service().Invoke(*this, [this](const absl::Status& status) {
    code_ = Answer(status);
    Release();
  });
  if (slot_ != nullptr) slot_->thread.store(0, std::memory_order_relaxed);
}

void ServedCall::Shed(const absl::Status& why, Deadline now) {
  if (absl::IsDeadlineExceeded(why)) {
    route_->meter->NoteExpired(now - arrival_);
    Answer(why);
  } else {
    route_->meter->NoteTurnedAway();
    TurnAway(why);
  }
}

void ServedCall::Decline(const absl::Status& why) {
  target().route->meter->NoteRefused();
  TurnAway(why);
}

void ServedCall::Release() {
  if (holds_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  if (began_) {
    const Deadline now = Clock::now();
    route_->meter->EndServing(slot_, code_, now - *began_);
    route_->admission->Leave({arrival_, *began_, deadline_}, now);
  }
  Publish();
  delete this;
}

void ServedCall::FoldReplyHeaders() {
  for (const auto& [key, value] : reply_headers()) {
    if (!reply_attachments().Get(key)) reply_attachments().Set(key, value);
  }
}

}  // namespace tandem
