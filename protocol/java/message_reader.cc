#include "protocol/java/message_reader.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/struct.pb.h"
#include "protocol/java/field_path.h"
#include "protocol/java/graph_reader.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/untyped.h"
#include "protocol/java/wire_writer.h"
#include "protocol/message/parse.h"
#include "spi/log/protobuf_log.h"

namespace tandem::java {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using hessian::Kind;
using Container = hessian::Reader::Container;
using Form = MessageMapping::Form;
using Type = Item::Type;

// One of Java's containers can become a map's entry, a Value and a Struct.
constexpr int kMostNesting = 4 * hessian::Reader::kMaxDepth;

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
  explicit MessageReader(hessian::Reader& in) : in_(in), graph_(in), out_(in) {}

  void ReadValue(const Signature& signature, size_t index) {
    if (signature.spread != nullptr) return VisitField(signature.spread->fields[index]);
    graph_.Visit([&](Kind kind) { ReadMessage(signature.whole, kind); });
  }

  absl::Status Finish(Message& message) {
    const std::string_view bytes = out_.bytes();
    if (in_.ok() && !ParsePartialMessage({&bytes, 1}, message, kMostNesting).ok()) {
      in_.Fail("the value is more than a protobuf message can hold");
    }
    if (in_.ok() && !message.IsInitialized()) {
      in_.Fail(Cat("required fields are null: ", Quote(message.InitializationErrorString())));
    }
    return path_.Explain(in_.status(), message.GetDescriptor()->name());
  }

 private:
  // A field of a message that is being put, and where its bytes begin.
  struct Filled {
    Filled() = default;
    Filled(const FieldMapping* field, size_t at) : mapping(field), start(at) {}

    const FieldMapping* mapping = nullptr;
    size_t start = 0;
  };
  struct Found {
    const char* name;
    const MessageMapping* in;
    const FieldMapping* field;
  };
  // The fields of the innermost message that is being put.
  struct Scope {
    size_t first = 0;   // in `filled_`
    uint64_t seen = 0;  // a bit for each number, modulo 64
  };

  void VisitField(const FieldMapping& mapping) {
    if (!in_.ok()) return;
    graph_.Visit([&](Kind kind) { ReadField(mapping, kind); });
    if (!in_.ok()) path_.InField(mapping.field->name());
  }

  void ReadField(const FieldMapping& mapping, Kind kind) {
    if (kind == Kind::kNull) return ReadNullField(mapping);
    const uint64_t bit = uint64_t{1} << (mapping.field->number() % 64);
    if ((std::exchange(scope_.seen, scope_.seen | bit) & bit) != 0) Forget(mapping);
    if (const auto* oneof = mapping.field->real_containing_oneof()) CheckUnset(*oneof);
    filled_.emplace_back(&mapping, out_.size());
    if (mapping.is_map()) return ReadMap(mapping, kind);
    mapping.field->is_repeated() ? ReadList(mapping.item, kind) : ReadItem(mapping.item, kind);
  }

  // A field that hides an inherited one comes twice, and the last that is not null counts.
  void Forget(const FieldMapping& mapping) {
    auto place = std::ranges::find(filled_.begin() + scope_.first, filled_.end(), &mapping,
                                   &Filled::mapping);
    if (place == filled_.end()) return;
    const size_t start = place->start;
    place = filled_.erase(place);
    const size_t end = place == filled_.end() ? out_.size() : place->start;
    graph_.Spend(out_.size() - end);
    out_.Erase(start, end);
    for (; place != filled_.end(); ++place) place->start -= end - start;
  }

