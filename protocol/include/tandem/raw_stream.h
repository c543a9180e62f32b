#pragma once

#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace tandem::internal {

// One side's end of a streaming call. The classes of tandem/streams.h are faces on it.
// Each step first waits, by blocking or not, and is then taken without waiting.
// Owner: shared by the call and those faces. Threads: any, but one reader at a time.
class RawStream {
 public:
  enum class Step : uint8_t { kRead, kWrite, kFinish };

  virtual ~RawStream() = default;

  // On an I/O thread, where it may not wait, this fails the call.
  virtual void Block(Step step) = 0;
  // False if there is no need to wait. Otherwise `resume` runs once, on a thread of the call's
  // pool.
  virtual bool Await(Step step, absl::AnyInvocable<void()> resume) = 0;

  // False once there is nothing more to read, or nobody to write to.
  virtual bool Read(google::protobuf::Message& message) = 0;
  virtual bool Write(const google::protobuf::Message& message) = 0;
  virtual absl::Status Finish() = 0;

  virtual void CloseWrites() = 0;
  // Ends the call with `why`, unless it has ended.
  virtual void Abort(absl::Status why) = 0;

  virtual void SetCompression(bool compress) = 0;
  virtual bool last_read_compressed() const = 0;
};

}  // namespace tandem::internal
