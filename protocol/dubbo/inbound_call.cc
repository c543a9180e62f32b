#include "protocol/dubbo/inbound_call.h"

#include <algorithm>
#include <utility>

#include "protocol/call/consumer_rules.h"
#include "protocol/call/guard.h"
#include "protocol/serialization/builtin_serializations.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {
namespace {

using enum RequestShape::Arguments;

// Enough for a small reply and the envelope around it.
constexpr size_t kExpectedReply = 496;

// How many of the requests before it a head is compared with.
constexpr size_t kMostCompared = 4;

}  // namespace

InboundCall::InboundCall(Connection& connection, const FrameHeader& header,
                         const Serialization& serialization)
    : ServedCall(connection.last_activity(), header.id, FrameHeader::kSize + header.body_size),
      connection_(connection.self()),
      memory_(connection.back_pressure().input(),
              Connection::kTaskWeight + std::min(header.body_size, connection.settings().payload)),
      serialization_(serialization),
      header_(header) {
  peer_ = connection.remote_address();
  peer_identities_ = connection.peer_identities();
  connection.BeginCall();
}

MessagePtr InboundCall::Accept(Connection& connection, const ExportTable& exports,
                               const Serializations& serializations, const FrameHeader& header,
                               std::optional<Buffer>&& body, std::span<const MessagePtr> batch) {
  const Serialization* serialization = serializations.Find(header.serialization);
  std::unique_ptr<InboundCall, Finisher> call(new InboundCall(
      connection, header, serialization != nullptr ? *serialization : serializations.hessian2()));
  absl::Status routed;
  if (!body) {
    routed = TooLarge("request", header.body_size, "provider", connection.settings().payload);
  } else if (serialization == nullptr) {
    routed = serializations.Unknown(header.serialization);
  } else {
    call->body_ = *std::move(body);
    routed = CatchAsStatus([&] { return call->FindRoute(exports, batch); });
  }
  if (!routed.ok()) call->AnswerRefusal(RefusalOfRequest(routed), routed);
  return routed.ok() && call->shape_.arguments != kEcho ? std::move(call) : nullptr;
}

absl::Status InboundCall::FindRoute(const ExportTable& exports, std::span<const MessagePtr> batch) {
  for (size_t back = 1; back <= std::min(batch.size(), kMostCompared); ++back) {
    const auto& other = static_cast<const InboundCall&>(*batch[batch.size() - back]);
    if (other.shape_.head_decides_pool && &other.serialization_ == &serialization_ &&
        body_.view().starts_with({other.body_.view().data(), other.shape_.head_size})) {
      target_ = other.target_;
      shape_ = other.shape_;
      return absl::OkStatus();
    }
  }
  TANDEM_RETURN_IF_ERROR(router().FindPool(exports));
  return shape_.arguments == kEcho ? Echo() : absl::OkStatus();
}

