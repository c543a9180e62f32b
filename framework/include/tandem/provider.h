#pragma once

#include <span>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "tandem/batch.h"
#include "tandem/call.h"
#include "tandem/coroutine.h"
#include "tandem/invoker.h"

namespace tandem {

// The base of the provider classes that protoc-gen-tandem writes.
// Owner: shared by the user and the application, which lets go after OnStop().
// Threads: handlers run on the pool, several at once, unless the URL has `dispatcher=mailbox`.
class Provider {
 public:
  virtual ~Provider() = default;

  // Runs before the first call, however many URLs the object is exported on.
  virtual void OnStart() {}
  // Runs once the object is exported nowhere and its last call has ended.
  virtual void OnStop() {}

 protected:
  // For generated code: the reply to `call` need not wait for its handler to return.
  static void TandemDefer(ServerCall& call) { call.OnDeferred(); }
  // For generated code: runs a coroutine handler, all of it in its method's pool.
  static void TandemSpawn(ServerCall& call, Coroutine<absl::Status> handler, Completion done);

 private:
  friend class Servant;

  // For generated code. If TandemInvoke() throws, the call fails with the exception's text.
  virtual const google::protobuf::ServiceDescriptor& TandemService() const = 0;
  // Whether a handler keeps its thread until its call ends.
  virtual bool TandemBlocks() const = 0;
  virtual void TandemInvoke(ServerCall& call, Completion done) = 0;
  // Whether the calls of its unary rpcs come through the next instead, those of one rpc at a time.
  virtual bool TandemBatches() const { return false; }
  virtual absl::Status TandemInvokeBatch(std::span<internal::BatchedCall> /*calls*/) {
    return absl::UnimplementedError("this provider takes no batches");
  }
};

}  // namespace tandem
