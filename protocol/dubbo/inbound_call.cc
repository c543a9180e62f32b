#include "protocol/dubbo/inbound_call.h"

#include <utility>

#include "protocol/call/consumer_rules.h"
#include "protocol/serialization/builtin_serializations.h"
#include "remoting/dispatch/all_channel_handler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {
namespace {

// Enough for the envelope around a small reply.
constexpr size_t kExpectedReply = 320;

}  // namespace

InboundCall::InboundCall(Connection& connection, const FrameHeader& header,
                         const Serialization& serialization)
    : ServedCall(connection.last_activity()),
      connection_(connection.shared_from_this()),
      header_(header),
      serialization_(serialization) {
  info = {.id = header.id, .bytes = FrameHeader::kSize + header.body_size, .is_request = true};
  peer_ = connection.remote_address();
  peer_identities_ = connection.peer_identities();
  connection.BeginCall();
}

MessagePtr InboundCall::Accept(Connection& connection, const ExportTable& exports,
                               const Serializations& serializations, const FrameHeader& header,
                               std::optional<Bytes> body) {
  const Serialization* serialization = serializations.Find(header.serialization);
  std::unique_ptr<InboundCall, Finisher> call(new InboundCall(
      connection, header, serialization != nullptr ? *serialization : serializations.hessian2()));
  if (!body) {
    call->Fail(ReplyStatus::kTooLarge,
               TooLarge("request", header.body_size, "provider", connection.settings().payload));
  } else if (serialization == nullptr) {
    call->Reject(serializations.Unknown(header.serialization));
  } else {
    call->body_ = *std::move(body);
    if (const absl::Status found = call->FindPool(exports); !found.ok()) {
      call->Reject(found);
    } else if (call->route_ != nullptr) {
      return call;
    }
  }
  return nullptr;
}

// Group and path come after the arguments. Those are skipped here only if the pool depends on it.
absl::Status InboundCall::FindPool(const ExportTable& exports) {
  reader_ = serialization_.NewReader(body_);
  TANDEM_ASSIGN_OR_RETURN(head_, RequestHead::Read(*reader_));
  TANDEM_ASSIGN_OR_RETURN(argument_count_, CountParameters(head_.parameter_types));
  arguments_at_ = reader_->position();
  namesakes_ = exports.Find(head_.service);
  if (head_.method == kEchoMethod) return Echo();
  if (head_.parameter_types == kGenericParameterTypes && head_.method.starts_with(kGenericMethod)) {
    TANDEM_ASSIGN_OR_RETURN(generic_, GenericTarget::Read(*reader_));
    return ChooseByAttachments();
  }
  if (namesakes_ == nullptr)
    return ChooseEndpoint(nullptr, {head_.service, head_.version}).status();

  int candidates = 0;
  for (const auto& endpoint : *namesakes_) {
    if (endpoint->key().version != head_.version) continue;
    const Route* route = endpoint->FindJavaRoute(head_.method, head_.parameter_types);
    if (route == nullptr || (route_ != nullptr && route->executor != route_->executor)) {
      return ChooseByAttachments();
    }
    route_ = route;
    endpoint_ = ++candidates == 1 ? endpoint.get() : nullptr;
  }
  return candidates > 0 ? absl::OkStatus() : ChooseByAttachments();
}

absl::Status InboundCall::ChooseByAttachments() {
  const auto reader = serialization_.NewReader(std::string_view(body_).substr(arguments_at_));
  for (int i = 0; i < argument_count_; ++i) TANDEM_RETURN_IF_ERROR(reader->Skip());
  TANDEM_ASSIGN_OR_RETURN(const RequestContext context, RequestContext::Read(*reader, nullptr));
  TANDEM_ASSIGN_OR_RETURN(
      endpoint_, ChooseEndpoint(namesakes_.get(),
                                {head_.service, head_.version, context.group, context.path}));
  if (head_.method == kEchoMethod) return absl::OkStatus();
  const std::string_view method = generic_ ? generic_->method : head_.method;
  std::optional<std::string_view> types = head_.parameter_types;
  if (generic_) types = generic_->parameter_types;
  route_ = endpoint_->FindJavaRoute(method, types);
  if (route_ == nullptr) {
    return endpoint_->NoRoute(endpoint_->maps_interface() && types ? Cat(method, "(", *types, ")")
                                                                   : method);
  }
  if (!generic_) return absl::OkStatus();
  if (route_->java == nullptr)
    return absl::UnimplementedError(Cat(method, " cannot be called generically"));
  std::string_view reply_class;
  if (!endpoint_->maps_interface()) reply_class = route_->reply_class;
  TANDEM_ASSIGN_OR_RETURN(form_, CallForm::Generic(*route_->java, context.generic, reply_class));
  return absl::OkStatus();
}

