#include "tandem/application.h"

#include <csignal>
#include <latch>
#include <new>
#include <optional>
#include <utility>

#include "framework/application/runtime.h"
#include "remoting/loop/handles.h"
#include "spi/base/status_macros.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

// A stop waits for handlers, callbacks and the log sink, so they cannot wait for it.
bool MayAwaitStop() { return !InsideTask() && !Logger::InsideSink(); }

// Begins the stop on SIGINT or SIGTERM, and a refresh on SIGHUP, for as long as its loop runs.
class Signals final : public EventLoop::HandleOwner {
 public:
  Signals(EventLoop& loop, Runtime& runtime)
      : interrupt_(std::in_place, loop, SIGINT, [&runtime] { runtime.BeginStop(); }),
        terminate_(std::in_place, loop, SIGTERM, [&runtime] { runtime.BeginStop(); }),
        hang_up_(std::in_place, loop, SIGHUP, [&runtime] { runtime.BeginRefresh(); }) {}

  void CloseHandles() override {
    interrupt_.reset();
    terminate_.reset();
    hang_up_.reset();
  }

 private:
  std::optional<SignalWatch> interrupt_;
  std::optional<SignalWatch> terminate_;
  std::optional<SignalWatch> hang_up_;
};

}  // namespace

void Exported::Unexport() const {
  if (const std::shared_ptr<Runtime> runtime = runtime_.lock()) runtime->Unexport(id_);
}

Application::Application(std::string_view name)
    : Application(ApplicationOptions{.name = std::string(name)}) {}

Application::Application(ApplicationOptions options)
    : runtime_(Runtime::Create(std::move(options))) {}

Application::~Application() {
  if (runtime_->inherited()) {
    // Its sockets are the parent's too, and its threads are not here to be joined.
    new (std::nothrow) std::shared_ptr(std::move(runtime_));
    return;
  }
  if (Shutdown().ok() && MayAwaitStop()) runtime_->JoinLateThreads();
}

ExtensionRegistry& Application::extensions() { return runtime_->extensions(); }

absl::StatusOr<Exported> Application::Export(const std::shared_ptr<Provider>& provider,
                                             std::string_view url) {
  TANDEM_ASSIGN_OR_RETURN(auto made, runtime_->Export(provider, url));
  return Exported(std::move(made.second), runtime_, made.first);
}

absl::StatusOr<internal::Stub> Application::MakeStub(
    const google::protobuf::ServiceDescriptor& service, std::string_view url) {
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Reference> reference, runtime_->Refer(service, url));
  return internal::Stub(std::move(reference));
}

absl::Status Application::Online() { return runtime_->Online(); }

absl::Status Application::Offline() { return runtime_->Offline(); }

absl::Status Application::Refresh() { return runtime_->Refresh(); }

absl::StatusOr<Pool> Application::MakePool(std::string_view name, std::string_view settings) {
  TANDEM_ASSIGN_OR_RETURN(auto executor, runtime_->MakePool(name, settings));
  return Pool(std::move(executor));
}

absl::Status Application::SetPool(std::string_view name, std::string_view settings) {
  return runtime_->SetPool(name, settings);
}

MetricRegistry Application::metrics() const { return MetricRegistry(runtime_->metrics()); }

std::string Application::admin_address() const { return runtime_->admin_address(); }

absl::Status Application::Run() {
  if (runtime_->inherited()) return InheritedAcrossFork();
  TANDEM_RETURN_IF_ERROR(runtime_->started());
  if (!MayAwaitStop()) {
    return absl::FailedPreconditionError(
        "Run() inside a handler or a callback would wait for itself");
  }
  const std::shared_ptr<Runtime> runtime = runtime_;
  const ThreadSet thread;
  TANDEM_ASSIGN_OR_RETURN(const auto loop, EventLoop::Start(thread, "signals", 1));
  std::latch watching(1);
  loop->Post([&] {
    loop->Adopt(std::make_shared<Signals>(*loop, *runtime));
    watching.count_down();
  });
  watching.wait();  // once registered, the process must not die of a signal
  if (const absl::Status online = runtime->Online();
      !online.ok() && !absl::IsFailedPrecondition(online)) {
    runtime->log().Log(LogLevel::kWarning, "not registered yet: ", online.message());
  }
  absl::Status outcome = runtime->AwaitStop();
  loop->Stop();
  thread.Join(kNever);
  return outcome;
}

absl::Status Application::Shutdown() {
  // Once the stop has begun, another thread may destroy this object.
  const std::shared_ptr<Runtime> runtime = runtime_;
  if (runtime->inherited()) return InheritedAcrossFork();
  runtime->BeginStop();
  return MayAwaitStop() ? runtime->AwaitStop() : absl::OkStatus();
}

}  // namespace tandem
