#pragma once

#include <memory>

#include "google/protobuf/message.h"

namespace tandem {

// Each thread keeps a few small messages for its next calls, with the memory of their fields.
// `prototype` must be a generated one, which lives for good. Threads: any.

// An empty message of that type.
std::unique_ptr<google::protobuf::Message> TakeCachedMessage(
    const google::protobuf::Message& prototype);

// Only for a message that has held little.
void CacheMessage(const google::protobuf::Message& prototype,
                  std::unique_ptr<google::protobuf::Message> message);

}  // namespace tandem
