#include "protocol/dubbo/dubbo_invoker.h"

#include <algorithm>
#include <utility>

#include "protocol/call/pending_invocation.h"
#include "protocol/dubbo/body.h"
#include "protocol/dubbo/outbound_call.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/caller_executor.h"

namespace tandem::dubbo {
namespace {

// Enough for a small request and the envelope around it.
constexpr size_t kExpectedArguments = 320;

class MethodCall final : public PendingInvocation<OutboundCall> {
 public:
  using PendingInvocation::PendingInvocation;

  void Run() noexcept override {
    done_(Conclude(call_.reply_attachments(), [&](ObjectReader* value) {
      if (value != nullptr) return value->ReadMessage(call_.reply());
      if (call_.method().output_type()->field_count() == 0) return absl::OkStatus();
      return absl::InvalidArgumentError("the provider returned null");
    }));
  }
};

// `$echo`, for a thread that waits.
class Probe final : public OutboundCall {
 public:
  Probe(std::shared_ptr<Executor> caller, absl::Duration timeout, absl::Status& result, bool& done)
      : caller_(std::move(caller)), timeout_(timeout), result_(result), done_(done) {
    deadline = After(timeout);
    observed = false;
  }

  std::string_view name() const override { return kEchoMethod; }
  absl::Duration timeout() const override { return timeout_; }
  const std::shared_ptr<Executor>& executor() const override { return caller_; }

  void Run() noexcept override {
    Attachments ignored;
    result_ = Conclude(ignored, [](ObjectReader* value) {
      return value != nullptr ? value->Skip() : absl::OkStatus();
    });
    done_ = true;
  }

 private:
  const std::shared_ptr<Executor> caller_;
  const absl::Duration timeout_;
  absl::Status& result_;
  bool& done_;
};

void Send(Link& link, const Serialization& serialization, PendingCallPtr call) {
  call->info.id = link.NextId();
  FrameHeader{.is_request = true,
              .two_way = !call->one_way,
              .serialization = serialization.id(),
              .id = call->info.id}
      .EndFrame(call->frame);
  link.Call(std::move(call));
}

}  // namespace

absl::StatusOr<std::shared_ptr<DubboInvoker>> DubboInvoker::Create(
    const Url& url, const google::protobuf::ServiceDescriptor& service, std::string application,
    const Serialization& serialization, std::shared_ptr<const Serializations> serializations,
    std::shared_ptr<Client> client) {
  std::shared_ptr<DubboInvoker> self(new DubboInvoker);
  self->key_ = ServiceKey::Of(url, service);
  self->application_ = std::move(application);
  self->serialization_ = &serialization;
  self->serializations_ = std::move(serializations);
  self->client_ = std::move(client);
  for (int i = 0; i < service.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& descriptor = *service.method(i);
    Method& method = self->methods_.emplace_back();
    TANDEM_ASSIGN_OR_RETURN(method.settings, MethodSettings::Read(url, descriptor.name()));
    method.request_class = JavaClassName(*descriptor.input_type());
    std::string type = Cat("L", method.request_class, ";");
    std::ranges::replace(type, '.', '/');
    const std::string name = LowerFirst(descriptor.name());
    RequestHead{.service = self->key_.interface,
                .version = self->key_.version,
                .method = name,
                .parameter_types = type}
        .Write(*serialization.NewWriter(method.head));
    WriteRequestAttachments(*serialization.NewWriter(method.attachments), {}, self->key_,
                            self->application_, method.settings.timeout);
  }
  return self;
}

void DubboInvoker::Invoke(Invocation& invocation, Completion done) {
  auto& call = static_cast<ClientCall&>(invocation);
  const Method& method = methods_[call.method().index()];
  PendingCallPtr pending(new MethodCall(call, std::move(done)));
  pending->one_way = method.settings.one_way;
  Link& link = client_->Pick();
  absl::Status encoded = Encode(method, call, pending->frame);
  const size_t size = pending->frame.size() - FrameHeader::kSize;
  if (encoded.ok() && size > link.settings().payload) {
    encoded = TooLarge("request", size, "consumer", link.settings().payload);
  }
  if (!encoded.ok()) return link.Complete(std::move(pending), std::move(encoded));
  Send(link, *serialization_, std::move(pending));
}

absl::Status DubboInvoker::Encode(const Method& method, const ClientCall& call,
                                  std::string& frame) const {
  frame =
      FrameHeader::BeginFrame(method.head.size() + kExpectedArguments + method.attachments.size());
  frame += method.head;
  const std::unique_ptr<ObjectWriter> writer = serialization_->NewWriter(frame);
  TANDEM_RETURN_IF_ERROR(writer->WriteMessage(call.request(), method.request_class));
  if (call.attachments().empty() && call.timeout() == method.settings.timeout) {
    frame += method.attachments;
  } else {
    WriteRequestAttachments(*writer, call.attachments(), key_, application_, call.timeout());
  }
  return absl::OkStatus();
}

// Always in hessian2, since Java can read the argument of `$echo` in no other.
absl::Status DubboInvoker::Check() const {
  TANDEM_RETURN_IF_ERROR(CheckMayBlock("Refer", "set check=false"));
  Link& link = client_->Pick();
  // Longer than the attempt to connect, so that its error is the one reported.
  const absl::Duration timeout = link.settings().connect_timeout + absl::Seconds(1);
  absl::Status result;
  bool done = false;
  const std::shared_ptr<CallerExecutor> caller = CallerExecutor::OfThisThread();
  PendingCallPtr probe(new Probe(caller, timeout, result, done));
  probe->frame = FrameHeader::BeginFrame(0);
  const std::unique_ptr<ObjectWriter> writer = serializations_->hessian2().NewWriter(probe->frame);
  RequestHead{.service = key_.interface,
              .version = key_.version,
              .method = kEchoMethod,
              .parameter_types = "Ljava/lang/Object;"}
      .Write(*writer);
  writer->WriteString("?");
  WriteRequestAttachments(*writer, {}, key_, application_, timeout);
  Send(link, serializations_->hessian2(), std::move(probe));
  caller->RunUntil(done);
  // A provider that is too busy to answer is there.
  return absl::IsResourceExhausted(result) ? absl::OkStatus() : result;
}

}  // namespace tandem::dubbo
