#include "protocol/dubbo/dubbo_invoker.h"

#include <algorithm>
#include <utility>

#include "protocol/call/pending_invocation.h"
#include "protocol/call/probe.h"
#include "protocol/service/serialization_choice.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {
namespace {

// Enough for a small request, the envelope around it and its attachments.
constexpr size_t kExpectedArguments = 768;
class MethodCall final : public PendingInvocation<OutboundCall> {
 public:
  MethodCall(ClientCall& call, Completion&& done, const MethodCodec& codec, CallForm form)
      : PendingInvocation(call, std::move(done)), codec_(codec), form_(form) {}

  void Run() noexcept override {
    End(Conclude(&codec_, call_.reply_attachments(), [&](ObjectReader* value) {
      return codec_.ReadReply(form_, value, call_.reply());
    }));
  }

 private:
  const MethodCodec& codec_;
  const CallForm form_;
};

class Probe final : public PendingProbe<OutboundCall> {
 public:
  using PendingProbe::PendingProbe;

  std::string_view name() const override { return kEchoMethod; }

 private:
  absl::Status Evaluate() override {
    Attachments ignored;
    return Conclude(nullptr, ignored, [](ObjectReader* value) {
      return value != nullptr ? value->Skip() : absl::OkStatus();
    });
  }
};

bool HasObjects(const Serialization& serialization) {
  return serialization.id() == kHessian2Id || serialization.id() == kFastjson2Id;
}

void Send(Link& link, const Serialization& serialization, PendingCallPtr call) {
  std::string& frame = static_cast<OutboundCall&>(*call).frame;
  call->request_bytes = frame.size();
  call->info.id = kFirstRequestId + link.NextId();
  FrameHeader{.is_request = true,
              .two_way = !call->one_way,
              .serialization = serialization.id(),
              .id = call->info.id}
      .EndFrame(frame);
  link.Call(std::move(call));
}

}  // namespace

absl::StatusOr<std::shared_ptr<DubboInvoker>> DubboInvoker::Create(
    const Url& url, const google::protobuf::ServiceDescriptor& service, std::string application,
    const Serialization& serialization, std::shared_ptr<const Serializations> serializations,
    std::shared_ptr<ExchangeClient> client) {
  std::shared_ptr<DubboInvoker> self(new DubboInvoker);
  self->key_ = ServiceKey::Of(url, service);
  self->application_ = std::move(application);
  self->serialization_ = &serialization;
  self->serializations_ = std::move(serializations);
  self->client_ = std::move(client);
  TANDEM_RETURN_IF_ERROR(CheckGenericUrl(url, service));
  if (serialization.id() == kFastjson2Id && !SendsObjects(service)) {
    return absl::InvalidArgumentError(
        Cat("serialization=fastjson2 carries plain Java objects, and ", service.full_name(),
            " has no (tandem.java_interface)"));
  }
  const bool maps = java::ServiceMapping::IsDeclared(service) && HasObjects(serialization);
  TANDEM_ASSIGN_OR_RETURN(auto codecs, MethodCodec::ForConsumer(service, maps));
  for (int i = 0; i < service.method_count(); ++i) {
    TANDEM_RETURN_IF_ERROR(self->AddMethod(url, *service.method(i), std::move(codecs[i])));
  }
  return self;
}

absl::Status DubboInvoker::AddMethod(const Url& url,
                                     const google::protobuf::MethodDescriptor& descriptor,
                                     MethodCodec codec) {
  TANDEM_ASSIGN_OR_RETURN(const MethodSettings settings, MethodSettings::Read(url, descriptor));
  Method& method = methods_.emplace_back(Method{settings, std::move(codec)});
  std::string name =
      CallsGeneratedStub(url) ? std::string(descriptor.name()) : LowerFirst(descriptor.name());
  std::string_view types = method.codec.request_descriptor();
  const bool generic = descriptor.service() == GenericService();
  if (generic) {
    method.form = CallForm::kGenericJson;
    name = kGenericMethod;
    types = kGenericParameterTypes;
  } else if (const java::MethodMapping* mapped = method.codec.java()) {
    method.form = CallForm::kObjects;
    name = mapped->name;
    types = mapped->parameter_types;
  }
  RequestPreamble{
      .service = key_.interface, .version = key_.version, .method = name, .parameter_types = types}
      .Write(*serialization_->NewWriter(method.head));
  method.attachments = RequestAttachments(*serialization_, key_, application_, generic);
  return absl::OkStatus();
}

void DubboInvoker::Invoke(Invocation& invocation, Completion done) {
  auto& call = static_cast<ClientCall&>(invocation);
  const Method& method = methods_[call.method().index()];
  auto* const outbound = new MethodCall(call, std::move(done), method.codec, method.form);
  PendingCallPtr pending(outbound);
  pending->one_way = method.settings.one_way;
  Link& link = client_->Pick();
  if (call.stream() != nullptr) {
    return link.Complete(std::move(pending), NeedsTriple(call.method()));
  }

  absl::Status encoded = CatchAsStatus([&] { return Encode(method, call, *outbound); });
  const size_t size = outbound->frame.size() - FrameHeader::kSize;
  if (encoded.ok() && size > link.settings().payload) {
    encoded = TooLarge("request", size, "consumer", link.settings().payload);
  }
  if (!encoded.ok()) return FailUnsendable(link, call, std::move(pending), std::move(encoded));
  Send(link, *serialization_, std::move(pending));
}

absl::Status DubboInvoker::Encode(const Method& method, const ClientCall& call,
                                  OutboundCall& pending) const {
  FrameHeader::BeginFrame(pending.frame, method.head.size() + kExpectedArguments);
  pending.frame += method.head;
  const std::unique_ptr<ObjectWriter> writer = serialization_->NewWriter(pending.frame);
  TANDEM_RETURN_IF_ERROR(method.codec.WriteRequest(method.form, *writer, call));
  method.attachments.Write(*writer, call.attachments(), pending);
  return absl::OkStatus();
}

// Java can read the argument of `$echo` only as a plain object.
absl::Status DubboInvoker::Check() const {
  const Serialization& serialization =
      HasObjects(*serialization_) ? *serialization_ : serializations_->hessian2();
  Link& link = client_->Pick();
  return AwaitProbe<Probe>(link, [&](PendingCallPtr probe) {
    std::string& frame = static_cast<OutboundCall&>(*probe).frame;
    FrameHeader::BeginFrame(frame, 0);
    const std::unique_ptr<ObjectWriter> writer = serialization.NewWriter(frame);
    RequestPreamble{.service = key_.interface,
                    .version = key_.version,
                    .method = kEchoMethod,
                    .parameter_types = "Ljava/lang/Object;"}
        .Write(*writer);
    writer->WriteString("?");
    RequestAttachments(serialization, key_, application_, /*generic=*/false)
        .Write(*writer, {}, *probe);
    Send(link, serialization, std::move(probe));
  });
}

}  // namespace tandem::dubbo
