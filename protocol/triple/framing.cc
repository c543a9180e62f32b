#include "protocol/triple/framing.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/gzip_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "protocol/message/parse.h"
#include "protocol/message/parse_budget.h"
#include "protocol/triple/wrapper.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

namespace io = google::protobuf::io;

constexpr size_t kPrefixSize = 5;

// A buffer may be this many times the bytes that have come for it.
constexpr size_t kGrowth = 8;
// A stream may be held back at the end of its first window, and should then hold little more.
constexpr size_t kFirstWindow = 256 * 1024;

// For `size` bytes of `whole`. The last step is taken early, when there is little to copy.
size_t CapacityFor(size_t size, size_t whole) {
  if (size <= kFirstWindow && whole > 2 * kFirstWindow)
    return std::min(kFirstWindow, kGrowth * size);
  return kGrowth * size >= whole ? whole : std::min(kGrowth * size, whole / kGrowth);
}

size_t LengthIn(std::string_view prefix) {
  uint32_t length = 0;
  std::memcpy(&length, prefix.data() + 1, sizeof length);
  return be32toh(length);
}

absl::Status TooLarge(size_t size, const char* side, size_t payload) {
  return absl::ResourceExhaustedError(
      Cat("a message of ", size, " bytes exceeds the ", side, "'s payload=", payload));
}

// gzip ends with the length of what it holds.
uint32_t LengthAtEnd(std::string_view compressed) {
  uint32_t length = 0;
  if (compressed.size() >= sizeof length) {
    std::memcpy(&length, compressed.data() + compressed.size() - sizeof length, sizeof length);
  }
  return le32toh(length);
}

absl::StatusOr<std::string> Gunzip(std::string_view compressed, size_t payload) {
  io::ArrayInputStream source(compressed.data(), static_cast<int>(compressed.size()));
  io::GzipInputStream input(&source, io::GzipInputStream::GZIP);
  const size_t declared = std::min<size_t>(LengthAtEnd(compressed), payload);
  TANDEM_RETURN_IF_ERROR(ParseBudget::Spend(declared));
  const auto invalid = [] { return absl::InternalError("a compressed message is not valid gzip"); };
  std::string plain;
  plain.reserve(declared);
  const void* data = nullptr;
  for (int size = 0; input.Next(&data, &size);) {
    if (plain.size() + size > declared) {
      if (declared < payload) return invalid();
      return absl::ResourceExhaustedError(
          Cat("a compressed message of ", compressed.size(),
              " bytes expands past the receiver's payload=", payload));
    }
    plain.append(static_cast<const char*>(data), size);
  }
  // A stream that is cut short ends without an error, but not with its own length.
  if (input.ZlibErrorCode() < 0 || LengthAtEnd(compressed) != static_cast<uint32_t>(plain.size())) {
    return invalid();
  }
  return plain;
}

}  // namespace

absl::StatusOr<std::string> EncodeMessage(const internal::OutgoingMessage& message, bool compress,
                                          size_t payload) {
  TANDEM_ASSIGN_OR_RETURN(const size_t size, message.Measure());
  if (size > payload) return TooLarge(size, "sender", payload);
  compress = compress && size > 0;
  std::string frame(kPrefixSize + (compress ? 0 : size), '\0');
  if (compress) {
    io::StringOutputStream sink(&frame);
    io::GzipOutputStream gzip(&sink);
    io::CodedOutputStream output(&gzip);
    message.WriteTo(output);
  } else {
    message.WriteTo(frame.data() + kPrefixSize);
  }
  frame[0] = compress ? 1 : 0;
  const uint32_t length = htobe32(frame.size() - kPrefixSize);
  std::memcpy(&frame[1], &length, sizeof length);
  return frame;
}

absl::StatusOr<std::string> EncodeMessage(const internal::OutgoingMessage& message,
                                          const Wrapping* wrapping, bool compress, size_t payload) {
  if (wrapping == nullptr) return EncodeMessage(message, compress, payload);
  TANDEM_ASSIGN_OR_RETURN(const google::protobuf::Message* const whole, message.Message());
  TANDEM_ASSIGN_OR_RETURN(const builtin::Wrapper wrapper, wrapping->Wrap(*whole));
  return EncodeMessage(wrapper, compress, payload);
}

absl::StatusOr<bool> TakeMessage(std::string_view& messages, size_t payload,
                                 absl::FunctionRef<absl::Status(std::string_view content)> read) {
  const bool compressed = messages.front() != 0;
  std::string_view content = messages.substr(kPrefixSize, LengthIn(messages));
  messages.remove_prefix(kPrefixSize + content.size());
  if (content.size() > payload) return TooLarge(content.size(), "receiver", payload);
  std::string plain;
  if (compressed && !content.empty()) {  // Java marks an empty message too.
    TANDEM_ASSIGN_OR_RETURN(plain, Gunzip(content, payload));
    content = plain;
  }
  TANDEM_RETURN_IF_ERROR(read(content));
  return compressed;
}

absl::StatusOr<bool> DecodeMessage(std::string_view& messages, size_t payload,
                                   google::protobuf::Message& message, const Wrapping* wrapping,
                                   bool suspect) {
  return TakeMessage(messages, payload, [&](std::string_view content) {
    if (wrapping != nullptr) return wrapping->Unwrap(content, message);
    if (const auto wrapper = WrapperView::Parse(content);
        wrapper && wrapper->IsWrapperRatherThan(*message.GetDescriptor(), suspect)) {
      return UnwantedWrapper(*message.GetDescriptor());
    }
    absl::Status parsed = ParseMessage({&content, 1}, message);
    if (parsed.ok() || absl::IsResourceExhausted(parsed)) return parsed;
    return absl::InternalError(Cat("cannot read a message: ", parsed.message()));
  });
}

size_t FirstMessageSize(std::string_view messages) { return LengthIn(messages); }

absl::Status Deframer::Feed(std::string_view bytes, size_t payload) {
  if (const size_t size = bytes_.size() + bytes.size(); size > bytes_.capacity() && size <= end_) {
    bytes_.reserve(CapacityFor(size, end_));
  }
  bytes_ += bytes;
  while (bytes_.size() - whole_bytes_ >= kPrefixSize) {
    const std::string_view next = std::string_view(bytes_).substr(whole_bytes_);
    if (next.front() != 0 && next.front() != 1) {
      return absl::InternalError(Cat("a message starts with 0x",
                                     absl::Hex(static_cast<uint8_t>(next.front())),
                                     ", so it is not in gRPC's framing"));
    }
    const size_t length = LengthIn(next);
    if (length > payload) return TooLarge(length, "receiver", payload);
    end_ = whole_bytes_ + kPrefixSize + length;
    if (bytes_.size() < end_) break;
    whole_bytes_ += kPrefixSize + length;
    ++whole_messages_;
  }
  return absl::OkStatus();
}

std::string Deframer::Take() {
  std::string whole = std::exchange(bytes_, bytes_.substr(whole_bytes_));
  end_ -= whole_bytes_;
  whole.resize(std::exchange(whole_bytes_, 0));
  whole_messages_ = 0;
  return whole;
}

}  // namespace tandem::triple
