#pragma once

#include <cstdint>
#include <string>

#include "google/protobuf/message.h"

namespace tandem {

// A singular field of a message, or one element of a repeated one. Borrows the message.
struct FieldRef {
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;
  using Reflection = google::protobuf::Reflection;

  static constexpr int kSingular = -1;

  // Of a bool, an enum or any integer. A uint64 wraps around.
  int64_t Integer() const {
    switch (field.cpp_type()) {
      case Field::CPPTYPE_BOOL:
        return Get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? 1 : 0;
      case Field::CPPTYPE_ENUM:
        return Get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue);
      case Field::CPPTYPE_INT32:
        return Get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
      case Field::CPPTYPE_UINT32:
        return Get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
      case Field::CPPTYPE_UINT64:
        return static_cast<int64_t>(Get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
      default:
        return Get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    }
  }
  double Real() const {
    return field.cpp_type() == Field::CPPTYPE_FLOAT
               ? Get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat)
               : Get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
  }
  std::string Text() const { return Get(&Reflection::GetString, &Reflection::GetRepeatedString); }
  const Message& Child() const {
    return index == kSingular ? message.GetReflection()->GetMessage(message, &field)
                              : message.GetReflection()->GetRepeatedMessage(message, &field, index);
  }

  template <class Value>
  Value Get(Value (Reflection::*get)(const Message&, const Field*) const,
            Value (Reflection::*get_element)(const Message&, const Field*, int) const) const {
    const Reflection& reflection = *message.GetReflection();
    return index == kSingular ? (reflection.*get)(message, &field)
                              : (reflection.*get_element)(message, &field, index);
  }

  const Message& message;
  const Field& field;
  int index = kSingular;
};

}  // namespace tandem
