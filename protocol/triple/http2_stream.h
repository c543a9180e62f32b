#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "protocol/call/call_stream.h"
#include "protocol/triple/framing.h"
#include "protocol/triple/http2_session.h"
#include "remoting/transport/channel_context.h"

namespace tandem::triple {

// What both ends of one call's HTTP/2 stream do alike: move messages between nghttp2 and the call.
// Owner: shared by the session while the stream is open, by the call, and by work posted to the
// loop. Threads: the loop's, except for the methods of Wire.
class Http2Stream : public CallStream::Wire, public std::enable_shared_from_this<Http2Stream> {
 public:
  virtual ~Http2Stream() = default;

  absl::StatusOr<std::string> Encode(const google::protobuf::Message& message,
                                     bool compress) const final;
  absl::StatusOr<bool> Decode(std::string_view& messages,
                              google::protobuf::Message& message) const override;
  void Wake() final;

  int32_t id() const { return id_; }

 protected:
  Http2Stream(std::shared_ptr<EventLoop> loop, std::shared_ptr<ChannelContext> context)
      : loop_(std::move(loop)), context_(std::move(context)) {}

  // Null before the stream opens and after it closes.
  Http2Session* session() const { return session_; }
  size_t payload() const { return context_->settings().payload; }

  // Adds to the messages that have come. With `input`, those that are whole move on to it; without,
  // there may be only one.
  absl::Status Receive(std::string_view bytes, CallStream* input);
  // What has come, if it is just one message.
  absl::StatusOr<std::string> TakeOnlyMessage();
  void DropInput();

  void Queue(std::string bytes);
  size_t unsent() const { return output_.size() - sent_; }
  // Makes nghttp2 ask for DATA again.
  void ResumeOutput();
  void Reset(uint32_t code);
  // Tells the connection what `output_` has come to.
  void Recount();

  virtual void OnHeader(std::string_view name, std::string_view value) = 0;
  virtual void OnHeadersEnd(bool last) = 0;
  virtual void OnData(std::string_view bytes) = 0;
  virtual void OnInputEnd() = 0;
  virtual void OnFrameSent(bool last) = 0;
  // `code` is null if the whole connection was lost.
  virtual void OnClose(std::optional<uint32_t> code) = 0;
  virtual void OnWake() = 0;
  // Queues more if there is any, and returns whether that is the last.
  virtual bool Refill() = 0;
  // The last of it is going. Returns whether trailers follow.
  virtual bool SubmitTrailers() { return false; }
  // Whether no call can begin until the peer has sent more.
  virtual bool AwaitsRequest() const { return false; }
  // Whether the peer gets its window back.
  virtual bool WantsInput() const { return messages_ == nullptr || messages_->wants_input(); }

  const std::shared_ptr<EventLoop> loop_;
  const std::shared_ptr<ChannelContext> context_;
  std::shared_ptr<CallStream> messages_;      // of a streaming call, until the stream closes
  bool may_compress_ = false;                 // set before any message is encoded
  std::shared_ptr<const Wrapping> wrapping_;  // likewise; null for protobuf
  Deframer input_;
  std::string output_;
  size_t sent_ = 0;
  // While this is set, `output_` keeps what has been sent, so that it can be sent again.
  bool keeps_output_ = false;

 private:
  friend class Http2Session;

  void Open(Http2Session& session, int32_t id);
  void Close(std::optional<uint32_t> code);
  // Says how many bytes the next DATA frame has, which TakeOutput() then adds to it.
  ssize_t Produce(size_t most, uint32_t& flags);
  void TakeOutput(size_t size, std::string& frames);

  Http2Session* session_ = nullptr;
  int32_t id_ = 0;
  size_t window_used_ = 0;
  size_t assembling_ = 0;
  size_t head_bytes_ = 0;
  MemoryCharge output_memory_;
  size_t held_ = 0;  // as last told to the connection
};

}  // namespace tandem::triple
