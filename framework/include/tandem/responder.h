#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tandem/invoker.h"

namespace tandem {

// The duty to answer one call of a deferred provider. The call and its request live until then.
// Owner: the handler, which may move it anywhere. Dropping it unused fails the call.
// Threads: any, one at a time.
template <class Reply>
class Responder {
 public:
  // `reply` must live until `done` has run.
  Responder(Reply& reply, Completion done) : reply_(&reply), done_(std::move(done)) {}

  // Ends the call with a reply or an error. Does nothing the second time, or after a move.
  void Send(absl::StatusOr<Reply> result) {
    if (!done_) return;
    if (result.ok()) *reply_ = std::move(*result);
    done_(result.status());
  }

 private:
  Reply* reply_;
  Completion done_;
};

}  // namespace tandem
