#include "protocol/java/message_writer.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "protocol/java/field_path.h"
#include "protocol/java/remainder.h"
#include "protocol/java/scalars.h"
#include "protocol/java/untyped.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

using google::protobuf::Message;
using Form = MessageMapping::Form;
using Hole = stored::FieldRemainder::Hole;
using Layout = FieldMapping::Layout;
using Type = Item::Type;

class MessageWriter {
 public:
  MessageWriter(Encoder& out, const Message& root) : out_(out), generated_(IsGenerated(root)) {}

  absl::Status Write(const Signature& signature, size_t index, const Message& root) {
    if (signature.spread == nullptr) {
      WriteMessage(signature.whole, root);
    } else {
      WriteNamedField(SourceOf(*signature.spread, root), signature.spread->fields[index]);
    }
    return path_.Explain(out_.status(), root.GetDescriptor()->name());
  }

 private:
  // A message that is being written.
  struct Source {
    const MessageMapping& mapping;
    const Message& message;
    std::unique_ptr<const Remainder> remainder;  // null for most
  };

  // The values of one field, in `cells_`, which moves as it grows.
  struct Values {
    const FieldMapping& field;
    size_t first;
    size_t size;
    const stored::FieldRemainder* remainder;
  };

  Source SourceOf(const MessageMapping& mapping, const Message& message) const {
    const bool known = generated_ && mapping.reflection != nullptr;
    const auto& unknown =
        (known ? mapping.reflection : message.GetReflection())->GetUnknownFields(message);
    return {mapping, message, unknown.empty() ? nullptr : std::make_unique<Remainder>(unknown)};
  }

  Values Get(const Source& source, const FieldMapping& field) {
    const size_t first = cells_.size();
    const internal::FieldAccess& access = source.mapping.access;
    generated_&& access.get != nullptr ? access.get(source.message, field.number, cells_)
                                       : GetByReflection(source.message, *field.field, cells_);
    return {field, first, cells_.size() - first,
            source.remainder != nullptr ? source.remainder->Of(field.number) : nullptr};
  }

  void WriteUntyped(const auto& value) { java::WriteUntyped(value, out_); }
  template <class Generated>
  void WriteUntypedAs(const Message& message) {
    if (generated_) return WriteUntyped(static_cast<const Generated&>(message));
    Generated twin;
    out_.Update(CopyAcross(message, twin));
    WriteUntyped(twin);
  }

  void WriteNamedField(const Source& source, const FieldMapping& field) {
    if (!out_.ok()) return;
    WriteField(source, field);
    if (!out_.ok()) path_.InField(field.field->name());
  }

  void WriteField(const Source& source, const FieldMapping& field) {
    const Values values = Get(source, field);
    if ((source.remainder != nullptr || field.default_text) && IsEmpty(values)) [[unlikely]] {
      WriteEmpty(source, values);
    } else {
      WriteValues(values);
    }
    cells_.resize(values.first);
  }

  bool IsEmpty(const Values& values) const {
    const FieldMapping& field = values.field;
    return values.size == 0 ||
           (field.layout == Layout::kSingle && !field.has_presence &&
            IsPlaceholder(field.item, cells_[values.first], JavaValue::default_instance()));
  }

  void WriteEmpty(const Source& source, const Values& values) {
    const FieldMapping& field = values.field;
    if (source.remainder != nullptr && source.remainder->IsNull(field.number) &&
        !(field.layout == Layout::kSingle && field.item.primitive)) {
      out_.Scalar({});
    } else if (values.remainder != nullptr && values.remainder->has_instead()) {
      WriteUntyped(values.remainder->instead());
    } else if (!field.default_text || field.layout != Layout::kSingle) {
      WriteValues(values);
    } else if (field.item.is_message()) {
      WriteMessage(field.item,
                   source.message.GetReflection()->GetMessage(source.message, field.field));
    } else {
      Graph graph;
      ScalarReader defaults(graph, Conversion::kLoose);
      Cell cell;
      defaults.Read(field.item, Value::Text(*field.default_text), cell);
      WriteScalar(field.item, cell, out_);
    }
  }

