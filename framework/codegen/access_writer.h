#pragma once

#include <string>

#include "google/protobuf/descriptor.h"

namespace tandem::codegen {

// The statements that register a FieldAccess for each message that `file`'s Java interfaces reach.
// Empty if it has none.
std::string FieldAccessFor(const google::protobuf::FileDescriptor& file);

}  // namespace tandem::codegen
