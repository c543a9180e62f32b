#pragma once

#include <memory>
#include <optional>
#include <string>

#include "protocol/dubbo/body.h"
#include "protocol/dubbo/call_form.h"
#include "protocol/dubbo/frame.h"
#include "protocol/dubbo/serializations.h"
#include "protocol/service/export_table.h"
#include "protocol/service/served_call.h"
#include "remoting/transport/connection.h"

namespace tandem::dubbo {

// One request, from its frame to its reply. The I/O thread reads just enough of it to choose a
// pool; a worker parses it, runs the service and serializes the reply.
// Owner: its task and its Completion, as ServedCall describes.
class InboundCall final : public Message, public ServedCall {
 public:
  // On the I/O thread. Null if the request could be answered there: with an error, or as `$echo`.
  static MessagePtr Accept(Connection& connection, const ExportTable& exports,
                           const Serializations& serializations, const FrameHeader& header,
                           std::optional<Bytes> body);

  const std::shared_ptr<Executor>& executor() const override { return route_->executor; }
  void Run() noexcept override;
  void Refuse(const absl::Status& why) noexcept override;
  void Finish() noexcept override { Release(); }

 private:
  InboundCall(Connection& connection, const FrameHeader& header,
              const Serialization& serialization);

  absl::Status FindPool(const ExportTable& exports);
  absl::Status ChooseByAttachments();
  absl::Status Echo();
  absl::Status ChooseForm();
  absl::Status Parse();

  void Answer(const absl::Status& status) override;
  void Reply(const absl::Status& status,
             absl::FunctionRef<absl::Status(ObjectWriter&)> write_outcome);
  void Reject(const absl::Status& why);
  void Fail(ReplyStatus status, const absl::Status& why);
  void Publish() override;

  const std::shared_ptr<Connection> connection_;
  const FrameHeader header_;
  const Serialization& serialization_;
  Bytes body_;

  std::unique_ptr<ObjectReader> reader_;  // stands at the arguments until Parse()
  RequestHead head_;
  size_t arguments_at_ = 0;
  int argument_count_ = 0;
  std::optional<GenericTarget> generic_;
  CallForm form_;

  std::shared_ptr<const Namesakes> namesakes_;
  const Endpoint* endpoint_ = nullptr;  // null while several could be meant
  const Route* route_ = nullptr;

  std::string reply_frame_;
};

}  // namespace tandem::dubbo
