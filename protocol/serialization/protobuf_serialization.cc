#include <algorithm>
#include <array>
#include <forward_list>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/exceptions.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/message/parse.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/serialization/common.h"
#include "spi/base/recycler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

// The few fixed messages that wrap strings, ints, attachments and exceptions are coded by hand, so
// that reading one gives views of the body instead of copies.

namespace tandem {
namespace {

using google::protobuf::Message;
using google::protobuf::io::CodedOutputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint8_t Tag(uint8_t field, WireType type = kDelimited) {
  return static_cast<uint8_t>(field << 3 | type);
}

constexpr uint8_t kStringValue = Tag(1);
constexpr uint8_t kIntValue = Tag(1, kVarint);
constexpr uint8_t kAttachment = Tag(1);
constexpr uint8_t kEntryKey = Tag(1);
constexpr uint8_t kEntryValue = Tag(2);
constexpr uint8_t kExceptionClass = Tag(1);
constexpr uint8_t kExceptionMessage = Tag(2);
constexpr uint8_t kExceptionCause = Tag(4);

// Gives text the form that a proto3 string must have, and keeps the copies that this takes.
class Utf8Repairer {
 public:
  std::string_view Repair(std::string_view text) {
    if (hessian::IsValidUtf8(text)) return text;
    return copies_.emplace_front(hessian::ToUtf8(text));
  }

 private:
  std::forward_list<std::string> copies_;
};

class ProtobufWriter final : public ObjectWriter, public Recycled {
 public:
  explicit ProtobufWriter(std::string& body) : body_(body) {}

  // A heartbeat's body is empty.
  void WriteNull() override {}

  void WriteInt(int32_t value) override {
    const auto extended = static_cast<uint64_t>(int64_t{value});
    PutVarint(value == 0 ? 0 : 1 + CodedOutputStream::VarintSize64(extended));
    if (value == 0) return;
    PutVarint(kIntValue);
    PutVarint(extended);
  }

  void WriteString(std::string_view text) override {
    text = utf8_.Repair(text);
    PutVarint(FieldSize(text.size()));
    PutField(kStringValue, text);
  }

  absl::Status WriteMessage(const Message& message, std::string_view /*java_class*/) override {
    return PutMessage(message);
  }

  absl::Status WriteOutgoing(const internal::OutgoingMessage& message,
                             const internal::MessageClass& /*java_class*/) override {
    return PutMessage(message);
  }

  absl::Status PutMessage(const internal::OutgoingMessage& message) {
    TANDEM_ASSIGN_OR_RETURN(const size_t size, message.Measure());
    PutVarint(size);
    const size_t start = body_.size();
    // With slack for the usual attachments, so that they do not move the message.
    if (start + size > body_.capacity()) body_.reserve(start + size + 512);
    body_.resize(start + size);
    message.WriteTo(body_.data() + start);
    return absl::OkStatus();
  }

  void WriteAttachments(const Attachments& attachments) override { PutMap("", attachments); }

  void WriteRequestAttachments(const internal::ConstantAttachments& constant,
                               std::span<const AttachmentView> more) override {
    const auto last_of_size =
        std::ranges::find_if(constant.encoded, [](uint8_t b) { return b < 0x80; });
    PutMap({last_of_size + 1, constant.encoded.end()}, more);
  }

  void WriteException(const JavaException& exception) override {
    PutPair(kExceptionClass, exception.class_name, kExceptionMessage, exception.message);
  }

 private:
  // Proto3 leaves an empty string out.
  static size_t FieldSize(size_t text_size) {
    return text_size == 0 ? 0 : 1 + CodedOutputStream::VarintSize64(text_size) + text_size;
  }
  static size_t PairSize(std::string_view first, std::string_view second) {
    return FieldSize(first.size()) + FieldSize(second.size());
  }

  void PutMap(std::string_view encoded_entries, const auto& more) {
    size_t size = encoded_entries.size();
    for (const auto& [key, value] : more) {
      const size_t entry = PairSize(utf8_.Repair(key), utf8_.Repair(value));
      size += 1 + CodedOutputStream::VarintSize64(entry) + entry;
    }
    PutVarint(size);
    body_ += encoded_entries;
    for (const auto& [key, value] : more) {
      PutVarint(kAttachment);
      PutPair(kEntryKey, key, kEntryValue, value);
    }
  }

  void PutVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) body_.push_back(static_cast<char>(value | 0x80));
    body_.push_back(static_cast<char>(value));
  }

  void PutField(uint8_t tag, std::string_view text) {
    if (text.empty()) return;
    PutVarint(tag);
    PutVarint(text.size());
    body_.append(text);
  }

