#include "protocol/java/message_reader.h"

#include <array>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "protocol/java/field_path.h"
#include "protocol/java/realize.h"
#include "protocol/java/remainder.h"
#include "protocol/java/untyped.h"
#include "protocol/message/parse_budget.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

using google::protobuf::Message;
using Form = MessageMapping::Form;
using Layout = FieldMapping::Layout;
using Type = Item::Type;

// Whether a message of its own can say that Java's value was null.
bool HoldsNull(const Item& item) {
  if (item.type != Type::kMessage) return item.type != Type::kJdkTime;
  return item.message->form == Form::kSubclasses ||
         (item.message->form == Form::kValue && item.message->fields.size() == 1 &&
          item.message->fields[0].has_presence);
}

class MessageReader {
 public:
  MessageReader(Graph& graph, const Signature& signature, Conversion conversion, Message& root)
      : graph_(graph),
        signature_(signature),
        root_(root),
        scalars_(graph, conversion),
        loose_(conversion == Conversion::kLoose),
        generated_(IsGenerated(root)) {}

  absl::Status Read(std::span<const Value> values) {
    root_.Clear();
    if (signature_.spread == nullptr) {
      ReadMessage(signature_.whole, values.front(), root_);
    } else {
      Target target(*signature_.spread, root_);
      for (size_t i = 0; i < values.size(); ++i) {
        ReadNamedField(target, signature_.spread->fields[i], values[i]);
      }
      Finish(target);
    }
    Charge();
    if (graph_.ok() && !root_.IsInitialized()) {
      graph_.Fail(Cat("required fields are null: ", Quote(root_.InitializationErrorString())));
    }
    return path_.Explain(graph_.status(), root_.GetDescriptor()->name());
  }

 private:
  // A message that is being filled in.
  struct Target {
    Target(const MessageMapping& of, Message& into) : mapping(of), message(into) {}

    stored::Remainder& Remainder() {
      if (remainder == nullptr) remainder = std::make_unique<stored::Remainder>();
      return *remainder;
    }
    // Both are for the field that is being read.
    bool HasRemainderOf(const FieldMapping& field) const {
      return remainder != nullptr && !remainder->fields().empty() &&
             remainder->fields().rbegin()->number() == field.number;
    }
    stored::FieldRemainder& RemainderOf(const FieldMapping& field) {
      if (!HasRemainderOf(field)) Remainder().add_fields()->set_number(field.number);
      return *remainder->mutable_fields()->rbegin();
    }

    // Returns whether the field had been seen before.
    bool See(const FieldMapping& field) {
      const size_t index = field.index;
      if (index < 64) return (std::exchange(seen, seen | uint64_t{1} << index) >> index & 1) != 0;
      more_seen.resize(mapping.fields.size());
      const bool again = more_seen[index];
      more_seen[index] = true;
      return again;
    }

    const MessageMapping& mapping;
    Message& message;
    std::unique_ptr<stored::Remainder> remainder;
    uint64_t seen = 0;            // a bit for each of its first fields
    std::vector<bool> more_seen;  // and for the rest
  };

  struct Found {
    const char* name;
    const MessageMapping* in;
    const FieldMapping* field;
  };

  void Finish(Target& target) {
    if (target.remainder != nullptr) Store(*target.remainder, target.message);
  }
  void Store(const stored::Remainder& remainder, Message& message) {
    if (!graph_.ok()) return;
    Weigh(kRemainderWeight + remainder.ByteSizeLong());
    Remainder::Store(remainder, message);
  }

  void Weigh(size_t bytes) {
    uncharged_ += bytes;
    if (uncharged_ > kChargeStep) [[unlikely]] {
      Charge();
    }
  }
  void Charge() { graph_.Update(ParseBudget::Hold(std::exchange(uncharged_, 0))); }

  [[gnu::always_inline]] Message* Put(Target& target, const FieldMapping& field, Cell value,
                                      Cell key = {}) {
    const internal::FieldAccess& access = target.mapping.access;
    if (!generated_ || access.put == nullptr) {
      return PutByReflection(target.message, *field.field, value, key);
    }
    return access.put(target.message, field.number, value, key);
  }

