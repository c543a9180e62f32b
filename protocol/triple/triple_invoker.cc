#include "protocol/triple/triple_invoker.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "google/protobuf/wrappers.pb.h"
#include "protocol/call/pending_invocation.h"
#include "protocol/call/probe.h"
#include "protocol/service/serialization_choice.h"
#include "protocol/triple/client_stream.h"
#include "protocol/triple/wrapper.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

class MethodCall final : public PendingInvocation<OutboundCall> {
 public:
  MethodCall(ClientCall& call, Completion&& done, const Wrapping* wrapping, size_t payload)
      : PendingInvocation(call, std::move(done)), wrapping_(wrapping), payload_(payload) {}

  void Run() noexcept override {
    if (overloaded) call_.SetExhaustion(ClientCall::Exhaustion::kOverloaded);
    End(reply ? CatchAsStatus([&] { return Read(*reply); }) : *std::move(outcome));
  }

 private:
  absl::Status Read(Reply& answer) {
    call_.reply_headers() = std::move(answer.headers);
    call_.reply_attachments() = std::move(answer.trailers);
    if (!answer.status.ok() || call_.stream() != nullptr) return answer.status;
    const std::string bytes = std::move(answer.message);  // A slow callback must not keep them.
    std::string_view message = bytes;
    if (answer.is_exception) return ReadException(message);
    TANDEM_ASSIGN_OR_RETURN(const bool compressed,
                            DecodeMessage(message, payload_, call_.reply(), wrapping_));
    call_.SetReceivedCompressed(compressed);
    return absl::OkStatus();
  }

  absl::Status ReadException(std::string_view message) {
    const auto code = java::ParseErrorCode(call_.reply_attachments().Get(kCodeKey).value_or(""));
    call_.reply_attachments().Erase(kCodeKey);
    return TakeMessage(message, payload_,
                       [&](std::string_view content) -> absl::Status {
                         TANDEM_ASSIGN_OR_RETURN(const java::Thrown thrown,
                                                 wrapping_->UnwrapError(content));
                         return thrown.ToStatus(code);
                       })
        .status();
  }

  const Wrapping* const wrapping_;
  const size_t payload_;
};

// A health check. Its messages have the layout of two of protobuf's wrappers: a name, and a number.
class Probe final : public PendingProbe<OutboundCall> {
 public:
  using PendingProbe::PendingProbe;

  std::string_view name() const override { return "the health check"; }

 private:
  static constexpr int kNotServing = 2;

  // gRPC's stock health service knows no name unless it is told, so only ours is believed when it
  // says that there is no such service.
  absl::Status Evaluate() override {
    if (!reply || !reply->has_grpc_status) {
      // dubbo-go says with a bare 404 that it has no health service.
      const absl::Status& fault = reply ? reply->status : *outcome;
      return absl::IsUnimplemented(fault) ? absl::OkStatus() : fault;
    }
    const Reply& answer = *reply;
    if (absl::IsNotFound(answer.status) && answer.trailers.Get(kKnowsAllServicesKey)) {
      return absl::UnimplementedError(answer.status.message());
    }
    google::protobuf::Int32Value health;
    std::string_view message = answer.message;
    if (answer.status.ok() && DecodeMessage(message, kMaxHeaderBytes, health).ok() &&
        health.value() == kNotServing) {
      return absl::UnavailableError("the provider says that the service is not serving");
    }
    return absl::OkStatus();
  }
};

Headers UsualHeaders(const Link& link, std::string path) {
  return {{":method", "POST"},
          {":scheme", link.settings().tls ? "https" : "http"},
          {":authority", link.peer()},
          {":path", std::move(path)},
          {"te", "trailers"},
          {"content-type", "application/grpc+proto"},
          {"grpc-accept-encoding", "identity,gzip"}};
}

}  // namespace

