#include "tandem/java_value.h"

#include <algorithm>

#include "protocol/java/json.h"
#include "protocol/java/message_reader.h"
#include "protocol/java/message_writer.h"
#include "protocol/java/remainder.h"
#include "protocol/java/untyped.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/options.pb.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

bool IsNull(const JavaValue& value) { return value.kind_case() == JavaValue::KIND_NOT_SET; }

// Whether an element that is a message stands for null.
bool StandsForNull(const Message& element) {
  if (element.GetDescriptor()->full_name() == "tandem.JavaValue") {
    return !element.GetReflection()->HasOneof(element, element.GetDescriptor()->oneof_decl(0));
  }
  const java::Remainder remainder(element);
  return remainder.Replaces(element) && IsNull(remainder->instead());
}

// The same for any element, given what finds its hole.
bool StandsForNull(const Message& message, const FieldDescriptor& field,
                   const FieldDescriptor& type, java::Cell cell, const auto& is_its_hole) {
  if (type.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) return StandsForNull(*cell.message);
  const java::Remainder remainder(message);
  const java::stored::FieldRemainder* const sent = remainder.Of(field.number());
  const bool is_empty =
      type.cpp_type() == FieldDescriptor::CPPTYPE_STRING ? cell.size == 0 : cell.integer == 0;
  return is_empty && sent != nullptr && std::ranges::any_of(sent->holes(), [&](const auto& hole) {
           return is_its_hole(hole) && IsNull(hole.value());
         });
}

}  // namespace

JavaValue MakeJava(bool value) {
  JavaValue made;
  made.set_bool_value(value);
  return made;
}

JavaValue MakeJava(int32_t value) {
  JavaValue made;
  made.set_int_value(value);
  return made;
}

JavaValue MakeJava(int64_t value) {
  JavaValue made;
  made.set_long_value(value);
  return made;
}

JavaValue MakeJava(double value) {
  JavaValue made;
  made.set_double_value(value);
  return made;
}

JavaValue MakeJava(std::string_view text) { return MakeJava(text, {}); }

JavaValue MakeJava(std::string_view text, std::string_view class_name) {
  JavaValue made;
  made.set_string_value(std::string(text));
  made.set_class_name(std::string(class_name));
  return made;
}

JavaValue MakeJavaList(std::initializer_list<JavaValue> values) {
  JavaValue made;
  made.mutable_list_value()->mutable_values()->Add(values.begin(), values.end());
  return made;
}

JavaValue MakeJavaMap(std::initializer_list<std::pair<std::string_view, JavaValue>> entries) {
  JavaValue made;
  JavaValue::Map& map = *made.mutable_map_value();
  for (const auto& [key, value] : entries) {
    JavaValue::Entry& entry = *map.add_entries();
    *entry.mutable_key() = MakeJava(key);
    *entry.mutable_value() = value;
  }
  return made;
}

const JavaValue& JavaMember(const JavaValue& value, std::string_view name) {
  for (const JavaValue::Field& field : value.object_value().fields()) {
    if (field.name() == name) return field.value();
  }
  for (const JavaValue::Entry& entry : value.map_value().entries()) {
    if (entry.key().has_string_value() && entry.key().string_value() == name) return entry.value();
  }
  return JavaValue::default_instance();
}

std::optional<int64_t> JavaInteger(const JavaValue& value) {
  if (value.has_int_value()) return value.int_value();
  return value.has_long_value() ? std::optional(value.long_value()) : std::nullopt;
}

absl::StatusOr<std::string> JavaToJson(const JavaValue& value) {
  return java::EncodeJson(java::JsonStyle::kGeneric,
                          [&](java::Encoder& out) { java::WriteUntyped(value, out); });
}

absl::StatusOr<JavaValue> JavaFromJson(std::string_view json) {
  java::Graph graph;
  const java::Value decoded = java::DecodeJson(json, java::JsonStyle::kGeneric, graph);
  JavaValue value;
  TANDEM_RETURN_IF_ERROR(
      java::EncodeUntyped(value, [&](java::Encoder& out) { java::Replay(decoded, graph, out); }));
  return value;
}

