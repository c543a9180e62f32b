#include "protocol/java/message_reader.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/numbers.h"
#include "google/protobuf/struct.pb.h"
#include "protocol/java/field_path.h"
#include "protocol/java/graph_reader.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/untyped.h"

namespace tandem::java {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using hessian::Kind;
using Container = hessian::Reader::Container;
using Form = MessageMapping::Form;
using Type = Item::Type;

// Where a value goes: into a singular field, or onto the end of a repeated one.
class Slot {
 public:
  Slot(Message& message, const Reflection& reflection, const FieldDescriptor& field)
      : message_(&message), reflection_(reflection), field_(&field) {}

  template <class Value>
  using Setter = void (Reflection::*)(Message*, const FieldDescriptor*, Value) const;

  template <class Value>
  void Put(Setter<Value> set, Setter<Value> add, std::type_identity_t<Value> value) const {
    (reflection_.*(field_->is_repeated() ? add : set))(message_, field_, std::move(value));
  }
  void PutText(std::string text) const {
    Put<std::string>(&Reflection::SetString, &Reflection::AddString, std::move(text));
  }
  Message& NewMessage() const {
    return field_->is_repeated() ? *reflection_.AddMessage(message_, field_)
                                 : *reflection_.MutableMessage(message_, field_);
  }

  const FieldDescriptor& field() const { return *field_; }

 private:
  Message* message_;
  const Reflection& reflection_;
  const FieldDescriptor* field_;
};

// Whether a message of its own can say that Java's value was null.
bool HoldsNull(const Item& item) {
  if (item.type == Type::kAny) return true;
  if (item.type != Type::kMessage) return false;
  return item.message->form == Form::kSubclasses ||
         (item.message->form == Form::kValue && item.message->fields.size() == 1 &&
          item.message->fields[0].field->has_presence());
}

class MessageReader {
 public:
  explicit MessageReader(hessian::Reader& in) : in_(in), graph_(in) {}

  void ReadValue(const Signature& signature, size_t index, Message& message) {
    if (signature.spread != nullptr) {
      return VisitField(signature.spread->fields[index], message, *message.GetReflection());
    }
    graph_.Visit([&](Kind kind) { ReadMessage(signature.whole, kind, message); });
  }

  absl::Status Outcome(const Message& message) {
    if (in_.ok() && !message.IsInitialized()) {
      in_.Fail(Cat("required fields are null: ", Quote(message.InitializationErrorString())));
    }
    return path_.Explain(in_.status(), message.GetDescriptor()->name());
  }

 private:
  void VisitField(const FieldMapping& mapping, Message& message, const Reflection& reflection) {
    if (!in_.ok()) return;
    graph_.Visit([&](Kind kind) { ReadField(mapping, kind, message, reflection); });
    if (!in_.ok()) path_.InField(mapping.field->name());
  }

  void ReadField(const FieldMapping& mapping, Kind kind, Message& message,
                 const Reflection& reflection) {
    const FieldDescriptor& field = *mapping.field;
    if (kind == Kind::kNull) return ReadNullField(mapping);
    // A field that hides an inherited one comes twice, and the last that is not null counts.
    if (field.is_repeated() || field.message_type() != nullptr) {
      reflection.ClearField(&message, &field);
    }
    if (const auto* oneof = field.real_containing_oneof();
        oneof != nullptr && reflection.HasOneof(message, oneof)) {
      return in_.Fail(Cat("another field of the oneof ", oneof->name(), " is set too"));
    }
    const Slot slot(message, reflection, field);
    if (field.is_map()) return ReadMap(mapping, kind, slot);
    field.is_repeated() ? ReadList(mapping.item, kind, slot) : ReadItem(mapping.item, kind, slot);
  }