absl::StatusOr<std::shared_ptr<TripleInvoker>> TripleInvoker::Create(
    const Url& url, const google::protobuf::ServiceDescriptor& service,
    const std::string& application, std::shared_ptr<ExchangeClient> client) {
  std::shared_ptr<TripleInvoker> self(new TripleInvoker);
  const ServiceKey& key = self->key_ = ServiceKey::Of(url, service);
  if (!std::ranges::all_of(Cat(key.path, key.group, key.version), absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        Cat(Quote(key.ToString()),
            " cannot go in headers: the path, group= and version= must be ASCII without spaces"));
  }
  TANDEM_RETURN_IF_ERROR(CheckGenericUrl(url, service));
  const bool generic = &service == GenericService();
  const std::string_view serialization = url.Get(Serialization::kExtensionKey).value_or("hessian2");
  const bool wraps = generic || (SendsObjects(service) &&
                                 (serialization == "hessian2" || serialization == "fastjson2"));
  if (wraps && url.path().empty()) self->key_.path = key.interface;
  TANDEM_ASSIGN_OR_RETURN(auto codecs, MethodCodec::ForConsumer(service, wraps && !generic));
  TANDEM_ASSIGN_OR_RETURN(self->compress_, ReadCompression(url));
  self->client_ = std::move(client);
  const Link& link = self->client_->Pick();
  self->check_headers_ =
      std::make_shared<Headers>(UsualHeaders(link, "/grpc.health.v1.Health/Check"));

  for (int i = 0; i < service.method_count(); ++i) {
    Method& method = self->methods_.emplace_back();
    TANDEM_ASSIGN_OR_RETURN(method.settings, MethodSettings::Read(url, *service.method(i)));
    const std::string method_name = generic ? Cat(kGenericMethod)
                                    : wraps ? codecs[i].java()->name
                                            : Cat(service.method(i)->name());
    Headers headers = UsualHeaders(link, Cat("/", key.path, "/", method_name));
    if (generic) headers.emplace_back("generic", "true");
    if (wraps) {
      method.wrapping = std::make_shared<Wrapping>(
          Side::kConsumer, std::make_shared<MethodCodec>(std::move(codecs[i])),
          generic ? CallForm::kGenericJson : CallForm::kObjects, serialization == "fastjson2");
    }
    if (!key.group.empty()) headers.emplace_back("tri-service-group", key.group);
    if (!key.version.empty()) headers.emplace_back("tri-service-version", key.version);
    const std::string name(absl::StripAsciiWhitespace(OneLine(application, 200)));
    if (!name.empty()) headers.emplace_back("tri-consumer-appname", name);
    if (method.settings.one_way) headers.emplace_back(kOneWayKey, "1");
    method.headers = std::make_shared<Headers>(std::move(headers));
  }
  return self;
}

void TripleInvoker::Invoke(Invocation& invocation, Completion done) {
  auto& call = static_cast<ClientCall&>(invocation);
  Link& link = client_->Pick();
  PendingCallPtr pending(new MethodCall(call, std::move(done),
                                        methods_[call.method().index()].wrapping.get(),
                                        link.settings().payload));
  absl::Status prepared = Prepare(call, link, *pending);
  prepared.ok() ? link.Call(std::move(pending))
                : FailUnsendable(link, call, std::move(pending), std::move(prepared));
}

absl::Status TripleInvoker::Prepare(ClientCall& call, Link& link, PendingCall& pending) const {
  const Method& method = methods_[call.method().index()];
  pending.info.id = link.NextId();
  ClientStream::Request request{.call_id = pending.info.id,
                                .usual_headers = method.headers,
                                .inherited = {call.inherited_attachments(), &link.context()->log()},
                                .deadline = method.settings.one_way ? kNever : call.deadline(),
                                .wrapping = method.wrapping,
                                .messages = std::static_pointer_cast<CallStream>(call.stream()),
                                .streams_requests = call.method().client_streaming(),
                                .compress = call.compression().value_or(compress_),
                                .one_way = method.settings.one_way,
                                .pooled = pending.pooled};
  TANDEM_RETURN_IF_ERROR(AppendAttachments(call.attachments(), request.headers, request.inherited));
  if (!request.streams_requests) {
    TANDEM_ASSIGN_OR_RETURN(
        request.message,
        EncodeMessage(internal::OutgoingMessage::RequestOf(call), method.wrapping.get(),
                      request.compress, link.settings().payload));
  }
  pending.request_bytes = request.message.size();
  TANDEM_ASSIGN_OR_RETURN(static_cast<OutboundCall&>(pending).stream,
                          ClientStream::Create(link, std::move(request)));
  return absl::OkStatus();
}

absl::Status TripleInvoker::Check() const {
  Link& link = client_->Pick();
  google::protobuf::StringValue name;
  name.set_value(key_.ToString());
  TANDEM_ASSIGN_OR_RETURN(std::string message, EncodeMessage(name, false, Url::kMaxLength));
  return AwaitProbe<Probe>(link, [&](PendingCallPtr probe) {
    probe->info.id = link.NextId();
    static_cast<OutboundCall&>(*probe).stream =
        *ClientStream::Create(link, {.call_id = probe->info.id,
                                     .usual_headers = check_headers_,
                                     .deadline = probe->deadline,
                                     .message = std::move(message)});
    link.Call(std::move(probe));
  });
}

}  // namespace tandem::triple
