#include "protocol/java/mapping.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "protocol/java/collection_proxies.h"
#include "protocol/java/fields.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/scalars.h"
#include "protocol/java/type_name.h"
#include "protocol/message/editions.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/options.pb.h"

namespace tandem::java {
namespace {

namespace pb = google::protobuf;
using Form = MessageMapping::Form;
using Layout = FieldMapping::Layout;
using Type = Item::Type;

struct Scalar {
  Type type;
  std::string_view primitive;
  std::string_view boxed;
};

constexpr Scalar kScalars[] = {
    {Type::kBoolean, "boolean", "java.lang.Boolean"},
    {Type::kByte, "byte", "java.lang.Byte"},
    {Type::kShort, "short", "java.lang.Short"},
    {Type::kInt, "int", "java.lang.Integer"},
    {Type::kLong, "long", "java.lang.Long"},
    {Type::kFloat, "float", "java.lang.Float"},
    {Type::kDouble, "double", "java.lang.Double"},
    {Type::kChar, "char", "java.lang.Character"},
    {Type::kString, "", "java.lang.String"},
    {Type::kChars, "", "char[]"},
    {Type::kBytes, "", "byte[]"},
};

// The Java scalars that a field can stand for, the default first.
std::vector<Type> ScalarsFor(const pb::FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return {Type::kBoolean};
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return {Type::kInt, Type::kByte, Type::kShort, Type::kLong};
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return {Type::kFloat, Type::kDouble};
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return {Type::kDouble, Type::kFloat};
    case pb::FieldDescriptor::CPPTYPE_STRING:
      if (field.type() == pb::FieldDescriptor::TYPE_BYTES) return {Type::kBytes};
      return {Type::kString, Type::kChar, Type::kChars};
    default:
      return {Type::kLong, Type::kByte, Type::kShort, Type::kInt};
  }
}

absl::Status Wrong(const auto& descriptor, std::string_view problem) {
  return absl::InvalidArgumentError(Cat(descriptor.full_name(), ": ", problem));
}

absl::Status Mismatch(const pb::FieldDescriptor& field, const TypeName& type) {
  return Wrong(field, Cat("(tandem.java_type) names ", type.Erased(), ", which a field of type ",
                          field.type_name(), " cannot hold"));
}

bool IsWrapper(const pb::Descriptor& message) {
  return message.file()->name() == "google/protobuf/wrappers.proto";
}

// A template, since only later versions of protobuf have cpp_string_type().
template <class Field>
bool IsCord(const Field& field) {
  if constexpr (requires { field.cpp_string_type(); }) {
    if (field.cpp_type() == Field::CPPTYPE_STRING &&
        field.cpp_string_type() == Field::CppStringType::kCord) {
      return true;
    }
  }
  return field.options().ctype() == pb::FieldOptions::CORD;
}

Form FormOf(const pb::Descriptor& message) {
  if (IsWrapper(message) || message.file()->name() == "google/protobuf/struct.proto" ||
      message.full_name() == "google.protobuf.Empty") {
    return Form::kValue;
  }
  return static_cast<Form>(message.options().GetExtension(java_form));
}

// "ORDER_STATE_PAID" in `OrderState` is "PAID".
std::string_view WithoutEnumPrefix(std::string_view value, std::string_view enumeration) {
  std::string_view rest = value;
  for (const char letter : enumeration) {
    if (letter != '_' && rest.starts_with('_')) rest.remove_prefix(1);
    if (!rest.starts_with(absl::ascii_toupper(letter))) return value;
    rest.remove_prefix(1);
  }
  return rest.size() > 1 && rest.front() == '_' ? rest.substr(1) : value;
}

absl::StatusOr<Item> MapScalar(const pb::FieldDescriptor& field,
                               const std::optional<TypeName>& type, bool boxed) {
  const std::vector<Type> allowed = ScalarsFor(field);
  const std::string erased = type ? type->Erased() : "";
  for (const Scalar& scalar : kScalars) {
    if (!type && scalar.type == allowed.front()) {
      const bool primitive = !boxed && !scalar.primitive.empty();
      return Item{scalar.type, std::string(primitive ? scalar.primitive : scalar.boxed), primitive};
    }
    if (type && (erased == scalar.primitive || erased == scalar.boxed) &&
        std::ranges::count(allowed, scalar.type) > 0) {
      return Item{scalar.type, erased, erased == scalar.primitive};
    }
  }
  if (allowed.front() == Type::kString && type->dimensions == 0) {
    if (type->is_enum) return Item{Type::kEnumName, erased};
    if (const JdkClass* jdk = JdkClass::Named(erased)) {
      return Item{.type = Type::kJdkText, .erased = erased, .jdk = jdk};
    }
  }
  return Mismatch(field, *type);
}

// What `make()` gives for a generated descriptor is kept for good, as the descriptor is.
template <class Result>
absl::StatusOr<std::shared_ptr<const Result>> Cached(const auto& descriptor, const auto& make) {
  if (descriptor.file()->pool() != pb::DescriptorPool::generated_pool()) return make();
  static auto& mu = *new std::mutex;
  static auto& made = *new absl::flat_hash_map<const void*, std::shared_ptr<const Result>>;
  const std::lock_guard lock(mu);
  std::shared_ptr<const Result>& result = made[&descriptor];
  if (result == nullptr) {
    TANDEM_ASSIGN_OR_RETURN(result, make());
  }
  return result;
}

}  // namespace

