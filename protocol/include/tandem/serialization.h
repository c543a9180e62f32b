#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "tandem/attachments.h"
#include "tandem/java_exception.h"

namespace tandem {

namespace java {
class ItemReader;
class ItemWriter;
}  // namespace java

namespace internal {

class MessageClass;
class OutgoingMessage;

// The attachments that all requests of a method have, and what WriteAttachments() makes of them.
struct ConstantAttachments {
  Attachments entries;
  std::string encoded;
};

}  // namespace internal

// Appends the items of one dubbo:// body to a string. Strings, ints and attachments must come out
// the same wherever they stand in a body, because constant ones are encoded once and copied.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;

  // The body of a heartbeat.
  virtual void WriteNull() = 0;
  virtual void WriteInt(int32_t value) = 0;
  virtual void WriteString(std::string_view text) = 0;
  // `java_class` is the binary name of the message's Java class.
  virtual absl::Status WriteMessage(const google::protobuf::Message& message,
                                    std::string_view java_class) = 0;
  virtual void WriteAttachments(const Attachments& attachments) = 0;
  virtual void WriteException(const JavaException& exception) = 0;

  // The rest are shortcuts that the built-in serializations override.
  using AttachmentView = std::pair<std::string_view, std::string_view>;
  virtual absl::Status WriteOutgoing(const internal::OutgoingMessage& message,
                                     const internal::MessageClass& java_class);
  // Writes both as one item. No key is in both.
  virtual void WriteRequestAttachments(const internal::ConstantAttachments& constant,
                                       std::span<const AttachmentView> more);
  // For Java's plain objects. Null in a serialization that has none.
  virtual java::ItemWriter* AsJava() { return nullptr; }
};

// Reads the items of one dubbo:// body in order. It borrows the body, which a peer wrote and which
// may hold anything. After an error it is good for nothing more.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;

  virtual absl::StatusOr<int32_t> ReadInt() = 0;
  // UTF-8 that is valid as long as the reader. Null reads as empty.
  virtual absl::StatusOr<std::string_view> ReadString() = 0;
  virtual absl::Status ReadMessage(google::protobuf::Message& message) = 0;
  // The views are valid as long as the reader. Each value comes as text, and a null not at all.
  virtual absl::Status ReadAttachments(
      absl::FunctionRef<void(std::string_view key, std::string_view value)> each) = 0;
  // The exception, then its causes.
  virtual absl::StatusOr<std::vector<JavaException>> ReadException() = 0;
  // Passes over one item of any kind, building nothing.
  virtual absl::Status Skip() = 0;

  // How many bytes have been read.
  virtual size_t position() const = 0;

  // As in ObjectWriter.
  virtual java::ItemReader* AsJava() { return nullptr; }
};

// The extension point behind `serialization=` on dubbo://. Threads: any.
class Serialization {
 public:
  static constexpr std::string_view kExtensionKey = "serialization";

  virtual ~Serialization() = default;

  // Its number in a frame's header, from 1 to 31.
  virtual uint8_t id() const = 0;
  virtual std::unique_ptr<ObjectWriter> NewWriter(std::string& body) const = 0;
  virtual std::unique_ptr<ObjectReader> NewReader(std::string_view body) const = 0;
};

}  // namespace tandem
