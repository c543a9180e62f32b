#pragma once

// The text that the plugin writes. It names everything from the global namespace, and members
// through `this`, because a package, a message or an rpc may be called anything.

namespace tandem::codegen {

inline constexpr const char* kBanner = "// Written by protoc-gen-tandem. Edits will be lost.\n";

inline constexpr const char* kHeaderStart = R"(
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/coroutine.h"
#include "tandem/provider.h"
#include "tandem/responder.h"
#include "tandem/stub.h"

#include "$stem$.pb.h"
)";

inline constexpr const char* kSource = R"(
// The header holds all of the code, so compiling this file is optional.
#include "$stem$.tandem.h"
)";

inline constexpr const char* kConsumerClass = R"(
$comment$// Calls $service$. Application::Refer() makes one; copies share its connections.
// Threads: any, several at once.
class $consumer$ {
 public:
  explicit $consumer$(const ::tandem::Stub& stub) : tandem_stub_(stub) {}

  static const ::google::protobuf::ServiceDescriptor& TandemService() {
    static const auto* const service = [] {
      // Keeps the linker from leaving out the .pb.cc, which registers the service.
      [[maybe_unused]] const void* const volatile table = &$descriptor_table$;
      return ::google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
          "$service$");
    }();
    return *service;
  }
$members$
 private:
  ::tandem::Stub tandem_stub_;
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

  void TandemInvoke(::tandem::ServerCall& call, ::tandem::Completion done) final {
    switch (call.method().index()) {$cases$
      default:
        return done(TandemUnimplemented(call));
    }
  }
};
)";

inline constexpr const char* kProviderCase = R"(
      case $index$: {
        const auto& request = static_cast<const $request$&>(call.request());
        auto& reply = static_cast<$reply$&>(call.reply());$invoke$
      })";

// How an rpc appears in one of the provider classes.
struct HandlerText {
  const char* member;
  // The statements that call `member` from TandemInvoke(). Null if there is nothing to call.
  const char* invoke;
};

// How one kind of rpc appears in each of the four classes.
struct RpcText {
  const char* consumer;
  HandlerText blocking;
  HandlerText deferred;
  HandlerText coroutine;
};

inline constexpr RpcText kUnaryRpc = {
    .consumer = R"(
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
)",
    .blocking = {.member = R"(
$comment$  virtual ::absl::Status $method$(
      ::tandem::ServerCall& call, const $request$& /*request*/,
      $reply$& /*reply*/) {
    return TandemUnimplemented(call);
  }
)",
                 // The scope ends before `done` runs, after which the call may be gone.
                 .invoke = R"(
        ::absl::Status status;
        {
          const ::tandem::Provider::BlockingScope scope(call);
          status = this->$method$(call, request, reply);
        }
        return done(::std::move(status));)"},
    .deferred = {.member = R"(
$comment$  virtual void $method$(
      ::tandem::ServerCall& call, const $request$& /*request*/,
      ::tandem::Responder<$reply$> responder) {
    responder.Send(TandemUnimplemented(call));
  }
)",
                 .invoke = R"(
        return this->$method$(call, request, {reply, ::std::move(done)});)"},
    .coroutine = {.member = R"(
$comment$  virtual ::tandem::Coroutine<::absl::Status> $method$(
      ::tandem::ServerCall& call, const $request$& /*request*/,
      $reply$& /*reply*/) {
    co_return TandemUnimplemented(call);
  }
)",
                  .invoke = R"(
        return ::tandem::Spawn(this->$method$(call, request, reply), ::std::move(done));)"},
};

inline constexpr const char* kStreamingNote = R"(
  // $method$ has no member here: it streams, and streams need tri://.
)";

inline constexpr RpcText kStreamingRpc = {
    .consumer = kStreamingNote,
    .blocking = {.member = kStreamingNote, .invoke = nullptr},
    .deferred = {.member = kStreamingNote, .invoke = nullptr},
    .coroutine = {.member = kStreamingNote, .invoke = nullptr},
};

}  // namespace tandem::codegen
