#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "protocol/java/mapping.h"

namespace tandem {

// Reads the body of a call in protobuf's JSON. `java` is null unless the method stands for one of a
// Java interface. Java's own forms of its arguments are then refused, not read as something else.
absl::Status ParseJsonRequest(std::string_view body, std::string_view query,
                              const java::MethodMapping* java, google::protobuf::Message& request);

// Reads the arguments in those forms: in an array, by name, bare, or from the query.
absl::Status ParseJavaJsonRequest(std::string_view body, std::string_view query,
                                  const java::Signature& parameters,
                                  google::protobuf::Message& request);

// `body` without a byte-order mark, or space around it.
std::string_view TrimJson(std::string_view body);

}  // namespace tandem
