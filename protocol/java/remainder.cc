#include "protocol/java/remainder.h"

#include <algorithm>
#include <vector>

#include "protocol/java/seal.h"

namespace tandem::java {
namespace {

using google::protobuf::Message;
using google::protobuf::UnknownField;

// Field numbers near the highest, which no schema is likely to have.
constexpr int kRemainderField = 536'850'880;
constexpr int kNullField = 536'850'881;

}  // namespace

void Remainder::Store(const stored::Remainder& remainder, Message& message) {
  message.GetReflection()->MutableUnknownFields(&message)->AddLengthDelimited(kRemainderField,
                                                                              Seal(remainder));
}

void Remainder::StoreNull(int field, Message& message) {
  message.GetReflection()->MutableUnknownFields(&message)->AddVarint(kNullField, field);
}

// Of two messages that were merged, the later one's counts.
Remainder::Remainder(const google::protobuf::UnknownFieldSet& unknown) {
  for (int i = 0; i < unknown.field_count(); ++i) {
    const UnknownField& field = unknown.field(i);
    if (field.number() == kNullField && field.type() == UnknownField::TYPE_VARINT) {
      nulls_.push_back(static_cast<int>(field.varint()));
    } else if (field.number() == kRemainderField &&
               field.type() == UnknownField::TYPE_LENGTH_DELIMITED &&
               !Unseal(field.length_delimited(), stored_)) {
      stored_.Clear();
    }
  }
}

bool Remainder::IsNull(int field) const { return std::ranges::count(nulls_, field) > 0; }

const stored::FieldRemainder* Remainder::Of(int field) const {
  const auto found = std::ranges::find(stored_.fields(), field, &stored::FieldRemainder::number);
  return found == stored_.fields().end() ? nullptr : &*found;
}

bool Remainder::Replaces(const Message& message) const {
  if (!stored_.has_instead()) return false;
  std::vector<const google::protobuf::FieldDescriptor*> set;
  message.GetReflection()->ListFields(message, &set);
  return set.empty();
}

Cell Placeholder(const Item& item) {
  if (item.type == Item::Type::kEnum) return Cell::Of(item.enumeration->first);
  return item.is_text() ? Cell::Of(std::string_view("")) : Cell();
}

bool IsPlaceholder(const Item& item, Cell cell, const JavaValue& hole) {
  if (item.type == Item::Type::kEnum && hole.kind_case() != JavaValue::KIND_NOT_SET) {
    return cell.integer == EnumMapping::kUnrecognized;
  }
  if (item.type == Item::Type::kFloat || item.type == Item::Type::kDouble) return cell.real == 0;
  return item.is_text() ? cell.text() == hole.string_value()
                        : cell.integer == Placeholder(item).integer;
}

size_t CountBlanks(const Item& item, std::span<const Cell> cells) {
  return std::ranges::count_if(
      cells, [&](Cell cell) { return IsPlaceholder(item, cell, JavaValue::default_instance()); });
}

// A null may be overwritten, or taken off the end. One that has moved would go back as a zero.
bool HasLostItsNulls(const Item& item, std::span<const Cell> cells,
                     const stored::FieldRemainder& remainder) {
  size_t nulls = 0;
  size_t in_place = 0;
  for (const stored::FieldRemainder::Hole& hole : remainder.holes()) {
    if (hole.value().kind_case() != JavaValue::KIND_NOT_SET) continue;
    ++nulls;
    if (hole.index() < cells.size() && IsPlaceholder(item, cells[hole.index()], hole.value())) {
      ++in_place;
    }
  }
  if (nulls == 0) return false;
  const size_t zeros = remainder.blanks() - nulls;
  return (in_place < nulls && CountBlanks(item, cells) - in_place > zeros) ||
         (cells.size() < remainder.size() && in_place > 0 && zeros > 0);
}

std::string KeyText(const Item& key, Cell cell) {
  return key.is_text() ? std::string(cell.text()) : std::to_string(cell.integer);
}

}  // namespace tandem::java
