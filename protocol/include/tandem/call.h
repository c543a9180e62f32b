#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "tandem/attachments.h"
#include "tandem/url.h"

namespace tandem {

class Batcher;
class ClientCall;
class Executor;
class Provider;
class Servant;
class ServerCall;

using SpanValue = std::variant<std::string, bool, int64_t, double>;

namespace internal {

class CancelScope;
class EncodedRequest;
class OpenSpan;
class RawStream;

// What passes from a call to the work that it causes. A value type.
struct CallContext {
  // That of the code which this thread is running. Empty outside any call.
  static CallContext Current();
  static CallContext Of(const ServerCall& call);

  Attachments attachments = {};
  std::shared_ptr<CancelScope> scope = nullptr;  // the deadline and the cancellation, if any
  // In a callback, those of its own call. Only their trace passes on, and it comes first.
  Attachments traced = {};
};

}  // namespace internal

// One call, as filters and protocols see it on either side.
// Owner: whoever started it, who keeps it and its messages alive until the call completes.
// Threads: whichever one has the call at the moment.
class Invocation {
 public:
  using Clock = std::chrono::steady_clock;

  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  Side side() const { return side_; }
  // Each is null on the other side.
  const ServerCall* AsServerCall() const;
  ClientCall* AsClientCall();

  const google::protobuf::MethodDescriptor& method() const { return *method_; }
  const google::protobuf::Message& request() const {
    return request_ != nullptr ? *request_ : DecodedRequest();
  }
  google::protobuf::Message& reply() { return *reply_; }

  Attachments& attachments() { return attachments_; }
  const Attachments& attachments() const { return attachments_; }
  Attachments& reply_attachments() { return reply_attachments_; }
  // On tri:// these go before the first reply, where reply_attachments() go after the last. Other
  // protocols send them as reply_attachments().
  Attachments& reply_headers() { return reply_headers_; }

  // Null unless the method streams, and only for the built-in protocols to use. A side that streams
  // leaves its request() or reply() empty, and on a consumer reply() stays empty in any case.
  const std::shared_ptr<internal::RawStream>& stream() const { return stream_; }

  // Null unless the call may outlive its caller's request, and only for the built-in protocols.
  const internal::EncodedRequest* encoded_request() const { return encoded_request_; }

  // Whether tri:// compresses the message that this side sends; if unset, as `compressor=` says.
  std::optional<bool> compression() const { return compression_; }
  void SetCompression(bool compress) { compression_ = compress; }
  // Whether the other side compressed its message.
  bool received_compressed() const { return received_compressed_; }
  void SetReceivedCompressed(bool compressed) { received_compressed_ = compressed; }

  // When the caller gives up: Clock::time_point::max() if it never does.
  Clock::time_point deadline() const { return deadline_; }
  // The time until then: never negative, and infinite without a deadline.
  absl::Duration TimeLeft() const;

  // Fires if the caller cancels or disconnects, and the protocol can say so.
  virtual const std::stop_token& cancellation() const { return cancellation_; }