class ServiceMapping::Builder {
 public:
  explicit Builder(ServiceMapping& service) : service_(service) {}

  absl::Status MapMethods(const pb::ServiceDescriptor& service) {
    absl::flat_hash_map<std::string, int> signatures;
    for (int i = 0; i < service.method_count(); ++i) {
      TANDEM_ASSIGN_OR_RETURN(MethodMapping method, MapMethod(*service.method(i)));
      const bool observed = service.method(i)->server_streaming();
      const std::string signature =
          Cat(method.name, "(", service.method(i)->client_streaming() ? "" : method.parameter_types,
              observed ? Descriptor(kObserverClass) : "", ")");
      if (const auto [other, added] = signatures.emplace(signature, i); !added) {
        return Wrong(*service.method(i), Cat("it and ", service.method(other->second)->name(),
                                             " both stand for ", signature));
      }
      service_.methods_.push_back(std::move(method));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<MethodMapping> MapMethod(const pb::MethodDescriptor& method) {
    MethodMapping mapping;
    mapping.name = MethodName(method);
    TANDEM_ASSIGN_OR_RETURN(mapping.parameters, MapSignature(*method.input_type()));
    TANDEM_ASSIGN_OR_RETURN(mapping.result, MapSignature(*method.output_type()));
    if (mapping.result.size() > 1) return Wrong(method, "a Java method has only one result");
    for (size_t i = 0; i < mapping.parameters.size(); ++i) {
      mapping.parameter_types += Descriptor(mapping.parameters.erased(i));
    }
    const auto& exceptions = method.options().GetRepeatedExtension(java_throws);
    mapping.exceptions.assign(exceptions.begin(), exceptions.end());
    return mapping;
  }

  absl::StatusOr<Signature> MapSignature(const pb::Descriptor& message) {
    Signature signature{.whole = {}, .classes = &service_.classes_};
    if (FormOf(message) == Form::kArguments || message.field_count() == 0) {
      TANDEM_ASSIGN_OR_RETURN(const MessageMapping* mapping, MapMessage(message));
      if (mapping->form == Form::kArguments || mapping->form == Form::kValue) {
        signature.spread = mapping;
        return signature;
      }
    }
    TANDEM_ASSIGN_OR_RETURN(signature.whole, MapMessageItem(message, std::nullopt));
    return signature;
  }

 private:
  absl::StatusOr<const MessageMapping*> MapMessage(const pb::Descriptor& message) {
    std::unique_ptr<MessageMapping>& slot = service_.messages_[&message];
    if (slot != nullptr) return slot.get();  // unfinished, if the message contains itself
    slot = std::make_unique<MessageMapping>();
    MessageMapping& mapping = *slot;
    mapping.descriptor = &message;
    mapping.form = FormOf(message);
    mapping.erased = ClassOf(message);
    mapping.weight = 48;
    if (mapping.form == Form::kValue) TANDEM_RETURN_IF_ERROR(CheckValue(message));
    if (mapping.form == Form::kEntry && message.field_count() != 2) {
      return Wrong(message, "an ENTRY has two fields, a key and a value");
    }

    for (int i = 0; i < message.field_count(); ++i) {
      TANDEM_ASSIGN_OR_RETURN(mapping.fields.emplace_back(), MapField(*message.field(i)));
    }
    std::ranges::sort(mapping.fields, {}, &FieldMapping::number);
    for (const FieldMapping& field : mapping.fields) {
      const bool by_class = mapping.form == Form::kSubclasses;
      if (by_class) TANDEM_RETURN_IF_ERROR(CheckSubclass(field));
      const std::string& name = by_class ? field.item.message->erased : field.name;
      if (!mapping.by_name.emplace(name, &field).second) {
        return Wrong(message, Cat("two fields stand for ", name));
      }
      mapping.weight += field.layout == Layout::kMap ? 128 : field.field->is_repeated() ? 32 : 8;
      if (mapping.form == Form::kValue) mapping.erased = field.erased;
    }
    if (mapping.form != Form::kSubclasses) AddProperties(mapping);
    SetShape(mapping);
    mapping.access = FindFieldAccess(message);
    if (mapping.access.prototype != nullptr) {
      mapping.reflection = mapping.access.prototype->GetReflection();
    }
    return &mapping;
  }

  // hessian-lite 4.0.3 and 4.0.4 store a primitive float as a double, over the field after it in
  // memory. What comes later mends that.
  static void SetShape(MessageMapping& mapping) {
    for (const bool floats : {true, false}) {
      for (const FieldMapping& field : mapping.fields) {
        if ((field.erased == "float") == floats) mapping.written.push_back(&field);
      }
    }
    for (const FieldMapping* field : mapping.written) {
      mapping.field_names.emplace_back(field->name);
      mapping.properties.emplace_back(field->property);
    }
    mapping.shape = {mapping.erased, mapping.field_names, mapping.properties, /*lasting=*/true};
  }

  // A field's own name comes before another's property. The setter of `isActive` is setActive().
  static void AddProperties(MessageMapping& mapping) {
    for (const FieldMapping& field : mapping.fields) {
      mapping.by_name.emplace(field.property, &field);
      mapping.by_name.emplace(field.field->name(), &field);
      if (field.item.type == Type::kBoolean && field.name.size() > 2 &&
          field.name.starts_with("is") && absl::ascii_isupper(field.name[2])) {
        mapping.by_name.emplace(LowerFirst(field.name.substr(2)), &field);
      }
    }
  }

  static absl::Status CheckValue(const pb::Descriptor& message) {
    std::vector<const pb::Descriptor*> chain;
    for (const pb::Descriptor* next = &message;
         next != nullptr && FormOf(*next) == Form::kValue && next->field_count() == 1;
         next = next->field(0)->is_repeated() ? nullptr : next->field(0)->message_type()) {
      if (std::ranges::count(chain, next) > 0) return Wrong(message, "a VALUE is its own value");
      chain.push_back(next);
    }
    return message.field_count() <= 1 ? absl::OkStatus()
                                      : Wrong(message, "a VALUE has at most one field");
  }

  static absl::Status CheckSubclass(const FieldMapping& field) {
    const pb::OneofDescriptor* oneof = field.field->containing_oneof();
    if (oneof != nullptr && oneof->field_count() == field.field->containing_type()->field_count() &&
        field.item.message != nullptr && field.item.message->form == Form::kObject) {
      return absl::OkStatus();
    }
    return Wrong(*field.field, "the fields of SUBCLASSES are plain messages in one oneof");
  }

  absl::StatusOr<FieldMapping> MapField(const pb::FieldDescriptor& field) {
    if (IsCord(field.is_map() ? *field.message_type()->field(1) : field)) {
      return Wrong(field, "a Cord cannot stand for a Java value");
    }
    FieldMapping mapping;
    mapping.field = &field;
    mapping.number = field.number();
    mapping.index = field.index();
    mapping.has_presence = field.has_presence();
    mapping.in_oneof = field.real_containing_oneof() != nullptr;
    mapping.name = field.options().GetExtension(java_field);
    if (mapping.name.empty()) mapping.name = field.camelcase_name();
    mapping.property = field.options().GetExtension(java_property);
    if (mapping.property.empty()) mapping.property = mapping.name;
    std::optional<TypeName> type;
    if (field.options().HasExtension(java_type)) {
      absl::StatusOr<TypeName> parsed = TypeName::Parse(field.options().GetExtension(java_type));
      if (!parsed.ok()) return Wrong(field, StdView(parsed.status().message()));
      type = *std::move(parsed);
    }
    if (field.is_repeated()) {
      TANDEM_RETURN_IF_ERROR(MapCollection(type, mapping));
    } else {
      const bool boxed = field.has_presence() || IsWrapper(*field.containing_type());
      TANDEM_ASSIGN_OR_RETURN(mapping.item, MapItem(field, type, boxed));
      mapping.erased = mapping.item.erased;
    }
    if (field.options().HasExtension(java_default)) {
      mapping.default_text = field.options().GetExtension(java_default);
      TANDEM_RETURN_IF_ERROR(CheckDefault(mapping));
    }
    return mapping;
  }

  static absl::Status CheckDefault(const FieldMapping& mapping) {
    if (mapping.layout != Layout::kSingle || mapping.item.is_message()) {
      const bool is_new = mapping.layout != Layout::kSingle || mapping.item.type == Type::kMessage;
      return is_new && mapping.default_text == "new"
                 ? absl::OkStatus()
                 : Wrong(*mapping.field, "only an object or a collection has the default \"new\"");
    }
    if (!mapping.has_presence && mapping.item.type != Type::kEnum) {
      return Wrong(*mapping.field,
                   "(tandem.java_default) needs an `optional` field, or in an edition one with "
                   "explicit presence");
    }
    Graph graph;
    Cell cell;
    ScalarReader(graph, Conversion::kLoose)
        .Read(mapping.item, Value::Text(*mapping.default_text), cell);
    return graph.ok() ? absl::OkStatus() : Wrong(*mapping.field, StdView(graph.status().message()));
  }

  absl::Status MapCollection(const std::optional<TypeName>& type, FieldMapping& mapping) {
    const pb::FieldDescriptor& field = *mapping.field;
    const pb::Descriptor* const element = field.message_type();
    mapping.layout = field.is_map()                                           ? Layout::kMap
                     : element != nullptr && FormOf(*element) == Form::kEntry ? Layout::kEntries
                                                                              : Layout::kList;
    const bool is_list = mapping.layout == Layout::kList;
    mapping.erased = type ? type->Erased() : is_list ? "java.util.List" : "java.util.Map";
    mapping.implementation = ImplementationOf(mapping.erased);
    if (!is_list) return MapEntries(type, mapping);
    TANDEM_RETURN_IF_ERROR(MapElements(type, mapping));
    if (mapping.erased == kEnumSet) mapping.implementation += Cat("<", mapping.item.erased, ">");
    return absl::OkStatus();
  }

  static bool IsContainer(const TypeName& type, size_t arguments) {
    const bool is_scalar = std::ranges::any_of(kScalars, [&](const Scalar& scalar) {
      return type.name == scalar.primitive || type.name == scalar.boxed;
    });
    if (is_scalar || type.is_enum || type.dimensions > 0) return false;
    return type.arguments.empty() ? JdkClass::Named(type.name) == nullptr
                                  : type.arguments.size() == arguments;
  }

  absl::Status MapElements(const std::optional<TypeName>& type, FieldMapping& mapping) {
    std::optional<TypeName> element;
    if (type && type->dimensions > 0 && type->Erased() != "byte[]" && type->Erased() != "char[]") {
      element = type;
      --element->dimensions;
    } else if (type && !IsContainer(*type, 1)) {
      return Wrong(*mapping.field,
                   Cat("a repeated field is a collection such as List<String>, or an "
                       "array of other than byte or char; not ",
                       type->Erased()));
    } else if (type && !type->arguments.empty()) {
      element = type->arguments[0];
    }
    TANDEM_ASSIGN_OR_RETURN(mapping.item, MapItem(*mapping.field, element, /*boxed=*/true));
    return absl::OkStatus();
  }

  absl::Status MapEntries(const std::optional<TypeName>& type, FieldMapping& mapping) {
    if (type && !IsContainer(*type, 2)) return Mismatch(*mapping.field, *type);
    if (mapping.layout == Layout::kEntries) {
      mapping.item.type = Type::kMessage;
      TANDEM_ASSIGN_OR_RETURN(mapping.item.message, MapMessage(*mapping.field->message_type()));
      return absl::OkStatus();
    }
    const auto map = [&](int index) {
      const bool given = type && !type->arguments.empty();
      return MapItem(*mapping.field->message_type()->field(index),
                     given ? std::optional(type->arguments[index]) : std::nullopt, /*boxed=*/true);
    };
    TANDEM_ASSIGN_OR_RETURN(mapping.key, map(0));
    TANDEM_ASSIGN_OR_RETURN(mapping.item, map(1));
    return absl::OkStatus();
  }

  absl::StatusOr<Item> MapItem(const pb::FieldDescriptor& field,
                               const std::optional<TypeName>& type, bool boxed) {
    TANDEM_ASSIGN_OR_RETURN(Item item, MapType(field, type, boxed));
    item.field_type = field.cpp_type();
    return item;
  }

  absl::StatusOr<Item> MapType(const pb::FieldDescriptor& field,
                               const std::optional<TypeName>& type, bool boxed) {
    if (const pb::Descriptor* message = field.message_type()) {
      absl::StatusOr<Item> item = MapMessageItem(*message, type);
      if (item.ok() && item->type == Type::kJdkTime && item->jdk == nullptr) {
        return Mismatch(field, *type);
      }
      return item;
    }
    if (field.enum_type() == nullptr) return MapScalar(field, type, boxed);
    const EnumMapping& enumeration = MapEnum(*field.enum_type(), IsClosedEnum(field));
    return Item{.type = Type::kEnum,
                .erased = type ? type->Erased() : enumeration.class_name,
                .enumeration = &enumeration};
  }

  // A declared type may be a superclass, so it changes a signature but not what is written.
  absl::StatusOr<Item> MapMessageItem(const pb::Descriptor& message,
                                      const std::optional<TypeName>& type) {
    const auto erased = [&](std::string usual) { return type ? type->Erased() : std::move(usual); };
    if (message.full_name() == "google.protobuf.Value") {
      service_.has_json_values_ = true;
      return Item{Type::kAny, erased("java.lang.Object")};
    }
    if (message.full_name() == "tandem.JavaValue") {
      return Item{Type::kUntyped, erased("java.lang.Object")};
    }
    const bool is_instant = message.full_name() == "google.protobuf.Timestamp";
    if (is_instant || message.full_name() == "google.protobuf.Duration") {
      Item item{Type::kJdkTime, erased(is_instant ? "java.time.Instant" : "java.time.Duration")};
      const JdkClass* jdk = JdkClass::Named(item.erased);
      if (jdk != nullptr && (is_instant ? jdk->is_instant() : jdk->is_duration())) item.jdk = jdk;
      return item;
    }
    TANDEM_ASSIGN_OR_RETURN(const MessageMapping* mapping, MapMessage(message));
    if (mapping->form == Form::kArguments) return Wrong(message, "ARGUMENTS cannot be a field");
    if (mapping->form == Form::kEntry) return Wrong(message, "an ENTRY can only be repeated");
    return Item{.type = Type::kMessage, .erased = erased(mapping->erased), .message = mapping};
  }

  const EnumMapping& MapEnum(const pb::EnumDescriptor& enumeration, bool closed) {
    std::unique_ptr<EnumMapping>& mapping = service_.enums_[{&enumeration, closed}];
    if (mapping != nullptr) return *mapping;
    mapping = std::make_unique<EnumMapping>();
    mapping->descriptor = &enumeration;
    mapping->class_name = ClassOf(enumeration);
    mapping->first = enumeration.value(0)->number();
    mapping->open = !closed && enumeration.FindValueByNumber(EnumMapping::kUnrecognized) == nullptr;

    for (int i = 0; i < enumeration.value_count(); ++i) {
      const pb::EnumValueDescriptor& value = *enumeration.value(i);
      std::string constant = value.options().GetExtension(java_constant);
      if (constant.empty() && value.number() == 0 && absl::EndsWith(value.name(), "UNSPECIFIED")) {
        mapping->zero_is_null = true;
        continue;
      }
      if (constant.empty()) constant = WithoutEnumPrefix(value.name(), enumeration.name());
      mapping->numbers.emplace(constant, value.number());
      mapping->constants.emplace(value.number(), constant);
      if (value.options().HasExtension(java_ordinal)) {
        mapping->numbers_by_ordinal.emplace(value.options().GetExtension(java_ordinal),
                                            value.number());
      }
    }
    return *mapping;
  }

  ServiceMapping& service_;
};

std::string MethodName(const pb::MethodDescriptor& method) {
  const std::string& given = method.options().GetExtension(java_method);
  return given.empty() ? LowerFirst(method.name()) : given;
}

bool ServiceMapping::IsDeclared(const pb::ServiceDescriptor& service) {
  return service.options().HasExtension(java_interface);
}

absl::StatusOr<std::shared_ptr<const ServiceMapping>> ServiceMapping::Of(
    const pb::ServiceDescriptor& service) {
  return Cached<ServiceMapping>(service,
                                [&]() -> absl::StatusOr<std::shared_ptr<const ServiceMapping>> {
                                  auto mapping = std::make_shared<ServiceMapping>(*service.file());
                                  TANDEM_RETURN_IF_ERROR(Builder(*mapping).MapMethods(service));
                                  return mapping;
                                });
}

absl::StatusOr<std::shared_ptr<const Signature>> ServiceMapping::Of(const pb::Descriptor& message) {
  return Cached<Signature>(message, [&]() -> absl::StatusOr<std::shared_ptr<const Signature>> {
    const auto mapping = std::make_shared<ServiceMapping>(*message.file());
    Signature& signature = mapping->methods_.emplace_back().result;
    TANDEM_ASSIGN_OR_RETURN(signature, Builder(*mapping).MapSignature(message));
    if (signature.size() != 1) return Wrong(message, "it does not stand for one value");
    return std::shared_ptr<const Signature>(mapping, &signature);
  });
}

bool ServiceMapping::suits_fastjson2() const {
  return !has_json_values_ && std::ranges::all_of(enums_, [](const auto& entry) {
    return entry.second->constants.empty() || !entry.second->numbers_by_ordinal.empty();
  });
}

}  // namespace tandem::java
