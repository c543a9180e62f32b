#include "framework/provider/servant.h"

#include <functional>
#include <utility>
#include <vector>

#include "framework/cluster/load_report.h"
#include "framework/provider/batcher.h"
#include "protocol/call/affinity.h"
#include "protocol/call/call_context.h"
#include "protocol/call/guard.h"
#include "spi/base/exception.h"
#include "spi/base/status_macros.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

using internal::HandlerAffinity;

// A handler that has suspended has an affinity. Without one, `start` is therefore still there.
internal::Detached RunCoroutine(Coroutine<absl::Status> handler, Completion done,
                                HandlerAffinity::StartScope& start) {
  std::shared_ptr<HandlerAffinity> affinity;
  start.KeepIn(&affinity);
  co_await internal::Runner<absl::Status>(handler);
  affinity != nullptr ? affinity->End() : start.KeepIn(nullptr);
  done(internal::OutcomeOf(std::move(handler)));
}

}  // namespace

void Provider::TandemSpawn(ServerCall& call, Coroutine<absl::Status> handler, Completion done) {
  Inbox* const inbox = Inbox::Current();
  const ServerCall::Placement place = call.placement();
  if (inbox == nullptr && place.pool == nullptr) {
    internal::RunAndReport(std::move(handler), std::move(done));
    return;
  }
  const auto make = [&] {
    return std::make_shared<HandlerAffinity>(inbox != nullptr ? inbox->Pin() : *place.pool,
                                             place.thread);
  };
  HandlerAffinity::StartScope start(make);
  RunCoroutine(std::move(handler), std::move(done), start);
}

class Servant::ExportInvoker final : public Invoker {
 public:
  ExportInvoker(std::shared_ptr<Servant> servant, std::vector<std::shared_ptr<Batcher>> batchers)
      : servant_(std::move(servant)), batchers_(std::move(batchers)) {}

  void Invoke(Invocation& call, Completion done) override {
    servant_->Invoke(static_cast<ServerCall&>(call), std::move(done),
                     batchers_.empty() ? nullptr : batchers_[call.method().index()].get());
  }

 private:
  const std::shared_ptr<Servant> servant_;
  const std::vector<std::shared_ptr<Batcher>> batchers_;  // by method index, if there are any
};

class Servant::ExportedService final : public FilteredService {
 public:
  ExportedService(std::shared_ptr<Servant> servant, Parts parts)
      : FilteredService(std::move(parts)), servant_(std::move(servant)) {}
  ~ExportedService() override {
    if (started_ && servant_->inbox_ != nullptr) servant_->inbox_->RemoveExport();
  }

  const google::protobuf::ServiceDescriptor& descriptor() const override {
    return servant_->descriptor();
  }
  absl::StatusOr<std::shared_ptr<Executor>> Start(std::shared_ptr<Executor> pool) override {
    started_ = true;
    return servant_->Start(std::move(pool), parts().transporter.executors());
  }

 private:
  const std::shared_ptr<Servant> servant_;
  bool started_ = false;
};

Servant::Servant(std::shared_ptr<Provider> provider, std::optional<int> inbox_capacity,
                 std::shared_ptr<Executor> spare, std::shared_ptr<Logger> log,
                 Gate::Pass until_stopped, Gate stopping)
    : provider_(std::move(provider)),
      inbox_capacity_(inbox_capacity),
      spare_(std::move(spare)),
      log_(std::move(log)),
      until_stopped_(std::move(until_stopped)),
      stopping_(std::move(stopping)) {}

Servant::~Servant() {
  Task stop = MakeTask([provider = std::move(provider_), started = started_.ok(), log = log_,
                        stopping = stopping_.Enter(), pass = std::move(until_stopped_)]() mutable {
    try {
      if (started) provider->OnStop();
    } catch (...) {
      log->Log(LogLevel::kError, "OnStop() threw: ", DescribeCurrentException());
    }
    provider.reset();
  });
  SubmitOne(inbox_ != nullptr ? *inbox_ : *spare_, std::move(stop));
}

