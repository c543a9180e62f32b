#include "framework/cluster/arguments/java_arguments.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "framework/cluster/arguments/field_ref.h"
#include "framework/cluster/arguments/java_text.h"
#include "framework/cluster/arguments/protobuf_text.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/jdk_text.h"
#include "protocol/java/json.h"
#include "protocol/java/mapping.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Form = java::MessageMapping::Form;
using Order = JavaText::Order;
using Type = java::Item::Type;

// Those of tandem.GenericRequest.
enum GenericField : uint8_t { kMethod, kParameterTypes, kArguments };

FieldRef FieldAt(const Message& message, int index) {
  return {message, *message.GetDescriptor()->field(index)};
}

// A `Set` or a `Map` is most often a HashSet or a HashMap.
Order OrderOf(const java::FieldMapping& field) {
  const auto has = [&](std::string_view part) {
    return field.erased.starts_with("java.util.") && field.erased.find(part) != std::string::npos;
  };
  if (has("Tree") || has("Sorted") || has("Navigable") || has("SkipList") || has("Enum")) {
    return Order::kSorted;
  }
  return field.is_map() || has(".Set") || has(".HashSet") ? Order::kHashed : Order::kGiven;
}

// A number of no declared type is an Integer if it fits.
JavaText WholeNumber(int64_t value) {
  return std::in_range<int32_t>(value) ? JavaText::Integer(static_cast<int32_t>(value))
                                       : JavaText::Long(value);
}

// `value` is a google.protobuf.Value.
JavaText UntypedText(const Message& value) {
  const FieldDescriptor* kind =
      value.GetReflection()->GetOneofFieldDescriptor(value, value.GetDescriptor()->oneof_decl(0));
  if (kind == nullptr || kind->enum_type() != nullptr) return JavaText::Null();
  const FieldRef held{value, *kind};
  if (kind->type() == FieldDescriptor::TYPE_BOOL) return JavaText::Boolean(held.Integer() != 0);
  if (kind->type() == FieldDescriptor::TYPE_STRING) return JavaText::String(held.Text());
  if (kind->type() == FieldDescriptor::TYPE_DOUBLE) {
    const double number = held.Real();
    const bool whole = std::trunc(number) == number && std::abs(number) < 0x1p63;
    return whole ? WholeNumber(static_cast<int64_t>(number)) : JavaText::Double(number);
  }
  FieldRef each = FieldAt(held.Child(), 0);
  const int size = each.message.GetReflection()->FieldSize(each.message, &each.field);
  std::vector<JavaText> items;
  for (each.index = 0; each.index < size; ++each.index) {
    items.push_back(each.field.is_map() ? JavaText::String(FieldAt(each.Child(), 0).Text())
                                              .MapTo(UntypedText(FieldAt(each.Child(), 1).Child()))
                                        : UntypedText(each.Child()));
  }
  return each.field.is_map() ? JavaText::Map(std::move(items), Order::kHashed)
                             : JavaText::Collection(std::move(items), Order::kGiven);
}

