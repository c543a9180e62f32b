#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "tandem/stub.h"

namespace tandem::cli {

// Services and their types, learnt while the tool runs.
// Owner: the Caller, which keeps it for longer than any call. Threads: any.
class Schema {
 public:
  // Imports are looked for in `folders`, beside the files, in the current folder, and last among
  // the files that the tool was built with.
  static absl::StatusOr<std::unique_ptr<Schema>> FromFiles(const std::vector<std::string>& files,
                                                           const std::vector<std::string>& folders);

  // What `reflection`, a consumer of ReflectionService(), is told.
  static absl::StatusOr<std::unique_ptr<Schema>> FromPeer(const internal::Stub& reflection,
                                                          absl::Duration timeout);
  static const google::protobuf::ServiceDescriptor& ReflectionService();

  // Whether `name` is the service's full name, its short one, or its Java interface.
  static bool IsCalled(const google::protobuf::ServiceDescriptor& service, std::string_view name);

  ~Schema();

  const std::vector<const google::protobuf::ServiceDescriptor*>& services() const {
    return services_;
  }
  // Why each of the peer's other services is missing.
  const std::vector<std::string>& gaps() const { return gaps_; }

  // In the service called `service`, or in any if that is empty. An error lists what there is.
  absl::StatusOr<const google::protobuf::MethodDescriptor*> Find(std::string_view service,
                                                                 std::string_view method) const;
  const google::protobuf::Message& Prototype(const google::protobuf::Descriptor& type) const;

 private:
  struct Parts;

  Schema();

  const std::unique_ptr<Parts> parts_;
  std::vector<const google::protobuf::ServiceDescriptor*> services_;
  std::vector<std::string> gaps_;
};

}  // namespace tandem::cli