  void ReadNullField(const FieldMapping& mapping) {
    in_.Skip();
    const FieldDescriptor& field = *mapping.field;
    if (field.has_presence() || field.is_repeated() ||
        field.cpp_type() == FieldDescriptor::CPPTYPE_STRING ||
        (mapping.item.type == Type::kEnum && mapping.item.enumeration->zero_is_null)) {
      return;
    }
    in_.Fail("null would read as 0; declare the field `optional`");
  }

  // Hessian writes an EnumSet as an object that holds an array.
  void ReadList(const Item& item, Kind kind, const Slot& slot) {
    if (kind != Kind::kObject) return ReadElements(item, slot);
    Container object = in_.OpenObject();
    if (object.type() != "com.alibaba.com.caucho.hessian.io.EnumSetHandler") {
      return FailCollection("a list", object);
    }
    graph_.ReadFields(object, kind, [&](std::string_view field) {
      if (field != "objects") return in_.Skip();
      graph_.Visit([&](Kind /*kind*/) { ReadElements(item, slot); });
    });
  }

  void FailCollection(std::string_view expected, const Container& object) {
    in_.Fail(Cat("expected ", expected, " but found a ", Quote(object.type()),
                 object.type() == "java.util.CollSer"
                     ? "; Dubbo before 3.3 sends List.of(), Set.of() and Map.of() without their "
                       "contents, so Java must copy them into ordinary collections"
                     : ""));
  }

  void ReadElements(const Item& item, const Slot& slot) {
    int index = 0;
    for (Container list = in_.OpenList(); in_.Next(list); ++index) {
      graph_.Visit([&](Kind kind) { ReadElement(item, kind, slot); });
      if (!in_.ok()) path_.InElement(index);
    }
  }

  void ReadMap(const FieldMapping& mapping, Kind kind, const Slot& slot) {
    if (kind == Kind::kObject) return FailCollection("a map", in_.OpenObject());
    for (Container map = in_.OpenMap(); in_.Next(map);) {
      Message& entry = slot.NewMessage();
      const Reflection& reflection = *entry.GetReflection();
      const FieldDescriptor& key = *entry.GetDescriptor()->field(0);
      const FieldDescriptor& value = *entry.GetDescriptor()->field(1);
      graph_.Visit([&](Kind kind) { ReadKey(mapping.key, kind, {entry, reflection, key}); });
      if (!in_.ok()) return;
      graph_.Visit([&](Kind kind) { ReadElement(mapping.item, kind, {entry, reflection, value}); });
      if (!in_.ok()) path_.InEntry(KeyText(entry));
    }
  }

  // JSON has only text for keys.
  void ReadKey(const Item& item, Kind kind, const Slot& slot) {
    if (kind != Kind::kString || item.type < Type::kByte || item.type > Type::kLong) {
      return ReadItem(item, kind, slot);
    }
    const std::string_view text = in_.ReadString();
    int64_t number = 0;
    if (absl::SimpleAtoi(AbslView(text), &number)) return PutInteger(number, slot);
    in_.Fail(Cat("the key ", Quote(text), " is not a number"));
  }

  void ReadElement(const Item& item, Kind kind, const Slot& slot) {
    if (kind != Kind::kNull || HoldsNull(item)) return ReadItem(item, kind, slot);
    if (item.type != Type::kEnum || !item.enumeration->zero_is_null) {
      return in_.Fail(
          "a list or a map cannot hold null, unless each element is a VALUE message "
          "with an `optional` field");
    }
    in_.Skip();
    slot.Put(&Reflection::SetEnumValue, &Reflection::AddEnumValue, 0);
  }