  void CheckUnset(const google::protobuf::OneofDescriptor& oneof) {
    for (size_t i = scope_.first; i < filled_.size(); ++i) {
      if (filled_[i].mapping->field->containing_oneof() != &oneof) continue;
      return in_.Fail(Cat("another field of the oneof ", oneof.name(), " is set too"));
    }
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
  void ReadList(const Item& item, Kind kind) {
    if (kind != Kind::kObject) return ReadElements(item);
    Container object = in_.OpenObject();
    if (object.type() != "com.alibaba.com.caucho.hessian.io.EnumSetHandler") {
      return FailCollection("a list", object);
    }
    graph_.ReadFields(object, kind, [&](std::string_view field) {
      if (field != "objects") return in_.Skip();
      graph_.Visit([&](Kind /*kind*/) { ReadElements(item); });
    });
  }

  void FailCollection(std::string_view expected, const Container& object) {
    in_.Fail(Cat("expected ", expected, " but found a ", Quote(object.type()),
                 object.type() == "java.util.CollSer"
                     ? "; Dubbo before 3.3 sends List.of(), Set.of() and Map.of() without their "
                       "contents, so Java must copy them into ordinary collections"
                     : ""));
  }

  void ReadElements(const Item& item) {
    int index = 0;
    for (Container list = in_.OpenList(); in_.Next(list); ++index) {
      graph_.Visit([&](Kind kind) { ReadElement(item, kind); });
      if (!in_.ok()) path_.InElement(index);
    }
  }

  void ReadMap(const FieldMapping& mapping, Kind kind) {
    if (kind == Kind::kObject) return FailCollection("a map", in_.OpenObject());
    for (Container map = in_.OpenMap(); in_.Next(map);) {
      out_.PutMessage(mapping.field->number(), [&] {
        const size_t key = out_.size();
        graph_.Visit([&](Kind kind) { ReadKey(mapping.key, kind); });
        if (!in_.ok()) return;
        const size_t value = out_.size();
        graph_.Visit([&](Kind kind) { ReadElement(mapping.item, kind); });
        if (!in_.ok()) BlameEntry(mapping, out_.bytes().substr(key, value - key));
      });
    }
  }

  void BlameEntry(const FieldMapping& mapping, std::string_view key) {
    google::protobuf::DynamicMessageFactory factory;
    const std::unique_ptr<Message> entry(
        factory.GetPrototype(mapping.field->message_type())->New());
    const ProtobufLogScope log_scope;
    if (entry->ParsePartialFromString(std::string(key))) path_.InEntry(KeyText(*entry));
  }

  // JSON has only text for keys.
  void ReadKey(const Item& item, Kind kind) {
    if (kind != Kind::kString || item.type < Type::kByte || item.type > Type::kLong) {
      return ReadItem(item, kind);
    }
    const std::string_view text = in_.ReadString();
    int64_t number = 0;
    if (absl::SimpleAtoi(AbslView(text), &number)) return PutInteger(item, number);
    in_.Fail(Cat("the key ", Quote(text), " is not a number"));
  }

  void ReadElement(const Item& item, Kind kind) {
    if (kind != Kind::kNull || HoldsNull(item)) return ReadItem(item, kind);
    if (item.type != Type::kEnum || !item.enumeration->zero_is_null) {
      return in_.Fail(
          "a list or a map cannot hold null, unless each element is a VALUE message "
          "with an `optional` field");
    }
    in_.Skip();
    out_.PutInteger(item, 0);
  }

  void ReadItem(const Item& item, Kind kind) {
    switch (item.type) {
      case Type::kBoolean:
        return out_.PutInteger(item, in_.ReadBool() ? 1 : 0);
      case Type::kByte:
      case Type::kShort:
      case Type::kInt:
      case Type::kLong:
        return PutInteger(item, ReadInteger(kind));
      case Type::kFloat:
      case Type::kDouble:
        return PutReal(item, ReadReal(kind));
      case Type::kChar:
      case Type::kString:
        return out_.PutText(item, in_.ReadString());
      case Type::kBytes:
        return out_.PutText(item, ReadBytes());
      case Type::kEnum:
        return PutEnum(item, ReadConstant(kind));
      case Type::kEnumName:
        return out_.PutText(item, ReadConstant(kind));
      case Type::kJdkText:
        return out_.PutText(item, item.jdk->ReadText(graph_, kind));
      case Type::kJdkTime:
      case Type::kAny:
      case Type::kMessage:
        const Scope outer = std::exchange(scope_, {.first = filled_.size()});
        out_.PutMessage(item, [&] { ReadMessage(item, kind); });
        filled_.resize(std::exchange(scope_, outer).first);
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

  void PutInteger(const Item& item, int64_t value) {
    const FieldDescriptor::CppType type = FieldDescriptor::TypeToCppType(item.field_type);
    const bool fits = type == FieldDescriptor::CPPTYPE_INT32 ? std::in_range<int32_t>(value)
                      : type == FieldDescriptor::CPPTYPE_UINT32
                          ? std::in_range<uint32_t>(value)
                          : type != FieldDescriptor::CPPTYPE_UINT64 || value >= 0;
    if (fits) return out_.PutInteger(item, value);
    in_.Fail(Cat(value, " does not fit in ", FieldDescriptor::TypeName(item.field_type)));
  }

  void PutReal(const Item& item, double value) {
    if (item.field_type == FieldDescriptor::TYPE_DOUBLE) return out_.PutDouble(item, value);
    if (!FitsFloat(value)) return in_.Fail(Cat(value, " does not fit in float"));
    out_.PutFloat(item, static_cast<float>(value));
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

  void PutEnum(const Item& item, std::string_view constant) {
    const EnumMapping& mapping = *item.enumeration;
    const auto known = mapping.numbers.find(AbslView(constant));
    if (known == mapping.numbers.end() && !mapping.open) {
      return in_.Fail(Cat(mapping.descriptor->full_name(), " has no ", Quote(constant)));
    }
    out_.PutInteger(item,
                    known == mapping.numbers.end() ? EnumMapping::kUnrecognized : known->second);
  }

  // Puts the fields of the message that `item` stands for.
  void ReadMessage(const Item& item, Kind kind) {
    if (item.type == Type::kAny) {
      google::protobuf::Value value;
      ReadUntyped(graph_, kind, value);
      const ProtobufLogScope log_scope;
      return out_.Append(value.SerializeAsString());
    }
    if (item.type == Type::kMessage && item.message->form == Form::kValue) {
      if (item.message->fields.empty()) return in_.Skip();
      return ReadField(item.message->fields[0], kind);
    }
    if (kind == Kind::kNull) {
      if (HoldsNull(item)) return in_.Skip();
      return in_.Fail(
          "null has no place here; make the message a field of an ARGUMENTS or a VALUE");
    }
    if (item.type == Type::kJdkTime) return PutSeconds(*item.jdk, kind);
    if (kind != Kind::kObject && kind != Kind::kMap) {
      return graph_.Unexpected(Cat("a ", item.message->erased), kind);
    }
    item.message->form == Form::kSubclasses ? ReadSubclass(*item.message, kind)
                                            : ReadObject(*item.message, kind);
  }

  // A Duration's parts have one sign, where Java's fraction is always positive.
  void PutSeconds(const JdkClass& jdk, Kind kind) {
    Seconds value = jdk.ReadSeconds(graph_, kind);
    if (jdk.is_duration() && value.seconds < 0 && value.nanos > 0) {
      value = {value.seconds + 1, value.nanos - 1'000'000'000};
    }
    google::protobuf::Duration both;  // A Timestamp has the same two fields.
    both.set_seconds(value.seconds);
    both.set_nanos(value.nanos);
    out_.Append(both.SerializeAsString());
  }

  void ReadObject(const MessageMapping& mapping, Kind kind) {
    Container object = kind == Kind::kMap ? in_.OpenMap() : in_.OpenObject();
    // Any other class may be a subclass, whose own fields are then skipped.
    if (kind == Kind::kObject && object.type() != mapping.erased &&
        JdkClass::OnTheWire(object.type()) != nullptr) {
      return in_.Fail(Cat("expected a ", mapping.erased, " but found a ", Quote(object.type())));
    }
    graph_.ReadFields(object, kind, [&](std::string_view name) {
      const FieldMapping* field = FindField(mapping, name);
      field != nullptr ? VisitField(*field) : in_.Skip();
    });
  }

  // The objects of a class all have their names from its one definition, so the address of a name
  // finds its field again without hashing the text.
  const FieldMapping* FindField(const MessageMapping& mapping, std::string_view name) {
    Found& found = found_[std::bit_cast<uintptr_t>(name.data()) % found_.size()];
    if (found.name != name.data() || found.in != &mapping) {
      const auto field = mapping.by_name.find(AbslView(name));
      found = {name.data(), &mapping, field == mapping.by_name.end() ? nullptr : field->second};
    }
    return found.field;
  }

  void ReadSubclass(const MessageMapping& mapping, Kind kind) {
    const std::string_view class_name = graph_.PeekClass(kind);
    auto field = mapping.by_name.find(AbslView(class_name));
    if (field == mapping.by_name.end()) field = mapping.by_name.find(mapping.erased);
    if (field == mapping.by_name.end()) {
      return in_.Fail(
          Cat(mapping.descriptor->full_name(), " has no field for ", Quote(class_name)));
    }
    if (!in_.ok()) return;
    ReadField(*field->second, kind);
    if (!in_.ok()) path_.InField(field->second->field->name());
  }

  hessian::Reader& in_;
  GraphReader graph_;
  WireWriter out_;
  FieldPath path_;
  absl::InlinedVector<Filled, 32> filled_;
  Scope scope_;
  std::array<Found, 128> found_{};
};

}  // namespace

absl::Status ReadValues(hessian::Reader& in, const Signature& signature, Message& message) {
  MessageReader reader(in);
  for (size_t i = 0; i < signature.size(); ++i) reader.ReadValue(signature, i);
  return reader.Finish(message);
}

absl::Status ReadValueList(hessian::Reader& in, const Signature& signature, Message& message) {
  MessageReader reader(in);
  size_t count = 0;
  if (in.Peek() == Kind::kNull) {
    in.Skip();
  } else {
    for (Container list = in.OpenList(); in.Next(list); ++count) {
      count < signature.size() ? reader.ReadValue(signature, count) : in.Skip();
    }
  }
  if (count != signature.size()) {
    in.Fail(Cat("the method takes ", signature.size(), " arguments, not ", count));
  }
  return reader.Finish(message);
}

}  // namespace tandem::java
