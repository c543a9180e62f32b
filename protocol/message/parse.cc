#include "protocol/message/parse.h"

#include <limits>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "protocol/message/parse_budget.h"
#include "spi/base/recycler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/log/protobuf_log.h"

namespace tandem {
namespace {

using google::protobuf::Message;
using google::protobuf::io::CodedInputStream;

// Protobuf counts bytes in an int.
constexpr size_t kMaxMessageSize = std::numeric_limits<int>::max();

// Lets protobuf parse chunks where they lie.
class ChunkInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit ChunkInput(std::span<const std::string_view> chunks) : chunks_(chunks) {}

  bool Next(const void** data, int* size) override {
    if (offset_ == current_.size()) {
      if (chunks_.empty()) return false;
      passed_ += current_.size();
      current_ = chunks_.front();
      chunks_ = chunks_.subspan(1);
      offset_ = 0;
    }
    *data = current_.data() + offset_;
    *size = static_cast<int>(current_.size() - offset_);
    offset_ = current_.size();
    return true;
  }
  void BackUp(int count) override { offset_ -= static_cast<size_t>(count); }
  bool Skip(int count) override {
    const void* data = nullptr;
    for (int size = 0; count > 0; count -= size) {
      if (!Next(&data, &size)) return false;
    }
    BackUp(-count);
    return true;
  }
  int64_t ByteCount() const override { return static_cast<int64_t>(passed_ + offset_); }

 private:
  std::span<const std::string_view> chunks_;  // those after `current_`
  std::string_view current_;
  size_t offset_ = 0;  // in `current_`
  size_t passed_ = 0;  // the bytes before `current_`
};

absl::Status NotValid(size_t size, const Message& message) {
  return absl::InvalidArgumentError(
      Cat("the ", size, " bytes are not a valid ", message.GetTypeName()));
}

}  // namespace

absl::Status CheckRequiredFields(const Message& message) {
  if (message.IsInitialized()) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat(message.GetTypeName(), " lacks required fields: ",
                                        Quote(message.InitializationErrorString())));
}

absl::Status CheckSize(const Message& message, size_t size) {
  if (size <= kMaxMessageSize) return absl::OkStatus();
  return absl::InvalidArgumentError(
      Cat(message.GetTypeName(), " of ", size, " bytes is over protobuf's limit of 2 GiB"));
}

absl::Status ParseMessage(std::span<const std::string_view> chunks, Message& message) {
  size_t size = 0;
  for (const std::string_view chunk : chunks) size += chunk.size();
  TANDEM_RETURN_IF_ERROR(CheckSize(message, size));
  absl::Status afforded = ParseBudget::SpendOnMessage(chunks);
  if (absl::IsResourceExhausted(afforded)) return afforded;

  const ProtobufLogScope log_scope;
  // The partial forms leave the check of required fields to us, and so do not log it.
  const auto parse = [&] {
    if (chunks.size() == 1) {
      return message.ParsePartialFromArray(chunks.front().data(), static_cast<int>(size));
    }
    ChunkInput stream(chunks);
    return message.ParsePartialFromBoundedZeroCopyStream(&stream, static_cast<int>(size));
  };
  if (!afforded.ok() || !parse()) return NotValid(size, message);
  ExpectMessagesOf(size);
  return CheckRequiredFields(message);
}

absl::Status ParseOwnMessage(std::string_view bytes, Message& message, int max_depth) {
  TANDEM_RETURN_IF_ERROR(CheckSize(message, bytes.size()));
  const ProtobufLogScope log_scope;
  CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                         static_cast<int>(bytes.size()));
  input.SetRecursionLimit(max_depth);
  const bool parsed = message.ParsePartialFromCodedStream(&input) && input.ConsumedEntireMessage();
  return parsed ? absl::OkStatus() : NotValid(bytes.size(), message);
}

}  // namespace tandem
