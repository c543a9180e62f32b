#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/cluster/scheduler.h"
#include "framework/consumer/reference.h"
#include "framework/provider/servants.h"
#include "framework/registry/registrar.h"
#include "framework/registry/sessions.h"
#include "protocol/service/ports.h"
#include "remoting/transporter.h"
#include "spi/base/fork.h"
#include "spi/base/weak_map.h"
#include "spi/pool/builtin_pools.h"
#include "tandem/application.h"

namespace tandem {

// What an Application is made of.
// Owner: the Application, and a stop that a handler began, which may outlast it. Threads: any.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  explicit Runtime(ApplicationOptions options);

  // The id of the export, and its URL.
  absl::StatusOr<std::pair<uint64_t, Url>> Export(const std::shared_ptr<Provider>& provider,
                                                  std::string_view url_text);
  void Unexport(uint64_t id);
  absl::StatusOr<std::shared_ptr<Reference>> Refer(
      const google::protobuf::ServiceDescriptor& service, std::string_view url_text);

  absl::Status Online();
  absl::Status Offline();

  // Begins the stop on a thread of its own, unless it has begun.
  void BeginStop();
  // Waits for a stop to begin and end.
  absl::Status AwaitStop();

  ExtensionRegistry& extensions() { return extensions_; }
  Transporter& transporter() { return transporter_; }
  Logger& log() const { return *log_; }
  bool inherited() const { return process_.inherited(); }
  // Waits for the threads that consumers which outlived the stop have caused since.
  void JoinLateThreads() const;

 private:
  absl::Status RegisterExtensions();
  absl::Status CheckUsable();
  absl::StatusOr<std::optional<int>> InboxCapacity(const Url& url) const;
  absl::StatusOr<Reference::Parts> ReferDirectly(const google::protobuf::ServiceDescriptor& service,
                                                 const Url& url);
  absl::StatusOr<Reference::Parts> ReferToCluster(
      const google::protobuf::ServiceDescriptor& service, const std::vector<Url>& addresses);
  void Stop();
  void ServeStragglers();
  absl::Status Drain(Deadline deadline);

  const ApplicationOptions options_;
  const ProcessMark process_;
  const std::shared_ptr<Logger> log_;
  const ThreadSet threads_;
  const ThreadSet stopper_;
  const std::shared_ptr<BuiltinPools> pools_;
  ExtensionRegistry extensions_;
  Transporter transporter_;
  Ports ports_;
  Servants servants_;
  const std::shared_ptr<Scheduler> scheduler_;
  Sessions sessions_;
  Registrar registrar_;
  const absl::Status extensions_loaded_;

  std::mutex mu_;  // guards the rest
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::optional<absl::Status> stop_outcome_;
  uint64_t exports_made_ = 0;
  std::map<uint64_t, std::unique_ptr<Exporter>> exports_;
  WeakMap<Reference*, Reference> references_;
};

}  // namespace tandem