  void WriteValues(const Values& values) {
    const FieldMapping& field = values.field;
    switch (field.layout) {
      case Layout::kSingle:
        if (values.size > 0) return WriteItem(field.item, cells_[values.first], HoleAt(values, 0));
        if (!field.item.primitive) return out_.Scalar({});
        return out_.Fail(Cat("it is unset, and Java's ", field.erased, " has no null"));
      case Layout::kList:
        if (values.remainder != nullptr &&
            HasLostItsNulls(field.item, std::span(cells_).subspan(values.first),
                            *values.remainder)) {
          return out_.Fail(
              "the list had nulls, and they have moved; remove them, or send them as zeros after "
              "DiscardUnknownFields()");
        }
        return out_.List(ClassOf(values, values.size), values.size, [&](size_t i) {
          WriteItem(field.item, cells_[values.first + i], HoleAt(values, i));
          if (!out_.ok()) path_.InElement(i);
        });
      case Layout::kMap:
        return WriteMap(values);
      case Layout::kEntries:
        return WriteEntries(values);
    }
  }

  // Such classes as Collections$SingletonList hold no other number of elements.
  static std::string_view ClassOf(const Values& values, size_t size) {
    if (values.remainder == nullptr || !values.remainder->has_class_name()) {
      return values.field.implementation;
    }
    const std::string& sent = values.remainder->class_name();
    const bool is_rigid = sent.find('$') != std::string::npos || sent.starts_with("com.google.");
    return size == values.remainder->size() || !is_rigid ? sent : values.field.implementation;
  }

  static const Hole* HoleAt(const Values& values, size_t index) {
    if (values.remainder == nullptr) return nullptr;
    const auto& holes = values.remainder->holes();
    const auto hole = std::partition_point(holes.begin(), holes.end(),
                                           [&](const Hole& each) { return each.index() < index; });
    return hole != holes.end() && hole->index() == index ? &*hole : nullptr;
  }

  void WriteItem(const Item& item, Cell cell, const Hole* hole) {
    if (item.is_message()) return WriteMessage(item, *cell.message);
    const bool is_hole = hole != nullptr && IsPlaceholder(item, cell, hole->value());
    is_hole ? WriteUntyped(hole->value()) : WriteScalar(item, cell, out_);
  }

  // An entry of a map. That of the null key has only a hole.
  struct Row {
    std::optional<size_t> cell;
    const Hole* hole = nullptr;
    size_t rank = SIZE_MAX;
  };

  // In Java's order, and then those that C++ has added.
  std::vector<Row> RowsOf(const Values& values) const {
    const stored::FieldRemainder& remainder = *values.remainder;
    absl::flat_hash_map<absl::string_view, Row> known;
    for (int i = 0; i < remainder.keys_size(); ++i) known[remainder.keys(i)].rank = i;
    for (const Hole& hole : remainder.holes()) known[hole.key()].hole = &hole;
    std::vector<Row> rows;
    for (size_t cell = values.first; cell < values.first + values.size; cell += 2) {
      const auto found = known.find(KeyText(values.field.key, cells_[cell]));
      rows.emplace_back(found != known.end() ? found->second : Row()).cell = cell;
    }
    std::ranges::sort(rows, {}, [](const Row& row) { return std::pair(row.rank, row.cell); });
    if (remainder.has_null_key() && rows.size() + 1 >= remainder.size()) {
      const size_t place = std::min<size_t>(remainder.null_key().index(), rows.size());
      rows.insert(rows.begin() + static_cast<ptrdiff_t>(place), {{}, &remainder.null_key()});
    }
    return rows;
  }

  void WriteMap(const Values& values) {
    const FieldMapping& field = values.field;
    const std::vector<Row> rows = values.remainder != nullptr ? RowsOf(values) : std::vector<Row>();
    const size_t size = values.remainder != nullptr ? rows.size() : values.size / 2;
    const auto write = [&](size_t i, bool is_key) {
      if (!out_.ok()) return;
      const Row row = rows.empty() ? Row{values.first + (2 * i)} : rows[i];
      if (!row.cell) return is_key ? out_.Scalar({}) : WriteUntyped(row.hole->value());
      is_key ? WriteScalar(field.key, cells_[*row.cell], out_)
             : WriteItem(field.item, cells_[*row.cell + 1], row.hole);
      if (!out_.ok()) path_.InEntry(KeyText(field.key, cells_[*row.cell]));
    };
    out_.Map(
        ClassOf(values, size), size, [&](size_t i) { write(i, true); },
        [&](size_t i) { write(i, false); });
  }

