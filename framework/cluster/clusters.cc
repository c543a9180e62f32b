#include <memory>
#include <utility>

#include "framework/cluster/builtins.h"
#include "framework/cluster/race.h"
#include "framework/cluster/retry_rule.h"
#include "protocol/call/guard.h"
#include "spi/base/status_macros.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

using Call = std::shared_ptr<RoutedCall>;

// Makes one attempt after another for as long as the rule allows, and ends the call with the last.
template <RetryRule (*kRuleOf)(const RoutedCall&)>
void TryAndEnd(RoutedCall& call) {
  const Member* first = kRuleOf(call).First(call);
  if (first == nullptr) return call.End(call.NoProviderError());
  call.SendAndEnd(*first, [](RoutedCall& failed, const absl::Status& outcome) {
    return kRuleOf(failed).Next(failed, outcome, failed);
  });
}

RetryRule WithRetries(const RoutedCall& call) { return {call.method_policy().retries}; }
RetryRule WithoutRetries(const RoutedCall& /*call*/) { return {}; }
RetryRule InOrder(const RoutedCall& /*call*/) { return {.choose = &RoutedCall::ChooseFirst}; }

// The same without retries, but it calls `then(call, outcome)`.
template <class Then>
void SendTo(const Member& member, const Call& call, Then then) {
  call->Send(member, [call, then = std::move(then)](absl::Status outcome) mutable {
    const Member* next = outcome.ok() ? nullptr : RetryRule().Next(*call, outcome, call->call());
    next != nullptr ? SendTo(*next, call, std::move(then)) : then(call, std::move(outcome));
  });
}

template <class Then>
void Try(const Call& call, Then then) {
  call->resent = {};
  if (const Member* first = call->Choose()) return SendTo(*first, call, std::move(then));
  call->call().SetNeverRan(true);
  then(call, call->NoProviderError());
}

Logger& LogOf(const Call& call) { return *call->context().tools().log; }

void Failover(RoutedCall& call) {
  const bool has_backup = call.method_policy().backup_delay > absl::ZeroDuration();
  has_backup ? CallWithBackup(call) : TryAndEnd<WithRetries>(call);
}

void Failsafe(RoutedCall& routed) {
  Try(routed.Handle(), [](const Call& call, absl::Status outcome) {
    if (!IsOutage(outcome, call->call())) return call->End(std::move(outcome));
    LogOf(call).WarnNoisy("failsafe ignores a failed call of ", call->method().full_name(), ": ",
                          outcome.ToString());
    call->call().reply().Clear();
    call->End(absl::OkStatus());
  });
}

// A call whose caller has been told that all is well, and that is sent again now and then.
class Failback : public std::enable_shared_from_this<Failback> {
 public:
  static void Invoke(RoutedCall& routed) {
    Try(routed.Handle(), [](const Call& call, absl::Status outcome) {
      ClientCall& original = call->call();
      if (!IsOutage(outcome, original)) return call->End(std::move(outcome));
      original.reply().Clear();
      std::make_shared<Failback>(call)->OnFailure(outcome, original);
      call->End(absl::OkStatus());
    });
  }

  explicit Failback(Call call)
      : call_(std::move(call)),
        copy_(call_->Detach()),
        timeout_(copy_.timeout()),
        retries_(call_->url().Get("retries", call_->method().name())
                     ? call_->method_policy().retries
                     : kDefaultRetries),
        admitted_(call_->context().failback_tasks()++ < call_->policy().failback_tasks) {
    copy_.SetCancellation({});
  }

  ~Failback() {
    --call_->context().failback_tasks();
    if (failure_.ok()) return;
    LogOf(call_).WarnNoisy("failback gives up a call of ", call_->method().full_name(),
                           admitted_ ? "" : ", as failbacktasks= are waiting already", ": ",
                           failure_.ToString());
  }

 private:
  static constexpr int kDefaultRetries = 3;

  void OnFailure(const absl::Status& outcome, const ClientCall& attempt) {
    failure_ = outcome;
    const bool safe = attempt.never_ran() || call_->method_policy().idempotent;
    if (!IsOutage(outcome, attempt) || !safe || !admitted_ || retries_-- == 0) return;
    call_->MayRunLater();
    call_->context().tools().scheduler->RunAfter(
        call_->policy().failback_period, [self = shared_from_this()] {
          RunGuarded(LogOf(self->call_), self->call_->method(), [&] { self->Retry(); });
        });
  }

  void Retry() {
    copy_.SetTimeout(timeout_, After(timeout_));
    call_->ForgetTried();
    Try(call_, [self = shared_from_this()](const Call&, absl::Status outcome) {
      self->failure_ = outcome;
      if (!outcome.ok()) self->OnFailure(outcome, self->copy_);
    });
  }

  const Call call_;
  ConsumerCall& copy_;
  const absl::Duration timeout_;
  int retries_;
  const bool admitted_;
  absl::Status failure_;
};

}  // namespace

void BuiltinCluster::Invoke(std::shared_ptr<ClusterCall> call) {
  run(static_cast<RoutedCall&>(*call));
}

absl::Status RegisterBuiltinClusters(ExtensionRegistry& registry) {
  constexpr std::pair<std::string_view, void (*)(RoutedCall&)> kClusters[] = {
      {"failover", Failover},           {"failfast", TryAndEnd<WithoutRetries>},
      {"failsafe", Failsafe},           {"failback", Failback::Invoke},
      {"forking", CallForked},          {"broadcast", CallBroadcast},
      {"available", TryAndEnd<InOrder>}};
  for (const auto& [name, invoke] : kClusters) {
    TANDEM_RETURN_IF_ERROR(
        registry.Register<Cluster>(name, std::make_shared<BuiltinCluster>(invoke)));
  }
  return registry.SetDefault<Cluster>(UrlKeyOf("cluster").fallback);
}

}  // namespace tandem
