#include "framework/provider/servant.h"

#include <utility>

#include "framework/cluster/load_report.h"
#include "protocol/call/affinity.h"
#include "protocol/call/guard.h"
#include "protocol/call/thread_context.h"
#include "spi/base/exception.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

using internal::HandlerAffinity;

// A handler that has suspended has an affinity. Without one, `first` is therefore still there.
internal::Detached RunHandler(Coroutine<absl::Status> handler, Completion done,
                              HandlerAffinity::FirstStretch& first) {
  std::shared_ptr<HandlerAffinity> affinity;
  first.KeepIn(&affinity);
  co_await internal::Runner<absl::Status>(handler);
  affinity != nullptr ? affinity->End() : first.KeepIn(nullptr);
  done(internal::OutcomeOf(std::move(handler)));
}

}  // namespace

Provider::BlockingScope::BlockingScope(const ServerCall& call)
    : outer_(std::exchange(blocking_call, &call)) {}

Provider::BlockingScope::~BlockingScope() { blocking_call = outer_; }

void Provider::TandemSpawn(ServerCall& call, Coroutine<absl::Status> handler, Completion done) {
  Inbox* const inbox = Inbox::Current();
  const ServerCall::Seat seat = call.seat();
  if (inbox == nullptr && seat.pool == nullptr) return Spawn(std::move(handler), std::move(done));
  const auto make = [&] {
    return std::make_shared<HandlerAffinity>(inbox != nullptr ? inbox->Pin() : *seat.pool,
                                             call.attachments(), seat.thread);
  };
  HandlerAffinity::FirstStretch first(make);
  RunHandler(std::move(handler), std::move(done), first);
}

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
    return servant_->Start(std::move(pool));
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

std::shared_ptr<FilteredService> Servant::Behind(FilteredService::Parts parts) {
  return std::make_shared<ExportedService>(shared_from_this(), std::move(parts));
}

absl::StatusOr<std::shared_ptr<Executor>> Servant::Start(std::shared_ptr<Executor> pool) {
  if (pool == nullptr) pool = spare_;
  bool first = false;
  std::call_once(start_once_, [&] {
    first = true;
    Task start = MakeTask([self = shared_from_this()] { self->RunOnStart(); });
    if (!inbox_capacity_) return start.Run();
    inbox_ = std::make_shared<Inbox>(std::string(provider_->TandemService().full_name()),
                                     *inbox_capacity_, pool, weak_from_this(), log_);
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

void Servant::Invoke(Invocation& call, Completion done) {
  // A filter may have moved the call to another thread.
  if (inbox_ != nullptr && Inbox::Current() != inbox_.get()) {
    return SubmitOne(*inbox_,
                     MakeTask([self = shared_from_this(), &call, done = std::move(done)]() mutable {
                       self->Invoke(call, std::move(done));
                     }));
  }
  if (!started_.ok()) return done(started_);
  if (static_cast<ServerCall&>(call).unparsed_) {
    return done(absl::PermissionDeniedError("the token must come from the caller"));
  }
  ReportLoad(call);
  const TraceScope scope(call.attachments());
  RunGuarded(*log_, call.method(),
             [&] { provider_->TandemInvoke(static_cast<ServerCall&>(call), std::move(done)); });
}

}  // namespace tandem