  void WriteEntries(const Values& values) {
    const MessageMapping& entry = *values.field.item.message;
    const auto write = [&](size_t i, size_t half) {
      if (!out_.ok()) return;
      WriteNamedField(SourceOf(entry, *cells_[values.first + i].message), entry.fields[half]);
      if (!out_.ok()) path_.InElement(i);
    };
    out_.Map(
        ClassOf(values, values.size), values.size, [&](size_t i) { write(i, 0); },
        [&](size_t i) { write(i, 1); });
  }

  void WriteMessage(const Item& item, const Message& message) {
    if (item.type == Type::kUntyped) return WriteUntypedAs<JavaValue>(message);
    if (item.type == Type::kAny) return WriteUntypedAs<google::protobuf::Value>(message);
    if (item.type == Type::kJdkTime) return WriteSeconds(*item.jdk, message);
    const MessageMapping& mapping = *item.message;
    const Source source = SourceOf(mapping, message);
    if (source.remainder != nullptr && source.remainder->Replaces(message)) {
      WriteUntyped((*source.remainder)->instead());
    } else if (mapping.form == Form::kObject) {
      WriteObject(source);
    } else if (mapping.form == Form::kSubclasses) {
      WriteSubclass(source);
    } else {
      mapping.fields.empty() ? out_.Scalar({}) : WriteField(source, mapping.fields[0]);
    }
  }

  void WriteObject(const Source& source) {
    const MessageMapping& mapping = source.mapping;
    const auto own = [&](size_t i) { WriteNamedField(source, *mapping.written[i]); };
    if (source.remainder == nullptr) return out_.Object(mapping.shape, own);
    const Remainder& remainder = *source.remainder;
    if (remainder->class_name().empty() && remainder->others().empty()) {
      return out_.Object(mapping.shape, own);
    }
    std::vector<std::string_view> fields = mapping.field_names;
    std::vector<std::string_view> properties = mapping.properties;
    for (const JavaValue::Field& other : remainder->others()) {
      properties.emplace_back(fields.emplace_back(other.name()));
    }
    const std::string& sent = remainder->class_name();
    out_.Object({sent.empty() ? mapping.erased : sent, fields, properties}, [&](size_t i) {
      if (i < mapping.fields.size()) return own(i);
      WriteUntyped(remainder->others(static_cast<int>(i - mapping.fields.size())).value());
    });
  }

  void WriteSubclass(const Source& source) {
    const google::protobuf::Descriptor& type = *source.mapping.descriptor;
    const google::protobuf::FieldDescriptor* const chosen =
        type.oneof_decl_count() == 0 ? nullptr
                                     : source.message.GetReflection()->GetOneofFieldDescriptor(
                                           source.message, type.oneof_decl(0));
    if (chosen == nullptr) return out_.Scalar({});
    WriteNamedField(source,
                    *std::ranges::find(source.mapping.fields, chosen, &FieldMapping::field));
  }

  void WriteSeconds(const JdkClass& declared, const Message& message) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    const JdkClass* type = &declared;
    if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
      const Remainder remainder(unknown);
      if (remainder.Replaces(message)) return WriteUntyped(remainder->instead());
      const JdkClass* const sent = JdkClass::Named(remainder->class_name());
      if (sent != nullptr && sent->is_date() && declared.name == "java.util.Date") type = sent;
    }
    const std::optional<JdkValue> time =
        type->FromSeconds(reflection.GetInt64(message, message.GetDescriptor()->field(0)),
                          reflection.GetInt32(message, message.GetDescriptor()->field(1)));
    time ? out_.Scalar(Value::Of(*time))
         : out_.Fail(Cat("the time is out of the range of ", type->name));
  }

  Encoder& out_;
  const bool generated_;
  Cells cells_;  // of the fields that are being written
  FieldPath path_;
};

}  // namespace

absl::Status WriteValue(const Signature& signature, size_t index, const Message& message,
                        Encoder& out) {
  return MessageWriter(out, message).Write(signature, index, message);
}

absl::Status WriteValues(const Signature& signature, const Message& message, ItemWriter& items) {
  absl::Status status;
  for (size_t i = 0; i < signature.size() && status.ok(); ++i) {
    status.Update(
        items.Write([&](Encoder& out) { status = WriteValue(signature, i, message, out); }));
  }
  return status;
}

}  // namespace tandem::java