// The argument is the first value of both bodies, so its bytes mean the same in the reply.
absl::Status InboundCall::Echo() {
  const std::unique_ptr<ObjectReader> reader = serialization_.NewReader(arguments());
  TANDEM_RETURN_IF_ERROR(reader->Skip());
  Reply(absl::OkStatus(), [&](ObjectWriter& /*writer*/) {
    reply_frame_ += arguments().substr(0, reader->position());
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

// Whoever made a one-way call need not stay for it.
const std::stop_token& InboundCall::cancellation() const {
  return header_.two_way ? disconnect_.Token(*connection_) : cancellation_;
}

Deadline InboundCall::RequestDeadline() noexcept {
  ReadContextEarly();
  return deadline_;
}

Attachments InboundCall::RequestAttachments() noexcept {
  ReadContextEarly();
  return attachments();
}

// A request that cannot be read is refused when it is parsed.
void InboundCall::ReadContextEarly() {
  if (std::exchange(has_context_, true)) return;
  CatchAsStatus([&] {
    return ReadAhead(&attachments(), [&](const RequestContext& context) {
      application_ = Buffer(context.application);
      peer_application_ = application_.view();
      if (header_.two_way) deadline_ = context.DeadlineOf(header_.id, arrival_);
      return absl::OkStatus();
    });
  }).IgnoreError();
}

absl::Status InboundCall::Parse() {
  if (header_.two_way && connection_->closed()) return absl::CancelledError("the caller has gone");
  has_context_ = true;
  return ParseWithin(*connection_, memory_, [&](ParseBudget& budget) {
    absl::Status read = ReadBody(budget);
    if (budget.significant() && !budget.out_of_room()) {
      application_ = Buffer(peer_application_);
      peer_application_ = application_.view();
      reader_.reset();
      budget.NoteInputFreed(std::exchange(body_, {}).size());
    }
    return read;
  });
}

absl::Status InboundCall::ReadBody(ParseBudget& budget) {
  if (target_.endpoint == nullptr) TANDEM_RETURN_IF_ERROR(router().FindEndpoint());
  if (target_.route->streams()) return NeedsTriple(*target_.route->method);
  reader_ = serialization_.NewReader(arguments());
  if (shape_.arguments != kMessage) TANDEM_RETURN_IF_ERROR(ChooseForm());
  if (target_.endpoint->token()) {
    TANDEM_RETURN_IF_ERROR(ReadAhead(&attachments(), [&](const RequestContext& context) {
      application_ = Buffer(context.application);
      peer_application_ = application_.view();
      return router().CheckExported(context);
    }));
    if (!Authenticate()) {
      Prepare(/*request_bytes=*/0);
      return absl::OkStatus();
    }
  }
  budget.Expect(*codec().request_layout());
  TANDEM_RETURN_IF_ERROR(codec().ReadRequest(form_, *reader_, Prepare(arguments().size())));
  TANDEM_ASSIGN_OR_RETURN(const RequestContext context,
                          RequestContext::Read(*reader_, &attachments()));
  peer_application_ = context.application;
  if (header_.two_way) deadline_ = context.DeadlineOf(header_.id, arrival_);
  return router().CheckExported(context);
}

// The attachments come after the arguments.
absl::Status InboundCall::ReadAhead(Attachments* others,
                                    absl::FunctionRef<absl::Status(const RequestContext&)> use) {
  const auto ahead = serialization_.NewReader(arguments());
  for (int i = 0; i < shape_.argument_count; ++i) TANDEM_RETURN_IF_ERROR(ahead->Skip());
  TANDEM_ASSIGN_OR_RETURN(const RequestContext context, RequestContext::Read(*ahead, others));
  return use(context);
}

// The reply goes in the form that the request came in.
absl::Status InboundCall::ChooseForm() {
  if (shape_.arguments == kWrong) return router().WrongArguments();
  if (shape_.arguments == kGeneric) {
    return ReadAhead(nullptr, [&](const RequestContext& context) {
      TANDEM_ASSIGN_OR_RETURN(form_, GenericForm(context.generic));
      return GenericTarget::Read(*reader_).status();
    });
  }
  if (shape_.arguments == kObjects || !AtProtobufMessage(*reader_)) form_ = CallForm::kObjects;
  return absl::OkStatus();
}

absl::StatusCode InboundCall::Answer(const absl::Status& status) {
  FoldReplyHeaders();
  return Reply(status, [&](ObjectWriter& writer) {
    return status.ok() ? codec().WriteReply(form_, writer, reply())
                       : codec().WriteError(form_, writer, status);
  });
}

absl::StatusCode InboundCall::Reply(const absl::Status& status,
                                    absl::FunctionRef<absl::Status(ObjectWriter&)> write_outcome) {
  if (!header_.two_way) {
    return status.ok() ? status.code() : Fail(ReplyStatus::kServiceError, status);
  }
  FrameHeader::BeginFrame(reply_frame_, kExpectedReply);
  const std::unique_ptr<ObjectWriter> writer = serialization_.NewWriter(reply_frame_);
  const absl::Status written = CatchAsStatus([&] {
    return WriteResult(*writer, status,
                       shape_.takes_reply_attachments ? &reply_attachments() : nullptr,
                       [&] { return write_outcome(*writer); });
  });
  const size_t size = reply_frame_.size() - FrameHeader::kSize;
  if (!written.ok()) {
    return Fail(ReplyStatus::kBadResponse,
                absl::InternalError(Cat("cannot write the reply: ", written.message())));
  }
  if (const size_t limit = connection_->settings().payload; size > limit) {
    return Fail(ReplyStatus::kTooLarge, TooLarge("reply", size, "provider", limit));
  }
  header_.Reply(ReplyStatus::kOk).EndFrame(reply_frame_);
  NoteReplySize(size);
  return status.code();
}

void InboundCall::AnswerRefusal(Refusal reason, const absl::Status& why) {
  if (target_.route == nullptr || reason == Refusal::kNotFound) {
    connection_->NoteUnroutedCall(why, peer_application_);
  }
  if (reason == Refusal::kUnreadable) {
    Fail(ReplyStatus::kBadRequest,
         absl::InvalidArgumentError(Cat("cannot read the request: ", why.message())));
  } else if (reason == Refusal::kNotFound) {
    Fail(ReplyStatus::kServiceNotFound, why);
  } else {
    Fail(reason == Refusal::kTooLarge ? ReplyStatus::kTooLarge : ReplyStatus::kPoolExhausted, why);
  }
}

// Whatever has no room for a call logs that itself.
absl::StatusCode InboundCall::Fail(ReplyStatus status, const absl::Status& why) {
  if (status != ReplyStatus::kPoolExhausted) connection_->NoteFailedCall(why, !header_.two_way);
  if (header_.two_way) reply_frame_ = ErrorFrame(header_.Reply(status), serialization_, why);
  return why.code();
}

void InboundCall::Publish() {
  disconnect_.Disarm(*connection_);
  if (header_.two_way) {
    std::optional<MessageInfo> sent;
    if (shape_.arguments != kEcho) sent = {.id = header_.id, .bytes = reply_frame_.size()};
    connection_->Send(std::move(reply_frame_), sent);
  }
  connection_->EndCall();
}

}  // namespace tandem::dubbo
