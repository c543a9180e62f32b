#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "nghttp2/nghttp2.h"
#include "protocol/triple/metadata.h"
#include "remoting/transport/codec.h"
#include "remoting/transport/connection.h"

namespace tandem::triple {

class Http2Stream;

// Headers as nghttp2 takes them. It borrows the text.
class HeaderBlock {
 public:
  void Add(std::string_view name, std::string_view value);
  void Add(const Headers& headers);
  // For text that outlives its stream, and so need not be copied.
  void AddConstant(std::string_view name, std::string_view value);
  void AddConstant(const Headers& headers);

  const nghttp2_nv* data() const { return fields_.data(); }
  size_t size() const { return fields_.size(); }

 private:
  absl::InlinedVector<nghttp2_nv, 12> fields_;
};

// What both ends of an HTTP/2 connection do alike: drive nghttp2, pass its events on to the
// streams, and grant the peer room to send as the streams' readers keep up. Owner and threads: as
// for Codec. Other threads reach a stream by posting to the loop.
class Http2Session : public Codec {
 public:
  // What a peer may send on one stream beyond what has been read.
  static constexpr int32_t kStreamWindow = 256 * 1024;
  // What it may send before it is asked for more, while its connection is short of memory.
  static constexpr int32_t kNarrowWindow = 16 * 1024;
  static constexpr uint32_t kMaxStreams = 1024;
  // Each open stream has a few frames waiting at most. The rest are for streams that have closed.
  static constexpr size_t kMostQueuedFrames = size_t{8} * kMaxStreams;
  // Once unfinished messages hold this much, they are let in one at a time.
  static constexpr size_t kMaxAssembling = 32 << 20;
  // Frames that cost us work and carry no call: pings, settings, and resets beyond one for a
  // stream.
  static constexpr double kIdleFrameBurst = 10'000;
  static constexpr double kIdleFramesPerSecond = 2'000;
  // A setting of our own, by which Tandem peers know each other: the resets a second that are
  // allowed.
  static constexpr int32_t kResetRateSetting = 0xF7A0;
  static constexpr uint32_t kAnyResetRate = 1'000'000'000;

  ~Http2Session() override;

  void OnOpen(Connection& connection) override;
  absl::Status Decode(Connection& connection, std::string_view bytes,
                      std::vector<MessagePtr>& messages) final;
  absl::Status DecodeEnd() final { return absl::OkStatus(); }
  void SendHeartbeat(Connection& connection) final;
  void SendGoodbye(Connection& /*connection*/) override {}
  size_t AwaitedBytes() const final;
  void OnRoom() final;
  void OnWritten() final;
  void OnClosed() override;

  // For the streams.
  bool open() const { return session_ != nullptr; }
  nghttp2_session* raw() const { return session_; }
  Connection& connection() const { return *connection_; }
  // A client's settings come before its first request, but a server's may come after it.
  bool has_peer_settings() const { return has_peer_settings_; }
  bool peer_is_tandem() const { return peer_reset_rate_ > 0; }
  uint32_t peer_reset_rate() const { return peer_reset_rate_; }
  // Each stream's DATA comes from its Produce().
  static const nghttp2_data_provider& data_provider();
  void Adopt(int32_t id, std::shared_ptr<Http2Stream> stream);
  // Only from inside Decode().
  void Dispatch(MessagePtr message) { messages_->push_back(std::move(message)); }
  // Raises `sent` once the frames made so far have been written.
  void Report(const MessageInfo& message);
  // Writes what has been submitted, just before the loop next waits.
  void ScheduleSend();
  // Gives the peer back the window that the stream's data has used, if there is room for more.
  void Credit(Http2Stream& stream);
  // Says how much the stream holds of a message that is not yet whole.
  void SetAssembling(Http2Stream& stream, size_t bytes);
  // Says how much it holds of headers.
  void SetHeadBytes(Http2Stream& stream, size_t bytes);

 protected:
  explicit Http2Session(Side side);

  Http2Stream* Find(int32_t id) const;
  size_t stream_count() const { return streams_.size(); }
  // `visit` must not open or close a stream.
  void ForEachStream(absl::FunctionRef<void(Http2Stream&)> visit) const;

  virtual void OnNewStream(int32_t /*id*/) {}
  virtual void OnFewerStreams() {}
  // A frame for the connection as a whole.
  virtual void OnControl(const nghttp2_frame& /*frame*/) {}

 private:
  struct Callbacks;

  int OnFrame(const nghttp2_frame& frame);
  void OnFrameSent(const nghttp2_frame& frame);
  void OnData(int32_t id, std::string_view bytes);
  void OnStreamClosed(int32_t id, uint32_t code);
  bool MayAssemble(const Http2Stream& stream);
  bool AdmitIdleFrame();
  bool HasRoomForOutput() const;
  int SendData(int32_t id, std::string_view header, size_t size);
  void Send();
  void Recount();
  void AdjustInitialWindow();

  nghttp2_session* session_ = nullptr;  // null once the connection has closed
  Connection* connection_ = nullptr;
  absl::flat_hash_map<int32_t, std::shared_ptr<Http2Stream>> streams_;
  mutable Http2Stream* last_found_ = nullptr;  // nghttp2 calls back many times in a row for one
  std::vector<MessagePtr>* messages_ = nullptr;
  std::string output_;  // only inside Send()
  std::vector<MessageInfo> reports_;
  absl::Status fault_;  // why we are closing the connection
  uint32_t peer_reset_rate_ = 0;
  bool has_peer_settings_ = false;
  bool narrow_ = false;  // whether new streams get kNarrowWindow
  bool has_narrowed_ = false;
  bool send_scheduled_ = false;
  bool send_stalled_ = false;
  bool finished_ = false;  // whether a GOAWAY has left nothing to do

  double idle_frames_left_ = kIdleFrameBurst;
  Deadline idle_frames_counted_ = Clock::now();

  MemoryCharge memory_;
  size_t head_bytes_ = 0;
  size_t assembling_ = 0;
  int32_t priority_stream_ = 0;  // the one that may go on while messages are let in one at a time
  absl::flat_hash_set<int32_t> starved_;
};

}  // namespace tandem::triple
