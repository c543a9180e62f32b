#include "protocol/dubbo/frame.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/escaping.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {
namespace {

constexpr std::string_view kMagic = "\xDA\xBB";
constexpr uint8_t kRequestBit = 0x80;
constexpr uint8_t kTwoWayBit = 0x40;
constexpr uint8_t kEventBit = 0x20;
constexpr uint8_t kSerializationMask = 0x1F;
constexpr size_t kFlagsOffset = 2;
constexpr size_t kStatusOffset = 3;
constexpr size_t kIdOffset = 4;
constexpr size_t kLengthOffset = 12;

template <class Integer>
Integer Load(const char* bytes) {
  Integer value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

template <class Integer>
void Store(char* bytes, Integer value) {
  std::memcpy(bytes, &value, sizeof(value));
}

FrameHeader ParseHeader(const char* bytes) {
  const auto flags = static_cast<uint8_t>(bytes[kFlagsOffset]);
  return {.is_request = (flags & kRequestBit) != 0,
          .two_way = (flags & kTwoWayBit) != 0,
          .is_event = (flags & kEventBit) != 0,
          .serialization = static_cast<uint8_t>(flags & kSerializationMask),
          .status = static_cast<ReplyStatus>(bytes[kStatusOffset]),
          .id = be64toh(Load<uint64_t>(bytes + kIdOffset)),
          .body_size = be32toh(Load<uint32_t>(bytes + kLengthOffset))};
}

// The header of the frame that `bytes` start with, if they have all of its body too.
std::optional<FrameHeader> WholeFrame(std::string_view bytes) {
  if (bytes.size() < FrameHeader::kSize ||
      Load<uint16_t>(bytes.data()) != Load<uint16_t>(kMagic.data())) {
    return std::nullopt;
  }
  const FrameHeader header = ParseHeader(bytes.data());
  if (header.body_size > bytes.size() - FrameHeader::kSize) return std::nullopt;
  return header;
}

}  // namespace

void FrameHeader::BeginFrame(std::string& frame, size_t expected_body) {
  frame.clear();
  ReuseSpareString(frame);
  if (frame.capacity() < kSize + expected_body) frame.reserve(kSize + expected_body);
  static constexpr std::array<char, kSize> kBlank{};
  frame.append(kBlank.data(), kSize);
}

void FrameHeader::EndFrame(std::string& frame) const {
  kMagic.copy(frame.data(), kMagic.size());
  frame[kFlagsOffset] =
      static_cast<char>((is_request ? kRequestBit : 0) | (two_way ? kTwoWayBit : 0) |
                        (is_event ? kEventBit : 0) | serialization);
  frame[kStatusOffset] = static_cast<char>(status);
  Store<uint64_t>(&frame[kIdOffset], htobe64(id));
  Store<uint32_t>(&frame[kLengthOffset], htobe32(frame.size() - kSize));
}

absl::Status FrameReader::Feed(std::string_view bytes, size_t payload_limit, OnFrame on_frame) {
  while (!bytes.empty()) {
    if (const auto whole = header_fill_ == 0 ? WholeFrame(bytes) : std::nullopt;
        whole && whole->body_size <= payload_limit) {
      on_frame(*whole,
               std::make_optional<Buffer>(bytes.substr(FrameHeader::kSize, whole->body_size)));
      bytes.remove_prefix(FrameHeader::kSize + whole->body_size);
      continue;
    }
    const bool begins = header_fill_ < FrameHeader::kSize;
    if (begins) TANDEM_RETURN_IF_ERROR(FeedHeader(bytes));
    if (header_fill_ < FrameHeader::kSize) break;
    const FrameHeader header = ParseHeader(header_bytes_.data());
    const bool skipping = header.body_size > payload_limit;
    if (begins && skipping) on_frame(header, std::nullopt);
    const std::string_view part = bytes.substr(0, body_left_);
    bytes.remove_prefix(part.size());
    body_left_ -= part.size();
    if (!skipping) {
      body_.ReserveTowards(header.body_size, part.size());
      body_.Append(part);
    }
    if (body_left_ > 0) break;
    header_fill_ = 0;
    if (!skipping) on_frame(header, std::exchange(body_, {}));
  }
  return absl::OkStatus();
}

bool FrameReader::IsReply(std::string_view bytes, uint64_t id) const {
  const std::optional<FrameHeader> whole = WholeFrame(bytes);
  return header_fill_ == 0 && whole && !whole->is_request && !whole->is_event && whole->id == id &&
         bytes.size() == FrameHeader::kSize + whole->body_size;
}

absl::Status FrameReader::FeedHeader(std::string_view& bytes) {
  const size_t taken = bytes.copy(&header_bytes_[header_fill_], FrameHeader::kSize - header_fill_);
  bytes.remove_prefix(taken);
  header_fill_ += taken;
  const std::string_view start(header_bytes_.data(), std::min<size_t>(header_fill_, kMagic.size()));
  if (!kMagic.starts_with(start)) {
    return absl::InvalidArgumentError(
        Cat("the peer does not speak dubbo://: a frame starts with 0x",
            absl::BytesToHexString(AbslView(start)), " instead of the magic 0xdabb"));
  }
  if (header_fill_ < FrameHeader::kSize) return absl::OkStatus();

  body_left_ = ParseHeader(header_bytes_.data()).body_size;
  if (body_left_ > std::numeric_limits<int32_t>::max()) {
    return absl::InvalidArgumentError(
        Cat("a frame claims ", body_left_, " bytes, which is more than dubbo:// can carry"));
  }
  return absl::OkStatus();
}

absl::Status FrameReader::End() const {
  if (header_fill_ == 0) return absl::OkStatus();
  return absl::DataLossError(
      header_fill_ < FrameHeader::kSize
          ? std::string("the peer closed the connection inside a frame's header")
          : Cat("the peer closed the connection ", body_left_, " bytes before the end of a frame"));
}

}  // namespace tandem::dubbo
