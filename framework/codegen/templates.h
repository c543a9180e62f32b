#pragma once

// The text that the plugin writes. It names everything from the global namespace, and members
// through `this`, because a package, a message or an rpc may be called anything.

namespace tandem::codegen {

inline constexpr const char* kBanner = "// Written by protoc-gen-tandem. Edits will be lost.\n";

inline constexpr const char* kHeaderStart = R"(
#pragma once

#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/batch.h"
#include "tandem/coroutine.h"
#include "tandem/field_access.h"
#include "tandem/provider.h"
#include "tandem/responder.h"
#include "tandem/streams.h"
#include "tandem/stub.h"

#include "$stem$.pb.h"
)";

inline constexpr const char* kSource = R"(
// The header holds all of the code, so compiling this file is optional.
#include "$stem$.tandem.h"
)";

inline constexpr const char* kFieldAccess = R"(
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
inline void $function$() {
  using ::tandem::internal::Cell;
$statements$}
#pragma GCC diagnostic pop
)";

inline constexpr const char* kConsumerClass = R"(
$comment$// Calls $service$. Application::Refer() makes one; copies share its connections.
// Threads: any, several at once.
class $consumer$ {
 public:
  explicit $consumer$(const ::tandem::internal::Stub& stub) : tandem_stub_(stub) {}

  static const ::google::protobuf::ServiceDescriptor& TandemService() {
    static const auto* const service = [] {
      // Keeps the linker from leaving out the .pb.cc, which registers the service.
      [[maybe_unused]] const void* const volatile table = &$descriptor_table$;$register$
      return ::google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
          "$service$");
    }();
    return *service;
  }
$members$
 private:
  ::tandem::internal::Stub tandem_stub_;
};
)";

inline constexpr const char* kProviderClass = R"(
$comment$// Serves $service$ $manner$.
// An rpc that is not overridden fails with kUnimplemented.
class $provider$ : public ::tandem::Provider {
 public:$members$
 private:
  static ::absl::Status TandemUnimplemented(const ::tandem::ServerCall& call) {
    return ::absl::UnimplementedError(
        ::std::string(call.method().full_name()) + " is not implemented by this provider");
  }

  const ::google::protobuf::ServiceDescriptor& TandemService() const final {
    return $consumer$::TandemService();
  }

  bool TandemBlocks() const final { return $blocks$; }

  void TandemInvoke(::tandem::ServerCall& call, ::tandem::Completion done) final {
    switch (call.method().index()) {$cases$
      default:
        return done(TandemUnimplemented(call));
    }
  }
$batches$};
)";

inline constexpr const char* kBatchMembers = R"(
  bool TandemBatches() const final { return true; }

  ::absl::Status TandemInvokeBatch(::std::span<::tandem::internal::BatchedCall> calls) final {
    switch (calls.front().call->method().index()) {$cases$
      default:
        return TandemUnimplemented(*calls.front().call);
    }
  }
)";

inline constexpr const char* kBatchHandler = R"(
$comment$  virtual ::absl::Status $method$(::tandem::Batch<$request$, $reply$> batch) {
    return TandemUnimplemented(batch.front().call);
  }
)";

inline constexpr const char* kBatchCase = R"(
      case $index$:
        return this->$method$(::tandem::internal::BatchItemsOf<$request$, $reply$>(calls));)";

inline constexpr const char* kProviderCase = R"(
      case $index$: {
        [[maybe_unused]] const auto& request = static_cast<const $request$&>(call.request());
        [[maybe_unused]] auto& reply = static_cast<$reply$&>(call.reply());$invoke$
      })";

// How an rpc appears in one of the provider classes.
struct HandlerText {
  const char* member;
  // The statements that call `member` from TandemInvoke().
  const char* invoke;
};

