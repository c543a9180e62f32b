#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "tandem/field_access.h"

namespace tandem::java {

using internal::Cell;
using internal::Cells;

// What generated code has registered for the type; its functions are null if it has not.
internal::FieldAccess FindFieldAccess(const google::protobuf::Descriptor& type);

// Whether FieldAccess may be used on it, and so on all that it contains.
bool IsGenerated(const google::protobuf::Message& message);

// As in FieldAccess, for any message.
google::protobuf::Message* PutByReflection(google::protobuf::Message& message,
                                           const google::protobuf::FieldDescriptor& field,
                                           Cell value, Cell key = {});
void GetByReflection(const google::protobuf::Message& message,
                     const google::protobuf::FieldDescriptor& field, Cells& cells);

// One element, or with a negative `index` the field's only value.
Cell ElementOf(const google::protobuf::Message& message,
               const google::protobuf::FieldDescriptor& field, int index);

// Between a generated message and its dynamic twin, which may come from another pool.
absl::Status CopyAcross(const google::protobuf::Message& from, google::protobuf::Message& to);

}  // namespace tandem::java
