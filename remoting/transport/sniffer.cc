#include "remoting/transport/sniffer.h"

#include <utility>

namespace tandem {

bool Sniffer::TryToChoose(Connection& connection, std::string_view first_bytes) {
  if (codec_) return true;
  codec_ = choose_(first_bytes);
  if (!codec_) return false;
  choose_ = nullptr;
  codec_->OnOpen(connection);
  if (owes_goodbye_) codec_->SendGoodbye(connection);
  return true;
}

absl::Status Sniffer::Decode(Connection& connection, std::string_view bytes,
                             std::vector<MessagePtr>& messages) {
  std::string joined;
  if (!undecided_.empty()) bytes = joined = std::exchange(undecided_, {}).append(bytes);
  if (TryToChoose(connection, bytes)) return codec_->Decode(connection, bytes, messages);
  undecided_ = bytes;
  return absl::OkStatus();
}

void Sniffer::SendHeartbeat(Connection& connection) {
  if (TryToChoose(connection, undecided_)) codec_->SendHeartbeat(connection);
}

void Sniffer::SendGoodbye(Connection& connection) {
  if (TryToChoose(connection, undecided_)) return codec_->SendGoodbye(connection);
  owes_goodbye_ = true;
}

}  // namespace tandem
