#include "protocol/java/scalars.h"

#include <cmath>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/jsonb_paths.h"
#include "protocol/java/remainder.h"
#include "protocol/java/untyped.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

using google::protobuf::FieldDescriptor;
using Type = Item::Type;

bool FitsJava(Type type, int64_t value) {
  return type == Type::kLong || (type == Type::kInt     ? std::in_range<int32_t>(value)
                                 : type == Type::kShort ? std::in_range<int16_t>(value)
                                                        : std::in_range<int8_t>(value));
}

bool FitsField(FieldDescriptor::CppType type, int64_t value) {
  if (type == FieldDescriptor::CPPTYPE_INT32) return std::in_range<int32_t>(value);
  if (type == FieldDescriptor::CPPTYPE_UINT32) return std::in_range<uint32_t>(value);
  return type != FieldDescriptor::CPPTYPE_UINT64 || value >= 0;
}

std::string NotInJava(const auto& value, const Item& item) {
  return Cat(value, " does not fit in Java's ", item.erased);
}

void WriteInteger(const Item& item, Kind kind, int64_t value, Encoder& out) {
  if (item.field_type == FieldDescriptor::CPPTYPE_UINT64 && value < 0) {
    return out.Fail(NotInJava(static_cast<uint64_t>(value), item));
  }
  FitsJava(item.type, value) ? out.Scalar(Value::Of(kind, value))
                             : out.Fail(NotInJava(value, item));
}

void WriteEnum(const EnumMapping& mapping, int number, Encoder& out) {
  if (number == 0 && mapping.zero_is_null) return out.Scalar({});
  const auto constant = mapping.constants.find(number);
  if (constant == mapping.constants.end()) {
    return out.Fail(Cat(mapping.class_name, " has no constant for the number ", number));
  }
  out.Scalar(Value::Of(Constant{mapping.class_name, constant->second}));
}

// Empty text is no value of the types that are only held as text, so it stands for null.
void WriteHeldAsText(const Item& item, std::string_view text, Encoder& out) {
  if (text.empty()) {
    out.Scalar(item.primitive ? Value::Text({"\0", 1}, Kind::kChar) : Value());
  } else if (item.type == Type::kEnumName) {
    out.Scalar(Value::Of(Constant{item.erased, text}));
  } else if (item.type == Type::kChar) {
    hessian::IsOneUnit(text) ? out.Scalar(Value::Text(text, Kind::kChar))
                             : out.Fail(NotInJava(Quote(text), item));
  } else if (const std::optional<JdkValue> value = item.jdk->FromText(text)) {
    out.Scalar(Value::Of(*value));
  } else {
    out.Fail(Cat(Quote(text), " is not a ", item.jdk->name));
  }
}

}  // namespace

bool ScalarReader::ReadKey(const Item& item, Value value, Cell& cell) {
  const bool was_loose = std::exchange(loose_, loose_ || value.kind == Kind::kString);
  const bool exact = Read(item, value, cell);
  loose_ = was_loose;
  return exact;
}

bool ScalarReader::Convert(const Item& item, Value value, Cell& cell) {
  if (loose_ && item.type == Type::kJdkText && value.is_text() && value.size == 0) value = {};
  if (value.is_null()) {
    if (item.primitive) graph_.Unexpected(Cat("a ", item.erased), value);
    cell = Placeholder(item);
    return item.type == Type::kEnum && item.enumeration->zero_is_null && cell.integer == 0;
  }
  switch (item.type) {
    case Type::kBoolean:
      cell = Cell::Of(ReadBool(value));
      return true;
    case Type::kFloat:
    case Type::kDouble:
      cell = Cell::Of(ReadReal(item, value));
      return true;
    case Type::kEnum:
      return ReadEnum(*item.enumeration, value, cell);
    case Type::kChar:
    case Type::kChars:
    case Type::kString:
      cell = Cell::Of(ReadText(value));
      return !value.mended;
    case Type::kBytes:
      cell = Cell::Of(ReadBytes(value));
      return true;
    case Type::kEnumName:
      cell = Cell::Of(ReadConstant(value));
      return true;
    case Type::kJdkText:
      cell = Cell::Of(text_ = item.jdk->Read(value, graph_).ToText());
      return !text_.empty();
    default:
      cell = Cell::Of(ReadInteger(item, value));
      return true;
  }
}

bool ScalarReader::IsNumberAsText(Value value) {
  if (!loose_) return false;
  const JdkClass* const jdk = value.kind == Kind::kJdk      ? value.jdk->type
                              : value.kind == Kind::kObject ? value.container->jdk
                                                            : nullptr;
  if (jdk != nullptr && jdk->is_number()) {
    text_ = jdk->Read(value, graph_).ToText();
    return true;
  }
  if (value.is_text()) text_ = value.text();
  return value.is_text();
}

bool ScalarReader::ReadBool(Value value) {
  if (value.kind == Kind::kBool || (loose_ && value.is_integer())) return value.integer != 0;
  if (loose_ && value.is_text()) return absl::EqualsIgnoreCase(AbslView(value.text()), "true");
  graph_.Unexpected("a boolean", value);
  return false;
}

