#pragma once

// How Java's objects reach a message's fields without reflection, which takes several times as
// long. Only code from protoc-gen-tandem uses this.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "google/protobuf/message.h"

namespace tandem::internal {

// One value of a field, whose type says which member holds it. It borrows text and messages.
struct Cell {
  template <class Value>
  static Cell Of(const Value& value) {
    if constexpr (std::is_floating_point_v<Value>) {
      return {.real = value};
    } else if constexpr (std::is_base_of_v<google::protobuf::Message, Value>) {
      return {.message = &value};
    } else if constexpr (std::is_class_v<Value>) {
      return {.chars = value.data(), .size = value.size()};
    } else {
      return {.integer = static_cast<int64_t>(value)};
    }
  }

  std::string_view text() const { return {chars, size}; }

  union {
    int64_t integer = 0;  // also a bool or an enum; a uint64 wraps around
    double real;
    const char* chars;
    const google::protobuf::Message* message;
  };
  size_t size = 0;
};

using Cells = std::vector<Cell>;

void AppendElements(const auto& list, Cells& cells) {
  for (const auto& element : list) cells.push_back(Cell::Of(element));
}

void AppendEntries(const auto& map, Cells& cells) {
  for (const auto& [key, value] : map) cells.insert(cells.end(), {Cell::Of(key), Cell::Of(value)});
}

// The fields of one generated class, by their numbers.
struct FieldAccess {
  // Sets the field, appends to it, or sets its entry for `key`. Where the value is a message, that
  // is returned to be filled in.
  google::protobuf::Message* (*put)(google::protobuf::Message& message, int number, Cell value,
                                    Cell key) = nullptr;
  // Appends the field's values, each after its key in a map. One that is unset has none.
  void (*get)(const google::protobuf::Message& message, int number, Cells& cells) = nullptr;
  const google::protobuf::Message* prototype = nullptr;
};

// Threads: any.
void RegisterFieldAccess(const FieldAccess& access);

}  // namespace tandem::internal
