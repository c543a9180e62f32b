#include "protocol/triple/client_session.h"

#include <algorithm>

#include "protocol/triple/client_stream.h"
#include "spi/base/text.h"

namespace tandem::triple {

bool ClientSession::HasRoom() const {
  return stream_count() <
         nghttp2_session_get_remote_settings(raw(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void ClientSession::Enqueue(std::shared_ptr<ClientStream> stream) {
  connection().Hold(std::ssize(stream->output_));
  const uint64_t call_id = stream->request_.call_id;
  waiting_.emplace(call_id, std::move(stream));
  if (!abandoned_.empty() && !HasRoom()) Replace(/*redial_at_once=*/true);
}

std::shared_ptr<ClientStream> ClientSession::Dequeue(uint64_t call_id) {
  auto entry = waiting_.extract(call_id);
  if (entry.empty()) return nullptr;
  connection().Hold(-std::ssize(entry.mapped()->output_));
  return std::move(entry.mapped());
}

void ClientSession::StartWaiting() {
  while (!waiting_.empty() && HasRoom() && has_peer_settings()) {
    Dequeue(waiting_.begin()->first)->Submit();
  }
}

void ClientSession::Cancel(ClientStream& stream) {
  const bool idle = abandoned_.empty();
  abandoned_.emplace(stream.messages_ == nullptr, stream.id());
  if (idle) ResetAbandoned();
  if (abandoned_.size() >= kMostAbandoned || (!abandoned_.empty() && !waiting_.empty())) {
    Replace(/*redial_at_once=*/true);
  }
}

void ClientSession::Forget(const ClientStream& stream) {
  abandoned_.erase({stream.messages_ == nullptr, stream.id()});
}

void ClientSession::ResetAbandoned() {
  while (!abandoned_.empty() && resets_.Take(Clock::now())) {
    const int32_t id = abandoned_.extract(abandoned_.begin()).value().second;
    static_cast<ClientStream*>(Find(id))->Reset(NGHTTP2_CANCEL);
  }
  if (abandoned_.empty()) return;
  if (!reset_timer_) reset_timer_.emplace(connection().loop(), [this] { ResetAbandoned(); });
  reset_timer_->Start(resets_.interval());
}

// New calls get a new connection, and this one closes after its last.
void ClientSession::Replace(bool redial_at_once) {
  link_.Retire(connection(), redial_at_once);
  ReturnWaiting();
}

void ClientSession::ReturnWaiting() {
  while (!waiting_.empty()) {
    link_.Resend(Dequeue(waiting_.begin()->first)->request_.call_id, connection());
  }
}

// gRPC's servers disconnect a client that pings often, but acknowledge empty settings at any rate.
void ClientSession::Probe(Connection& /*connection*/) {
  nghttp2_submit_settings(raw(), NGHTTP2_FLAG_NONE, nullptr, 0);
  ScheduleSend();
}

void ClientSession::OnClosed() {
  waiting_.clear();
  reset_timer_.reset();
  Http2Session::OnClosed();
}

void ClientSession::OnControl(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_SETTINGS) {
    resets_.Raise(peer_reset_rate());
    connection().set_max_calls(static_cast<int>(std::min<uint32_t>(
        nghttp2_session_get_remote_settings(raw(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS),
        INT32_MAX)));
    StartWaiting();
    ReturnWaiting();
  }
  if (frame.hd.type != NGHTTP2_GOAWAY) return;
  if (frame.goaway.error_code != NGHTTP2_NO_ERROR) {
    const std::string_view text(reinterpret_cast<const char*>(frame.goaway.opaque_data),
                                frame.goaway.opaque_data_len);
    connection().handler().Warn(
        connection(), absl::UnavailableError(Cat("the provider is closing it with ",
                                                 nghttp2_http2_strerror(frame.goaway.error_code),
                                                 ": ", Quote(text))));
  }
  const int32_t last = frame.goaway.last_stream_id;
  rotated_ =
      frame.goaway.error_code == NGHTTP2_NO_ERROR && (answered_ || (last > 0 && last < INT32_MAX));
  Replace(/*redial_at_once=*/rotated_);
}

}  // namespace tandem::triple
