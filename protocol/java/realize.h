#pragma once

#include "absl/status/status.h"
#include "protocol/java/class_index.h"
#include "tandem/java_value.pb.h"

namespace tandem::java {

// In a generic caller's value of no declared type, makes an object of each map whose "class" is one
// of `classes` or one of the JDK's exceptions, as Java does. Any other stays a map.
absl::Status Realize(JavaValue& value, const ClassIndex& classes);

}  // namespace tandem::java
