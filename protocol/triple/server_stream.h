#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "protocol/triple/builtin.h"
#include "protocol/triple/http2_stream.h"
#include "protocol/triple/inbound_call.h"
#include "protocol/triple/server_session.h"

namespace tandem::triple {

// A provider's end of one call over HTTP/2: gathers the request, hands it to the dispatcher, and
// writes what the call answers. If the caller leaves or its time is up, it cancels the call:
// a Java consumer does not say when it has given up.
// Owner and threads: as for Http2Stream.
class ServerStream final : public Http2Stream, public ReplyPath, private EventLoop::Alarm {
 public:
  explicit ServerStream(ServerSession& session);

  void Respond(Response response) override;
  absl::StatusOr<bool> Decode(std::string_view& messages,
                              google::protobuf::Message& message) const override;
  void Resume(Task task) override;
  bool output_backlogged() const override;
  bool HasMemory() const override;

  // Called twenty times over the time that a stop is given. Ends a streaming call that is idle.
  void NoteStopTick();

 private:
  void OnHeader(std::string_view name, std::string_view value) override;
  void OnHeadersEnd(bool last) override;
  void OnData(std::string_view bytes) override;
  void OnInputEnd() override;
  void OnFrameSent(bool last) override;
  void OnClose(std::optional<uint32_t> code) override;
  void OnWake() override;
  void OnAlarm() override;
  bool AwaitsRequest() const override { return !dispatched_ && !response_; }
  bool Refill() override;
  bool SubmitTrailers() override;

  std::shared_ptr<ServerStream> self() {
    return std::static_pointer_cast<ServerStream>(shared_from_this());
  }
  void BeginCall();
  bool ResolveByMessage(std::string_view bytes);
  void Dispatch(std::string body);
  void Refuse(std::string_view why);
  void ServeBuiltin(std::string_view body);
  void Cancel(const absl::Status& why);
  void Interrupt(const absl::Status& why);
  void Fail(const absl::Status& why);
  void Conclude(Response response);
  void DropRequest();
  void PullMessages();
  void SubmitHeaders(const Headers& headers);
  void AddStatus(HeaderBlock& block, std::string& code) const;

  ServerSession& server_;
  const std::shared_ptr<Connection> connection_;  // owns `server_`
  RequestHead head_;
  Target target_;                       // until the call has it
  std::shared_ptr<Executor> executor_;  // set before the call is dispatched
  // These three too, for whoever reads a stream of requests.
  std::shared_ptr<const MessageLayout> request_layout_;
  bool suspects_wrapper_ = false;
  mutable MemoryCharge last_request_;
  std::shared_ptr<BuiltinStream> builtin_stream_;
  std::string json_;
  Deadline deadline_ = kNever;
  std::stop_source cancellation_;
  Response posted_;  // on its way from Respond() to the loop
  std::optional<Response> response_;
  size_t reply_bytes_ = 0;
  int idle_ticks_ = 0;
  bool has_head_ = false;
  bool dispatched_ = false;
  bool builtin_ = false;
  bool streams_requests_ = false;
  bool streams_replies_ = false;
  bool streaming_ = false;  // whether a streaming call was dispatched
  bool sent_headers_ = false;
};

}  // namespace tandem::triple
