#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "protocol/service/export_table.h"
#include "protocol/triple/http2_session.h"

namespace tandem::triple {

// A provider's end of an HTTP/2 connection.
// Owner and threads: as for Codec.
class ServerSession final : public Http2Session {
 public:
  explicit ServerSession(std::shared_ptr<const ExportTable> exports)
      : Http2Session(Side::kProvider), exports_(std::move(exports)) {}

  // The first GOAWAY only asks for no new calls. The second, once a ping has come back, says which
  // was the last: by then none can still be on its way.
  void SendGoodbye(Connection& connection) override;
  // Replies may need the peer's window updates.
  bool MayPauseReading() const override {
    return streaming_calls_ == 0 && connection().back_pressure().output().bytes() == 0;
  }
  void OnClosed() override;

  // For the streams.
  const ExportTable& exports() const { return *exports_; }
  // Its stop is requested when the port begins to drain.
  std::stop_token leaving() const { return leaving_.get_token(); }
  void CountStreamingCall(int change) { streaming_calls_ += change; }

 private:
  void OnNewStream(int32_t id) override;
  void OnControl(const nghttp2_frame& frame) override;

  const std::shared_ptr<const ExportTable> exports_;
  std::stop_source leaving_;
  std::optional<Timer> stop_timer_;
  int streaming_calls_ = 0;
  bool awaits_ping_ = false;
  bool named_last_stream_ = false;
};

}  // namespace tandem::triple
