#include "protocol/java/message_writer.h"

#include <algorithm>
#include <utility>

#include "google/protobuf/struct.pb.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/field_path.h"
#include "protocol/java/graph_writer.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/untyped.h"

namespace tandem::java {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Form = MessageMapping::Form;
using Type = Item::Type;

// Where a value comes from: a singular field, or one element of a repeated one.
struct Source {
  static constexpr int kSingular = -1;

  template <class Value>
  Value Get(Value (Reflection::*get)(const Message&, const FieldDescriptor*) const,
            Value (Reflection::*get_element)(const Message&, const FieldDescriptor*, int)
                const) const {
    return index == kSingular ? (reflection.*get)(message, &field)
                              : (reflection.*get_element)(message, &field, index);
  }
  std::string_view Text(std::string& scratch) const {
    return index == kSingular
               ? reflection.GetStringReference(message, &field, &scratch)
               : reflection.GetRepeatedStringReference(message, &field, index, &scratch);
  }
  const Message& Child() const {
    return index == kSingular ? reflection.GetMessage(message, &field)
                              : reflection.GetRepeatedMessage(message, &field, index);
  }

  const Message& message;
  const Reflection& reflection;
  const FieldDescriptor& field;
  int index = kSingular;
};

class MessageWriter {
 public:
  MessageWriter(hessian::Writer& out, Spelling spelling)
      : out_(out), graph_(out), as_maps_(spelling == Spelling::kMaps) {}

  absl::Status Write(const Signature& signature, const Message& message) {
    if (signature.spread == nullptr) {
      WriteMessage(signature.whole, message);
    } else {
      for (const FieldMapping& field : signature.spread->fields) {
        WriteNamedField(field, message, *message.GetReflection());
      }
    }
    return path_.Explain(status_, message.GetDescriptor()->name());
  }

 private:
  void Fail(std::string_view problem) {
    status_.Update(absl::InvalidArgumentError(AbslView(problem)));
  }

  void WriteNamedField(const FieldMapping& mapping, const Message& message,
                       const Reflection& reflection) {
    if (!status_.ok()) return;
    WriteField(mapping, message, reflection);
    if (!status_.ok()) path_.InField(mapping.field->name());
  }

  void WriteField(const FieldMapping& mapping, const Message& message,
                  const Reflection& reflection) {
    const Source source{message, reflection, *mapping.field};
    if (mapping.is_map()) return WriteMap(mapping, source);
    if (source.field.is_repeated()) return WriteList(mapping, source);
    if (!source.field.has_presence() || source.reflection.HasField(message, &source.field)) {
      return WriteItem(mapping.item, source);
    }
    if (mapping.item.primitive)
      return Fail(Cat("it is unset, and Java's ", mapping.erased, " has no null"));
    out_.WriteNull();
  }

  void WriteList(const FieldMapping& mapping, Source source) {
    const int size = source.reflection.FieldSize(source.message, &source.field);
    const bool names_a_class = mapping.hessian_type.starts_with('[') && !mapping.item.primitive;
    out_.BeginList(size,
                   as_maps_ && names_a_class ? std::string_view("[object") : mapping.hessian_type);
    for (source.index = 0; source.index < size; ++source.index) {
      WriteItem(mapping.item, source);
      if (!status_.ok()) return path_.InElement(source.index);
    }
  }

  void WriteMap(const FieldMapping& mapping, Source source) {
    const int size = source.reflection.FieldSize(source.message, &source.field);
    out_.BeginMap(mapping.hessian_type);
    for (source.index = 0; source.index < size; ++source.index) {
      const Message& entry = source.Child();
      WriteItem(mapping.key, {entry, *entry.GetReflection(), *entry.GetDescriptor()->field(0)});
      WriteItem(mapping.item, {entry, *entry.GetReflection(), *entry.GetDescriptor()->field(1)});
      if (!status_.ok()) return path_.InEntry(KeyText(entry));
    }
    out_.End();
  }

