#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem::java {

// A Java type as `(tandem.java_type)` spells it: "long", "Map<String, Long>", "com.x.Item[]", or
// "enum com.x.State" for an enum that a string holds by name.
struct TypeName {
  // The JDK's usual classes may go by their simple names.
  static absl::StatusOr<TypeName> Parse(std::string_view text);

  // Without its arguments, as Java compares it: "java.util.Map", "com.x.Item[]".
  std::string Erased() const;

  std::string name;  // binary, and of the innermost element if this is an array
  std::vector<TypeName> arguments = {};
  int dimensions = 0;
  bool is_enum = false;
};

// The JVM's descriptor for an erased type, "[J" for "long[]". It also takes what Class.getName()
// calls an array, such as "[Ljava.lang.String;".
std::string Descriptor(std::string_view erased);

// The type that Hessian gives an array, list or map whose erased type is this; empty for untyped.
std::string HessianType(std::string_view erased);

}  // namespace tandem::java