inline constexpr const char* kUnaryConsumer = R"(
$comment$  ::absl::StatusOr<$reply$> $method$(
      const $request$& request, const ::tandem::CallOptions& options = {}) const {
    return tandem_stub_.Call<$reply$>($index$, request, options);
  }
  void $method$(
      const $request$& request,
      ::tandem::ReplyCallback<$reply$> auto&& callback) const {
    tandem_stub_.Call<$reply$>(
        $index$, request, {}, ::std::forward<decltype(callback)>(callback));
  }
  void $method$(
      const $request$& request, const ::tandem::CallOptions& options,
      ::tandem::ReplyCallback<$reply$> auto&& callback) const {
    tandem_stub_.Call<$reply$>(
        $index$, request, options, ::std::forward<decltype(callback)>(callback));
  }
  ::tandem::PendingReply<$reply$> $method$(
      ::tandem::AwaitTag, const $request$& request,
      const ::tandem::CallOptions& options = {}) const {
    return {tandem_stub_, $index$, request, options};
  }
)";

inline constexpr const char* kReplyStreamConsumer = R"(
$comment$  ::tandem::ReplyStream<$reply$> $method$(
      const $request$& request, const ::tandem::CallOptions& options = {}) const {
    return ::tandem::ReplyStream<$reply$>(
        tandem_stub_.Open($index$, request, $reply$::default_instance(), options));
  }
)";

// `$stream$` is RequestStream or DuplexStream.
inline constexpr const char* kRequestStreamConsumer = R"(
$comment$  ::tandem::$stream$<$request$, $reply$> $method$(
      const ::tandem::CallOptions& options = {}) const {
    return ::tandem::$stream$<$request$, $reply$>(tandem_stub_.Open(
        $index$, $request$::default_instance(), $reply$::default_instance(), options));
  }
)";

// A handler's parameter for what comes in or goes out, and the argument that is passed to it.
struct Parameter {
  const char* declaration;
  const char* argument;
};

inline constexpr Parameter kOneRequest = {"const $request$& /*request*/", "request"};
inline constexpr Parameter kRequests = {"::tandem::Reader<$request$> /*requests*/",
                                        "::tandem::Reader<$request$>(call.stream())"};
inline constexpr Parameter kOneReply = {"$reply$& /*reply*/", "reply"};
inline constexpr Parameter kReplies = {"::tandem::Writer<$reply$> /*replies*/",
                                       "::tandem::Writer<$reply$>(call.stream())"};

inline constexpr HandlerText kBlockingHandler = {.member = R"(
$comment$  virtual ::absl::Status $method$(
      ::tandem::ServerCall& call, $in$,
      $out$) {
    return TandemUnimplemented(call);
  }
)",
                                                 .invoke = R"(
        return done(this->$method$(call, $in_argument$, $out_argument$));)"};

inline constexpr HandlerText kDeferredHandler = {.member = R"(
$comment$  virtual void $method$(
      ::tandem::ServerCall& call, $in$,
      ::tandem::Responder<$reply$> responder) {
    responder.Send(TandemUnimplemented(call));
  }
)",
                                                 .invoke = R"(
        TandemDefer(call);
        return this->$method$(call, $in_argument$, {reply, ::std::move(done)});)"};

inline constexpr HandlerText kDeferredRepliesHandler = {.member = R"(
$comment$  virtual void $method$(
      ::tandem::ServerCall& call, $in$,
      $out$, ::tandem::Completion done) {
    done(TandemUnimplemented(call));
  }
)",
                                                        .invoke = R"(
        TandemDefer(call);
        return this->$method$(call, $in_argument$, $out_argument$, ::std::move(done));)"};

inline constexpr HandlerText kCoroutineHandler = {.member = R"(
$comment$  virtual ::tandem::Coroutine<::absl::Status> $method$(
      ::tandem::ServerCall& call, $in$,
      $out$) {
    co_return TandemUnimplemented(call);
  }
)",
                                                  .invoke = R"(
        return TandemSpawn(call, this->$method$(call, $in_argument$, $out_argument$), ::std::move(done));)"};

}  // namespace tandem::codegen
