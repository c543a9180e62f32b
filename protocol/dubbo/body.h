#pragma once

// The layout of request and reply bodies, in any serialization.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "protocol/codec/method_codec.h"
#include "protocol/dubbo/frame.h"
#include "protocol/service/service_key.h"
#include "remoting/exchange/pending_calls.h"
#include "tandem/attachments.h"
#include "tandem/serialization.h"

namespace tandem::dubbo {

// Up to 2.7.6, Dubbo attaches the service's `timeout` even to a call that has a longer one of its
// own, and no request names its release. But those releases count their ids up from zero, where
// current ones start at random, so only a request with a high id has its `timeout` believed.
inline constexpr uint64_t kFirstRequestId = uint64_t{1} << 40;

// The five strings that a request starts with. The arguments and the attachments follow.
struct RequestPreamble {
  // The views belong to `reader`.
  static absl::StatusOr<RequestPreamble> Read(ObjectReader& reader);
  void Write(ObjectWriter& writer) const;

  // Whether the caller is new enough to read attachments in a reply.
  bool TakesReplyAttachments() const;

  std::string_view protocol_version = "2.0.2";
  std::string_view service = {};
  std::string_view version = {};
  std::string_view method = {};
  std::string_view parameter_types = {};  // JVM descriptors, joined
};

// How many parameters `types` lists.
absl::StatusOr<int> CountParameters(std::string_view types);

// The attachments of a request that are the protocol's own, and which handlers do not see.
struct RequestContext {
  // The views belong to `reader`. Other attachments go to `others` unless that is null.
  static absl::StatusOr<RequestContext> Read(ObjectReader& reader, Attachments* others);
  // Until when the caller of the request with this id is known to wait.
  Deadline DeadlineOf(uint64_t id, Deadline arrival) const {
    const int64_t millis =
        id >= kFirstRequestId ? std::min(timeout_ms, countdown_ms) : countdown_ms;
    return millis < kForever ? arrival + std::chrono::milliseconds(millis) : kNever;
  }

  static constexpr int64_t kForever = int64_t{1} << 41;  // some seventy years

  std::string_view path;
  std::string_view group;
  std::string_view application;
  std::string_view generic;
  int64_t timeout_ms = kForever;
  int64_t countdown_ms = kForever;
};

// Writes the attachments of one method's requests: the protocol's own, encoded once, then the
// user's and the timeout. Immutable, so any thread.
class RequestAttachments {
 public:
  RequestAttachments() = default;
  RequestAttachments(const Serialization& serialization, const ServiceKey& key,
                     std::string_view application, bool generic);

  void Write(ObjectWriter& writer, const Attachments& users, const PendingCall& call) const;

 private:
  internal::ConstantAttachments constant_;
  bool generic_ = false;
};

// Writes a reply with status kOk: `write_outcome` writes the value, or `error` as an exception.
// `attachments` is null for a caller that cannot read any.
absl::Status WriteResult(ObjectWriter& writer, const absl::Status& error,
                         const Attachments* attachments,
                         absl::FunctionRef<absl::Status()> write_outcome);

// The frame that says that a request failed outside its service.
std::string ErrorFrame(FrameHeader reply, const Serialization& serialization,
                       const absl::Status& error);

// Reads a reply of any status and returns the outcome of the call. `read_value` is told whether
// there is a value to read, or the result was null. `codec` is null for `$echo`.
absl::Status ReadReply(ReplyStatus status, ObjectReader& reader, const MethodCodec* codec,
                       Attachments& attachments,
                       absl::FunctionRef<absl::Status(bool present)> read_value);

absl::Status UnreadableReply(const absl::Status& why);

// `what`, a request or a reply, is over a side's `payload`.
absl::Status TooLarge(std::string_view what, size_t size, std::string_view side, size_t limit);

}  // namespace tandem::dubbo
