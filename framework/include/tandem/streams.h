#pragma once

// The streams of a streaming rpc. Each operation blocks, or has a twin for co_await that takes
// kAwait first and holds no thread while it waits. A coroutine must not be destroyed during that.
// Threads: any. One thread may read while another writes.

#include <coroutine>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "tandem/coroutine.h"
#include "tandem/raw_stream.h"

namespace tandem {
namespace internal {

// One step of a stream, and the function that takes it once it need not wait.
template <class Take>
class [[nodiscard]] StreamStep {
 public:
  StreamStep(std::shared_ptr<RawStream> stream, RawStream::Step step, Take take)
      : stream_(std::move(stream)), step_(step), take_(std::move(take)) {}

  auto Block() {
    stream_->Block(step_);
    return take_(*stream_);
  }

  bool await_ready() const noexcept { return false; }
  bool await_suspend(std::coroutine_handle<> waiter) {
    return stream_->Await(step_, [waiter] { waiter.resume(); });
  }
  auto await_resume() { return take_(*stream_); }
  Canceller TandemCanceller() const {
    return [stream = stream_] {
      std::shared_ptr(stream)->Abort(absl::CancelledError("the call was cancelled"));
    };
  }

 private:
  std::shared_ptr<RawStream> stream_;
  RawStream::Step step_;
  Take take_;
};

// A consumer's hold on a streaming call, which cancels it if it is dropped unfinished. Move-only.
class CallHandle {
 public:
  CallHandle(CallHandle&&) noexcept = default;
  CallHandle& operator=(CallHandle&& other) noexcept {
    CallHandle taken(std::move(other));
    stream_.swap(taken.stream_);
    return *this;
  }
  ~CallHandle() {
    if (stream_) Cancel();
  }

  // Ends the call with kCancelled, unless it has ended.
  void Cancel() const { stream_->Abort(absl::CancelledError("the call was cancelled")); }

 protected:
  explicit CallHandle(std::shared_ptr<RawStream> stream) : stream_(std::move(stream)) {}

  const std::shared_ptr<RawStream>& call() const { return stream_; }

  template <class Take>
  StreamStep<Take> Finishing(Take take) const {
    return {stream_, RawStream::Step::kFinish, std::move(take)};
  }

 private:
  std::shared_ptr<RawStream> stream_;
};

inline absl::Status FinishStream(RawStream& stream) { return stream.Finish(); }

}  // namespace internal

// The messages that come from the other side, in order. While they go unread, it has to wait.
template <class Message>
class Reader {
 public:
  explicit Reader(std::shared_ptr<internal::RawStream> stream) : stream_(std::move(stream)) {}

  // Null after the last message, and if the call has failed. A handler tells the two apart by its
  // call's cancellation(), and a consumer by Finish().
  std::optional<Message> Read() const { return Read(kAwait).Block(); }
  auto Read(AwaitTag /*unused*/) const {
    return internal::StreamStep(stream_, internal::RawStream::Step::kRead, &Take);
  }

  // Whether the message that was read last came compressed.
  bool received_compressed() const { return stream_->last_read_compressed(); }

 private:
  static std::optional<Message> Take(internal::RawStream& stream) {
    std::optional<Message> message(std::in_place);
    if (!stream.Read(*message)) message.reset();
    return message;
  }

  std::shared_ptr<internal::RawStream> stream_;
};

// Sends messages to the other side.
template <class Message>
class Writer {
 public:
  explicit Writer(std::shared_ptr<internal::RawStream> stream) : stream_(std::move(stream)) {}

  // Waits while the other side is behind with its reading. False if the call has ended.
  bool Write(const Message& message) const { return Write(kAwait, message).Block(); }
  auto Write(AwaitTag /*unused*/, const Message& message) const {
    return internal::StreamStep(stream_, internal::RawStream::Step::kWrite, Put{&message});
  }

  // For the messages that follow. A consumer can turn it on only in a call that began with it.
  void SetCompression(bool compress) const { stream_->SetCompression(compress); }

 private:
  struct Put {
    bool operator()(internal::RawStream& stream) const { return stream.Write(*message); }
    const Message* message;
  };

  std::shared_ptr<internal::RawStream> stream_;
};

// A call whose provider streams its replies.
template <class Reply>
class [[nodiscard]] ReplyStream : public internal::CallHandle, public Reader<Reply> {
 public:
  explicit ReplyStream(const std::shared_ptr<internal::RawStream>& stream)
      : CallHandle(stream), Reader<Reply>(stream) {}

  // Waits for the provider to end the call, passing over the replies that were not read.
  absl::Status Finish() const { return Finish(kAwait).Block(); }
  auto Finish(AwaitTag /*unused*/) const { return Finishing(&internal::FinishStream); }
};

// A call whose consumer streams its requests.
template <class Request, class Reply>
class [[nodiscard]] RequestStream : public internal::CallHandle, public Writer<Request> {
 public:
  explicit RequestStream(const std::shared_ptr<internal::RawStream>& stream)
      : CallHandle(stream), Writer<Request>(stream) {}

  // Says that there are no more requests, and waits for the reply.
  absl::StatusOr<Reply> Finish() const { return Finish(kAwait).Block(); }
  auto Finish(AwaitTag /*unused*/) const { return Finishing(&TakeReply); }

 private:
  static absl::StatusOr<Reply> TakeReply(internal::RawStream& stream) {
    Reply reply;
    const bool came = stream.Read(reply);
    if (absl::Status status = stream.Finish(); !status.ok()) return status;
    if (!came) return absl::InternalError("the provider ended the call without a reply");
    return reply;
  }
};

// A call in which both sides stream.
template <class Request, class Reply>
class [[nodiscard]] DuplexStream : public ReplyStream<Reply>, public Writer<Request> {
 public:
  explicit DuplexStream(const std::shared_ptr<internal::RawStream>& stream)
      : ReplyStream<Reply>(stream), Writer<Request>(stream) {}

  // Says that there are no more requests. Finish() does so too.
  void CloseWrites() const { this->call()->CloseWrites(); }
};

}  // namespace tandem
