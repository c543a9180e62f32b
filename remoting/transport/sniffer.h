#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "remoting/transport/codec.h"

namespace tandem {

// Gives its place to whichever codec the peer's first bytes call for.
// Owner and threads: as for Codec.
class Sniffer final : public Codec {
 public:
  // Returns null while it needs more bytes. It is given none if our side has to speak first.
  using Choose = std::function<std::unique_ptr<Codec>(std::string_view first_bytes)>;

  explicit Sniffer(Choose choose) : choose_(std::move(choose)) {}

  absl::Status Decode(Connection& connection, std::string_view bytes,
                      std::vector<MessagePtr>& messages) override;
  absl::Status DecodeEnd() override { return absl::OkStatus(); }
  void SendHeartbeat(Connection& connection) override;
  void SendGoodbye(Connection& connection) override;

 private:
  // Returns this object, which the connection no longer owns, or null if it is too early.
  std::unique_ptr<Codec> SwitchCodec(Connection& connection, std::string_view first_bytes);

  const Choose choose_;
  std::string undecided_;
  bool owes_goodbye_ = false;
};

}  // namespace tandem
