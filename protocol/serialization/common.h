#pragma once

// What the built-in serializations share.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "protocol/java/exceptions.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/serialization.h"

namespace tandem {

// Leaves room for the attachments that the protocol adds to a user's.
inline constexpr size_t kMaxAttachmentsInBody = Attachments::kMaxEntries + 32;

inline absl::Status TooManyAttachments() {
  return absl::InvalidArgumentError(
      Cat("there are more attachments than the limit of ", Attachments::kMaxEntries));
}

// ObjectReader::ReadException() for a serialization of Java's objects.
inline absl::StatusOr<std::vector<JavaException>> ReadExceptionChain(java::ItemReader& items) {
  TANDEM_ASSIGN_OR_RETURN(java::Thrown thrown, java::Thrown::Read(items, nullptr));
  return std::move(thrown.chain);
}

template <uint8_t kId, class Writer, class Reader>
class SerializationOf final : public Serialization {
 public:
  uint8_t id() const override { return kId; }
  std::unique_ptr<ObjectWriter> NewWriter(std::string& body) const override {
    return std::make_unique<Writer>(body);
  }
  std::unique_ptr<ObjectReader> NewReader(std::string_view body) const override {
    return std::make_unique<Reader>(body);
  }
};

}  // namespace tandem