  // Gives the call's span an attribute: text, a bool or a number. It does nothing, at no cost, if
  // the call has no span or has been answered. Any thread may call it.
  template <class Value>
  void SetSpanAttribute(std::string_view key, const Value& value) const {
    if (span_ == nullptr) return;
    if constexpr (std::is_same_v<Value, bool>) {
      AddToSpan(key, value);
    } else if constexpr (std::is_integral_v<Value>) {
      AddToSpan(key, static_cast<int64_t>(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      AddToSpan(key, static_cast<double>(value));
    } else {
      AddToSpan(key, std::string(value));
    }
  }

 protected:
  ~Invocation() = default;

  const google::protobuf::MethodDescriptor* method_ = nullptr;
  const google::protobuf::Message* request_ = nullptr;  // or else the next
  const internal::EncodedRequest* encoded_request_ = nullptr;
  google::protobuf::Message* reply_ = nullptr;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::stop_token cancellation_;
  std::shared_ptr<internal::RawStream> stream_;
  std::shared_ptr<internal::OpenSpan> span_;  // shared with the call's copies; mostly null

 private:
  friend class ClientCall;
  friend class ServerCall;
  friend struct CallObserver;

  explicit Invocation(Side side) : side_(side) {}

  const google::protobuf::Message& DecodedRequest() const;
  void AddToSpan(std::string_view key, SpanValue value) const;

  Attachments attachments_;
  Attachments reply_attachments_;
  Attachments reply_headers_;
  std::optional<bool> compression_;
  bool received_compressed_ = false;
  const Side side_;
};

// A call on the provider's side. It and the request live until the reply is sent.
class ServerCall : public Invocation {
 public:
  // The caller's address, as "127.0.0.1:51234", and the name of its application if it gave one.
  std::string_view peer() const { return peer_; }
  std::string_view peer_application() const { return peer_application_; }
  // Who the caller has proved to be by mutual TLS: its certificate's URI, DNS and IP alternative
  // names, or else its common name. Empty without a verified certificate.
  std::span<const std::string> peer_identities() const { return peer_identities_; }

  // Fires when the port that the call came through begins to drain. A handler that could go on for
  // long, as a stream's, should then end, so that its caller turns to another provider.
  virtual std::stop_token stopping() const { return {}; }

 protected:
  // For the framework. A call that a user's protocol made has none of it.
  struct Placement {
    const std::shared_ptr<Executor>* pool = nullptr;
    std::atomic<int>* thread = nullptr;  // where the status page reads which thread it holds
    Clock::time_point arrival = Clock::time_point::max();
  };

  ServerCall() : Invocation(Side::kProvider) {}
  ~ServerCall() = default;

  std::string_view peer_;
  std::string_view peer_application_;
  std::span<const std::string> peer_identities_;
  // The caller lacks the token, so the request was left empty. It must not reach the handler.
  bool unparsed_ = false;

 private:
  friend class Batcher;
  friend class Provider;
  friend class Servant;
  friend internal::CallContext;

  virtual Placement placement() const { return {}; }

  // The handler is a deferred one, which may go on working after it has answered.
  virtual void OnDeferred() {}

  // In between, the call lives even if it is answered. False if it cannot.
  virtual bool Retain() { return false; }
  virtual void Release() {}
  // Of such a call: a scope that is open until it is answered. It may be null from then on.
  virtual std::shared_ptr<internal::CancelScope> cancel_scope() const { return nullptr; }
};

// A call on the consumer's side. A protocol must be done with request() when Invoke() returns.
class ClientCall : public Invocation {
 public:
  // How long the call had when it began.
  absl::Duration timeout() const { return timeout_; }

  // The present time, without reading the clock if the call has come straight from its caller.
  Clock::time_point Now() const;

  // Where the call must complete: on the thread of a blocking caller, or in the inbox of the
  // provider that made it. Null leaves the choice to the dispatcher.
  const std::shared_ptr<Executor>& reply_executor() const { return reply_executor_; }

  const std::stop_token& cancellation() const final { return cancellation_; }

  // What came from the call that caused it. Unless replaced, these are among its attachments().
  const Attachments& inherited_attachments() const { return inherited_attachments_; }

  // Whether other providers are listed, so that it need not wait for one that has gone silent.
  bool has_alternative() const { return has_alternative_; }

  // Whether the call is known to have failed without running: it was not sent, or was rejected.
  bool never_ran() const { return never_ran_; }
  void SetNeverRan(bool never_ran) { never_ran_ = never_ran; }

  // Why a call failed with kResourceExhausted, which decides whether another provider is tried.
  enum class Exhaustion : uint8_t {
    kUnspecified,  // a refusal if the call never ran, and otherwise the provider's answer
    kOverloaded,   // the provider had no room, though it may have begun the call
    kTooLarge,     // the request cannot be sent to anyone
  };
  Exhaustion exhaustion() const { return exhaustion_; }
  void SetExhaustion(Exhaustion exhaustion) { exhaustion_ = exhaustion; }

 protected:
  ClientCall() : Invocation(Side::kConsumer) {}
  ~ClientCall() = default;

  absl::Duration timeout_;
  std::optional<Clock::time_point> now_;
  std::shared_ptr<Executor> reply_executor_;
  Attachments inherited_attachments_;
  bool has_alternative_ = false;

 private:
  bool never_ran_ = false;
  Exhaustion exhaustion_ = Exhaustion::kUnspecified;
};

inline const ServerCall* Invocation::AsServerCall() const {
  return side_ == Side::kProvider ? static_cast<const ServerCall*>(this) : nullptr;
}

inline ClientCall* Invocation::AsClientCall() {
  return side_ == Side::kConsumer ? static_cast<ClientCall*>(this) : nullptr;
}

// What one call does differently from its consumer's URL. A value type with chained setters:
//
//   greeter.SayHello(request, CallOptions().SetTimeout(absl::Seconds(5)).Attach("user", "ada"));
class CallOptions {
 public:
  // Not an aggregate, which g++ 12 miscompiles as a braced temporary inside co_await.
  CallOptions() noexcept {}  // NOLINT(modernize-use-equals-default)

  // For a call made on behalf of `parent`: it ends no later than `parent` does, is cancelled with
  // it, and carries its attachments. Calls that a handler makes, and those made in their callbacks,
  // get this by themselves; a thread of your own needs it.
  explicit CallOptions(const ServerCall& parent);

  // Replaces the URL's `timeout`.
  CallOptions& SetTimeout(absl::Duration timeout) {
    timeout_ = timeout;
    return *this;
  }
  CallOptions& Attach(std::string_view key, std::string_view value) {
    attachments_.Set(key, value);
    return *this;
  }
  // A stop request ends the call with kCancelled. The provider may run it all the same.
  CallOptions& SetCancellation(std::stop_token token) {
    cancellation_ = std::move(token);
    return *this;
  }
  // For a call that must be made whatever becomes of the one being served, such as a rollback. It
  // inherits only the attachments.
  CallOptions& Detach() {
    detached_ = true;
    return *this;
  }
  // For a call that is not made on behalf of the one being served, or must not learn of it.
  CallOptions& InheritNothing() {
    parent_ = Parent{{}, Invocation::Clock::time_point::max(), {}};
    return *this;
  }
  // Replaces the URL's `compressor`, on tri://.
  CallOptions& SetCompression(bool compress) {
    compression_ = compress;
    return *this;
  }

  // Each fills `into` just before a call returns or its callback runs, as a PendingReply is
  // awaited, or inside a stream's Finish(). It must live until then.
  CallOptions& KeepReplyHeaders(Attachments& into) {
    reply_headers_ = &into;
    return *this;
  }
  CallOptions& KeepReplyAttachments(Attachments& into) {
    reply_attachments_ = &into;
    return *this;
  }
  // True if no attempt reached a handler, so that the call is safe to make again. False if one may
  // have.
  CallOptions& KeepNeverRan(bool& into) {
    never_ran_ = &into;
    return *this;
  }

 private:
  friend class Reference;

  struct Parent {
    internal::CallContext context;
    // These hold even once it has been answered.
    Invocation::Clock::time_point deadline;
    std::stop_token cancellation;
  };

  std::optional<Parent> parent_;
  bool detached_ = false;
  std::optional<absl::Duration> timeout_;
  Attachments attachments_;
  std::stop_token cancellation_;
  std::optional<bool> compression_;
  Attachments* reply_headers_ = nullptr;
  Attachments* reply_attachments_ = nullptr;
  bool* never_ran_ = nullptr;
};

}  // namespace tandem
