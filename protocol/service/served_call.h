#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "google/protobuf/arena.h"
#include "protocol/call/call_context.h"
#include "protocol/call/call_observer.h"
#include "protocol/message/parse_budget.h"
#include "protocol/service/export_table.h"
#include "remoting/dispatch/message.h"
#include "spi/base/short_mutex.h"
#include "spi/base/text.h"
#include "spi/pool/early_replies.h"
#include "tandem/call.h"

namespace tandem {

// The refusal of a request which failed with `why` while it was being routed or read.
Refusal RefusalOfRequest(const absl::Status& why);

// The provider's one object for a call, whatever carried it: the message that its pool runs, and
// the ServerCall that its handler sees. A protocol adds how it is read and answered.
//
// Owner: the task and the handler's Completion, of which the last to let go sends the reply. So the
// request outlives both, and no reply is seen before its pool slot is free. Only a deferred
// handler's reply does not wait for the task.
class ServedCall : public Message, public ServerCall {
 public:
  const std::shared_ptr<Executor>& executor() const final { return target_.route->executor; }

  // Parses the request and runs the service, unless the call is refused.
  void Run() noexcept final;
  void Refuse(const absl::Status& why) noexcept final { Refuse(Refusal::kNoRoom, why); }
  void RefuseForMemory(const absl::Status& why) noexcept final { Refuse(Refusal::kNoMemory, why); }
  void Finish() noexcept final;

  std::string_view RequestMethod() const noexcept final {
    return StdView(target_.route->method->full_name());
  }
  Deadline RequestDeadline() noexcept override { return deadline_; }
  Attachments RequestAttachments() noexcept override { return attachments(); }

 protected:
  ServedCall(Deadline arrival, uint64_t id, size_t bytes) : arrival_(arrival) {
    info = {.id = id, .bytes = bytes, .is_request = true};
  }

  void Refuse(Refusal reason, const absl::Status& why);

  const MethodCodec& codec() const { return *target_.route->codec; }

  // Whether the call was admitted, and so has reached the filters.
  bool began() const { return observed_.began != kNever; }

  // Makes the call's messages. Returns the request, to be filled in from that many bytes.
  google::protobuf::Message& Prepare(size_t request_bytes);

  // For Parse(): runs `read`, charging the port for what the request expands to. If it is
  // `out_of_room()`, Parse() is called again later, and so must keep its input.
  absl::Status ParseWithin(Connection& connection, MemoryCharge& charge,
                           absl::FunctionRef<absl::Status(ParseBudget&)> read);

  // For Parse(), before it reads the request: false if the attachments lack the endpoint's token.
  // The call then goes on unparsed as far as the token's filter, so that it is logged and traced.
  bool Authenticate();

  // For Answer(). A reply that was written in few bytes is used again.
  void NoteReplySize(size_t bytes);

  // For a protocol that has only one place for them.
  void FoldReplyHeaders();

  virtual absl::Status Parse() = 0;

  // One of these makes the reply. Answer() runs on the thread that completed the call, and returns
  // the code that the caller will get: the reply may be one that cannot be sent.
  virtual absl::StatusCode Answer(const absl::Status& status) = 0;
  virtual void AnswerRefusal(Refusal reason, const absl::Status& why) = 0;

  // Sends it.
  virtual void Publish() = 0;

  const Deadline arrival_;
  Target target_;  // Its endpoint may be unknown until Parse() has succeeded.

 private:
  Placement placement() const final;
  void OnDeferred() final;
  bool Retain() final;
  void Release() final { Finish(); }
  std::shared_ptr<internal::CancelScope> cancel_scope() const final;
  void Complete(const absl::Status& status);

  CallObserver::State observed_;
  MemoryBudget::Expansion expansion_;
  std::unique_ptr<google::protobuf::Arena> arena_;
  std::unique_ptr<google::protobuf::Message> owned_request_;
  std::unique_ptr<google::protobuf::Message> owned_reply_;
  std::shared_ptr<EarlyReplies> early_replies_;
  std::atomic<int> holds_{1};
  mutable ShortMutex scope_mu_;  // guards the next two
  mutable std::shared_ptr<internal::CancelScope> scope_;
  bool answered_ = false;
  absl::Status outcome_;
  bool small_request_ = false;
  bool small_reply_ = false;
  bool out_of_room_ = false;
  bool deferred_ = false;
  bool published_ = false;
};

}  // namespace tandem
