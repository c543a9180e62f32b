#include "framework/cluster/arguments/protobuf_text.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "framework/cluster/arguments/field_ref.h"
#include "framework/cluster/arguments/java_text.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string Quoted(std::string_view bytes) {
  constexpr std::string_view kSpecial = "\a\b\f\n\r\t\v\\'\"";
  constexpr std::string_view kLetters = "abfnrtv\\'\"";
  std::string text = "\"";
  for (const char each : bytes) {
    const auto byte = static_cast<uint8_t>(each);
    if (const size_t special = kSpecial.find(each); special != std::string_view::npos) {
      text += {'\\', kLetters[special]};
    } else if (byte >= ' ' && byte <= '~') {
      text += each;
    } else {
      text += '\\';
      for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + (byte >> shift & 7));
    }
  }
  return text + '"';
}

std::string ScalarText(const FieldRef& value) {
  switch (value.field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return Quoted(value.Text());
    case FieldDescriptor::CPPTYPE_BOOL:
      return JavaText::Boolean(value.Integer() != 0).text;
    case FieldDescriptor::CPPTYPE_FLOAT:
      return JavaText::Float(static_cast<float>(value.Real())).text;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return JavaText::Double(value.Real()).text;
    case FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(static_cast<uint64_t>(value.Integer()));
    case FieldDescriptor::CPPTYPE_ENUM: {
      const google::protobuf::EnumDescriptor& type = *value.field.enum_type();
      const auto* known = type.FindValueByNumber(static_cast<int>(value.Integer()));
      return known != nullptr ? std::string(known->name())
                              : Cat("UNKNOWN_ENUM_VALUE_", type.name(), "_", value.Integer());
    }
    default:
      return std::to_string(value.Integer());
  }
}

// Java compares unsigned keys as signed ones.
std::pair<int64_t, std::string> SortKey(const Message& entry) {
  const FieldRef key{entry, *entry.GetDescriptor()->field(0)};
  if (key.field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) return {0, key.Text()};
  const bool narrow = key.field.cpp_type() == FieldDescriptor::CPPTYPE_UINT32;
  return {narrow ? static_cast<int32_t>(key.Integer()) : key.Integer(), ""};
}

// An edition can delimit any message. Only what proto2 could have declared as a group goes by the
// name of its type.
bool IsLikeGroup(const FieldDescriptor& field) {
  return field.type() == FieldDescriptor::TYPE_GROUP &&
         field.message_type()->containing_type() == field.containing_type() &&
         field.name() == absl::AsciiStrToLower(field.message_type()->name());
}

void AppendFields(const Message& message, size_t indent, std::string& text);

void AppendField(const FieldRef& value, size_t indent, std::string& text) {
  const FieldDescriptor& field = value.field;
  text.append(indent, ' ');
  if (field.is_extension()) {
    absl::StrAppend(&text, "[", field.full_name(), "]");
  } else {
    absl::StrAppend(&text, IsLikeGroup(field) ? field.message_type()->name() : field.name());
  }
  if (field.message_type() == nullptr) return absl::StrAppend(&text, ": ", ScalarText(value), "\n");
  text += " {\n";
  const Message& child = value.Child();
  if (field.is_map()) {
    for (const int i : {0, 1}) {
      AppendField({child, *field.message_type()->field(i)}, indent + 2, text);
    }
  } else {
    AppendFields(child, indent + 2, text);
  }
  text.append(indent, ' ') += "}\n";
}

void AppendFields(const Message& message, size_t indent, std::string& text) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (!field->is_repeated()) {
      AppendField({message, *field}, indent, text);
      continue;
    }
    const int size = message.GetReflection()->FieldSize(message, field);
    if (!field->is_map()) {
      for (int i = 0; i < size; ++i) AppendField({message, *field, i}, indent, text);
      continue;
    }
    std::vector<std::pair<std::pair<int64_t, std::string>, int>> entries;
    entries.reserve(size);
    for (int i = 0; i < size; ++i) {
      entries.emplace_back(SortKey(FieldRef{message, *field, i}.Child()), i);
    }
    std::ranges::sort(entries);
    for (const auto& [key, i] : entries) AppendField({message, *field, i}, indent, text);
  }
}

}  // namespace

std::string JavaProtobufText(const Message& message) {
  std::string text;
  AppendFields(message, 0, text);
  return text;
}

}  // namespace tandem
