#include "framework/consumer/reference.h"

#include <algorithm>
#include <array>
#include <functional>
#include <thread>
#include <tuple>
#include <utility>

#include "framework/cluster/routed_call.h"
#include "framework/consumer/reply_route.h"
#include "protocol/call/affinity.h"
#include "protocol/call/call_context.h"
#include "protocol/call/call_stream.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/call/filter_chain.h"
#include "protocol/call/guard.h"
#include "protocol/call/propagation.h"
#include "spi/base/status_macros.h"
#include "spi/pool/caller_executor.h"
#include "spi/pool/inbox.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

using google::protobuf::Message;

// Whether this thread is inside Reference::Start(), where no callback may run.
thread_local bool starting = false;

class StreamEnder final : public internal::Stub::Receiver {
 public:
  StreamEnder(std::shared_ptr<CallStream> stream, const Message& reply_prototype)
      : stream_(std::move(stream)), reply_(reply_prototype.New()) {}

  Message& reply() override { return *reply_; }
  void Complete(absl::Status status) override { stream_->End(std::move(status)).IgnoreError(); }

 private:
  const std::shared_ptr<CallStream> stream_;
  const std::unique_ptr<Message> reply_;
};

}  // namespace

// Adds to a RoutedCall what its caller gave and wants back.
class Reference::Call final : public RoutedCall {
 public:
  using Ptr = std::unique_ptr<Call, Releaser>;

  Call(std::shared_ptr<Reference> reference, int method, const Message& request, Message& reply,
       std::shared_ptr<Executor> reply_executor)
      : RoutedCall(*reference->context(), reference->context()->snapshot(),
                   *reference->service().method(method), request,
                   reference->request_prototypes_[method]),
        reference_(std::move(reference)) {
    reply_ = &reply;
    reply_executor_ = std::move(reply_executor);
    if (!reference_->parts_.observers.empty()) observer_ = &reference_->parts_.observers[method];
  }

  // Returns the present time. `awaited` is null for a call that blocks or has a callback.
  Deadline Begin(const CallOptions& options, bool blocks, internal::AwaitedCall* awaited) {
    attachments() = options.attachments_;
    cancellation_ = options.cancellation_;
    if (options.compression_) SetCompression(*options.compression_);
    keep_headers_ = options.reply_headers_;
    keep_attachments_ = options.reply_attachments_;
    keep_never_ran_ = options.never_ran_;

    const Limits limits = Inherit(options, /*caller_waits=*/blocks || awaited != nullptr);
    const Deadline not_after = limits.deadline;
    if (awaited != nullptr) awaited->detached = options.detached_;
    AlsoCancelBy(limits.cancellation, awaited != nullptr ? &awaited->cancellation : nullptr);

    const Deadline now = tandem::Clock::now();
    // Before its span, a cluster or a filter can change them.
    if (!blocks) traced_ = attachments();
    if (observer_ != nullptr) {
      observer_->BeginCall(*this, observed_, now,
                           reference_->traced_.load(std::memory_order_relaxed));
    }
    timeout_ = std::max(options.timeout_.value_or(method_policy().timeout), absl::ZeroDuration());
    deadline_ = After(timeout_, now);
    if (not_after < deadline_) {
      SetTimeout(absl::FromChrono(std::max(not_after, now) - now), not_after);
    }
    return now;
  }

  void Conclude(const absl::Status& status) {
    if (observer_ != nullptr) {
      if (const ProviderState* const last = provider()) observed_.provider = &last->url();
      // A blocking call that was never admitted has had no end.
      const Deadline end = ended() != kNever ? ended() : observed_.began;
      observer_->End(*this, observed_, status, std::max(end, observed_.began));
    }
    if (keep_headers_ != nullptr) *keep_headers_ = std::move(reply_headers());
    if (keep_attachments_ != nullptr) *keep_attachments_ = std::move(reply_attachments());
    if (keep_never_ran_ != nullptr) *keep_never_ran_ = no_attempt_ran();
  }

  absl::Status RunAndWait(Deadline now, CallerExecutor& executor) {
    outcome_ = reference_->Enter();
    if (outcome_.ok()) {
      caller_ = std::this_thread::get_id();
      const auto callee = [this] { return Callee(); };
      const BlockedScope blocked(callee);
      Start(now, /*caller_waits=*/true);
      executor.RunUntil(done_);
    }
    Conclude(outcome_);
    reference_->Leave();
    return std::move(outcome_);
  }

