#include "protocol/inproc/inproc_protocol.h"

#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "protocol/call/call_context.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/call/guard.h"
#include "protocol/call/pending_invocation.h"
#include "protocol/inproc/stream_pipe.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/service/export_table.h"
#include "protocol/service/served_call.h"
#include "protocol/service/table_exporter.h"
#include "remoting/exchange/exchange.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/weak_map.h"
#include "spi/log/protobuf_log.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

// The two sides may have been generated from different versions of a service.
absl::Status Copy(const google::protobuf::Message& from, google::protobuf::Message& to) {
  const ProtobufLogScope log_scope;
  if (from.GetDescriptor() == to.GetDescriptor()) {
    to.CopyFrom(from);
  } else if (!to.ParseFromString(from.SerializePartialAsString())) {
    return absl::InvalidArgumentError(Cat("a ", from.GetTypeName(), " is no ", to.GetTypeName()));
  }
  return absl::OkStatus();
}

// The wire's limit, so that a call which works here works there.
absl::Status CheckCount(const Attachments& attachments, absl::StatusCode code) {
  if (attachments.size() <= Attachments::kMaxEntries) return absl::OkStatus();
  return {code, Cat(attachments.size(), " attachments are more than the limit of ",
                    Attachments::kMaxEntries)};
}

class LocalExchange final : public Exchange {
 public:
  LocalExchange(const Url& url, std::shared_ptr<EventLoop> loop,
                std::shared_ptr<ChannelContext> context)
      : Exchange(Cat("inproc://", url.host()), std::move(loop), std::move(context)) {}

  // False if the call has failed instead.
  bool Await(PendingCallPtr call) {
    Lock lock;
    PendingCall* const added = Add(std::move(call), lock);
    if (added != nullptr) added->never_ran = false;
    return added != nullptr;
  }
};

// The consumer's half of a call.
class LocalCall final : public PendingInvocation<PendingCall> {
 public:
  using PendingInvocation::PendingInvocation;

  void Run() noexcept override {
    if (served_stream != nullptr) served_stream->Abort(absl::CancelledError("the caller has gone"));
    link_.reset();
    if (absl::IsCancelled(*outcome) && cancellation.stop_requested()) served_.request_stop();
    End(*std::move(outcome));
  }
  ClientCall& call() const { return call_; }

  // Not the caller's own, which would cancel what the handler has begun even after its reply.
  std::stop_token TokenForProvider() {
    if (!cancellation.stop_possible()) return {};
    link_.emplace(cancellation, served_ = std::stop_source());
    return served_.get_token();
  }

  std::shared_ptr<CallStream> served_stream;

 private:
  std::stop_source served_{std::nostopstate};
  std::optional<internal::StopForwarder> link_;
};

// The provider's half, which may outlive the other.
class LocalRequest final : public ServedCall {
 public:
  LocalRequest(std::shared_ptr<LocalExchange> exchange, const PendingCall& pending, Target target,
               std::string application, Gate::Pass running)
      : ServedCall(pending.started, pending.info.id, 0),
        running_(std::move(running)),
        exchange_(std::move(exchange)),
        application_(std::move(application)) {
    target_ = std::move(target);
    peer_ = "inproc";
    peer_application_ = application_;
  }

  absl::Status CopyFrom(LocalCall& pending, bool one_way) {
    const ClientCall& call = pending.call();
    TANDEM_RETURN_IF_ERROR(CheckCount(call.attachments(), absl::StatusCode::kInvalidArgument));
    attachments() = call.attachments();
    if (!one_way) {
      deadline_ = call.deadline();
      cancellation_ = pending.TokenForProvider();
    }
    TANDEM_ASSIGN_OR_RETURN(const auto* request,
                            internal::OutgoingMessage::RequestOf(call).Message());
    return Copy(*request, Prepare(/*request_bytes=*/0));
  }

  // In place of running it.
  void Abandon() {
    if (pipe_ != nullptr) pipe_->Close([] {});
  }

