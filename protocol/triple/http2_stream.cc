#include "protocol/triple/http2_stream.h"

#include <algorithm>
#include <utility>

#include "spi/base/status_macros.h"

namespace tandem::triple {

absl::StatusOr<std::string> Http2Stream::Encode(const google::protobuf::Message& message,
                                                bool compress) const {
  return EncodeMessage(message, wrapping_.get(), compress && may_compress_, payload());
}

absl::StatusOr<bool> Http2Stream::Decode(std::string_view& messages,
                                         google::protobuf::Message& message) const {
  return DecodeMessage(messages, payload(), message, wrapping_.get());
}

void Http2Stream::Wake() {
  loop_->Post([self = shared_from_this()] {
    if (self->session_ == nullptr) return;
    self->session_->Credit(*self);
    self->session_->ScheduleSend();
    self->OnWake();
  });
}

void Http2Stream::Open(Http2Session& session, int32_t id) {
  session_ = &session;
  id_ = id;
  window_used_ = assembling_ = sent_ = 0;
  output_memory_ = MemoryCharge(session.connection().back_pressure().output());
  Recount();
}

void Http2Stream::Close(std::optional<uint32_t> code) {
  session_->SetHeadBytes(*this, 0);
  output_memory_.Set(0);
  session_->connection().Hold(-static_cast<ssize_t>(std::exchange(held_, 0)));
  session_ = nullptr;
  OnClose(code);
}

absl::Status Http2Stream::Receive(std::string_view bytes, CallStream* input) {
  TANDEM_RETURN_IF_ERROR(input_.Feed(bytes, payload()));
  if (input_.whole_messages() > 0 && input != nullptr) {
    input->Deliver(input_.Take());
    session_->SetAssembling(*this, 0);
  } else if (input_.whole_messages() + (input_.inside_message() ? 1 : 0) > 1) {
    return absl::InternalError("the peer sent several messages where the method has one");
  }
  session_->SetAssembling(*this, input_.held_bytes());
  return absl::OkStatus();
}

absl::StatusOr<std::string> Http2Stream::TakeOnlyMessage() {
  if (input_.inside_message()) return absl::InternalError("the stream ended inside a message");
  if (input_.whole_messages() == 0)
    return absl::InternalError("the stream ended without its message");
  session_->SetAssembling(*this, 0);
  return input_.Take();
}

void Http2Stream::DropInput() {
  std::exchange(input_, {});  // Assigning would keep the buffer.
  if (session_ != nullptr) session_->SetAssembling(*this, 0);
}

void Http2Stream::Queue(std::string bytes) {
  keeps_output_ = keeps_output_ && (bytes.empty() || output_.size() <= CallStream::kQueueBytes);
  if (unsent() == 0 && (output_.empty() || !keeps_output_)) {
    output_.swap(bytes);
    sent_ = 0;
  } else if (!bytes.empty()) {
    if (!keeps_output_) output_.erase(0, std::exchange(sent_, 0));
    output_ += bytes;
  }
  if (session_ != nullptr) Recount();
}

// A streaming call's output is bounded by its own queue, and must not hold up other calls.
void Http2Stream::Recount() {
  output_memory_.Set(output_.size());
  const size_t held = messages_ != nullptr ? 0 : unsent();
  if (held != held_) session_->connection().Hold(static_cast<ssize_t>(held - held_));
  held_ = held;
}

ssize_t Http2Stream::Produce(size_t most, uint32_t& flags) {
  const bool last = unsent() <= most && Refill() && unsent() <= most;
  if (last) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (SubmitTrailers()) flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  } else if (unsent() == 0) {
    return NGHTTP2_ERR_DEFERRED;
  }
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  return static_cast<ssize_t>(std::min(most, unsent()));
}

void Http2Stream::TakeOutput(size_t size, std::string& frames) {
  frames.append(output_, std::exchange(sent_, sent_ + size), size);
  unsent() == 0 && messages_ != nullptr ? Queue({}) : Recount();
}

void Http2Stream::ResumeOutput() {
  nghttp2_session_resume_data(session_->raw(), id_);
  session_->ScheduleSend();
}

void Http2Stream::Reset(uint32_t code) {
  nghttp2_submit_rst_stream(session_->raw(), NGHTTP2_FLAG_NONE, id_, code);
  session_->ScheduleSend();
}

}  // namespace tandem::triple