  // The rest is for a call that does not block.
  void Run(Deadline now, absl::Status admitted) {
    const bool shown_to_sink = span_ != nullptr && observer_->tracer->has_sink();
    if (admitted.ok()) return Start(now, /*caller_waits=*/false, /*keep_request=*/shown_to_sink);
    if (shown_to_sink) EncodeRequest();
    End(std::move(admitted));
  }

  void SetReceiver(std::unique_ptr<internal::Stub::Receiver> receiver) {
    receiver_ = std::move(receiver);
  }

  // The reply goes straight to where the coroutine that awaits it will go on.
  void FollowCoroutine(internal::AwaitedCall& awaited) {
    awaited.fill_kept = PostponeKept();
    const std::shared_ptr<internal::Affinity> affinity = internal::Affinity::Current();
    follows_coroutine_ = affinity != nullptr;
    if (follows_coroutine_) reply_executor_ = affinity->ForReplies(context().tools().spare);
    if (reply_executor_ == nullptr || internal::Affinity::InsideWait()) return;
    auto route = std::make_shared<ReplyRoute>(std::move(reply_executor_), context().tools().spare);
    awaited.before_suspending = [weak = std::weak_ptr(route)] {
      if (!internal::Affinity::InsideWait()) return;
      if (const std::shared_ptr<ReplyRoute> in_use = weak.lock()) in_use->Divert();
    };
    reply_executor_ = std::move(route);
  }

  // Whoever has the stream may be blocking the consumer's pool or an inbox while it waits for the
  // end, so that comes on a spare thread.
  void RunThrough(const std::shared_ptr<CallStream>& stream) {
    stream_ = stream;
    reply_executor_ = context().tools().spare;
    on_cancel_ = std::make_unique<std::stop_callback<std::function<void()>>>(
        std::exchange(cancellation_, stream->cancellation()), [stream] {
          std::shared_ptr(stream)->Abort(absl::CancelledError("the call was cancelled"));
        });
    stream->OnFinish(PostponeKept());
  }

 private:
  struct Limits {
    Deadline deadline = kNever;
    std::stop_token cancellation = {};
  };

  // On any thread, while the caller waits.
  Suspect Callee() const {
    if (observer_ == nullptr) return {Cat(method().service()->full_name()), Cat(method().name())};
    const MethodName& name = observer_->meter->name();
    const ProviderState* const latest = provider();
    return {name.service, name.method, latest != nullptr ? PeerName(latest->url()) : ""};
  }

  // Takes on the context of the call that caused this one. The framework's own calls have none.
  Limits Inherit(const CallOptions& options, bool caller_waits) {
    if (reference_->spec() == nullptr) return {};
    internal::CallContext context =
        options.parent_ ? options.parent_->context : internal::CallContext::Current();
    InheritTrace(context.traced, attachments());
    if (!context.attachments.empty()) InheritAttachments(context.attachments, attachments());
    inherited_attachments_ = std::move(context.attachments);
    if (options.detached_) return {};
    scope_ = std::move(context.scope);
    if (options.parent_) return {options.parent_->deadline, options.parent_->cancellation};
    if (scope_ == nullptr) return {};
    // A callback or a stream may be meant to outlive the handler, and a long timeout says so.
    if (!caller_waits && options.timeout_ && After(*options.timeout_) >= scope_->deadline())
      return {};
    return {scope_->deadline(), scope_->cancellation()};
  }

  // A protocol watches one token, so several are joined in a source, which may be given.
  void AlsoCancelBy(const std::stop_token& inherited, const std::stop_source* given) {
    if (given == nullptr && !(inherited.stop_possible() && cancellation_.stop_possible())) {
      if (inherited.stop_possible()) cancellation_ = inherited;
      return;
    }
    const std::stop_source source = given != nullptr ? *given : std::stop_source();
    const auto forward = [&](const std::stop_token& token) {
      return token.stop_possible() ? std::make_unique<internal::StopForwarder>(token, source)
                                   : nullptr;
    };
    forwarders_ = {forward(cancellation_), forward(inherited)};
    cancellation_ = source.get_token();
  }