// The argument is the first value of both bodies, so its bytes mean the same in the reply.
absl::Status InboundCall::Echo() {
  if (argument_count_ != 1) return absl::InvalidArgumentError("$echo takes one argument");
  TANDEM_RETURN_IF_ERROR(ChooseByAttachments());
  TANDEM_RETURN_IF_ERROR(reader_->Skip());
  Reply(absl::OkStatus(), [&](ObjectWriter& /*writer*/) {
    reply_frame_.append(std::string_view(body_), arguments_at_,
                        reader_->position() - arguments_at_);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

void InboundCall::Run() noexcept {
  if (const absl::Status parsed = Parse(); !parsed.ok()) {
    // The route was only a guess if the group or the path turns out not to be exported.
    if (route_ != nullptr && !absl::IsUnimplemented(parsed)) route_->meter->NoteUnreadable();
    return Reject(parsed);
  }
  Serve(endpoint_->service());
}

// The reply goes in the form that the request came in.
absl::Status InboundCall::ChooseForm() {
  if (endpoint_->maps_interface() && head_.parameter_types == route_->java->parameter_types &&
      (head_.parameter_types != route_->request_descriptor || !AtProtobufMessage(*reader_))) {
    form_ = CallForm::Objects(*route_->java);
    return absl::OkStatus();
  }
  form_ = CallForm::Protobuf(route_->reply_class);
  if (argument_count_ == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      Cat(route_->method->full_name(), " takes one message, not ", Quote(head_.parameter_types)));
}

absl::Status InboundCall::Parse() {
  if (endpoint_ == nullptr) TANDEM_RETURN_IF_ERROR(ChooseByAttachments());
  if (route_->streams()) return NeedsTriple(*route_->method);
  if (!generic_) TANDEM_RETURN_IF_ERROR(ChooseForm());
  TANDEM_RETURN_IF_ERROR(form_.ReadArguments(*reader_, Prepare(*route_)));
  TANDEM_ASSIGN_OR_RETURN(const RequestContext context,
                          RequestContext::Read(*reader_, &attachments()));
  peer_application_ = context.application;
  if (header_.two_way) deadline_ = After(context.timeout, arrival_);
  return ChooseEndpoint(namesakes_.get(),
                        {head_.service, head_.version, context.group, context.path})
      .status();
}

void InboundCall::Answer(const absl::Status& status) {
  FoldReplyHeaders();
  Reply(status, [&](ObjectWriter& writer) {
    if (status.ok()) return form_.WriteResult(writer, reply());
    form_.WriteError(writer, status, method());
    return absl::OkStatus();
  });
}

void InboundCall::Reply(const absl::Status& status,
                        absl::FunctionRef<absl::Status(ObjectWriter&)> write_outcome) {
  if (!header_.two_way) {
    if (!status.ok()) Fail(ReplyStatus::kServiceError, status);
    return;
  }
  reply_frame_ = FrameHeader::BeginFrame(kExpectedReply);
  const std::unique_ptr<ObjectWriter> writer = serialization_.NewWriter(reply_frame_);
  const absl::Status written =
      WriteResult(*writer, status, head_.TakesReplyAttachments() ? &reply_attachments() : nullptr,
                  [&] { return write_outcome(*writer); });
  const size_t size = reply_frame_.size() - FrameHeader::kSize;
  if (!written.ok()) {
    Fail(ReplyStatus::kBadResponse,
         absl::InternalError(Cat("cannot write the reply: ", written.message())));
  } else if (const size_t limit = connection_->settings().payload; size > limit) {
    Fail(ReplyStatus::kTooLarge, TooLarge("reply", size, "provider", limit));
  } else {
    header_.Reply(ReplyStatus::kOk).EndFrame(reply_frame_);
  }
}

void InboundCall::Refuse(const absl::Status& why) noexcept {
  route_->meter->NoteRefused();
  Fail(ReplyStatus::kPoolExhausted, why);
}

void InboundCall::Reject(const absl::Status& why) {
  if (absl::IsUnimplemented(why)) return Fail(ReplyStatus::kServiceNotFound, why);
  Fail(ReplyStatus::kBadRequest,
       absl::InvalidArgumentError(Cat("cannot read the request: ", why.message())));
}

// A pool logs its own refusals.
void InboundCall::Fail(ReplyStatus status, const absl::Status& why) {
  if (status != ReplyStatus::kPoolExhausted) {
    connection_->handler().log().WarnNoisy("a ", header_.two_way ? "" : "one-way ", "call from ",
                                           peer_, " failed: ", why.message());
  }
  if (header_.two_way) reply_frame_ = ErrorFrame(header_.Reply(status), serialization_, why);
}

void InboundCall::Publish() {
  if (header_.two_way) {
    std::optional<MessageInfo> sent;
    if (head_.method != kEchoMethod) sent = {.id = header_.id, .bytes = reply_frame_.size()};
    connection_->Send(std::move(reply_frame_), sent);
  }
  connection_->EndCall();
}

}  // namespace tandem::dubbo
