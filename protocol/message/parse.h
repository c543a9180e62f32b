#pragma once

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace tandem {

// Parses the bytes that `chunks` would give if they were joined, within the thread's ParseBudget.
absl::Status ParseMessage(std::span<const std::string_view> chunks,
                          google::protobuf::Message& message);

// For bytes that were charged for when they were made, with messages up to `max_depth` inside one
// another. It does not look at required fields.
absl::Status ParseOwnMessage(std::string_view bytes, google::protobuf::Message& message,
                             int max_depth);

// Each is an error if protobuf could not carry `message`, or a message of its type of `size` bytes.
absl::Status CheckRequiredFields(const google::protobuf::Message& message);
absl::Status CheckSize(const google::protobuf::Message& message, size_t size);

}  // namespace tandem
