#include "protocol/java/fields.h"

#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "protocol/java/untyped.h"
#include "protocol/message/parse.h"
#include "spi/log/protobuf_log.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// Like protobuf's pool of generated types, it lives as long as the process.
struct Registry {
  static Registry& Get() {
    static auto& registry = *new Registry;
    return registry;
  }

  std::mutex mu;
  absl::flat_hash_map<const google::protobuf::Descriptor*, internal::FieldAccess>
      by_type;  // guarded by mu
};

// Calls `use(set, add, get, get_element)` with reflection's methods for a type of number.
void WithNumberMethods(FieldDescriptor::CppType type, const auto& use) {
#define TANDEM_METHODS(Type)                                                  \
  use(&Reflection::Set##Type, &Reflection::Add##Type, &Reflection::Get##Type, \
      &Reflection::GetRepeated##Type)
  switch (type) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return TANDEM_METHODS(Bool);
    case FieldDescriptor::CPPTYPE_INT32:
      return TANDEM_METHODS(Int32);
    case FieldDescriptor::CPPTYPE_INT64:
      return TANDEM_METHODS(Int64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return TANDEM_METHODS(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return TANDEM_METHODS(UInt64);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return TANDEM_METHODS(Float);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return TANDEM_METHODS(Double);
    default:
      return TANDEM_METHODS(EnumValue);
  }
#undef TANDEM_METHODS
}

}  // namespace

void internal::RegisterFieldAccess(const FieldAccess& access) {
  const google::protobuf::Descriptor* const type = access.prototype->GetDescriptor();
  const std::lock_guard lock(Registry::Get().mu);
  Registry::Get().by_type.emplace(type, access);
}

namespace java {

internal::FieldAccess FindFieldAccess(const google::protobuf::Descriptor& type) {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mu);
  const auto found = registry.by_type.find(&type);
  return found == registry.by_type.end() ? internal::FieldAccess() : found->second;
}

bool IsGenerated(const Message& message) {
  return message.GetReflection()->GetMessageFactory() ==
         google::protobuf::MessageFactory::generated_factory();
}

Message* PutByReflection(Message& message, const FieldDescriptor& field, Cell value, Cell key) {
  const Reflection& reflection = *message.GetReflection();
  const bool repeated = field.is_repeated();
  if (field.is_map()) {
    Message& entry = *reflection.AddMessage(&message, &field);
    PutByReflection(entry, *field.message_type()->field(0), key);
    return PutByReflection(entry, *field.message_type()->field(1), value);
  }
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return repeated ? reflection.AddMessage(&message, &field)
                    : reflection.MutableMessage(&message, &field);
  }
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    repeated ? reflection.AddString(&message, &field, std::string(value.text()))
             : reflection.SetString(&message, &field, std::string(value.text()));
    return nullptr;
  }
  WithNumberMethods(field.cpp_type(), [&](auto set, auto add, auto get, auto /*get_element*/) {
    using Number = decltype((reflection.*get)(message, &field));
    const Number number = std::is_floating_point_v<Number> ? static_cast<Number>(value.real)
                                                           : static_cast<Number>(value.integer);
    (reflection.*(repeated ? add : set))(&message, &field, number);
  });
  return nullptr;
}

Cell ElementOf(const Message& message, const FieldDescriptor& field, int index) {
  const Reflection& reflection = *message.GetReflection();
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return Cell::Of(index < 0 ? reflection.GetMessage(message, &field)
                              : reflection.GetRepeatedMessage(message, &field, index));
  }
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    std::string unused;  // Only a Cord needs it, and no mapping has one.
    return Cell::Of(index < 0
                        ? reflection.GetStringReference(message, &field, &unused)
                        : reflection.GetRepeatedStringReference(message, &field, index, &unused));
  }
  Cell cell;
  WithNumberMethods(field.cpp_type(), [&](auto /*set*/, auto /*add*/, auto get, auto get_element) {
    cell = Cell::Of(index < 0 ? (reflection.*get)(message, &field)
                              : (reflection.*get_element)(message, &field, index));
  });
  return cell;
}

void GetByReflection(const Message& message, const FieldDescriptor& field, Cells& cells) {
  const Reflection& reflection = *message.GetReflection();
  if (!field.is_repeated()) {
    if (field.has_presence() && !reflection.HasField(message, &field)) return;
    return cells.push_back(ElementOf(message, field, -1));
  }
  for (int i = 0, size = reflection.FieldSize(message, &field); i < size; ++i) {
    const Cell element = ElementOf(message, field, i);
    if (!field.is_map()) cells.push_back(element);
    for (int half = 0; field.is_map() && half < 2; ++half) {
      cells.push_back(ElementOf(*element.message, *field.message_type()->field(half), -1));
    }
  }
}

absl::Status CopyAcross(const Message& from, Message& to) {
  const ProtobufLogScope log_scope;
  const std::string bytes = from.SerializePartialAsString();
  return ParseOwnMessage(bytes, to, kMostMessageNesting);
}

}  // namespace java
}  // namespace tandem
