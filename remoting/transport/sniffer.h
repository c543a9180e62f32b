#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "remoting/transport/codec.h"

namespace tandem {

// Stands for whichever codec the peer's first bytes call for.
// Owner and threads: as for Codec.
class Sniffer final : public Codec {
 public:
  // Returns null while it needs more bytes. It is given none if our side has to speak first.
  using Choose = std::function<std::unique_ptr<Codec>(std::string_view first_bytes)>;

  explicit Sniffer(Choose choose) : choose_(std::move(choose)) {}

  absl::Status Decode(Connection& connection, std::string_view bytes,
                      std::vector<MessagePtr>& messages) override;
  absl::Status DecodeEnd() override { return codec_ ? codec_->DecodeEnd() : absl::OkStatus(); }
  void SendHeartbeat(Connection& connection) override;
  void SendGoodbye(Connection& connection) override;
  bool MindsSilence() const override { return !codec_ || codec_->MindsSilence(); }
  bool MayPauseReading() const override { return !codec_ || codec_->MayPauseReading(); }
  void OnWritten() override {
    if (codec_) codec_->OnWritten();
  }
  void OnClosed() override {
    if (codec_) codec_->OnClosed();
  }

 private:
  bool TryToChoose(Connection& connection, std::string_view first_bytes);

  Choose choose_;
  std::unique_ptr<Codec> codec_;
  std::string undecided_;
  bool owes_goodbye_ = false;
};

}  // namespace tandem
