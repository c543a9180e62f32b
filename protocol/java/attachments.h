#pragma once

// An attachment that holds an object is two: its JSON under its own key, and a companion with the
// JavaValue. So whatever copies all attachments as text keeps the object.

#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "protocol/java/encoder.h"
#include "protocol/java/graph.h"
#include "tandem/attachments.h"

namespace tandem::java {

// Follows the key in its companion's.
inline constexpr std::string_view kCompanionSuffix = ".java-bin";

// What the objects among one body's attachments may take once decoded.
inline constexpr size_t kMostAttachmentMemory = 1 << 20;

// Passes on an attachment of any kind as text, and then its companion if it needs one. A null has
// neither. The views belong to `graph`.
void ReadAttachment(std::string_view key, Value value, Graph& graph,
                    absl::FunctionRef<void(std::string_view key, std::string_view value)> each);

inline bool IsCompanion(std::pair<std::string_view, std::string_view> attachment) {
  return attachment.first.ends_with(kCompanionSuffix);
}

// Writes them as one map, with the objects in place of their text.
void WriteAttachments(const Attachments& attachments, ItemWriter& items);

}  // namespace tandem::java
