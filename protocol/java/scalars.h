#pragma once

// Between Java's values and the fields that are no messages.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/java/encoder.h"
#include "protocol/java/fields.h"
#include "protocol/java/graph.h"
#include "protocol/java/mapping.h"

namespace tandem::java {

enum class Conversion : uint8_t {
  kExact,  // The caller has the service's classes.
  kLoose,  // It has not, so text may stand for a number, and a number for a boolean.
};

// Whether `value` stays finite, and other than zero, if it is so now.
inline bool FitsFloat(double value) {
  const double size = std::abs(value);
  return (size > 0x1p-150 && size < 0x1.ffffffp127) || size == 0 || !std::isfinite(value);
}

// Threads: one at a time.
class ScalarReader {
 public:
  ScalarReader(Graph& graph, Conversion conversion)
      : graph_(graph), loose_(conversion == Conversion::kLoose) {}

  // Returns false if `cell` is only a placeholder for `value`, and fails the graph if there can be
  // none. Text is valid until the next call.
  [[gnu::always_inline]] bool Read(const Item& item, Value value, Cell& cell) {
    using enum Item::Type;
    using Field = google::protobuf::FieldDescriptor;
    if (value.kind == Kind::kString && item.type == kString) {
      cell = Cell::Of(value.text());
      return !value.mended;
    }
    if (value.is_real() && (item.field_type == Field::CPPTYPE_DOUBLE ||
                            (item.field_type == Field::CPPTYPE_FLOAT && FitsFloat(value.real)))) {
      cell = Cell::Of(value.real);
    } else if ((value.kind == Kind::kLong && item.type == kLong &&
                item.field_type == Field::CPPTYPE_INT64) ||
               (value.kind == Kind::kInt && item.type == kInt &&
                item.field_type == Field::CPPTYPE_INT32)) {
      cell = Cell::Of(value.integer);
    } else {
      return Convert(item, value, cell);
    }
    return true;
  }
  // A map's key, which JSON can only give as text.
  bool ReadKey(const Item& item, Value value, Cell& cell);

 private:
  bool Convert(const Item& item, Value value, Cell& cell);
  bool ReadBool(Value value);
  int64_t ReadInteger(const Item& item, Value value);
  double ReadReal(const Item& item, Value value);
  std::string_view ReadText(Value value);
  std::string_view ReadBytes(Value value);
  std::string_view ReadConstant(Value value);
  bool ReadEnum(const EnumMapping& mapping, Value value, Cell& cell);
  bool IsNumberAsText(Value value);

  Graph& graph_;
  bool loose_;
  std::string text_;
};

// Fails `out` if Java cannot hold the value.
void WriteScalar(const Item& item, Cell cell, Encoder& out);

}  // namespace tandem::java
