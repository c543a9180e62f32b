#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "protocol/java/mapping.h"

namespace tandem {

// Reads the body of a call in JSON. `java` is null unless the method stands for one of a Java
// interface. A Java provider takes arguments in more forms than protobuf's JSON has, and each of
// those is refused rather than read as something else.
absl::Status ParseJsonRequest(std::string_view body, std::string_view query,
                              const java::MethodMapping* java, google::protobuf::Message& request);

}  // namespace tandem
