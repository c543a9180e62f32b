// Takes the place of json.cc in a build without nlohmann/json.

#include "protocol/java/json.h"

namespace tandem::java {
namespace {

absl::Status Absent() {
  return absl::FailedPreconditionError(
      "generic calls need a Tandem that was built with -Djson=enabled");
}

}  // namespace

absl::StatusOr<size_t> WriteJsonArguments(hessian::Writer& /*out*/, std::string_view /*json*/) {
  return Absent();
}

absl::StatusOr<std::string> ReadAsJson(hessian::Reader& /*in*/) { return Absent(); }

}  // namespace tandem::java