JavaText TimeText(const java::JdkClass& jdk, const Message& time) {
  java::Seconds value{FieldAt(time, 0).Integer(), static_cast<int32_t>(FieldAt(time, 1).Integer())};
  if (value.nanos < 0 && value.seconds > INT64_MIN) {
    value = {value.seconds - 1, value.nanos + 1'000'000'000};
  }
  // Such a call is never sent.
  if (value.nanos < 0 || value.nanos > 999'999'999) return JavaText::Null();
  return {.text = jdk.ToText(value)};
}

JavaText FieldText(const java::FieldMapping& field, const Message& message);

JavaText MessageText(const java::Item& item, const Message& message) {
  if (item.type == Type::kAny) return UntypedText(message);
  if (item.type == Type::kJdkTime) return TimeText(*item.jdk, message);
  const java::MessageMapping& mapping = *item.message;
  if (mapping.form != Form::kObject) {
    for (const java::FieldMapping& field : mapping.fields) {
      if (mapping.form == Form::kValue || message.GetReflection()->HasField(message, field.field)) {
        return FieldText(field, message);
      }
    }
    return JavaText::Null();
  }
  // Any spelling would do. This one is Lombok's, which many classes have.
  std::string text = mapping.erased.substr(mapping.erased.rfind('.') + 1) + "(";
  std::ranges::replace(text, '$', '.');
  for (const java::FieldMapping& field : mapping.fields) {
    absl::StrAppend(&text, &field == mapping.fields.data() ? "" : ", ", field.name, "=",
                    FieldText(field, message).text);
  }
  return {.text = text + ")"};
}

JavaText EnumText(const java::EnumMapping& mapping, int number) {
  const auto constant = mapping.constants.find(number);
  if (constant == mapping.constants.end()) return JavaText::Null();
  return {.text = constant->second, .rank = static_cast<long double>(number)};
}

// Empty text stands for null in the types that are only held as text.
JavaText HeldAsText(const java::Item& item, const std::string& text) {
  if (text.empty()) return item.primitive ? JavaText::String({"\0", 1}) : JavaText::Null();
  if (item.type == Type::kChar) return JavaText::String(text);
  const auto fields = item.jdk != nullptr ? java::Parse(item.jdk->text, text) : std::nullopt;
  if (!fields) return {.text = text};
  if (item.jdk->name == "java.math.BigDecimal") return JavaText::Decimal(text);
  return {.text = java::Format(item.jdk->text, *fields)};
}

JavaText ItemText(const java::Item& item, const FieldRef& value) {
  switch (item.type) {
    case Type::kBoolean:
      return JavaText::Boolean(value.Integer() != 0);
    case Type::kByte:
    case Type::kShort:
    case Type::kInt:
      return WholeNumber(value.Integer());
    case Type::kLong:
      return JavaText::Long(value.Integer());
    case Type::kFloat:
      return JavaText::Float(static_cast<float>(value.Real()));
    case Type::kDouble:
      return JavaText::Double(value.Real());
    case Type::kString:
      return JavaText::String(value.Text());
    case Type::kBytes:
      return {.text = absl::BytesToHexString(value.Text())};
    case Type::kEnum:
      return EnumText(*item.enumeration, static_cast<int>(value.Integer()));
    case Type::kChar:
    case Type::kEnumName:
    case Type::kJdkText:
      return HeldAsText(item, value.Text());
    case Type::kJdkTime:
    case Type::kAny:
    case Type::kMessage:
      break;
  }
  return MessageText(item, value.Child());
}

JavaText FieldText(const java::FieldMapping& field, const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  FieldRef each{message, *field.field};
  if (!field.field->is_repeated()) {
    const bool null = field.field->has_presence() && !reflection.HasField(message, field.field);
    return null ? JavaText::Null() : ItemText(field.item, each);
  }
  const int size = reflection.FieldSize(message, field.field);
  std::vector<JavaText> items;
  for (each.index = 0; each.index < size; ++each.index) {
    items.push_back(field.is_map() ? ItemText(field.key, FieldAt(each.Child(), 0))
                                         .MapTo(ItemText(field.item, FieldAt(each.Child(), 1)))
                                   : ItemText(field.item, each));
  }
  return field.is_map() ? JavaText::Map(std::move(items), OrderOf(field))
                        : JavaText::Collection(std::move(items), OrderOf(field));
}

// One value of those that JSON becomes. `type` is its declared one, if that is known.
JavaText JsonText(hessian::Reader& in, std::string_view type = {}) {
  const auto number = [&](auto value, JavaText undeclared) {
    if (type == "float" || type == "java.lang.Float") {
      return JavaText::Float(static_cast<float>(value));
    }
    const bool is_double = type == "double" || type == "java.lang.Double";
    return is_double ? JavaText::Double(static_cast<double>(value)) : std::move(undeclared);
  };
  std::vector<JavaText> items;
  switch (const hessian::Kind kind = in.Peek()) {
    case hessian::Kind::kBool:
      return JavaText::Boolean(in.ReadBool());
    case hessian::Kind::kInt:
    case hessian::Kind::kLong: {
      const int64_t value = kind == hessian::Kind::kInt ? in.ReadInt() : in.ReadLong();
      return number(value, WholeNumber(value));
    }
    case hessian::Kind::kDouble: {
      const double value = in.ReadDouble();
      return number(value, JavaText::Double(value));
    }
    case hessian::Kind::kString:
      return JavaText::String(in.ReadString());
    case hessian::Kind::kList:
      for (auto list = in.OpenList(); in.Next(list);) items.push_back(JsonText(in));
      return JavaText::Collection(std::move(items), Order::kGiven);
    case hessian::Kind::kMap:
      for (auto map = in.OpenMap(); in.Next(map);) {
        JavaText key = JsonText(in);
        items.push_back(std::move(key).MapTo(JsonText(in)));
      }
      return JavaText::Map(std::move(items), Order::kHashed);
    default:
      in.Skip();
      return JavaText::Null();
  }
}

std::optional<std::string> GenericText(const Message& request, size_t index) {
  std::string body;
  hessian::Writer out(body);
  const auto count = java::WriteJsonArguments(out, FieldAt(request, kArguments).Text());
  if (!count.ok() || index >= *count) return std::nullopt;
  hessian::Reader in(body);
  hessian::Reader::Container list = in.OpenList();
  for (size_t i = 0; in.Next(list) && i < index; ++i) in.Skip();
  FieldRef type = FieldAt(request, kParameterTypes);
  type.index = static_cast<int>(index);
  const bool typed = type.index < request.GetReflection()->FieldSize(request, &type.field);
  return JsonText(in, typed ? type.Text() : "").text;
}

}  // namespace

absl::StatusOr<JavaArguments> JavaArguments::Of(
    const google::protobuf::ServiceDescriptor& service) {
  if (!java::ServiceMapping::IsDeclared(service)) return JavaArguments(nullptr);
  TANDEM_ASSIGN_OR_RETURN(auto mapping, java::ServiceMapping::Of(service));
  return JavaArguments(std::move(mapping));
}

std::optional<std::string> JavaArguments::Text(const ClientCall& call, size_t index) const {
  const Message& request = internal::PeekRequest(call);
  if (call.method().service() == GenericService()) return GenericText(request, index);
  if (mapping_ == nullptr) {
    return index == 0 ? std::optional(JavaProtobufText(request)) : std::nullopt;
  }
  const java::Signature& parameters = mapping_->method(call.method().index()).parameters;
  if (index >= parameters.size()) return std::nullopt;
  return parameters.spread != nullptr ? FieldText(parameters.spread->fields[index], request).text
                                      : MessageText(parameters.whole, request).text;
}

std::string GenericMethodName(const ClientCall& call) {
  return FieldAt(internal::PeekRequest(call), kMethod).Text();
}

}  // namespace tandem
