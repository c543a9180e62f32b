#include "remoting/transport/sniffer.h"

#include <utility>

#include "remoting/transport/connection.h"

namespace tandem {

std::unique_ptr<Codec> Sniffer::SwitchCodec(Connection& connection, std::string_view first_bytes) {
  std::unique_ptr<Codec> chosen = choose_(first_bytes);
  if (chosen == nullptr) return nullptr;
  std::unique_ptr<Codec> self = connection.ReplaceCodec(std::move(chosen));
  connection.codec().OnOpen(connection);
  if (owes_goodbye_) connection.codec().SendGoodbye(connection);
  return self;
}

absl::Status Sniffer::Decode(Connection& connection, std::string_view bytes,
                             std::vector<MessagePtr>& messages) {
  if (!undecided_.empty()) bytes = undecided_.append(bytes);
  if (const auto self = SwitchCodec(connection, bytes)) {
    return connection.codec().Decode(connection, bytes, messages);
  }
  if (undecided_.empty()) undecided_ = bytes;
  return absl::OkStatus();
}

void Sniffer::SendHeartbeat(Connection& connection) {
  if (const auto self = SwitchCodec(connection, undecided_)) {
    connection.codec().SendHeartbeat(connection);
  }
}

void Sniffer::SendGoodbye(Connection& connection) {
  owes_goodbye_ = true;
  SwitchCodec(connection, undecided_);
}

}  // namespace tandem
