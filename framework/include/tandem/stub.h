#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "tandem/call.h"

namespace tandem {

class Reference;

// What a consumer's method takes as its callback.
template <class Callback, class Reply>
concept ReplyCallback = std::invocable<std::decay_t<Callback>&, absl::StatusOr<Reply>>;

namespace internal {

// What the holder of a PendingReply can do to its call.
struct AwaitedCall {
  std::stop_source cancellation;
  // Once the call has ended, fills what its options keep. Null if that is nothing.
  absl::AnyInvocable<void()> fill_kept;
  // For the thread that suspends for the call. It may be null.
  absl::AnyInvocable<void()> before_suspending;
  bool detached = false;
};

// The working part of a generated consumer. Methods go by their index in the service. Copies share
// one reference, which closes after the last copy and the last call.
// Threads: any, several at once.
class Stub {
 public:
  // Where the outcome of an asynchronous call goes.
  class Receiver {
   public:
    static void* operator new(size_t size);
    static void operator delete(void* block, size_t size) noexcept;
    static void* operator new(size_t size, std::align_val_t alignment) {
      return ::operator new(size, alignment);
    }
    static void operator delete(void* block, std::align_val_t alignment) noexcept {
      ::operator delete(block, alignment);
    }

    virtual ~Receiver() = default;
    virtual google::protobuf::Message& reply() = 0;
    virtual void Complete(absl::Status status) = 0;
  };

  explicit Stub(std::shared_ptr<Reference> reference) : reference_(std::move(reference)) {}
  // Moving copies, so a consumer that was moved from still works.
  Stub(const Stub&) = default;
  Stub& operator=(const Stub&) = default;

  template <class Reply>
  absl::StatusOr<Reply> Call(int method, const google::protobuf::Message& request,
                             const CallOptions& options) const {
    absl::StatusOr<Reply> reply;
    absl::Status status = CallAndWait(method, request, options, reply.emplace());
    if (!status.ok()) reply = std::move(status);
    return reply;
  }

  // `callback` runs exactly once, and never inside this call.
  template <class Reply, ReplyCallback<Reply> Callback>
  void Call(int method, const google::protobuf::Message& request, const CallOptions& options,
            Callback&& callback) const {
    Start(method, request, options,
          std::make_unique<CallbackReceiver<Reply, std::decay_t<Callback>>>(
              std::forward<Callback>(callback)),
          /*awaited=*/nullptr);
  }

  // The same for a callback that resumes a coroutine, and so runs where that goes on.
  template <class Reply, class Callback>
  void Await(int method, const google::protobuf::Message& request, const CallOptions& options,
             AwaitedCall& awaited, Callback callback) const {
    Start(method, request, options,
          std::make_unique<CallbackReceiver<Reply, Callback>>(std::move(callback)), &awaited);
  }

  // Begins a streaming call. `request` is an empty one if the requests stream.
  std::shared_ptr<RawStream> Open(int method, const google::protobuf::Message& request,
                                  const google::protobuf::Message& reply_prototype,
                                  const CallOptions& options) const;

 private:
  template <class Reply, class Callback>
  class CallbackReceiver final : public Receiver {
   public:
    explicit CallbackReceiver(Callback callback) : callback_(std::move(callback)) {
      reply_.emplace();
    }

    google::protobuf::Message& reply() override { return *reply_; }
    void Complete(absl::Status status) override {
      if (!status.ok()) reply_ = std::move(status);
      callback_(std::move(reply_));
    }

   private:
    absl::StatusOr<Reply> reply_;
    Callback callback_;
  };

  absl::Status CallAndWait(int method, const google::protobuf::Message& request,
                           const CallOptions& options, google::protobuf::Message& reply) const;
  void Start(int method, const google::protobuf::Message& request, const CallOptions& options,
             std::unique_ptr<Receiver> receiver, AwaitedCall* awaited) const;

  std::shared_ptr<Reference> reference_;
};

}  // namespace internal
}  // namespace tandem
