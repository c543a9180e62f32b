#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem::java {

// The most that a Java method can have.
inline constexpr size_t kMostParameters = 255;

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

// What Class.getName() calls an erased type: "[J" for "long[]".
std::string BinaryName(std::string_view erased);

// The class that Java gets for a declared collection or array; empty for an ArrayList or a HashMap.
std::string_view ImplementationOf(std::string_view erased);

// Between an array's erased type and what a serialization calls it: "long[]" is "[long" in Hessian,
// and "[J" in fastjson2.
std::string HessianArrayType(std::string_view erased);
std::string ArrayClassOfHessian(std::string_view type);
std::string Fastjson2ArrayType(std::string_view erased);
std::string ArrayClassOfFastjson2(std::string_view type);

// The full name of a class that fastjson2 writes without its package. Any other stays as it is.
std::string ClassOfFastjson2(std::string_view type);

}  // namespace tandem::java
