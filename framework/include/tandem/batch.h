#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "tandem/call.h"

namespace tandem {

// One of the calls that a batching provider's handler takes at once.
template <class Request, class Reply>
struct BatchItem {
  ServerCall& call;
  const Request& request;
  Reply& reply;
  // An error fails this call alone.
  absl::Status& status;
};

// At least one call and at most `batch.size`, in the order in which they came. They are answered
// when the handler returns. An error that it returns or throws fails each that has none of its own.
//
//   for (auto& [call, request, reply, status] : batch) ...
template <class Request, class Reply>
using Batch = std::span<const BatchItem<Request, Reply>>;

namespace internal {

// A call of any method, as a batch holds it.
struct BatchedCall {
  ServerCall* call;
  absl::Status status = {};
};

// For generated code.
template <class Request, class Reply>
std::vector<BatchItem<Request, Reply>> BatchItemsOf(std::span<BatchedCall> calls) {
  std::vector<BatchItem<Request, Reply>> items;
  items.reserve(calls.size());
  for (auto& [call, status] : calls) {
    items.push_back({*call, static_cast<const Request&>(call->request()),
                     static_cast<Reply&>(call->reply()), status});
  }
  return items;
}

}  // namespace internal
}  // namespace tandem
