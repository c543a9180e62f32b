#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/message.h"

namespace tandem {

// The memory that each field of a message type takes once it is parsed. Two bytes on the wire can
// become a whole object, and protobuf has no limit on that, so a peer's message is measured first.
// Owner: a MessageLayouts. Immutable, so any thread.
class MessageLayout {
 public:
  // An estimate, rather high than low, of what parsing `chunks`, joined, would allocate. It
  // allocates nothing itself. Null if protobuf could not parse it either.
  std::optional<size_t> ParsedSize(std::span<const std::string_view> chunks,
                                   int max_depth = 100) const;

 private:
  friend class MessageLayouts;

  struct Field {
    static constexpr uint8_t kUnknown = 7;  // no wire type

    uint8_t wire_type = kUnknown;
    bool packable = false;
    uint32_t size = 0;  // of each occurrence, without a string's text and a message's own fields
    const MessageLayout* message = nullptr;
  };
  class Scanner;

  const Field& Find(uint32_t number) const;
  Field& Add(uint32_t number);

  std::vector<Field> low_numbers_;
  absl::flat_hash_map<uint32_t, Field> high_numbers_;
};

// The layouts of some message types, and of all that those contain.
// Owner: shared by the routes of an endpoint. Threads: one at a time.
class MessageLayouts {
 public:
  const MessageLayout& Of(const google::protobuf::Message& prototype);

 private:
  using Factory = google::protobuf::MessageFactory;

  const MessageLayout& Of(const google::protobuf::Descriptor& type, Factory& factory);
  MessageLayout::Field Describe(const google::protobuf::FieldDescriptor& field, Factory& factory);

  absl::flat_hash_map<const google::protobuf::Descriptor*, std::unique_ptr<MessageLayout>> layouts_;
};

}  // namespace tandem
