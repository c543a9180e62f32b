#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "spi/base/buffer.h"

namespace tandem::dubbo {

// The status byte of a reply. kOk also carries an exception that the service threw.
enum class ReplyStatus : uint8_t {
  kNone = 0,
  kOk = 20,
  kTooLarge = 25,
  kClientTimeout = 30,
  kServerTimeout = 31,
  kChannelInactive = 35,
  kBadRequest = 40,
  kBadResponse = 50,
  kServiceNotFound = 60,
  kServiceError = 70,
  kPoolExhausted = 100,
};

// The 16 bytes before each body.
struct FrameHeader {
  static constexpr size_t kSize = 16;

  // Room for a header, to which the body is then appended.
  static void BeginFrame(std::string& frame, size_t expected_body);
  // Fills in that room. The length is the frame's own, whatever `body_size` says.
  void EndFrame(std::string& frame) const;

  // The header of this request's reply.
  FrameHeader Reply(ReplyStatus reply_status) const {
    return {.is_event = is_event, .serialization = serialization, .status = reply_status, .id = id};
  }

  bool is_request = false;
  bool two_way = false;
  bool is_event = false;
  uint8_t serialization = 0;
  ReplyStatus status = ReplyStatus::kNone;
  uint64_t id = 0;
  size_t body_size = 0;
};

// Cuts a stream of bytes into frames. Memory follows the bytes that have come, not the length that
// a header claims, and a body over the limit is passed over without being kept.
class FrameReader {
 public:
  // `body` is null for a frame over the limit, which is reported as soon as its header is whole.
  using OnFrame = absl::FunctionRef<void(const FrameHeader& header, std::optional<Buffer>&& body)>;

  // An error means that the stream is not dubbo://, and cannot be read further.
  absl::Status Feed(std::string_view bytes, size_t payload_limit, OnFrame on_frame);

  // Whether `bytes` would be the reply `id`, whole and alone.
  bool IsReply(std::string_view bytes, uint64_t id) const;

  // The memory of the frame that is not yet whole.
  size_t buffered_bytes() const { return body_.capacity(); }
  void DropBuffer() { body_ = {}; }

  // Where the next bytes of that frame belong.
  std::span<char> room() { return body_.room(); }

  // An error if the stream may not end here.
  absl::Status End() const;

 private:
  absl::Status FeedHeader(std::string_view& bytes);

  std::array<char, FrameHeader::kSize> header_bytes_;
  uint8_t header_fill_ = 0;
  uint32_t body_left_ = 0;
  Buffer body_;
};

}  // namespace tandem::dubbo
