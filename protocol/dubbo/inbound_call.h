#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "protocol/dubbo/disconnect_signal.h"
#include "protocol/dubbo/frame.h"
#include "protocol/dubbo/routing.h"
#include "protocol/dubbo/serializations.h"
#include "protocol/service/served_call.h"
#include "remoting/transport/connection.h"

namespace tandem::dubbo {

// A dubbo:// request, from its frame to the frame that answers it. The I/O thread reads just enough
// to choose a pool. A worker parses the rest, runs the service and serializes the reply.
// Owner: as for ServedCall.
class InboundCall final : public ServedCall {
 public:
  // On the I/O thread. Null if the request could be answered there: with an error, or as `$echo`.
  // `batch` has the earlier requests of the same read, and those with one head are routed together.
  static MessagePtr Accept(Connection& connection, const ExportTable& exports,
                           const Serializations& serializations, const FrameHeader& header,
                           std::optional<Buffer>&& body, std::span<const MessagePtr> batch);

  const std::stop_token& cancellation() const override;
  std::stop_token stopping() const override { return connection_->context()->stopping(); }
  Deadline RequestDeadline() noexcept override;
  Attachments RequestAttachments() noexcept override;

 private:
  InboundCall(Connection& connection, const FrameHeader& header,
              const Serialization& serialization);

  RequestRouter router() { return {serialization_, body_.view(), target_, shape_}; }
  std::string_view arguments() const { return body_.view().substr(shape_.head_size); }

  absl::Status FindRoute(const ExportTable& exports, std::span<const MessagePtr> batch);
  absl::Status Echo();

  absl::Status Parse() override;
  absl::Status ReadBody(ParseBudget& budget);
  absl::Status ReadAhead(Attachments* others,
                         absl::FunctionRef<absl::Status(const RequestContext&)> use);
  void ReadContextEarly();
  absl::Status ChooseForm();

  absl::StatusCode Answer(const absl::Status& status) override;
  absl::StatusCode Reply(const absl::Status& status,
                         absl::FunctionRef<absl::Status(ObjectWriter&)> write_outcome);
  void AnswerRefusal(Refusal reason, const absl::Status& why) override;
  absl::StatusCode Fail(ReplyStatus status, const absl::Status& why);
  void Publish() override;

  const std::shared_ptr<Connection> connection_;
  MemoryCharge memory_;
  const Serialization& serialization_;
  const FrameHeader header_;
  Buffer body_;
  RequestShape shape_;
  CallForm form_ = CallForm::kProtobuf;
  std::unique_ptr<ObjectReader> reader_;  // may own the text of `peer_application_`
  Buffer application_;                    // or this does, where that has gone
  std::string reply_frame_;
  mutable DisconnectSignal disconnect_;
  bool has_context_ = false;  // whether the attachments have been read, or tried
};

}  // namespace tandem::dubbo