  void ReadUntyped(Value value, auto& into) {
    const auto is_plain = [&](std::string_view name) { return signature_.classes->Has(name); };
    graph_.Update(EncodeUntyped(into, [&](Encoder& out) {
      std::is_same_v<decltype(into), JavaValue&> ? Replay(value, graph_, out, is_plain)
                                                 : Replay(value, graph_, out);
    }));
  }
  template <class Generated>
  void ReadUntypedAs(Value value, Message& message) {
    if (generated_) {
      ReadUntyped(value, static_cast<Generated&>(message));
      if constexpr (std::is_same_v<Generated, JavaValue>) {
        if (loose_ && graph_.ok())
          graph_.Update(Realize(static_cast<JavaValue&>(message), *signature_.classes));
      }
      return;
    }
    Generated twin;
    ReadUntyped(value, twin);
    graph_.Update(CopyAcross(twin, message));
  }

  [[gnu::always_inline]] void ReadNamedField(Target& target, const FieldMapping& field,
                                             Value value) {
    if (!graph_.ok()) return;
    ReadField(target, field, value);
    if (!graph_.ok()) path_.InField(field.field->name());
  }

  // A field that hides an inherited one comes twice, and the last that is not null counts.
  [[gnu::always_inline]] void ReadField(Target& target, const FieldMapping& field, Value value) {
    const bool again = target.See(field);
    if (value.is_null()) return ReadNull(target, field);
    if (again || field.in_oneof) [[unlikely]] {
      ClearBeforeSet(target, field);
    }
    field.layout == Layout::kSingle && !field.item.is_message()
        ? ReadScalar(target, field, 0, value)
        : ReadComposite(target, field, value);
  }

  [[gnu::noinline]] void ReadComposite(Target& target, const FieldMapping& field, Value value) {
    const bool untyped = field.item.type == Type::kUntyped || field.item.type == Type::kAny;
    if (Graph::IsCycle(value) && !(untyped && field.layout == Layout::kSingle)) {
      return ReadUntyped(value, *target.RemainderOf(field).mutable_instead());
    }
    field.layout == Layout::kSingle ? ReadMessage(field.item, value, *Put(target, field, {}))
                                    : ReadCollection(target, field, value);
  }

  [[gnu::cold]] void ClearBeforeSet(Target& target, const FieldMapping& field) {
    const google::protobuf::Reflection& reflection = *target.message.GetReflection();
    const google::protobuf::OneofDescriptor* const oneof = field.field->containing_oneof();
    reflection.ClearField(&target.message, field.field);
    if (field.in_oneof && reflection.HasOneof(target.message, oneof)) {
      graph_.Fail(Cat("another field of the oneof ", oneof->name(), " is set too"));
    }
  }

  void ReadNull(Target& target, const FieldMapping& field) {
    const Item& item = field.item;
    const bool is_unset =
        field.has_presence || (field.layout == Layout::kSingle && item.type == Type::kEnum &&
                               item.enumeration->zero_is_null);
    if (is_unset && !field.default_text) return;
    if (!is_unset && field.layout == Layout::kSingle && !item.is_text()) {
      return graph_.Fail(
          "null would read as 0; declare the field `optional`, or in an edition give it explicit "
          "presence");
    }
    Weigh(kNullWeight);
    Remainder::StoreNull(field.number, target.message);
  }

  // Of a list, or a map's value.
  [[gnu::always_inline]] void ReadElement(Target& target, const FieldMapping& field, size_t index,
                                          Value value, Cell key = {}) {
    const Item& item = field.item;
    if (!item.is_message()) return ReadScalar(target, field, index, value, key);
    Message& element = *Put(target, field, {}, key);
    const bool stands_in =
        value.is_null() ? !HoldsNull(item) : item.type == Type::kMessage && Graph::IsCycle(value);
    stands_in ? ReadInstead(value, element) : ReadMessage(item, value, element);
  }

  [[gnu::always_inline]] void ReadScalar(Target& target, const FieldMapping& field, size_t index,
                                         Value value, Cell key = {}) {
    Cell cell;
    const bool exact = scalars_.Read(field.item, value, cell);
    Weigh(field.item.is_text() ? kStringWeight + cell.size : kNumberWeight);
    Put(target, field, cell, key);
    if (!exact) KeepHole(target, field, index, value, key);
  }

