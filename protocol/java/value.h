#pragma once

// Java's values as every serialization has them. Decoders make them and encoders take them, so the
// mapping onto messages is written once.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace tandem::java {

struct Container;
struct JdkClass;
struct JdkValue;

enum class Kind : uint8_t {
  kNull,
  kBool,
  kByte,
  kShort,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDate,  // java.util.Date, in milliseconds since the epoch
  kChar,
  kChars,  // char[]
  kString,
  kBytes,
  kJdk,
  kEnum,
  kEnclosing,  // a container that the value is inside of, `size` levels out
  kList,       // any collection, or an array
  kMap,
  kObject,
};

// As it stands in a sentence: "an int".
constexpr std::string_view NameOf(Kind kind) {
  constexpr std::array<std::string_view, 19> kNames = {
      "null",     "a boolean", "a byte", "a short",  "an int",   "a long",   "a float",
      "a double", "a date",    "a char", "a char[]", "a string", "a binary", "a JDK value",
      "an enum",  "a cycle",   "a list", "a map",    "an object"};
  return kNames[static_cast<uint8_t>(kind)];
}

// An enum's constant. For kEnclosing, only the class of the object that is meant, if it is known.
struct Constant {
  std::string_view class_name;
  std::string_view name;
};

// Borrows whatever it points at, most often from a Graph.
struct Value {
  static Value Of(Kind kind, int64_t number) { return {.kind = kind, .integer = number}; }
  static Value Real(Kind kind, double number) { return {.kind = kind, .real = number}; }
  static Value Text(std::string_view text, Kind kind = Kind::kString) {
    return {.kind = kind, .size = static_cast<uint32_t>(text.size()), .chars = text.data()};
  }
  static Value Of(const JdkValue& value) { return {.kind = Kind::kJdk, .jdk = &value}; }
  static Value Of(const Constant& value) { return {.kind = Kind::kEnum, .constant = &value}; }
  static Value Of(Kind kind, Container& value) { return {.kind = kind, .container = &value}; }
  // A number of no declared type is an Integer if it fits.
  static Value Whole(int64_t number) {
    return Of(number == static_cast<int32_t>(number) ? Kind::kInt : Kind::kLong, number);
  }

  bool is_null() const { return kind == Kind::kNull; }
  bool is_integer() const { return kind >= Kind::kByte && kind <= Kind::kLong; }
  bool is_real() const { return kind == Kind::kFloat || kind == Kind::kDouble; }
  bool is_text() const { return kind >= Kind::kChar && kind <= Kind::kString; }
  bool is_container() const { return kind >= Kind::kList; }
  // Also of kBytes. All other text is valid UTF-8 if a decoder made it.
  std::string_view text() const { return {chars, size}; }
  // The WTF-8 of text that is `mended`.
  std::string_view original() const { return {chars + size, size}; }

  Kind kind = Kind::kNull;
  bool mended = false;  // whether U+FFFD stands for half a surrogate pair, as substring() leaves
  uint32_t size = 0;
  union {
    int64_t integer = 0;
    double real;
    const char* chars;
    const JdkValue* jdk;
    const Constant* constant;
    Container* container;
  };
};

// A list, a map or an object. All references to it point at the one Container, so they may form a
// cycle; Graph::Enter() guards whoever follows them.
struct Container {
  // Null if an object lacks it.
  const Value* Field(std::string_view name) const {
    for (size_t i = 0; fields != nullptr && i < items.size(); ++i) {
      if (fields[i] == name) return &items[i];
    }
    return nullptr;
  }

  // Empty for an ArrayList and a HashMap, and wherever the declared class goes without saying.
  // An array's is as in "long[]".
  std::string_view class_name;
  std::span<Value> items;                    // a map's keys and values take turns
  const std::string_view* fields = nullptr;  // of an object, one for each item
  const JdkClass* jdk = nullptr;             // if the object spells a value of this class
  uint16_t depth = 0;                        // from 1 while it is entered
  bool visited = false;
  bool sparse = false;  // whether the fields that it lacks are zero or null
};

}  // namespace tandem::java
