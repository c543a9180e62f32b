#pragma once

// What a field's syntax or edition decides, asked in one way of every protobuf.

#include "google/protobuf/descriptor.h"

// Earlier versions have none, or have them as an experiment.
#define TANDEM_HAS_EDITIONS (GOOGLE_PROTOBUF_VERSION >= 5027000)

namespace tandem {

// Whether a number that the field's enum lacks becomes an unknown field, as in proto2.
inline bool IsClosedEnum(const google::protobuf::FieldDescriptor& field) {
  if (field.enum_type() == nullptr) return false;
#if GOOGLE_PROTOBUF_VERSION >= 4023000
  return field.legacy_enum_field_treated_as_closed();
#else
  return field.file()->syntax() == google::protobuf::FileDescriptor::SYNTAX_PROTO2;
#endif
}

}  // namespace tandem
