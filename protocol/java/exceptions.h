#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "protocol/java/graph.h"
#include "protocol/java/mapping.h"
#include "tandem/java_exception.h"
#include "tandem/serialization.h"

namespace tandem::java {

// An exception's chain of causes is cut off after this many entries, itself included.
inline constexpr size_t kMaxExceptionChain = 16;

// The payload of a status that holds the whole exception. It is for this process alone.
inline constexpr std::string_view kThrowablePayload = "tandem/java-throwable";

// An exception that a peer has sent, with its causes.
struct Thrown {
  // The next item, from a call of `method`, which may be null.
  static absl::StatusOr<Thrown> Read(ItemReader& items, const MethodMapping* method);
  static absl::StatusOr<Thrown> Read(ObjectReader& reader, const MethodMapping* method);

  // A Tandem peer sends the `code` that it began with.
  absl::Status ToStatus(std::optional<absl::StatusCode> code) const;

  std::vector<JavaException> chain;
  JavaValue whole = {};  // null if the serialization gives no more than `chain`
};

// What a caller of `method`, which may be null, is thrown for `error`. Java cannot read a class
// that it lacks, and would retry the call, so only those that it must have are ever named.
Thrown ToThrown(const absl::Status& error, const MethodMapping* method);

// The code of an error, as one Tandem peer gives it to another. Null if it is none.
std::optional<absl::StatusCode> ErrorCode(int number);
std::optional<absl::StatusCode> ParseErrorCode(std::string_view text);

// For an exception that has none yet.
void SetExceptionText(JavaValue& exception, std::string_view text);

// With only its message.
void WriteException(const JavaException& exception, ItemWriter& items);

}  // namespace tandem::java
