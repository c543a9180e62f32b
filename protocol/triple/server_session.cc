#include "protocol/triple/server_session.h"

#include <algorithm>
#include <array>

#include "protocol/triple/server_stream.h"

namespace tandem::triple {
namespace {

constexpr int kStopTicks = 20;
constexpr std::array<uint8_t, 8> kGoodbyePing = {'g', 'o', 'o', 'd', 'b', 'y', 'e', '!'};

}  // namespace

// nghttp2 accepts streams until the last GOAWAY has been written, but the peer will send them
// again.
void ServerSession::OnNewStream(int32_t id) {
  if (!named_last_stream_) {
    return Adopt(id, std::allocate_shared<ServerStream>(RecyclingAllocator<ServerStream>(), *this));
  }
  nghttp2_submit_rst_stream(raw(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
}

void ServerSession::OnClosed() {
  stop_timer_.reset();
  Http2Session::OnClosed();
}

void ServerSession::SendGoodbye(Connection& /*connection*/) {
  leaving_.request_stop();
  stop_timer_.emplace(connection().loop(), [this] {
    ForEachStream([](Http2Stream& stream) { static_cast<ServerStream&>(stream).NoteStopTick(); });
  });
  stop_timer_->Repeat(connection().context()->stop_time() / kStopTicks);
  nghttp2_submit_shutdown_notice(raw());
  awaits_ping_ = true;
  // nghttp2 lets a ping overtake other frames, so it is submitted once the notice has been written.
  ScheduleSend();
  connection().loop().Post([this, owner = connection().self()] {
    if (!open()) return;
    nghttp2_submit_ping(raw(), NGHTTP2_FLAG_NONE, kGoodbyePing.data());
    ScheduleSend();
  });
}

void ServerSession::OnControl(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0 &&
      std::ranges::equal(frame.ping.opaque_data, kGoodbyePing) &&
      std::exchange(awaits_ping_, false)) {
    named_last_stream_ = true;
    nghttp2_submit_goaway(raw(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(raw()),
                          NGHTTP2_NO_ERROR, nullptr, 0);
  }
}

}  // namespace tandem::triple