absl::StatusOr<JavaValue> ToJavaValue(const Message& message) {
  TANDEM_ASSIGN_OR_RETURN(const auto signature, java::ServiceMapping::Of(*message.GetDescriptor()));
  JavaValue value;
  absl::Status written;
  java::EncodeUntyped(value, [&](java::Encoder& out) {
    written = java::WriteValue(*signature, 0, message, out);
  }).IgnoreError();
  if (!written.ok()) return written;
  return value;
}

absl::Status FromJavaValue(const JavaValue& value, Message& message) {
  TANDEM_ASSIGN_OR_RETURN(const auto signature, java::ServiceMapping::Of(*message.GetDescriptor()));
  java::Graph graph;
  graph.AllowAnyCopies();
  const java::Value decoded = java::DecodeUntyped(value, graph);
  const bool is_generic = value.has_map_value();
  return java::ReadValues({&decoded, 1}, graph, *signature,
                          is_generic ? java::Conversion::kLoose : java::Conversion::kExact,
                          message);
}

std::string JavaClassOf(const Message& message) {
  const java::Remainder remainder(message);
  if (remainder.Replaces(message)) return remainder->instead().class_name();
  return remainder->class_name().empty() ? java::ClassOf(*message.GetDescriptor())
                                         : remainder->class_name();
}

absl::Status JavaCast(const Message& from, Message& to) {
  TANDEM_ASSIGN_OR_RETURN(const JavaValue value, ToJavaValue(from));
  TANDEM_ASSIGN_OR_RETURN(const auto signature, java::ServiceMapping::Of(*to.GetDescriptor()));
  const std::string& wanted = signature->erased(0);
  const java::MessageMapping* const mapping = signature->whole.message;
  const java::ClassIndex& classes = *signature->classes;
  if (mapping != nullptr && mapping->form == java::MessageMapping::Form::kObject &&
      !classes.Extends(value.class_name(), wanted) &&
      !classes.Extends(java::ClassOf(*from.GetDescriptor()), wanted)) {
    return absl::InvalidArgumentError(Cat(Quote(value.class_name()), " is no ", wanted));
  }
  return FromJavaValue(value, to);
}

bool IsJavaNull(const Message& message, int field) {
  const FieldDescriptor* const found = message.GetDescriptor()->FindFieldByNumber(field);
  if (found == nullptr) return false;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (found->is_repeated() ? reflection.FieldSize(message, found) > 0
                           : reflection.HasField(message, found)) {
    return false;
  }
  const java::Remainder remainder(message);
  return remainder.IsNull(field) ||
         (found->has_presence() && !found->options().HasExtension(java_default) &&
          remainder.Of(field) == nullptr);
}

bool IsJavaNull(const Message& message, int field, int index) {
  const FieldDescriptor* const list = message.GetDescriptor()->FindFieldByNumber(field);
  if (list == nullptr || !list->is_repeated() || list->is_map()) return false;
  const int size = message.GetReflection()->FieldSize(message, list);
  return index >= 0 && index < size &&
         StandsForNull(
             message, *list, *list, java::ElementOf(message, *list, index),
             [&](const auto& hole) { return std::cmp_equal(hole.index(), index); });
}

bool IsJavaNull(const Message& message, int field, std::string_view key) {
  const FieldDescriptor* const map = message.GetDescriptor()->FindFieldByNumber(field);
  if (map == nullptr || !map->is_map()) return false;
  const bool has_text_keys = map->message_type()->field(0)->type() == FieldDescriptor::TYPE_STRING;
  java::Cells cells;
  java::GetByReflection(message, *map, cells);
  for (size_t i = 0; i < cells.size(); i += 2) {
    if (has_text_keys ? cells[i].text() != key : std::to_string(cells[i].integer) != key) continue;
    return StandsForNull(message, *map, *map->message_type()->field(1), cells[i + 1],
                         [&](const auto& hole) { return hole.key() == key; });
  }
  return false;
}

void SetJavaNull(Message& message, int field) {
  const FieldDescriptor* const found = message.GetDescriptor()->FindFieldByNumber(field);
  if (found == nullptr) return;
  message.GetReflection()->ClearField(&message, found);
  if (!java::Remainder(message).IsNull(field)) java::Remainder::StoreNull(field, message);
}

}  // namespace tandem
