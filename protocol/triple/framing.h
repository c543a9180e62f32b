#pragma once

// gRPC's messages: a byte that says whether gzip was used, four bytes of length, and the content.

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "protocol/message/outgoing_message.h"

namespace tandem::triple {

class Wrapping;

// `payload` limits a message before compression, and after it is undone.
absl::StatusOr<std::string> EncodeMessage(const internal::OutgoingMessage& message, bool compress,
                                          size_t payload);
// The same in Triple's wrapper, unless `wrapping` is null.
absl::StatusOr<std::string> EncodeMessage(const internal::OutgoingMessage& message,
                                          const Wrapping* wrapping, bool compress, size_t payload);

// Takes the first of `messages`, which must be whole, hands its content to `read`, and returns
// whether it was compressed.
absl::StatusOr<bool> TakeMessage(std::string_view& messages, size_t payload,
                                 absl::FunctionRef<absl::Status(std::string_view content)> read);
// Without `wrapping`, Triple's wrapper is an error, and `suspect` is as for IsWrapperRatherThan().
absl::StatusOr<bool> DecodeMessage(std::string_view& messages, size_t payload,
                                   google::protobuf::Message& message,
                                   const Wrapping* wrapping = nullptr, bool suspect = false);

// Of the first of `messages`, as it came.
size_t FirstMessageSize(std::string_view messages);

// Finds where messages end in the bytes of a stream. Memory follows the bytes that have come, not
// the lengths that they claim.
class Deframer {
 public:
  // Fails as soon as a message says that it is over `payload`.
  absl::Status Feed(std::string_view bytes, size_t payload);
  // The messages that are whole.
  std::string Take();
  std::string_view Peek() const { return std::string_view(bytes_).substr(0, whole_bytes_); }

  size_t whole_messages() const { return whole_messages_; }
  bool inside_message() const { return bytes_.size() > whole_bytes_; }
  size_t held_bytes() const { return bytes_.empty() ? 0 : bytes_.capacity(); }

 private:
  std::string bytes_;
  size_t whole_bytes_ = 0;
  size_t end_ = 0;  // of the last message whose length is known
  size_t whole_messages_ = 0;
};

}  // namespace tandem::triple
