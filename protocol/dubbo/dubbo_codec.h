#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/dubbo/frame.h"
#include "protocol/dubbo/serializations.h"
#include "remoting/transport/codec.h"
#include "remoting/transport/memory_budget.h"

namespace tandem::dubbo {

// What both ends of a dubbo:// connection do alike: framing, heartbeats and the read-only event.
// Owner and threads: as for Codec.
class DubboCodec : public Codec {
 public:
  absl::Status Decode(Connection& connection, std::string_view bytes,
                      std::vector<MessagePtr>& messages) final;
  absl::Status DecodeEnd() final { return reader_.End(); }
  std::span<char> MessageRoom() final { return reader_.room(); }
  bool IsReply(std::string_view bytes, uint64_t id) const final {
    return reader_.IsReply(bytes, id);
  }
  void SendHeartbeat(Connection& connection) final;
  void SendGoodbye(Connection& connection) final;
  size_t AwaitedBytes() const final { return reader_.buffered_bytes(); }
  void OnOpen(Connection& connection) final;
  void OnClosed() final;

 protected:
  explicit DubboCodec(std::shared_ptr<const Serializations> serializations)
      : serializations_(std::move(serializations)) {}

  // A request or a reply. `body` is null if it was over `payload`. The result is null if nothing
  // is left to do for it. `earlier` are the results for the same read.
  virtual MessagePtr OnMessage(Connection& connection, const FrameHeader& header,
                               std::optional<Buffer>&& body,
                               std::span<const MessagePtr> earlier) = 0;
  // The peer is about to stop.
  virtual void OnReadOnly(Connection& /*connection*/) {}

  const Serializations& serializations() const { return *serializations_; }

 private:
  void OnEvent(Connection& connection, const FrameHeader& header, std::string_view body);
  void SendEvent(Connection& connection, bool two_way,
                 absl::FunctionRef<void(ObjectWriter&)> write);

  const std::shared_ptr<const Serializations> serializations_;
  FrameReader reader_;
  MemoryCharge memory_;
};

}  // namespace tandem::dubbo