  void ReadItem(const Item& item, Kind kind, const Slot& slot) {
    switch (item.type) {
      case Type::kBoolean:
        return slot.Put(&Reflection::SetBool, &Reflection::AddBool, in_.ReadBool());
      case Type::kByte:
      case Type::kShort:
      case Type::kInt:
      case Type::kLong:
        return PutInteger(ReadInteger(kind), slot);
      case Type::kFloat:
      case Type::kDouble:
        return PutReal(ReadReal(kind), slot);
      case Type::kChar:
      case Type::kString:
        return slot.PutText(std::string(in_.ReadString()));
      case Type::kBytes:
        return slot.PutText(ReadBytes());
      case Type::kEnum:
        return PutEnum(*item.enumeration, ReadConstant(kind), slot);
      case Type::kEnumName:
        return slot.PutText(std::string(ReadConstant(kind)));
      case Type::kJdkText:
        return slot.PutText(item.jdk->ReadText(graph_, kind));
      case Type::kJdkTime:
      case Type::kAny:
      case Type::kMessage:
        return ReadMessage(item, kind, slot.NewMessage());
    }
  }

  int64_t ReadInteger(Kind kind) {
    if (kind == Kind::kInt) return in_.ReadInt();
    if (kind != Kind::kDouble) return in_.ReadLong();
    const double real = in_.ReadDouble();
    if (real == std::trunc(real) && std::abs(real) < 0x1p63) return static_cast<int64_t>(real);
    in_.Fail(Cat(real, " is not a whole number that a long can hold"));
    return 0;
  }

  double ReadReal(Kind kind) {
    if (kind == Kind::kInt) return in_.ReadInt();
    return kind == Kind::kLong ? ExactDouble(in_, in_.ReadLong()) : in_.ReadDouble();
  }

  template <class Integer>
  void PutIfItFits(Slot::Setter<Integer> set, Slot::Setter<Integer> add, int64_t value,
                   const Slot& slot) {
    if (std::in_range<Integer>(value)) return slot.Put(set, add, static_cast<Integer>(value));
    in_.Fail(Cat(value, " does not fit in ", slot.field().type_name()));
  }

  void PutInteger(int64_t value, const Slot& slot) {
    switch (slot.field().cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return PutIfItFits(&Reflection::SetInt32, &Reflection::AddInt32, value, slot);
      case FieldDescriptor::CPPTYPE_UINT32:
        return PutIfItFits(&Reflection::SetUInt32, &Reflection::AddUInt32, value, slot);
      case FieldDescriptor::CPPTYPE_UINT64:
        return PutIfItFits(&Reflection::SetUInt64, &Reflection::AddUInt64, value, slot);
      default:
        return slot.Put(&Reflection::SetInt64, &Reflection::AddInt64, value);
    }
  }

  void PutReal(double value, const Slot& slot) {
    if (slot.field().cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      return slot.Put(&Reflection::SetDouble, &Reflection::AddDouble, value);
    }
    if (!FitsFloat(value)) return in_.Fail(Cat(value, " does not fit in float"));
    slot.Put(&Reflection::SetFloat, &Reflection::AddFloat, static_cast<float>(value));
  }

  std::string ReadBytes() {
    std::string bytes;
    for (const std::string_view chunk : in_.ReadBinary()) bytes += chunk;
    return bytes;
  }

  std::string_view ReadConstant(Kind kind) {
    if (kind == Kind::kString) return in_.ReadString();
    std::string_view name;
    Container object = kind == Kind::kMap ? in_.OpenMap() : in_.OpenObject();
    graph_.ReadFields(object, kind, [&](std::string_view field) {
      if (field != "name") return in_.Skip();
      name = in_.ReadString();
    });
    if (name.empty()) in_.Fail(Cat("expected an enum but found a ", Quote(object.type())));
    return name;
  }

  void PutEnum(const EnumMapping& mapping, std::string_view constant, const Slot& slot) {
    const auto known = mapping.numbers.find(AbslView(constant));
    if (known == mapping.numbers.end() && !mapping.open) {
      return in_.Fail(Cat(slot.field().enum_type()->full_name(), " has no ", Quote(constant)));
    }
    slot.Put(&Reflection::SetEnumValue, &Reflection::AddEnumValue,
             known == mapping.numbers.end() ? EnumMapping::kUnrecognized : known->second);
  }

