#include "framework/cluster/arguments/java_arguments.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "framework/cluster/arguments/field_ref.h"
#include "framework/cluster/arguments/java_text.h"
#include "framework/cluster/arguments/protobuf_text.h"
#include "protocol/java/fields.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/jdk_text.h"
#include "protocol/java/json.h"
#include "protocol/java/mapping.h"
#include "protocol/java/untyped.h"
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

// A number of no declared type is an Integer if it fits.
JavaText WholeNumber(int64_t value) {
  return std::in_range<int32_t>(value) ? JavaText::Integer(static_cast<int32_t>(value))
                                       : JavaText::Long(value);
}

// A `Set` or a `Map` is most often a HashSet or a HashMap.
Order OrderOf(std::string_view class_name, bool is_map) {
  const auto has = [&](std::string_view part) {
    return class_name.starts_with("java.util.") && class_name.find(part) != std::string::npos;
  };
  if (has("Tree") || has("Sorted") || has("Navigable") || has("SkipList") || has("Enum")) {
    return Order::kSorted;
  }
  return is_map || has(".Set") || has(".HashSet") ? Order::kHashed : Order::kGiven;
}

// Any spelling would do for an object. This one is Lombok's, which many classes have.
JavaText ObjectText(std::string_view class_name, std::span<const std::string_view> fields,
                    absl::FunctionRef<JavaText(size_t)> value) {
  std::string text = Cat(class_name.substr(class_name.rfind('.') + 1), "(");
  std::ranges::replace(text, '$', '.');
  for (size_t i = 0; i < fields.size(); ++i) {
    text += Cat(i == 0 ? "" : ", ", fields[i], "=", value(i).text);
  }
  return {.text = text + ")"};
}

// A value that has no cycle. `type` is its declared one, if that is known.
JavaText UntypedText(java::Value value, std::string_view type = {}) {
  using java::Kind;
  if (value.is_integer() || value.is_real()) {
    const double real = value.is_real() ? value.real : static_cast<double>(value.integer);
    if (value.kind == Kind::kFloat || type == "float" || type == "java.lang.Float") {
      return JavaText::Float(static_cast<float>(real));
    }
    if (value.is_real() || type == "double" || type == "java.lang.Double") {
      return JavaText::Double(real);
    }
    return value.kind == Kind::kLong ? JavaText::Long(value.integer) : WholeNumber(value.integer);
  }
  if (value.kind == Kind::kBool) return JavaText::Boolean(value.integer != 0);
  if (value.is_text()) return JavaText::String(value.text());
  if (value.kind == Kind::kBytes) return {.text = absl::BytesToHexString(AbslView(value.text()))};
  if (value.kind == Kind::kEnum) return {.text = std::string(value.constant->name)};
  if (value.kind == Kind::kJdk) return {.text = value.jdk->ToText()};
  if (!value.is_container()) return JavaText::Null();
  const java::Container& container = *value.container;
  const std::span<const java::Value> items = container.items;
  if (value.kind == Kind::kObject) {
    return ObjectText(container.class_name, {container.fields, items.size()},
                      [&](size_t i) { return UntypedText(items[i]); });
  }
  const bool is_map = value.kind == Kind::kMap;
  std::vector<JavaText> texts;
  for (size_t i = 0; i < items.size(); i += is_map ? 2 : 1) {
    texts.push_back(is_map ? UntypedText(items[i]).MapTo(UntypedText(items[i + 1]))
                           : UntypedText(items[i]));
  }
  const Order order = OrderOf(container.class_name, is_map);
  return is_map ? JavaText::Map(std::move(texts), order)
                : JavaText::Collection(std::move(texts), order);
}

// A call with a value that Java cannot hold is never sent.
template <class Generated>
JavaText UntypedTextAs(const Message& message) {
  Generated value;
  java::Graph graph;
  graph.Update(java::CopyAcross(message, value));
  const java::Value decoded = java::DecodeUntyped(value, graph);
  return graph.ok() ? UntypedText(decoded) : JavaText::Null();
}

JavaText TimeText(const java::JdkClass& jdk, const Message& time) {
  const auto value = jdk.FromSeconds(FieldAt(time, 0).Integer(), FieldAt(time, 1).Integer());
  return value ? JavaText{.text = value->ToText()} : JavaText::Null();
}

JavaText FieldText(const java::FieldMapping& field, const Message& message);

JavaText MessageText(const java::Item& item, const Message& message) {
  if (item.type == Type::kAny) return UntypedTextAs<google::protobuf::Value>(message);
  if (item.type == Type::kUntyped) return UntypedTextAs<JavaValue>(message);
  if (item.type == Type::kJdkTime) return TimeText(*item.jdk, message);
  const java::MessageMapping& mapping = *item.message;
  if (mapping.form == Form::kEntry) {
    return FieldText(mapping.fields[0], message).MapTo(FieldText(mapping.fields[1], message));
  }
  if (mapping.form != Form::kObject) {
    for (const java::FieldMapping& field : mapping.fields) {
      if (mapping.form == Form::kValue || message.GetReflection()->HasField(message, field.field)) {
        return FieldText(field, message);
      }
    }
    return JavaText::Null();
  }
  std::vector<std::string_view> names;
  names.reserve(mapping.fields.size());
  for (const java::FieldMapping& field : mapping.fields) names.emplace_back(field.name);
  return ObjectText(mapping.erased, names,
                    [&](size_t i) { return FieldText(mapping.fields[i], message); });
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
    case Type::kChars:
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
    case Type::kUntyped:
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
    items.push_back(field.field->is_map()
                        ? ItemText(field.key, FieldAt(each.Child(), 0))
                              .MapTo(ItemText(field.item, FieldAt(each.Child(), 1)))
                        : ItemText(field.item, each));
  }
  const bool is_map = field.layout != java::FieldMapping::Layout::kList;
  const Order order = OrderOf(field.erased, is_map);
  return is_map ? JavaText::Map(std::move(items), order)
                : JavaText::Collection(std::move(items), order);
}

std::optional<std::string> GenericText(const Message& request, size_t index) {
  java::Graph graph;
  const auto arguments = java::DecodeJsonArguments(FieldAt(request, kArguments).Text(), graph);
  if (!arguments.ok() || index >= arguments->container->items.size()) return std::nullopt;
  FieldRef type = FieldAt(request, kParameterTypes);
  type.index = static_cast<int>(index);
  const bool typed = type.index < request.GetReflection()->FieldSize(request, &type.field);
  return UntypedText(arguments->container->items[index], typed ? type.Text() : "").text;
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
