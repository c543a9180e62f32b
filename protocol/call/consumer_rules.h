#pragma once

// What a consumer's URL means on every protocol.

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "tandem/url.h"

namespace tandem {

// What Refer does before it returns.
enum class Startup : uint8_t {
  kLazy,     // nothing
  kConnect,  // begins to connect
  kCheck,    // waits for the provider to confirm the service
};
absl::StatusOr<Startup> ReadStartup(const Url& url);

// The outcome of that check, with a word on how to do without it.
absl::Status ExplainCheck(const absl::Status& outcome);

struct MethodSettings {
  static absl::StatusOr<MethodSettings> Read(const Url& url,
                                             const google::protobuf::MethodDescriptor& method);

  absl::Duration timeout;
  bool one_way = false;
};

// Whether `compressor=` asks for gzip.
absl::StatusOr<bool> ReadCompression(const Url& url);

// What a streaming method fails with on a protocol that has no streams.
absl::Status NeedsTriple(const google::protobuf::MethodDescriptor& method);

// An error if this thread may not wait for `what`. `instead` says what to do about it.
absl::Status CheckMayBlock(std::string_view what, std::string_view instead);

}  // namespace tandem
