#pragma once

// How a service's messages correspond to Java's values, worked out once from the options of
// tandem/options.proto. All of it is immutable, and owned by the ServiceMapping.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "protocol/java/class_index.h"
#include "protocol/java/encoder.h"
#include "tandem/field_access.h"

namespace tandem::java {

struct MessageMapping;

struct EnumMapping {
  // What a constant that the .proto file lacks is read as.
  static constexpr int kUnrecognized = -1;

  const google::protobuf::EnumDescriptor* descriptor = nullptr;
  std::string class_name;
  absl::flat_hash_map<std::string, int> numbers;
  absl::flat_hash_map<int, std::string> constants;
  absl::flat_hash_map<int64_t, int> numbers_by_ordinal;  // empty unless the file gives them
  int first = 0;
  bool zero_is_null = false;
  bool open = false;  // whether a field can hold kUnrecognized
};

// One value: a singular field's, an element of a list, or a map's key or value.
struct Item {
  enum class Type : uint8_t {
    kBoolean,
    kByte,
    kShort,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kEnum,
    kChar,
    kChars,
    kString,
    kBytes,
    kEnumName,  // a string that holds the name of a constant
    kJdkText,   // a string that holds one of `jdk`
    kJdkTime,   // a Timestamp or a Duration that holds one of `jdk`
    kAny,       // google.protobuf.Value
    kUntyped,   // tandem.JavaValue
    kMessage,
  };

  bool is_text() const { return type >= Type::kChar && type <= Type::kJdkText; }
  bool is_message() const { return type >= Type::kJdkTime; }

  Type type = Type::kInt;
  std::string erased;  // such as "int" or "com.shop.Item"
  bool primitive = false;
  const JdkClass* jdk = nullptr;
  const EnumMapping* enumeration = nullptr;
  const MessageMapping* message = nullptr;

  // Of the field that holds it, if one does. A descriptor is slow to say its type.
  google::protobuf::FieldDescriptor::CppType field_type =
      google::protobuf::FieldDescriptor::CPPTYPE_MESSAGE;
};

struct FieldMapping {
  // kEntries is a map that repeated ENTRY messages hold.
  enum class Layout : uint8_t { kSingle, kList, kMap, kEntries };

  const google::protobuf::FieldDescriptor* field = nullptr;
  int number = 0;
  int index = 0;  // in its message's .proto
  Layout layout = Layout::kSingle;
  bool has_presence = false;
  bool in_oneof = false;
  std::string name;
  std::string property;  // what its getter calls it
  std::string erased;
  std::string implementation;  // the class that is sent for a list or a map
  Item item;
  Item key;  // of a kMap
  std::optional<std::string> default_text;
};

struct MessageMapping {
  enum class Form : uint8_t { kObject, kArguments, kValue, kSubclasses, kEntry };

  const google::protobuf::Descriptor* descriptor = nullptr;
  Form form = Form::kObject;
  std::string erased;                // its class, or under kValue the type of its field
  std::vector<FieldMapping> fields;  // by number
  // By each of the field's names, or under kSubclasses by its class.
  absl::flat_hash_map<std::string, const FieldMapping*> by_name;
  // In the order that an object's fields are written in.
  std::vector<const FieldMapping*> written;
  std::vector<std::string_view> field_names;
  std::vector<std::string_view> properties;
  Shape shape;
  internal::FieldAccess access;
  const google::protobuf::Reflection* reflection = nullptr;  // if it has access
  size_t weight = 0;  // the bytes of an empty message, roughly
};

// A request or a reply: the values that a message stands for.
struct Signature {
  // Under kArguments each field is a value. Any other message is one value, `whole`.
  const MessageMapping* spread = nullptr;
  Item whole;
  const ClassIndex* classes = nullptr;

  size_t size() const { return spread != nullptr ? spread->fields.size() : 1; }
  const std::string& erased(size_t index) const {
    return spread != nullptr ? spread->fields[index].erased : whole.erased;
  }
};

inline constexpr std::string_view kObserverClass = "org.apache.dubbo.common.stream.StreamObserver";

std::string MethodName(const google::protobuf::MethodDescriptor& method);

struct MethodMapping {
  std::string name;
  std::string parameter_types;  // JVM descriptors, joined
  Signature parameters;
  Signature result;  // void is a spread without fields
  std::vector<std::string> exceptions;
};

// Owner: shared by the endpoints and invokers of the service. Threads: any.
class ServiceMapping {
 public:
  // Whether the service names a Java interface, and so travels as plain objects.
  static bool IsDeclared(const google::protobuf::ServiceDescriptor& service);

  // Also maps a service without options, by the defaults. An error names the option at fault.
  static absl::StatusOr<std::shared_ptr<const ServiceMapping>> Of(
      const google::protobuf::ServiceDescriptor& service);

  // What one message stands for, outside any service.
  static absl::StatusOr<std::shared_ptr<const Signature>> Of(
      const google::protobuf::Descriptor& message);

  explicit ServiceMapping(const google::protobuf::FileDescriptor& file) : classes_(file) {}

  const MethodMapping& method(int index) const { return methods_[index]; }
  // Whether it reads the same from fastjson2 as from Hessian. That sends an enum as its ordinal,
  // which the file must give, and too little of a class for a google.protobuf.Value.
  bool suits_fastjson2() const;

 private:
  class Builder;

  ClassIndex classes_;
  bool has_json_values_ = false;
  std::vector<MethodMapping> methods_;
  absl::flat_hash_map<const google::protobuf::Descriptor*, std::unique_ptr<MessageMapping>>
      messages_;
  // By the enum, and by whether the field treats it as closed.
  absl::flat_hash_map<std::pair<const google::protobuf::EnumDescriptor*, bool>,
                      std::unique_ptr<EnumMapping>>
      enums_;
};

}  // namespace tandem::java
