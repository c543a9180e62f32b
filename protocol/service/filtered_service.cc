#include "protocol/service/filtered_service.h"

#include <array>

#include "protocol/call/consumer_rules.h"
#include "protocol/call/guard.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/message/parse.h"
#include "protocol/service/served_call.h"
#include "protocol/service/table_exporter.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

using ReplyCallback = absl::AnyInvocable<void(ServiceHost::Reply)>;

class HostedCall final : public ServedCall {
 public:
  HostedCall(Target target, ServiceHost::Request request, ReplyCallback done, Gate::Pass running)
      : ServedCall(tandem::Clock::now(), /*id=*/0, request.body.size()),
        running_(std::move(running)),
        given_(std::move(request)),
        done_(std::move(done)) {
    target_ = std::move(target);
    attachments() = std::move(given_.attachments);
    peer_ = given_.peer;
    deadline_ = After(given_.timeout, arrival_);
  }

 private:
  absl::Status Parse() override {
    google::protobuf::Message& message = Prepare(given_.body.size());
    if (!Authenticate()) return absl::OkStatus();
    return CatchAsStatus(
        [&] { return ParseMessage(std::array{std::string_view(given_.body)}, message); });
  }

  absl::StatusCode Answer(const absl::Status& status) override {
    FoldReplyHeaders();
    answer_ = {status, {}, std::move(reply_attachments()), !began() || unparsed_};
    if (!status.ok()) return status.code();
    const internal::OutgoingMessage message(reply());
    if (const absl::StatusOr<size_t> size = message.Measure(); size.ok()) {
      answer_.body.resize(*size);
      message.WriteTo(answer_.body.data());
    } else {
      answer_.status = absl::InternalError(size.status().message());
    }
    return answer_.status.code();
  }

  void AnswerRefusal(Refusal /*reason*/, const absl::Status& why) override { Answer(why); }

  void Publish() override {
    try {
      done_(std::move(answer_));
    } catch (...) {
      // As with a Completion, there is nobody left to tell.
    }
  }

  const Gate::Pass running_;
  ServiceHost::Request given_;
  ReplyCallback done_;
  ServiceHost::Reply answer_;
};

// Serves one service from a table of its own. Call() borrows nothing, so a protocol may keep this
// longer than the application lives.
class TableHost final : public ServiceHost, public TableExporter {
 public:
  TableHost(const Url& url, std::string path, const std::shared_ptr<ExportTable>& table,
            const DispatchPlan& plan, Transporter& transporter)
      : TableExporter(url, table, plan, transporter),
        path_(std::move(path)),
        exports_(table),
        running_(transporter.local_calls()) {}

  void Call(Request request, ReplyCallback done) override {
    const auto refuse = [&](absl::Status why) {
      done({.status = std::move(why), .never_ran = true});
    };
    Gate::Pass running = running_->Enter();
    std::shared_ptr<const ServiceVariants> variants = exports_->Find(path_);
    if (running == nullptr || variants == nullptr) {
      return refuse(absl::UnavailableError(Cat(path_, " is no longer served here")));
    }
    const Endpoint* const endpoint = variants->front().get();
    const Route* const route = endpoint->FindRoute(request.method);
    if (route == nullptr) return refuse(endpoint->NoRoute(request.method));
    if (route->streams()) return refuse(NeedsTriple(*route->method));
    Task task(std::make_unique<HostedCall>(Target{variants, endpoint, route}, std::move(request),
                                           std::move(done), std::move(running)));
    route->executor ? SubmitOne(*route->executor, std::move(task)) : task.Run();
  }

 private:
  const std::string path_;
  const std::shared_ptr<const ExportTable> exports_;
  const std::shared_ptr<const SharedPass> running_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<ServiceHost>> FilteredService::Host(const Url& url) {
  if (!host_.expired()) return absl::FailedPreconditionError("the service has a host already");
  TANDEM_ASSIGN_OR_RETURN(
      const ChannelSettings settings,
      ChannelSettings::Read(url, Side::kProvider, parts_.transporter.extensions()));
  auto made = std::make_shared<TableHost>(url, ServiceKey::Of(url, descriptor()).path,
                                          std::make_shared<ExportTable>(), settings.plan,
                                          parts_.transporter);
  TANDEM_RETURN_IF_ERROR(made->Serve(url, shared_from_this()));
  host_ = made;
  return made;
}

void FilteredService::Invoke(Invocation& call, Completion done) {
  const CallObserver& observer = parts_.observers.at(call.method().index());
  if (observer.tracer == nullptr && observer.lines == nullptr) {
    return parts_.chain->Invoke(call, std::move(done));
  }
  CallObserver::State state;
  const Deadline now = Clock::now();
  observer.BeginServing(call, state, now, now, /*bytes=*/0);
  parts_.chain->Invoke(call, [self = shared_from_this(), &observer, &call, state,
                              done = std::move(done)](absl::Status status) mutable {
    observer.End(call, state, status, Clock::now());
    done(std::move(status));
  });
}

}  // namespace tandem
