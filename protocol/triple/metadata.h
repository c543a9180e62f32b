#pragma once

// Attachments, timeouts and statuses as HTTP headers.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "spi/log/logger.h"
#include "tandem/attachments.h"

namespace tandem::triple {

using Headers = std::vector<std::pair<std::string, std::string>>;

// For one block of headers, each counted as HTTP/2 does: its name, its value and 32 bytes.
inline constexpr size_t kMaxHeaderBytes = 32 * 1024;

// The trailer that says that a call was rejected before its handler ran.
inline constexpr std::string_view kRefusedKey = "tandem-refused";

// The header that says that a wrapped reply holds an exception, and the trailer with which a Tandem
// provider gives the code of its error.
inline constexpr std::string_view kExceptionKey = "tri-exception-code";
inline constexpr std::string_view kCodeKey = "tandem-code";

// The header that says that the caller does not wait for the reply.
inline constexpr std::string_view kOneWayKey = "tandem-one-way";

// The trailer with which our health service says that a name it does not know is not exported.
inline constexpr std::string_view kKnowsAllServicesKey = "tandem-knows-all-services";

// What a call has inherited. Its caller did not choose that, so an entry that the headers cannot
// carry is left out with a warning, and does not fail the call.
struct Inherited {
  Attachments attachments = {};
  Logger* log = nullptr;
};

// Fails for a key or a value that a header cannot carry.
absl::Status AppendAttachments(const Attachments& attachments, Headers& headers,
                               const Inherited& inherited = {});

// Fails for a value that only Tandem would read as it was meant: Java takes each byte of a header
// for a character, and gRPC allows only ASCII.
absl::Status CheckAscii(const Headers& headers);
// Takes out those of them that were inherited.
void DropNonAscii(Headers& headers, const Inherited& inherited);

// Gathers the attachments among one block of headers.
class AttachmentReader {
 public:
  // Counts each header against the limit. False once that is passed.
  bool Admit(std::string_view name, std::string_view value);
  // Leaves out the headers that are HTTP's, gRPC's or Dubbo's own.
  void Add(std::string_view name, std::string_view value);
  // With the keys spelled as the sender had them.
  Attachments Take();

  const Attachments& so_far() const { return attachments_; }
  const absl::Status& status() const { return status_; }
  // Of the headers that were admitted.
  size_t bytes() const { return std::min(bytes_, kMaxHeaderBytes); }

 private:
  Attachments attachments_;
  std::string spellings_;
  size_t bytes_ = 0;
  absl::Status status_;
};

std::string FormatTimeout(absl::Duration timeout);
std::optional<absl::Duration> ParseTimeout(std::string_view text);

// All but `grpc-status` itself. The payloads of `error` become the details.
void AppendError(const absl::Status& error, Headers& trailers);
absl::Status ParseError(int code, std::string_view message, std::string_view details);

int HttpStatusOf(absl::StatusCode code);
absl::StatusCode CodeOfHttpStatus(int status);

}  // namespace tandem::triple