int64_t ScalarReader::ReadInteger(const Item& item, Value value) {
  int64_t number = 0;
  if (value.is_integer()) {
    number = value.integer;
  } else if (value.is_real()) {
    const bool whole = value.real == std::trunc(value.real) && std::abs(value.real) < 0x1p63;
    if (!whole) graph_.Fail(Cat(value.real, " is not a whole number that a long can hold"));
    number = whole ? static_cast<int64_t>(value.real) : 0;
  } else if (IsNumberAsText(value)) {
    const size_t point = text_.find_last_not_of('0');
    const bool has_zeros = point != std::string::npos && text_[point] == '.';
    if (!absl::SimpleAtoi(has_zeros ? text_.substr(0, point) : text_, &number)) {
      graph_.Fail(Cat(Quote(text_), " is not a number that a long can hold"));
    }
  } else {
    graph_.Unexpected("an integer", value);
  }
  if (!FitsField(item.field_type, number)) {
    graph_.Fail(Cat(number, " does not fit in ", FieldDescriptor::CppTypeName(item.field_type)));
  }
  if (loose_ && !FitsJava(item.type, number)) graph_.Fail(NotInJava(number, item));
  return number;
}

double ScalarReader::ReadReal(const Item& item, Value value) {
  double number = 0;
  if (value.is_real()) {
    number = value.real;
  } else if (value.is_integer()) {
    if (!FitsDouble(value.integer)) graph_.Fail(Cat(value.integer, " does not fit in a double"));
    number = static_cast<double>(value.integer);
  } else if (!IsNumberAsText(value)) {
    graph_.Unexpected("a number", value);
  } else if (!absl::SimpleAtod(text_, &number)) {
    graph_.Fail(Cat(Quote(text_), " is not a number"));
  }
  if (item.field_type == FieldDescriptor::CPPTYPE_DOUBLE || FitsFloat(number)) return number;
  graph_.Fail(Cat(number, " does not fit in float"));
  return 0;
}

std::string_view ScalarReader::ReadText(Value value) {
  if (value.is_text()) return value.text();
  const std::optional<std::string> text = loose_ ? KeyText(value) : std::nullopt;
  if (!text) graph_.Unexpected("a string", value);
  return text_ = text.value_or("");
}

std::string_view ScalarReader::ReadBytes(Value value) {
  if (value.kind == Kind::kBytes) return value.text();
  text_.clear();
  if (loose_ && value.kind == Kind::kList) {
    graph_.SpendOnCopy(value.container->items.size());
    for (const Value byte : value.container->items) {
      if (!byte.is_integer() || !FitsJava(Type::kByte, byte.integer)) {
        graph_.Unexpected("a byte", byte);
      }
      text_ += static_cast<char>(byte.is_integer() ? byte.integer : 0);
    }
  } else if (!loose_ || !value.is_text() || !absl::Base64Unescape(AbslView(value.text()), &text_)) {
    graph_.Unexpected("a binary", value);
  }
  return text_;
}

std::string_view ScalarReader::ReadConstant(Value value) {
  if (value.kind == Kind::kEnum) return value.constant->name;
  if (value.kind == Kind::kString) return value.text();
  const Value* const name = value.is_container() ? FindMember(value, "name", graph_) : nullptr;
  if (name != nullptr && name->kind == Kind::kString) {
    graph_.SpendOnCopy(name->size);
    return name->text();
  }
  graph_.Unexpected("an enum", value);
  return "";
}

bool ScalarReader::ReadEnum(const EnumMapping& mapping, Value value, Cell& cell) {
  const auto take = [&](const auto& numbers, const auto& key) {
    const auto known = numbers.find(key);
    const bool found = known != numbers.end();
    cell = Cell::Of(found          ? known->second
                    : mapping.open ? EnumMapping::kUnrecognized
                                   : mapping.first);
    return found;
  };
  const bool by_ordinal = value.kind == Kind::kInt;
  const std::string_view name = by_ordinal ? "" : ReadConstant(value);
  if (by_ordinal ? take(mapping.numbers_by_ordinal, value.integer)
                 : take(mapping.numbers, AbslView(name))) {
    return true;
  }
  if (by_ordinal && mapping.numbers_by_ordinal.empty()) {
    graph_.Fail(Cat("expected an enum but found an int; to read it as fastjson2's, the values of ",
                    mapping.descriptor->full_name(),
                    " need (tandem.java_ordinal), which importing the interface again adds"));
  } else if (!mapping.open) {
    graph_.Fail(Cat(mapping.descriptor->full_name(), " has no ",
                    by_ordinal ? Cat("ordinal ", value.integer) : Quote(name)));
  }
  return false;
}

void WriteScalar(const Item& item, Cell cell, Encoder& out) {
  switch (item.type) {
    case Type::kBoolean:
      return out.Scalar(Value::Of(Kind::kBool, cell.integer));
    case Type::kByte:
      return WriteInteger(item, Kind::kByte, cell.integer, out);
    case Type::kShort:
      return WriteInteger(item, Kind::kShort, cell.integer, out);
    case Type::kInt:
      return WriteInteger(item, Kind::kInt, cell.integer, out);
    case Type::kLong:
      return WriteInteger(item, Kind::kLong, cell.integer, out);
    case Type::kFloat:
      if (!FitsFloat(cell.real)) return out.Fail(NotInJava(cell.real, item));
      return out.Scalar(Value::Real(Kind::kFloat, cell.real));
    case Type::kDouble:
      return out.Scalar(Value::Real(Kind::kDouble, cell.real));
    case Type::kEnum:
      return WriteEnum(*item.enumeration, static_cast<int>(cell.integer), out);
    case Type::kChars:
      return out.Scalar(Value::Text(cell.text(), Kind::kChars));
    case Type::kString:
      return out.Scalar(Value::Text(cell.text()));
    case Type::kBytes:
      return out.Scalar(Value::Text(cell.text(), Kind::kBytes));
    default:
      return WriteHeldAsText(item, cell.text(), out);
  }
}

}  // namespace tandem::java