  // A PendingReply or a stream may be dropped, and with it the places that its options keep. So
  // those are filled only by the function that this returns, which is null if there are none.
  absl::AnyInvocable<void()> PostponeKept() {
    if (keep_headers_ == nullptr && keep_attachments_ == nullptr && keep_never_ran_ == nullptr) {
      return nullptr;
    }
    struct Kept {
      Attachments headers;
      Attachments attachments;
      bool never_ran = false;
    };
    const auto kept = std::make_shared<Kept>();
    postponed_ = kept;
    return [kept, headers = std::exchange(keep_headers_, &kept->headers),
            attachments = std::exchange(keep_attachments_, &kept->attachments),
            never_ran = std::exchange(keep_never_ran_, &kept->never_ran)] {
      if (headers != nullptr) *headers = std::move(kept->headers);
      if (attachments != nullptr) *attachments = std::move(kept->attachments);
      if (never_ran != nullptr) *never_ran = kept->never_ran;
    };
  }

  void OnEnded(Hold self, absl::Status status) override {
    if (receiver_ != nullptr)
      return Complete(Ptr(static_cast<Call*>(self.release())), std::move(status));
    std::ignore = self.release();  // The waiting thread lets go of it.
    outcome_ = std::move(status);
    if (std::this_thread::get_id() == caller_) {
      done_ = true;
    } else {
      SubmitOne(*std::shared_ptr(reply_executor_), MakeTask([this] { done_ = true; }));
    }
  }

  // A protocol completes calls in the right place. A filter may do it anywhere, but a coroutine
  // finds its own way back.
  static void Complete(Ptr call, absl::Status status) {
    const bool misplaced = !call->follows_coroutine_ && call->reply_executor_ != nullptr &&
                           call->reply_executor_.get() != Inbox::Current();
    if (!starting && !misplaced) return Deliver(std::move(call), std::move(status));
    const std::shared_ptr<Executor> executor =
        call->reply_executor_ != nullptr ? call->reply_executor_ : call->context().tools().spare;
    SubmitOne(*executor, MakeTask([call = std::move(call), status = std::move(status)]() mutable {
      Deliver(std::move(call), std::move(status));
    }));
  }

  static void Deliver(Ptr call, absl::Status status) {
    call->Conclude(status);
    const internal::ContextScope scope(internal::CallContext{
        call->inherited_attachments_, std::move(call->scope_), std::move(call->traced_)});
    RunGuarded(*call->context().tools().log, call->method(),
               [&] { call->receiver_->Complete(std::move(status)); });
    call->receiver_.reset();
    call->on_cancel_.reset();
    call->forwarders_ = {};
    call->reply_executor_.reset();  // A cluster may keep the call, but must not keep an inbox.
    call->reference_->Leave();
  }

  const std::shared_ptr<Reference> reference_;
  const CallObserver* observer_ = nullptr;
  CallObserver::State observed_;
  Attachments* keep_headers_ = nullptr;
  Attachments* keep_attachments_ = nullptr;
  bool* keep_never_ran_ = nullptr;
  std::shared_ptr<internal::CancelScope> scope_;
  std::array<std::unique_ptr<internal::StopForwarder>, 2> forwarders_;

  // Of a call that blocks.
  std::thread::id caller_;
  absl::Status outcome_;
  bool done_ = false;

  // Of one that does not.
  std::unique_ptr<internal::Stub::Receiver> receiver_;
  Attachments traced_;
  std::shared_ptr<void> postponed_;  // what the keep_ pointers point into, if not the caller's
  bool follows_coroutine_ = false;
  std::unique_ptr<std::stop_callback<std::function<void()>>> on_cancel_;
};

Reference::Reference(Parts parts) : parts_(std::move(parts)) {
  for (int i = 0; i < service().method_count(); ++i) {
    const google::protobuf::Descriptor* const type = service().method(i)->input_type();
    request_prototypes_.push_back(
        google::protobuf::MessageFactory::generated_factory()->GetPrototype(type));
  }
}

std::shared_ptr<Reference> Reference::Create(Parts parts, std::shared_ptr<Directory> directory) {
  // In a forked child, closing would act on the parent's sockets and wait for its threads.
  std::shared_ptr<Reference> made(new Reference(std::move(parts)), [](Reference* reference) {
    if (!reference->process_.inherited()) delete reference;
  });
  made->SetDirectory(std::move(directory));
  return made;
}

std::shared_ptr<Directory> Reference::directory() const {
  const std::lock_guard lock(mu_);
  return directory_;
}

void Reference::SetDirectory(std::shared_ptr<Directory> directory) {
  traced_.store(!parts_.observers.empty() && parts_.observers.front().tracer != nullptr &&
                WantsSpans(context()->tools().extensions, directory->self(), Side::kConsumer));
  directory->TakeOver();
  const std::lock_guard lock(mu_);
  directory_.swap(directory);
}

