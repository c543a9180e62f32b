#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/invoker.h"

namespace tandem {
namespace java {
class ServiceMapping;
}  // namespace java

// Spells the arguments of one service's calls as String.valueOf() would in a Java consumer. Where
// that cannot be known, as for an array or a class with its own toString(), the text depends on
// that argument's value alone. Consumers hash it, so a change would move their keys.
// A value type. Threads: any.
class JavaArguments {
 public:
  static absl::StatusOr<JavaArguments> Of(const google::protobuf::ServiceDescriptor& service);

  // Null if the call has no such argument.
  std::optional<std::string> Text(const ClientCall& call, size_t index) const;

 private:
  explicit JavaArguments(std::shared_ptr<const java::ServiceMapping> mapping)
      : mapping_(std::move(mapping)) {}

  std::shared_ptr<const java::ServiceMapping> mapping_;  // null without a Java interface
};

// The Java method that a generic call names.
std::string GenericMethodName(const ClientCall& call);

}  // namespace tandem
