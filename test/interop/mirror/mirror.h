#pragma once

#include <optional>
#include <string>
#include <utility>

#include "mirror.tandem.h"
#include "tandem/tandem.h"

namespace tandem::test {

// What Echo.java does. With `next` it has that provider do it, and passes on the outcome.
// Threads: any.
class Mirror final : public mirror::MirrorProvider {
 public:
  explicit Mirror(std::optional<mirror::MirrorConsumer> next = std::nullopt)
      : next_(std::move(next)) {}

#define TANDEM_ECHO(Name)                                                       \
  absl::Status Name(ServerCall& /*call*/, const mirror::Name##Request& request, \
                    mirror::Name##Response& reply) override {                   \
    if (next_) return PassOn(next_->Name(request), reply);                      \
    if (request.has_value()) *reply.mutable_value() = request.value();          \
    return absl::OkStatus();                                                    \
  }
  TANDEM_ECHO(Any)
  TANDEM_ECHO(Extras)
  TANDEM_ECHO(Result)
  TANDEM_ECHO(Strings)
  TANDEM_ECHO(Basket)
  TANDEM_ECHO(Visitor)
  TANDEM_ECHO(Tree)
  TANDEM_ECHO(Form)
  TANDEM_ECHO(Later)
#undef TANDEM_ECHO

#define TANDEM_ANSWER(Name, answer)                                             \
  absl::Status Name(ServerCall& /*call*/, const mirror::Name##Request& request, \
                    mirror::Name##Response& reply) override {                   \
    if (next_) return PassOn(next_->Name(request), reply);                      \
    reply.answer;                                                               \
    return absl::OkStatus();                                                    \
  }
  TANDEM_ANSWER(Over, set_value("none"))
  TANDEM_ANSWER(OverByInt, set_value("int"))
  TANDEM_ANSWER(OverByString, set_value("String"))
  TANDEM_ANSWER(OverByFormAndInt, set_value("Form,int"))
  TANDEM_ANSWER(Add,
                set_value(static_cast<int64_t>(static_cast<uint64_t>(request.a()) + request.b())))
#undef TANDEM_ANSWER

  absl::Status Blank(ServerCall& /*call*/, const mirror::BlankRequest& /*request*/,
                     mirror::BlankResponse& reply) override {
    SetJavaNull(*reply.mutable_value(), mirror::Form::kIdsFieldNumber);
    return absl::OkStatus();
  }

  absl::Status Raise(ServerCall& /*call*/, const mirror::RaiseRequest& request,
                     mirror::RaiseResponse& reply) override {
    if (next_) return PassOn(next_->Raise(request), reply);
    return AsJavaException(absl::UnknownError(""), request.value());
  }

  absl::Status Refuse(ServerCall& /*call*/, const mirror::RefuseRequest& request,
                      mirror::RefuseResponse& reply) override {
    if (next_) return PassOn(next_->Refuse(request), reply);
    mirror::ShopException exception;
    exception.set_code(request.code());
    if (request.has_text()) exception.set_msg(request.text());
    return AsJavaException(absl::FailedPreconditionError(""), exception);
  }

  absl::Status ReflectAttachments(ServerCall& call,
                                  const mirror::ReflectAttachmentsRequest& /*request*/,
                                  mirror::ReflectAttachmentsResponse& /*reply*/) override {
    for (const auto& [key, value] : call.attachments()) {
      if (key.starts_with("mirror-")) call.reply_attachments().Set(key, value);
    }
    return absl::OkStatus();
  }

 private:
  template <class Reply>
  static absl::Status PassOn(absl::StatusOr<Reply> outcome, Reply& reply) {
    if (outcome.ok()) reply.Swap(&*outcome);
    return outcome.status();
  }

  const std::optional<mirror::MirrorConsumer> next_;
};

// What FlowEcho.java does. Threads: any.
class Flow final : public mirror::FlowProvider {
 public:
  absl::Status Repeat(ServerCall& /*call*/, const mirror::RepeatRequest& request,
                      Writer<mirror::RepeatResponse> replies) override {
    mirror::RepeatResponse reply;
    if (request.has_value()) *reply.mutable_value() = request.value();
    for (int i = 0; i < 3; ++i) replies.Write(reply);
    return absl::OkStatus();
  }

  absl::Status Chat(ServerCall& /*call*/, Reader<mirror::ChatRequest> requests,
                    Writer<mirror::ChatResponse> replies) override {
    while (const std::optional<mirror::ChatRequest> request = requests.Read()) {
      mirror::ChatResponse reply;
      *reply.mutable_value() = request->value();
      replies.Write(reply);
    }
    return absl::OkStatus();
  }
};

}  // namespace tandem::test
