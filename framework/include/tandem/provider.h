#pragma once

#include "google/protobuf/descriptor.h"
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
  // For generated code: while one of these lives, calls made on this thread inherit from `call`.
  class BlockingScope {
   public:
    explicit BlockingScope(const ServerCall& call);
    BlockingScope(const BlockingScope&) = delete;
    BlockingScope& operator=(const BlockingScope&) = delete;
    ~BlockingScope();

   private:
    const ServerCall* outer_;
  };

  // For generated code: the reply to `call` need not wait for its handler to return.
  static void TandemDefer(ServerCall& call) { call.OnDeferred(); }
  // For generated code: runs a coroutine handler, every stretch of it in its method's pool.
  static void TandemSpawn(ServerCall& call, Coroutine<absl::Status> handler, Completion done);

 private:
  friend class Servant;

  // For generated code. If TandemInvoke() throws, the call fails with the exception's text.
  virtual const google::protobuf::ServiceDescriptor& TandemService() const = 0;
  // Whether a handler keeps its thread until its call ends.
  virtual bool TandemBlocks() const = 0;
  virtual void TandemInvoke(ServerCall& call, Completion done) = 0;
};

}  // namespace tandem