  void ReadMessage(const Item& item, Kind kind, Message& message) {
    if (item.type == Type::kAny) {
      google::protobuf::Value value;
      ReadUntyped(graph_, kind, value);
      return message.CopyFrom(value);
    }
    if (item.type == Type::kMessage && item.message->form == Form::kValue) {
      if (item.message->fields.empty()) return in_.Skip();
      return ReadField(item.message->fields[0], kind, message, *message.GetReflection());
    }
    if (kind == Kind::kNull) {
      if (HoldsNull(item)) return in_.Skip();
      return in_.Fail(
          "null has no place here; make the message a field of an ARGUMENTS or a VALUE");
    }
    if (item.type == Type::kJdkTime) return PutSeconds(*item.jdk, kind, message);
    if (kind != Kind::kObject && kind != Kind::kMap) {
      return graph_.Unexpected(Cat("a ", item.message->erased), kind);
    }
    item.message->form == Form::kSubclasses ? ReadSubclass(*item.message, kind, message)
                                            : ReadObject(*item.message, kind, message);
  }

  // A Duration's parts have one sign, where Java's fraction is always positive.
  void PutSeconds(const JdkClass& jdk, Kind kind, Message& message) {
    Seconds value = jdk.ReadSeconds(graph_, kind);
    if (jdk.is_duration() && value.seconds < 0 && value.nanos > 0) {
      value = {value.seconds + 1, value.nanos - 1'000'000'000};
    }
    const Reflection& reflection = *message.GetReflection();
    reflection.SetInt64(&message, message.GetDescriptor()->field(0), value.seconds);
    reflection.SetInt32(&message, message.GetDescriptor()->field(1), value.nanos);
  }

  void ReadObject(const MessageMapping& mapping, Kind kind, Message& message) {
    Container object = kind == Kind::kMap ? in_.OpenMap() : in_.OpenObject();
    // Any other class may be a subclass, whose own fields are then skipped.
    if (kind == Kind::kObject && object.type() != mapping.erased &&
        JdkClass::OnTheWire(object.type()) != nullptr) {
      return in_.Fail(Cat("expected a ", mapping.erased, " but found a ", Quote(object.type())));
    }
    const Reflection& reflection = *message.GetReflection();
    graph_.ReadFields(object, kind, [&](std::string_view name) {
      const auto field = mapping.by_name.find(AbslView(name));
      if (field == mapping.by_name.end()) return in_.Skip();
      VisitField(*field->second, message, reflection);
    });
  }

  void ReadSubclass(const MessageMapping& mapping, Kind kind, Message& message) {
    const std::string_view class_name = graph_.PeekClass(kind);
    auto field = mapping.by_name.find(AbslView(class_name));
    if (field == mapping.by_name.end()) field = mapping.by_name.find(mapping.erased);
    if (field == mapping.by_name.end()) {
      return in_.Fail(
          Cat(mapping.descriptor->full_name(), " has no field for ", Quote(class_name)));
    }
    if (!in_.ok()) return;
    ReadField(*field->second, kind, message, *message.GetReflection());
    if (!in_.ok()) path_.InField(field->second->field->name());
  }

  hessian::Reader& in_;
  GraphReader graph_;
  FieldPath path_;
};

}  // namespace

absl::Status ReadValues(hessian::Reader& in, const Signature& signature, Message& message) {
  MessageReader reader(in);
  for (size_t i = 0; i < signature.size(); ++i) reader.ReadValue(signature, i, message);
  return reader.Outcome(message);
}

absl::Status ReadValueList(hessian::Reader& in, const Signature& signature, Message& message) {
  MessageReader reader(in);
  size_t count = 0;
  if (in.Peek() == Kind::kNull) {
    in.Skip();
  } else {
    for (Container list = in.OpenList(); in.Next(list); ++count) {
      count < signature.size() ? reader.ReadValue(signature, count, message) : in.Skip();
    }
  }
  if (count != signature.size()) {
    in.Fail(Cat("the method takes ", signature.size(), " arguments, not ", count));
  }
  return reader.Outcome(message);
}

}  // namespace tandem::java
