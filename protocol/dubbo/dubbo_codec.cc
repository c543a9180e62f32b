#include "protocol/dubbo/dubbo_codec.h"

#include "remoting/transport/connection.h"

namespace tandem::dubbo {
namespace {

constexpr std::string_view kReadOnly = "R";
// No event that Dubbo defines is longer.
constexpr size_t kLongestEvent = 64;

}  // namespace

void DubboCodec::OnOpen(Connection& connection) {
  memory_ = MemoryCharge(connection.back_pressure().input());
}

void DubboCodec::OnClosed() {
  reader_.DropBuffer();
  memory_.Set(0);
}

absl::Status DubboCodec::Decode(Connection& connection, std::string_view bytes,
                                std::vector<MessagePtr>& messages) {
  absl::Status fed = reader_.Feed(
      bytes, connection.settings().payload,
      [&](const FrameHeader& header, std::optional<Buffer>&& body) {
        if (header.is_event) {
          if (body) OnEvent(connection, header, body->view());
        } else if (MessagePtr message = OnMessage(connection, header, std::move(body), messages)) {
          messages.push_back(std::move(message));
        }
      });
  memory_.Set(reader_.buffered_bytes());
  connection.back_pressure().SetUnfinished(memory_.bytes());
  return fed;
}

// The event that makes a connection writable again needs nothing: by then the consumer has made a
// new one. A heartbeat's reply has done its work by arriving.
void DubboCodec::OnEvent(Connection& connection, const FrameHeader& header, std::string_view body) {
  if (!header.is_request || body.size() > kLongestEvent) return;
  if (header.two_way) {
    if (connection.congested()) return;  // Whatever is waiting will do as a sign of life.
    std::string frame;
    FrameHeader::BeginFrame(frame, body.size());
    frame += body;
    header.Reply(ReplyStatus::kOk).EndFrame(frame);
    connection.Send(std::move(frame), std::nullopt);
  } else if (const Serialization* serialization = serializations_->Find(header.serialization)) {
    if (serialization->NewReader(body)->ReadString().value_or("") == kReadOnly)
      OnReadOnly(connection);
  }
}

void DubboCodec::SendHeartbeat(Connection& connection) {
  SendEvent(connection, /*two_way=*/true, [](ObjectWriter& writer) { writer.WriteNull(); });
}

void DubboCodec::SendGoodbye(Connection& connection) {
  SendEvent(connection, /*two_way=*/false,
            [](ObjectWriter& writer) { writer.WriteString(kReadOnly); });
}

// Events go in hessian2, which every peer reads, with the id 0, which no call has.
void DubboCodec::SendEvent(Connection& connection, bool two_way,
                           absl::FunctionRef<void(ObjectWriter&)> write) {
  std::string frame;
  FrameHeader::BeginFrame(frame, 0);
  write(*serializations_->hessian2().NewWriter(frame));
  FrameHeader{
      .is_request = true, .two_way = two_way, .is_event = true, .serialization = kHessian2Id}
      .EndFrame(frame);
  connection.Send(std::move(frame), std::nullopt);
}

}  // namespace tandem::dubbo
