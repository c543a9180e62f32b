#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "protocol/call/call_stream.h"
#include "protocol/service/served_call.h"
#include "protocol/triple/framing.h"
#include "protocol/triple/request.h"
#include "remoting/transport/codec.h"
#include "remoting/transport/connection.h"

namespace tandem::triple {

// The way back to a caller: a stream of HTTP/2, or a connection of HTTP/1.
class ReplyPath {
 public:
  // Any thread, once. The caller may have gone, or have been told that its time is up.
  virtual void Respond(Response response) = 0;

 protected:
  ~ReplyPath() = default;
};

// One gRPC or JSON request, from its last byte (or its headers, if the requests stream) to its
// response. A worker parses it, runs the service and serializes the reply.
// Owner: its task and its Completion, as ServedCall describes.
class InboundCall final : public ServedCall {
 public:
  struct Parts {
    std::shared_ptr<Connection> connection;
    std::shared_ptr<ReplyPath> path;
    uint64_t id = 0;
    std::shared_ptr<const RequestHead> head;
    Attachments attachments;
    Target target;
    std::string body;                    // one gRPC message, or JSON; empty if the requests stream
    const Wrapping* wrapping = nullptr;  // which `path` keeps; null for protobuf and JSON
    std::shared_ptr<CallStream> messages;  // null for a unary call
    std::shared_ptr<CallStream::Wire> wire;
    Deadline deadline = kNever;
    std::stop_token cancellation;
  };

  static MessagePtr Create(Parts parts) { return MessagePtr(new InboundCall(std::move(parts))); }

  std::stop_token stopping() const override { return parts_.connection->context()->stopping(); }

 private:
  explicit InboundCall(Parts parts);

  absl::Status Parse() override;
  absl::Status ReadBody(std::string_view body, google::protobuf::Message& request);
  absl::StatusOr<std::string> SerializeReply();
  void AnswerError(const absl::Status& error, bool thrown);
  absl::StatusCode Answer(const absl::Status& status) override;
  void AnswerRefusal(Refusal reason, const absl::Status& why) override;
  void Publish() override;

  Parts parts_;
  MemoryCharge memory_;
  Response response_;
};

}  // namespace tandem::triple
