#pragma once

// The arguments and results of generic calls, between JSON and Hessian.

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"

namespace tandem::java {

// Writes a JSON array as an Object[], and returns its length. Empty text is an empty array.
absl::StatusOr<size_t> WriteJsonArguments(hessian::Writer& out, std::string_view json);

// Reads one value, as ReadUntyped() describes.
absl::StatusOr<std::string> ReadAsJson(hessian::Reader& in);

}  // namespace tandem::java
