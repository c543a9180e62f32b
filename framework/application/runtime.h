#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/admin/admin.h"
#include "framework/admin/metric_store.h"
#include "framework/application/config_center.h"
#include "framework/application/settings_lock.h"
#include "framework/application/setup.h"
#include "framework/consumer/references.h"
#include "framework/monitor/monitor.h"
#include "framework/provider/exports.h"
#include "framework/trace/otlp_exporter.h"
#include "protocol/service/ports.h"
#include "spi/base/fork.h"
#include "spi/base/thread_shortage.h"
#include "spi/pool/builtin_pools.h"

namespace tandem {

// What an Application is made of.
// Owner: the Application, and its own threads until the end of the stop, which every owner must
// begin. A stop that a handler began may outlast the Application. Threads: any.
class Runtime final : public Controls, public std::enable_shared_from_this<Runtime> {
 public:
  static std::shared_ptr<Runtime> Create(ApplicationOptions options);

  // The id of the export, and its URL.
  absl::StatusOr<std::pair<uint64_t, Url>> Export(const std::shared_ptr<Provider>& provider,
                                                  std::string_view url);
  void Unexport(uint64_t id);
  absl::StatusOr<std::shared_ptr<Reference>> Refer(
      const google::protobuf::ServiceDescriptor& service, std::string_view url);
  absl::StatusOr<std::shared_ptr<ManagedExecutor>> MakePool(std::string_view name,
                                                            std::string_view settings);

  Report Describe() override;
  Charts DrawHistory(std::chrono::seconds length) override { return monitor_->Draw(length); }
  std::vector<NotableCalls> Notable() override { return transporter_.meters().Notable(); }
  bool ready() override { return registrar_.online() && phase_ == Phase::kRunning; }
  absl::Status SetPool(std::string_view name, std::string_view settings) override;
  absl::Status Online() override;
  absl::Status Offline() override;
  absl::Status Refresh() override;
  // Refreshes on another thread, and only logs the outcome.
  void BeginRefresh();

  // Begins the stop on another thread, unless it has begun.
  void BeginStop();
  // Waits for a stop to begin and end.
  absl::Status AwaitStop();

  // Why the application is of no use, if it is not: its configuration, or an extension.
  const absl::Status& started() const { return started_; }
  // Empty while there is no admin port.
  std::string admin_address();
  ExtensionRegistry& extensions() { return extensions_; }
  const std::shared_ptr<MetricStore>& metrics() const { return metrics_; }
  Sessions& sessions() { return sessions_; }
  Logger& log() const { return *log_; }
  bool inherited() const { return process_.inherited(); }
  // Waits for the threads that consumers which outlived the stop have caused since.
  void JoinLateThreads() const;

 private:
  enum class Phase : uint8_t {
    kRunning,
    kStopping,  // its handlers may still make consumers
    kDrained,
  };

  // The exports that one rule concerns hear of it one after another, and should change as one.
  static constexpr absl::Duration kRuleSettling = absl::Milliseconds(20);

  explicit Runtime(Setup setup);

  absl::StatusOr<internal::Stub> ReferForStore(const google::protobuf::ServiceDescriptor& service,
                                               std::string_view url);
  absl::Status RegisterExtensions();
  absl::Status ReadConfigCenter();
  absl::Status StartTracing();
  absl::Status StartAdminPort();
  absl::Status OpenAdminPort();
  void RetryAdminPort();
  void CloseAdminPort();
  absl::Status CheckUsable(Phase latest) const;
  absl::Status ApplyConfig(std::vector<std::string>& notes);
  void BeginApplyingRules();
  Gauges ReadGauges();
  void WarnOfLiveChanges(std::string_view consequence);
  // Passes `outcome` on. If the registry has not confirmed, it goes on asking.
  absl::Status Confirmed(absl::Status outcome);
  bool StartStopper();
  void StandBy();
  void Stop();
  void ServeUntilConsumersLeave();
  absl::Status Drain(Deadline& deadline);

  Setup setup_;  // changed only by Create()
  const ApplicationOptions& options_ = setup_.options;
  const absl::Time start_time_;
  const ProcessMark process_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<MetricStore> metrics_ = std::make_shared<MetricStore>(log_);
  const ThreadSet threads_;
  const ThreadSet stopper_;  // the standby thread and the stop's, which outlast the others
  ThreadShortageWatch shortage_;
  const std::shared_ptr<BuiltinPools> pools_;
  ExtensionRegistry extensions_;
  Transporter transporter_;
  Ports ports_;
  Servants servants_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<LogFiles> access_logs_;
  const std::shared_ptr<Monitor> monitor_;
  const std::shared_ptr<Ejections> ejections_;
  std::shared_ptr<const Tracer> tracer_;  // set by Create(), unless nobody wants spans
  const std::shared_ptr<discovery::LocalMetadata> local_metadata_;
  const std::shared_ptr<Registry> stores_;
  Sessions sessions_;
  ConfigCenter config_center_;
  Registrar registrar_;
  MetadataService metadata_service_;
  Exports exports_;
  References references_;

  // Set by Create().
  absl::Status started_;
  bool has_standby_ = false;
  std::shared_ptr<OtlpExporter> span_exporter_;  // shared with calls; null unless asked for

  std::mutex admin_mu_;  // guards these two
  std::unique_ptr<Admin> admin_;
  std::string admin_address_;

  std::atomic<Phase> phase_{Phase::kRunning};
  std::atomic<bool> confirming_{false};
  std::atomic<bool> stop_lacks_thread_{false};

  SettingsLock settings_lock_;
  Config config_;  // guarded by settings_lock_

  std::mutex mu_;  // guards the rest
  std::vector<std::string> notes_;
  std::string refresh_failure_;
  std::condition_variable stopped_;
  std::optional<absl::Status> stop_outcome_;
};

}  // namespace tandem