  void WriteItem(const Item& item, const Source& source) {
    switch (FieldDescriptor::TypeToCppType(item.field_type)) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return out_.WriteBool(source.Get(&Reflection::GetBool, &Reflection::GetRepeatedBool));
      case FieldDescriptor::CPPTYPE_INT32:
        return WriteInteger(item, source.Get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
      case FieldDescriptor::CPPTYPE_INT64:
        return WriteInteger(item, source.Get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
      case FieldDescriptor::CPPTYPE_UINT32:
        return WriteInteger(item,
                            source.Get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
      case FieldDescriptor::CPPTYPE_UINT64:
        return WriteInteger(item,
                            source.Get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return out_.WriteDouble(source.Get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return WriteReal(item, source.Get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble));
      case FieldDescriptor::CPPTYPE_ENUM:
        return WriteEnum(*item.enumeration,
                         source.Get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue));
      case FieldDescriptor::CPPTYPE_STRING:
        return WriteText(item, source.Text(scratch_));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return WriteMessage(item, source.Child());
    }
  }

  void WriteInteger(const Item& item, auto value) {
    const bool fits = item.type == Type::kLong    ? std::in_range<int64_t>(value)
                      : item.type == Type::kInt   ? std::in_range<int32_t>(value)
                      : item.type == Type::kShort ? std::in_range<int16_t>(value)
                                                  : std::in_range<int8_t>(value);
    if (!fits) return Fail(Cat(value, " does not fit in Java's ", item.erased));
    item.type == Type::kLong ? out_.WriteLong(static_cast<int64_t>(value))
                             : out_.WriteInt(static_cast<int32_t>(value));
  }

  void WriteReal(const Item& item, double value) {
    if (item.type == Type::kDouble || FitsFloat(value)) return out_.WriteDouble(value);
    Fail(Cat(value, " does not fit in Java's ", item.erased));
  }

  void WriteEnum(const EnumMapping& mapping, int number) {
    if (number == 0 && mapping.zero_is_null) return out_.WriteNull();
    const auto constant = mapping.constants.find(number);
    if (constant != mapping.constants.end())
      return WriteConstant(mapping.class_name, constant->second);
    Fail(Cat(mapping.class_name, " has no constant for the number ", number));
  }

  void WriteConstant(std::string_view class_name, std::string_view constant) {
    as_maps_ ? out_.WriteString(constant) : graph_.WriteEnum(class_name, constant);
  }

  // Empty text is no value of the types that are only held as text, so it stands for null.
  void WriteText(const Item& item, std::string_view text) {
    if (item.type == Type::kString) return out_.WriteString(text);
    if (item.type == Type::kBytes) return out_.WriteBinary(text);
    if (text.empty()) return item.primitive ? out_.WriteString({"\0", 1}) : out_.WriteNull();
    if (item.type == Type::kEnumName) return WriteConstant(item.erased, text);
    if (item.type == Type::kJdkText) {
      return StaysAnObject(*item.jdk) ? status_.Update(item.jdk->WriteText(graph_, text))
                                      : out_.WriteString(text);
    }
    if (hessian::MeasureUtf8(text, 1).bytes == text.size()) return out_.WriteString(text);
    Fail(Cat(Quote(text), " does not fit in Java's ", item.erased));
  }

  bool StaysAnObject(const JdkClass& jdk) const {
    return !as_maps_ || !(jdk.name.starts_with("java.time.") || jdk.name == "java.util.UUID");
  }

  void WriteMessage(const Item& item, const Message& message) {
    if (item.type == Type::kJdkTime) return WriteSeconds(*item.jdk, message);
    if (item.type == Type::kAny) {
      google::protobuf::Value value;
      value.CopyFrom(message);
      return status_.Update(WriteUntyped(out_, value));
    }
    const MessageMapping& mapping = *item.message;
    if (++depth_ > hessian::Reader::kMaxDepth) {
      Fail(Cat("messages are nested more than ", hessian::Reader::kMaxDepth, " deep"));
    } else if (mapping.form == Form::kObject) {
      as_maps_ ? WriteAsMap(mapping, message) : WriteObject(mapping, message);
    } else if (mapping.form == Form::kSubclasses) {
      WriteSubclass(mapping, message);
    } else {
      mapping.fields.empty() ? out_.WriteNull()
                             : WriteField(mapping.fields[0], message, *message.GetReflection());
    }
    --depth_;
  }

  void WriteObject(const MessageMapping& mapping, const Message& message) {
    graph_.BeginObject(mapping.erased, mapping.field_names);
    const Reflection& reflection = *message.GetReflection();
    for (const FieldMapping& field : mapping.fields) WriteNamedField(field, message, reflection);
  }

  void WriteAsMap(const MessageMapping& mapping, const Message& message) {
    out_.BeginMap();
    out_.WriteString("class");
    out_.WriteString(mapping.erased);
    for (const FieldMapping& field : mapping.fields) {
      out_.WriteString(field.name);
      WriteNamedField(field, message, *message.GetReflection());
    }
    out_.End();
  }

  void WriteSubclass(const MessageMapping& mapping, const Message& message) {
    const auto chosen = std::ranges::find_if(mapping.fields, [&](const FieldMapping& field) {
      return message.GetReflection()->HasField(message, field.field);
    });
    chosen == mapping.fields.end() ? out_.WriteNull()
                                   : WriteNamedField(*chosen, message, *message.GetReflection());
  }

  void WriteSeconds(const JdkClass& jdk, const Message& message) {
    const Reflection& reflection = *message.GetReflection();
    Seconds value{reflection.GetInt64(message, message.GetDescriptor()->field(0)),
                  reflection.GetInt32(message, message.GetDescriptor()->field(1))};
    if (value.nanos < 0 && value.seconds > INT64_MIN) {
      value = {value.seconds - 1, value.nanos + 1'000'000'000};
    }
    if (value.nanos < 0 || value.nanos > 999'999'999) {
      return Fail(Cat("the time is out of the range of ", jdk.name));
    }
    StaysAnObject(jdk) ? status_.Update(jdk.WriteSeconds(graph_, value))
                       : out_.WriteString(jdk.ToText(value));
  }

  hessian::Writer& out_;
  GraphWriter graph_;
  const bool as_maps_;
  int depth_ = 0;
  std::string scratch_;
  absl::Status status_;
  FieldPath path_;
};

}  // namespace

absl::Status WriteValues(hessian::Writer& out, const Signature& signature, const Message& message,
                         Spelling spelling) {
  return MessageWriter(out, spelling).Write(signature, message);
}

}  // namespace tandem::java