absl::Status Reference::CallAndWait(int method, const Message& request, const CallOptions& options,
                                    Message& reply) {
  if (process_.inherited()) return InheritedAcrossFork();
  TANDEM_RETURN_IF_ERROR(
      CheckMayBlock(parts_.service->method(method)->full_name(), "pass a callback, use co_await"));
  const std::shared_ptr<CallerExecutor> executor = CallerExecutor::OfThisThread();
  const Call::Ptr call(new Call(shared_from_this(), method, request, reply, executor));
  return call->RunAndWait(call->Begin(options, /*blocks=*/true, /*awaited=*/nullptr), *executor);
}

void Reference::Start(int method, const Message& request, const CallOptions& options,
                      std::unique_ptr<internal::Stub::Receiver> receiver,
                      internal::AwaitedCall* awaited, const std::shared_ptr<CallStream>& stream) {
  if (process_.inherited()) {
    std::thread([receiver = std::move(receiver)] {
      receiver->Complete(InheritedAcrossFork());
    }).detach();
    return;
  }
  // It is its own until its callback has run. Calls made from an inbox complete there.
  Call& call = *new Call(shared_from_this(), method, request, receiver->reply(),
                         Inbox::Current() != nullptr ? Inbox::Current()->Pin() : nullptr);
  Deadline now = call.Begin(options, /*blocks=*/false, awaited);
  call.SetReceiver(std::move(receiver));
  if (awaited != nullptr) call.FollowCoroutine(*awaited);
  if (stream != nullptr) call.RunThrough(stream);
  absl::Status admitted = Inbox::CheckNotStopping();
  if (admitted.ok()) admitted = AwaitRoom(call.deadline(), now);
  admitted.Update(Enter());

  const bool outer = std::exchange(starting, true);
  call.Run(now, std::move(admitted));
  starting = outer;
}

// Counts the call either way. Counting before looking at `closed_` lets no call slip past a stop.
absl::Status Reference::Enter() {
  unfinished_.fetch_add(1);
  if (closed_.load()) return absl::UnavailableError("the application has shut down");
  return absl::OkStatus();
}

// The framework's own threads do not wait, since they may be the ones that make room.
absl::Status Reference::AwaitRoom(Deadline deadline, Deadline& now) {
  const auto has_room = [&] { return unfinished_.load() < kMostUnfinished; };
  if (has_room()) return absl::OkStatus();
  if (!InsideTask()) {
    std::unique_lock lock(mu_);
    const bool found = fewer_unfinished_.wait_until(lock, Clock::ToSystem(deadline), has_room);
    now = Clock::now();
    if (found) return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(Cat("the call was not sent: ", kMostUnfinished,
                                          " earlier calls of this consumer have not finished"));
}

void Reference::Leave() {
  const int left = unfinished_.fetch_sub(1) - 1;
  if (left == kMostUnfinished - 1 || (left == 0 && closed_.load())) {
    const std::lock_guard lock(mu_);
    fewer_unfinished_.notify_all();
  }
}

int Reference::AwaitFinished(Deadline deadline) {
  std::unique_lock lock(mu_);
  int left = 0;
  fewer_unfinished_.wait_until(lock, Clock::ToSystem(deadline),
                               [&] { return (left = unfinished_.load()) == 0; });
  return left;
}

void* internal::Stub::Receiver::operator new(size_t size) { return AllocateRecycled(size); }

void internal::Stub::Receiver::operator delete(void* block, size_t size) noexcept {
  Recycle(block, size);
}

absl::Status internal::Stub::CallAndWait(int method, const Message& request,
                                         const CallOptions& options, Message& reply) const {
  return reference_->CallAndWait(method, request, options, reply);
}

std::shared_ptr<internal::RawStream> internal::Stub::Open(int method, const Message& request,
                                                          const Message& reply_prototype,
                                                          const CallOptions& options) const {
  auto stream = std::make_shared<CallStream>();
  reference_->Start(method, request, options,
                    std::make_unique<StreamEnder>(stream, reply_prototype), /*awaited=*/nullptr,
                    stream);
  return stream;
}

void internal::Stub::Start(int method, const Message& request, const CallOptions& options,
                           std::unique_ptr<Receiver> receiver, AwaitedCall* awaited) const {
  reference_->Start(method, request, options, std::move(receiver), awaited);
}

}  // namespace tandem