  absl::Status OpenStream(LocalCall& pending) {
    pending.served_stream = messages_ = std::make_shared<CallStream>();
    stream_ = messages_;
    cancellation_ = messages_->cancellation();
    TANDEM_ASSIGN_OR_RETURN(
        pipe_, StreamPipe::Open({std::static_pointer_cast<CallStream>(pending.call().stream())},
                                {messages_, executor()}, *exchange_));
    return absl::OkStatus();
  }

 private:
  absl::Status Parse() override { return absl::OkStatus(); }  // CopyFrom() has done it.

  absl::StatusCode Answer(const absl::Status& status) override {
    status_ = CheckCount(reply_attachments(), absl::StatusCode::kInternal);
    status_.Update(status);
    if (messages_ != nullptr) {
      if (status_.ok() && !method().server_streaming()) messages_->Write(reply());
      status_ = messages_->End(status_);
    }
    return status_.code();
  }

  void AnswerRefusal(Refusal /*reason*/, const absl::Status& why) override {
    status_ = why;
    refused_ = true;
  }

  void Publish() override {
    FoldReplyHeaders();
    const google::protobuf::Message* const message = pipe_ == nullptr ? reply_ : nullptr;
    auto end = [exchange = exchange_, id = info.id, status = std::move(status_), refused = refused_,
                attachments = std::move(reply_attachments()), message]() mutable {
      PendingCallPtr pending = exchange->Take(id, nullptr);
      if (pending == nullptr) return;
      pending->never_ran = refused;
      ClientCall& call = static_cast<LocalCall&>(*pending).call();
      call.reply_attachments() = std::move(attachments);
      if (status.ok() && message != nullptr) status = Copy(*message, call.reply());
      exchange->Complete(std::move(pending), std::move(status));
    };
    pipe_ != nullptr ? pipe_->Close(std::move(end)) : end();
  }

  const Gate::Pass running_;
  const std::shared_ptr<LocalExchange> exchange_;
  const std::string application_;
  std::shared_ptr<CallStream> messages_;  // these two are null for a unary call
  std::shared_ptr<StreamPipe> pipe_;
  absl::Status status_;
  bool refused_ = false;
};

class InprocInvoker final : public NonThrowingInvoker {
 public:
  InprocInvoker(ServiceKey key, std::vector<MethodSettings> methods, std::string application,
                std::shared_ptr<const ExportTable> exports, std::shared_ptr<LocalExchange> exchange,
                std::shared_ptr<const SharedPass> running)
      : key_(std::move(key)),
        methods_(std::move(methods)),
        application_(std::move(application)),
        exports_(std::move(exports)),
        exchange_(std::move(exchange)),
        running_(std::move(running)) {
    exchange_->Open();
  }
  ~InprocInvoker() override { exchange_->Close(); }

  absl::Status Check() const { return Choose(exports_->Find(key_.interface).get()).status(); }

  void Invoke(Invocation& invocation, Completion done) override {
    auto& call = static_cast<ClientCall&>(invocation);
    PendingCallPtr pending(new LocalCall(call, std::move(done)));
    const absl::Status delivered = Deliver(call, pending);
    if (!delivered.ok()) exchange_->Complete(std::move(pending), delivered);
  }

 private:
  absl::StatusOr<const Endpoint*> Choose(const ServiceVariants* variants) const {
    return ChooseEndpoint(variants, {key_.interface, key_.version, key_.group, key_.path});
  }