absl::StatusOr<std::shared_ptr<Invoker>> Servant::InvokerFor(const Url& url) {
  std::vector<std::shared_ptr<Batcher>> batchers(
      provider_->TandemBatches() ? descriptor().method_count() : 0);
  for (size_t i = 0; i < batchers.size(); ++i) {
    const google::protobuf::MethodDescriptor& method = *descriptor().method(static_cast<int>(i));
    if (method.client_streaming() || method.server_streaming()) continue;
    TANDEM_ASSIGN_OR_RETURN(const Batcher::Settings settings, Batcher::Settings::Read(url, method));
    batchers[i] = std::make_shared<Batcher>(
        settings, std::bind_front(&Servant::RunBatch, shared_from_this()));
  }
  return std::make_shared<ExportInvoker>(shared_from_this(), std::move(batchers));
}

std::shared_ptr<FilteredService> Servant::ServiceOf(FilteredService::Parts parts) {
  return std::make_shared<ExportedService>(shared_from_this(), std::move(parts));
}

absl::StatusOr<std::shared_ptr<Executor>> Servant::Start(std::shared_ptr<Executor> pool,
                                                         ExecutorRepository& executors) {
  if (pool == nullptr) pool = spare_;
  bool first = false;
  std::call_once(start_once_, [&] {
    first = true;
    Task start = MakeTask([self = shared_from_this()] { self->RunOnStart(); });
    if (!inbox_capacity_) return start.Run();
    inbox_ = executors.MakeInbox(StdView(descriptor().full_name()), *inbox_capacity_, pool,
                                 weak_from_this());
    inbox_->AddExport();
    SubmitOne(*inbox_, std::move(start));
  });
  if (inbox_ != nullptr) {
    if (!first) inbox_->AddExport();
    return inbox_;
  }
  if (!started_.ok()) return started_;
  return pool;
}

void Servant::RunOnStart() {
  try {
    provider_->OnStart();
    started_ = absl::OkStatus();
  } catch (...) {
    started_ =
        absl::FailedPreconditionError(Cat("OnStart() of ", provider_->TandemService().full_name(),
                                          " threw: ", DescribeCurrentException()));
    log_->Log(LogLevel::kError, started_.message());
  }
}

void Servant::Invoke(ServerCall& call, Completion done, Batcher* batcher) {
  // A filter may have moved the call to another thread.
  if (inbox_ != nullptr && Inbox::Current() != inbox_.get()) {
    return SubmitOne(
        *inbox_, MakeTask([self = shared_from_this(), &call, done = std::move(done),
                           batcher]() mutable { self->Invoke(call, std::move(done), batcher); }));
  }
  if (!started_.ok()) return done(started_);
  if (call.unparsed_)
    return done(absl::PermissionDeniedError("the token must come from the caller"));
  ReportLoad(call);
  if (batcher == nullptr) return RunHandler(call, std::move(done));
  const std::shared_ptr<Executor>* const pool = call.placement().pool;
  batcher->Add(call, std::move(done),
               inbox_ != nullptr ? inbox_
               : pool != nullptr ? *pool
                                 : spare_);
}

void Servant::RunHandler(ServerCall& call, Completion done) {
  const auto run = [&](Completion& answer) {
    RunGuarded(*log_, call.method(), [&] { provider_->TandemInvoke(call, std::move(answer)); });
  };
  if (call.Retain()) [[likely]] {
    {
      const internal::ContextScope scope(call);
      run(done);
    }
    return call.Release();
  }
  // A user's protocol has made the call, which may be gone as soon as it is answered.
  internal::CallContext context = internal::CallContext::Of(call);
  context.scope = std::make_shared<internal::CancelScope>(call.deadline(), call.cancellation());
  Completion close_scope = [scope = context.scope,
                            done = std::move(done)](absl::Status outcome) mutable {
    scope->Close();
    done(std::move(outcome));
  };
  const internal::ContextScope scope(std::move(context));
  run(close_scope);
}

void Servant::RunBatch(std::span<internal::BatchedCall> calls) {
  absl::Status outcome;
  RunGuarded(*log_, calls.front().call->method(), [&] {
    try {
      outcome = provider_->TandemInvokeBatch(calls);
    } catch (...) {
      outcome = internal::CurrentExceptionStatus();
      throw;
    }
  });
  for (internal::BatchedCall& each : calls) each.status.Update(outcome);
}

}  // namespace tandem