  // A message of two strings, after its length.
  void PutPair(uint8_t first_tag, std::string_view first, uint8_t second_tag,
               std::string_view second) {
    first = utf8_.Repair(first);
    second = utf8_.Repair(second);
    PutVarint(PairSize(first, second));
    PutField(first_tag, first);
    PutField(second_tag, second);
  }

  std::string& body_;
  Utf8Repairer utf8_;
};

class ProtobufReader final : public ObjectReader, public Recycled {
 public:
  explicit ProtobufReader(std::string_view body) : size_(body.size()), rest_(body) {}

  absl::StatusOr<int32_t> ReadInt() override {
    int32_t value = 0;
    Field field;
    for (std::string_view item = TakeDelimited(rest_); TakeField(item, field);) {
      if (field.tag == kIntValue) value = static_cast<int32_t>(field.number);
    }
    if (!status_.ok()) return status_;
    return value;
  }

  absl::StatusOr<std::string_view> ReadString() override {
    const std::string_view text = FindString(TakeDelimited(rest_), kStringValue);
    if (!status_.ok()) return status_;
    return text;
  }

  absl::Status ReadMessage(Message& message) override {
    const std::array<std::string_view, 1> bytes = {TakeDelimited(rest_)};
    return status_.ok() ? ParseMessage(bytes, message) : status_;
  }

  // Java repeats every entry in field 2, as an Any, which is passed over.
  absl::Status ReadAttachments(
      absl::FunctionRef<void(std::string_view key, std::string_view value)> each) override {
    size_t count = 0;
    Field field;
    for (std::string_view item = TakeDelimited(rest_); TakeField(item, field);) {
      if (field.tag != kAttachment) continue;
      if (++count > kMaxAttachmentsInBody) return TooManyAttachments();
      const std::string_view key = FindString(field.bytes, kEntryKey);
      const std::string_view value = FindString(field.bytes, kEntryValue);
      if (status_.ok()) each(key, value);
    }
    return status_;
  }

  absl::StatusOr<std::vector<JavaException>> ReadException() override {
    std::vector<JavaException> chain;
    std::string_view item = TakeDelimited(rest_);
    for (bool more = true; more; more = !item.empty() && chain.size() < java::kMaxExceptionChain) {
      chain.push_back({.class_name = std::string(FindString(item, kExceptionClass)),
                       .message = std::string(FindString(item, kExceptionMessage))});
      item = FindBytes(item, kExceptionCause);
    }
    if (!status_.ok()) return status_;
    return chain;
  }

  absl::Status Skip() override {
    TakeDelimited(rest_);
    return status_;
  }

  size_t position() const override { return size_ - rest_.size(); }

 private:
  struct Field {
    uint64_t tag = 0;
    uint64_t number = 0;
    std::string_view bytes;
  };

  // Errors are sticky: after the first, everything reads as empty.
  void Fail(std::string_view problem) {
    if (status_.ok()) status_ = absl::InvalidArgumentError(Cat("protobuf: ", problem));
  }

  uint64_t TakeVarint(std::string_view& bytes) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    Fail("a number is cut short or has more than ten bytes");
    return 0;
  }

  std::string_view Take(std::string_view& bytes, uint64_t size) {
    if (size > bytes.size()) Fail(Cat(size, " bytes are declared but ", bytes.size(), " are left"));
    if (!status_.ok()) return {};
    const std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return taken;
  }

  std::string_view TakeDelimited(std::string_view& bytes) { return Take(bytes, TakeVarint(bytes)); }

  bool TakeField(std::string_view& message, Field& field) {
    if (message.empty()) return false;
    field.tag = TakeVarint(message);
    switch (field.tag & 7) {
      case kVarint:
        field.number = TakeVarint(message);
        break;
      case kDelimited:
        field.bytes = TakeDelimited(message);
        break;
      case kFixed32:
        Take(message, 4);
        break;
      case kFixed64:
        Take(message, 8);
        break;
      default:
        Fail(Cat("a field has the wire type ", field.tag & 7));
    }
    return status_.ok();
  }

  // The last occurrence counts, as everywhere in protobuf.
  std::string_view FindBytes(std::string_view message, uint8_t tag) {
    std::string_view found;
    for (Field field; TakeField(message, field);) {
      if (field.tag == tag) found = field.bytes;
    }
    return found;
  }

  std::string_view FindString(std::string_view message, uint8_t tag) {
    return utf8_.Repair(FindBytes(message, tag));
  }

  size_t size_;
  std::string_view rest_;
  absl::Status status_;
  Utf8Repairer utf8_;
};

}  // namespace

std::shared_ptr<Serialization> MakeProtobufSerialization() {
  return std::make_shared<SerializationOf<22, ProtobufWriter, ProtobufReader>>();
}

}  // namespace tandem