  [[gnu::cold]] void KeepHole(Target& target, const FieldMapping& field, size_t index, Value value,
                              Cell key) {
    stored::FieldRemainder::Hole& hole = *target.RemainderOf(field).add_holes();
    hole.set_index(index);
    if (field.layout == Layout::kMap) hole.set_key(KeyText(field.key, key));
    ReadUntyped(value, *hole.mutable_value());
  }

  void ReadInstead(Value value, Message& message) {
    stored::Remainder remainder;
    ReadUntyped(value, *remainder.mutable_instead());
    Store(remainder, message);
  }

  void ReadCollection(Target& target, const FieldMapping& field, Value value) {
    const bool is_list = field.layout == Layout::kList;
    // fastjson2 spells an empty map as it does an object without fields.
    const bool is_empty =
        value.kind == Kind::kObject && value.container->sparse && value.container->items.empty();
    if (is_list ? value.kind != Kind::kList : value.kind != Kind::kMap && !is_empty) {
      return graph_.Unexpected(is_list ? "a list" : "a map", value);
    }
    Container& container = *value.container;
    if (!graph_.Enter(container)) return;
    const std::span<const Value> items = container.items;
    if (is_list) {
      ReadList(target, field, items);
    } else {
      field.layout == Layout::kMap ? ReadMap(target, field, container)
                                   : ReadEntries(target, field, items);
    }
    graph_.Leave(container);

    const std::string_view class_name = container.class_name;
    if (class_name != field.implementation && !(loose_ && (is_list || class_name.empty())) &&
        class_name.ends_with(']') == field.implementation.ends_with(']')) {
      graph_.SpendOnCopy(class_name.size());
      target.RemainderOf(field).mutable_class_name()->assign(class_name);
    }
    if (target.HasRemainderOf(field)) {
      target.RemainderOf(field).set_size(items.size() / (is_list ? 1 : 2));
    }
  }

  void ReadList(Target& target, const FieldMapping& field, std::span<const Value> items) {
    for (size_t i = 0; i < items.size(); ++i) {
      ReadElement(target, field, i, items[i]);
      if (!graph_.ok()) return path_.InElement(i);
    }
    if (!target.HasRemainderOf(field)) return;
    Cells cells;
    GetByReflection(target.message, *field.field, cells);
    target.RemainderOf(field).set_blanks(CountBlanks(field.item, cells));
  }

  void ReadMap(Target& target, const FieldMapping& field, const Container& map) {
    const std::span<const Value> items = map.items;
    const bool ordered =
        items.size() > 2 && !(map.class_name.empty() && field.implementation.empty());
    std::string key_text;
    for (size_t i = 0; i < items.size() / 2 && graph_.ok(); ++i) {
      const Value value = items[(2 * i) + 1];
      if (items[2 * i].is_null()) {
        stored::FieldRemainder::Hole& entry = *target.RemainderOf(field).mutable_null_key();
        entry.set_index(i);
        ReadUntyped(value, *entry.mutable_value());
        continue;
      }
      Cell key;
      scalars_.ReadKey(field.key, items[2 * i], key);
      if (!graph_.ok()) return;
      // Reading the value may overwrite a key that had to be converted.
      if (field.key.is_text()) key = Cell::Of(key_text = key.text());
      Weigh(kEntryWeight + key.size);
      if (ordered) target.RemainderOf(field).add_keys(KeyText(field.key, key));
      ReadElement(target, field, i, value, key);
      if (!graph_.ok()) path_.InEntry(KeyText(field.key, key));
    }
  }

  void ReadEntries(Target& target, const FieldMapping& field, std::span<const Value> items) {
    const MessageMapping& mapping = *field.item.message;
    for (size_t i = 0; i < items.size() / 2; ++i) {
      Weigh(mapping.weight);
      Target entry(mapping, *Put(target, field, {}));
      for (size_t half = 0; half < 2; ++half) {
        ReadNamedField(entry, mapping.fields[half], items[(2 * i) + half]);
      }
      Finish(entry);
      if (!graph_.ok()) return path_.InElement(i);
    }
  }