  // Takes `pending` unless it returns an error.
  absl::Status Deliver(const ClientCall& call, PendingCallPtr& pending) {
    const std::shared_ptr<const ServiceVariants> variants = exports_->Find(key_.interface);
    TANDEM_ASSIGN_OR_RETURN(const Endpoint* endpoint, Choose(variants.get()));
    const Route* route = endpoint->FindRoute(call.method().name());
    if (route == nullptr) return endpoint->NoRoute(call.method().name());
    if (route->method->client_streaming() != call.method().client_streaming() ||
        route->method->server_streaming() != call.method().server_streaming()) {
      return absl::UnimplementedError(
          Cat("the two sides disagree on what streams in ", call.method().full_name()));
    }
    if (route->streams() && route->executor == nullptr) {
      return absl::UnimplementedError(
          Cat(call.method().full_name(), " streams, which on inproc:// needs a pool; under ",
              "dispatcher=direct its handler would hold the caller's thread"));
    }
    const bool one_way = methods_[call.method().index()].one_way;
    const uint64_t id = pending->info.id = exchange_->NextId();
    auto request = std::make_unique<LocalRequest>(
        exchange_, *pending, Target{variants, endpoint, route}, application_, running_->Enter());
    auto& local = static_cast<LocalCall&>(*pending);
    TANDEM_RETURN_IF_ERROR(request->CopyFrom(local, one_way));
    if (route->streams()) TANDEM_RETURN_IF_ERROR(request->OpenStream(local));
    if (!exchange_->Await(std::move(pending))) {
      request->Abandon();
      return absl::OkStatus();
    }
    if (one_way) exchange_->End(id, absl::OkStatus());
    // With no I/O thread to stay on, `dispatcher=direct` runs the handler on the caller's.
    Task task(std::move(request));
    route->executor ? SubmitOne(*route->executor, std::move(task)) : task.Run();
    return absl::OkStatus();
  }

  const ServiceKey key_;
  const std::vector<MethodSettings> methods_;
  const std::string application_;
  const std::shared_ptr<const ExportTable> exports_;
  const std::shared_ptr<LocalExchange> exchange_;
  const std::shared_ptr<const SharedPass> running_;
};

class InprocProtocol final : public Protocol {
 public:
  InprocProtocol(Transporter& transporter, std::string application)
      : transporter_(transporter), application_(std::move(application)) {}

  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url,
                                                   std::shared_ptr<Service> service) override {
    TANDEM_ASSIGN_OR_RETURN(const ChannelSettings settings,
                            ChannelSettings::Read(url, Side::kProvider, transporter_.extensions()));
    auto exporter = std::make_unique<TableExporter>(url, TableAt(url), settings.plan, transporter_);
    TANDEM_RETURN_IF_ERROR(exporter->Serve(url, std::move(service)));
    return exporter;
  }

  absl::StatusOr<std::shared_ptr<Invoker>> Refer(
      const Url& url, const google::protobuf::ServiceDescriptor& service) override {
    TANDEM_ASSIGN_OR_RETURN(const Startup startup, ReadStartup(url));
    std::vector<MethodSettings> methods(service.method_count());
    for (int i = 0; i < service.method_count(); ++i) {
      TANDEM_ASSIGN_OR_RETURN(methods[i], MethodSettings::Read(url, *service.method(i)));
    }
    TANDEM_ASSIGN_OR_RETURN(auto context, transporter_.NewClientContext(url, 0));
    TANDEM_ASSIGN_OR_RETURN(auto loop, transporter_.NextLoop(context->settings()));
    auto invoker = std::make_shared<InprocInvoker>(
        ServiceKey::Of(url, service), std::move(methods), application_, TableAt(url),
        std::make_shared<LocalExchange>(url, std::move(loop), std::move(context)),
        transporter_.local_calls());
    if (startup == Startup::kCheck) TANDEM_RETURN_IF_ERROR(ExplainCheck(invoker->Check()));
    return invoker;
  }

 private:
  std::shared_ptr<ExportTable> TableAt(const Url& url) {
    const std::lock_guard lock(mu_);
    std::shared_ptr<ExportTable> table = tables_.Find(url.Address());
    if (table == nullptr) tables_.Set(url.Address(), table = std::make_shared<ExportTable>());
    return table;
  }

  Transporter& transporter_;
  const std::string application_;

  std::mutex mu_;
  WeakMap<std::string, ExportTable> tables_;  // guarded by mu_
};

}  // namespace

std::shared_ptr<Protocol> MakeInprocProtocol(Transporter& transporter, std::string application) {
  return std::make_shared<InprocProtocol>(transporter, std::move(application));
}

}  // namespace tandem
