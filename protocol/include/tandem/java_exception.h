#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "tandem/java_value.pb.h"

namespace tandem {

// An exception's class and text.
struct JavaException {
  std::string class_name;
  std::string message;

  bool operator==(const JavaException&) const = default;
};

// The exception that a call failed with, followed by its causes. Empty for any other outcome.
std::vector<JavaException> JavaExceptionsOf(const absl::Status& status);

// That exception whole, with its fields, causes and stack trace. Java's null if there is none.
JavaValue JavaThrowableOf(const absl::Status& status);

// Java's catch: fills in `exception` from the first among them that is an instance of its class.
bool CatchJava(const absl::Status& status, google::protobuf::Message& exception);

template <class Message>
std::optional<Message> CatchJava(const absl::Status& status) {
  Message exception;
  return CatchJava(status, exception) ? std::optional(std::move(exception)) : std::nullopt;
}

// `error`, to be thrown in Java as an exception of that class with the error's text as its message.
// The caller must have the class: the rpc lists it in `(tandem.java_throws)`, the .proto file has a
// message for it, or it is one of the JDK's usual ones. Any other arrives as a RuntimeException.
absl::Status AsJavaException(absl::Status error, std::string_view class_name);

// The same with fields. `exception` is an imported message, or a JavaValue. One that came from Java
// keeps its own message.
absl::Status AsJavaException(absl::Status error, const google::protobuf::Message& exception);

}  // namespace tandem