  void ReadMessage(const Item& item, Value value, Message& message) {
    if (item.type == Type::kUntyped) return ReadUntypedAs<JavaValue>(value, message);
    if (item.type == Type::kAny) return ReadUntypedAs<google::protobuf::Value>(value, message);
    const bool is_value = item.type == Type::kMessage && item.message->form == Form::kValue;
    if (value.is_null() && !is_value) {
      if (HoldsNull(item)) return;
      return graph_.Fail(
          "null has no place here; make the message a field of an ARGUMENTS or a VALUE");
    }
    if (item.type == Type::kJdkTime) return ReadSeconds(*item.jdk, value, message);
    Weigh(item.message->weight);
    Target target(*item.message, message);
    if (item.message->form == Form::kObject) {
      ReadObject(target, value);
    } else if (!is_value) {
      ReadSubclass(target, value);
    } else if (!item.message->fields.empty()) {
      ReadField(target, item.message->fields[0], value);
    }
    Finish(target);
  }

  // A Duration's parts have one sign, where Java's fraction is always positive.
  void ReadSeconds(const JdkClass& jdk, Value value, Message& message) {
    const JdkValue time = jdk.Read(value, graph_);
    const bool lend = jdk.is_duration() && time.fields.seconds < 0 && time.fields.nanos > 0;
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    Weigh(kStringWeight);
    PutByReflection(message, *type.field(0), Cell::Of(time.fields.seconds + (lend ? 1 : 0)));
    PutByReflection(message, *type.field(1),
                    Cell::Of(time.fields.nanos - (lend ? 1'000'000'000 : 0)));
    if (jdk.name != "java.util.Date" || time.type == &jdk ||
        !time.type->name.starts_with("java.sql.")) {
      return;
    }
    stored::Remainder remainder;
    remainder.mutable_class_name()->assign(time.type->name);
    Store(remainder, message);
  }

  // A generic call spells an object as a map, with its class under "class".
  std::string_view ClassOf(Value value) {
    if (value.kind == Kind::kEnum) return value.constant->class_name;
    if (!value.is_container()) return {};
    const Value* const named =
        value.kind == Kind::kMap ? FindMember(value, "class", graph_) : nullptr;
    if (named != nullptr && named->kind == Kind::kString) return named->text();
    return value.kind == Kind::kObject || !loose_ ? value.container->class_name : "";
  }

  void ReadSubclass(Target& target, Value value) {
    const MessageMapping& mapping = target.mapping;
    const std::string_view class_name = ClassOf(value);
    auto field = mapping.by_name.find(AbslView(class_name));
    if (field == mapping.by_name.end()) field = mapping.by_name.find(mapping.erased);
    if (field != mapping.by_name.end()) return ReadNamedField(target, *field->second, value);
    if (loose_ || class_name.empty()) {
      return graph_.Fail(
          Cat(mapping.descriptor->full_name(), " has no field for ", Quote(class_name)));
    }
    ReadUntyped(value, *target.Remainder().mutable_instead());
  }

  void ReadObject(Target& target, Value value) {
    const MessageMapping& mapping = target.mapping;
    if (value.kind == Kind::kEnum) {  // Hessian spells an enum as an object with one field.
      static constexpr std::string_view kField = "name";
      Value name = Value::Text(value.constant->name);
      Container object{value.constant->class_name, {&name, 1}, &kField};
      return ReadObject(target, Value::Of(Kind::kObject, object));
    }
    if (value.kind < Kind::kMap ||
        (value.container->jdk != nullptr && value.container->class_name != mapping.erased)) {
      return graph_.Unexpected(Cat("a ", mapping.erased), value);
    }
    Container& object = *value.container;
    if (!graph_.Enter(object)) return;
    const bool is_map =
        value.kind == Kind::kMap && (loose_ || !object.sparse || !object.items.empty());
    is_map ? ReadProperties(target, value) : ReadFields(target, object);
    if (is_map || object.sparse) ReadMissing(target, is_map);
    graph_.Leave(object);
  }

  void ReadFields(Target& target, Container& object) {
    if (object.class_name.empty()) object.class_name = target.mapping.erased;
    if (object.class_name != target.mapping.erased) KeepClass(target, object.class_name);
    for (size_t i = 0; i < object.items.size() && graph_.ok(); ++i) {
      const FieldMapping* const field = FindField(target.mapping, object.fields[i]);
      field != nullptr ? ReadNamedField(target, *field, object.items[i])
                       : KeepField(target, object.fields[i], object.items[i]);
    }
  }

  // As Java does, it passes over nulls, and over keys that the class has no field for.
  void ReadProperties(Target& target, Value map) {
    const MessageMapping& mapping = target.mapping;
    const std::string_view class_name = ClassOf(map);
    const bool is_subclass =
        class_name != mapping.erased && signature_.classes->Extends(class_name, mapping.erased);
    if (is_subclass) KeepClass(target, class_name);
    const std::span<const Value> items = map.container->items;
    for (size_t i = 0; i < items.size() && graph_.ok(); i += 2) {
      if (items[i].kind != Kind::kString) return graph_.Unexpected("a field's name", items[i]);
      if (items[i + 1].is_null()) continue;
      const auto field = mapping.by_name.find(AbslView(items[i].text()));
      if (field != mapping.by_name.end()) {
        ReadNamedField(target, *field->second, items[i + 1]);
      } else if (is_subclass && items[i].text() != "class") {
        KeepField(target, items[i].text(), items[i + 1]);
      }
    }
  }

  // What a map leaves out is as `new` gives it, and what fastjson2 leaves out is zero or null.
  void ReadMissing(Target& target, bool is_new) {
    for (const FieldMapping& field : target.mapping.fields) {
      if (target.See(field)) continue;
      const bool is_scalar = field.layout == Layout::kSingle && !field.item.is_message();
      if (is_new && field.default_text) {
        Cell cell;
        ScalarReader defaults(graph_, Conversion::kLoose);
        if (is_scalar) defaults.Read(field.item, Value::Text(*field.default_text), cell);
        if (field.layout == Layout::kSingle) Put(target, field, cell);
      } else if (is_scalar && field.item.primitive) {
        if (field.has_presence) Put(target, field, Placeholder(field.item));
      } else if (!is_scalar || field.has_presence || field.item.is_text()) {
        ReadNull(target, field);
      }
    }
  }

  void KeepClass(Target& target, std::string_view class_name) {
    graph_.SpendOnCopy(class_name.size());
    target.Remainder().mutable_class_name()->assign(class_name);
  }
  // A field that the message leaves out never fails a call. It may lead to a whole graph, of which
  // each element would hold a copy.
  void KeepField(Target& target, std::string_view name, Value value) {
    JavaValue::Field field;
    field.mutable_name()->assign(name);
    const bool kept = graph_.TrySpeculatively([&] {
      graph_.SpendOnCopy(name.size());
      ReadUntyped(value, *field.mutable_value());
    });
    if (kept) *target.Remainder().add_others() = std::move(field);
  }

  // The objects of a class all have their names from its one definition, so the address of a name
  // finds its field again without hashing the text.
  const FieldMapping* FindField(const MessageMapping& mapping, std::string_view name) {
    Found& found = found_[std::bit_cast<uintptr_t>(name.data()) % found_.size()];
    if (found.name != name.data() || found.in != &mapping) [[unlikely]] {
      const auto field = mapping.by_name.find(AbslView(name));
      const bool known = field != mapping.by_name.end() && field->second->name == name;
      found = {name.data(), &mapping, known ? field->second : nullptr};
    }
    return found.field;
  }

  // The memory that each takes in a message, rather high than low.
  static constexpr size_t kNumberWeight = 16;
  static constexpr size_t kStringWeight = 64;
  static constexpr size_t kEntryWeight = 96;
  static constexpr size_t kNullWeight = 96;
  static constexpr size_t kRemainderWeight = 160;
  static constexpr size_t kChargeStep = 32 * 1024;

  Graph& graph_;
  const Signature& signature_;
  Message& root_;
  ScalarReader scalars_;
  const bool loose_;
  const bool generated_;
  size_t uncharged_ = 0;
  FieldPath path_;
  std::array<Found, 128> found_{};
};

}  // namespace

absl::Status ReadValues(std::span<const Value> values, Graph& graph, const Signature& signature,
                        Conversion conversion, Message& message) {
  if (values.size() != signature.size()) {
    graph.Fail(Cat("the method takes ", signature.size(), " arguments, not ", values.size()));
  }
  if (!graph.ok()) return FieldPath().Explain(graph.status(), message.GetDescriptor()->name());
  return MessageReader(graph, signature, conversion, message).Read(values);
}

absl::Status ReadValues(ItemReader& items, const Signature& signature, Message& message) {
  absl::InlinedVector<Value, 8> values(signature.size());
  for (Value& value : values) value = items.Read();
  return ReadValues(values, items.graph(), signature, Conversion::kExact, message);
}

}  // namespace tandem::java
