#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "protocol/call/guard.h"
#include "protocol/dubbo/body.h"
#include "protocol/dubbo/frame.h"
#include "protocol/dubbo/serializations.h"
#include "remoting/exchange/pending_calls.h"
#include "remoting/transport/connection.h"

namespace tandem::dubbo {

// A call that waits for its reply frame, and reads it on the thread where the call completes.
class OutboundCall : public PendingCall {
 public:
  bool SendOn(Connection& connection, const std::optional<MessageInfo>& sent) final {
    connection.Queue(std::move(frame), sent);
    return true;
  }

  // On the I/O thread. `body` is null if it was over `payload_limit`.
  void SetReply(const FrameHeader& header, std::optional<Buffer>&& body, size_t payload_limit,
                const Serializations& serializations) {
    info.bytes = FrameHeader::kSize + header.body_size;
    status_ = header.status;
    never_ran = status_ == ReplyStatus::kPoolExhausted || status_ == ReplyStatus::kServiceNotFound;
    // An error may come in another serialization than its request went in.
    serialization_ = serializations.Find(header.serialization);
    if (!body) {
      outcome = TooLarge("reply", header.body_size, "consumer", payload_limit);
    } else if (serialization_ == nullptr) {
      outcome = UnreadableReply(serializations.Unknown(header.serialization));
    } else {
      body_ = *std::move(body);
    }
  }

  std::string frame;  // The request, until it is sent.

 protected:
  // The outcome of the call, however it ended. `read_value` gets null for a null result.
  absl::Status Conclude(const MethodCodec* codec, Attachments& attachments,
                        absl::FunctionRef<absl::Status(ObjectReader*)> read_value) {
    if (outcome) return *std::move(outcome);
    absl::Status read = CatchAsStatus([&] {
      const std::unique_ptr<ObjectReader> reader = serialization_->NewReader(body_.view());
      return ReadReply(status_, *reader, codec, attachments,
                       [&](bool present) { return read_value(present ? reader.get() : nullptr); });
    });
    if (charge) body_ = {};  // It is large, and the callback may be slow.
    return read;
  }

 private:
  ReplyStatus status_ = ReplyStatus::kNone;
  const Serialization* serialization_ = nullptr;
  Buffer body_;
};

}  // namespace tandem::dubbo
