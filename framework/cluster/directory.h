#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "framework/cluster/cluster_context.h"
#include "framework/cluster/dialer.h"
#include "framework/cluster/rules/rule_watch.h"
#include "tandem/registry.h"

namespace tandem {

// Keeps one consumer's snapshot true to its list of addresses, or to the registry and its rules.
// Owner: the consumer. Threads: any.
class Directory final : public std::enable_shared_from_this<Directory> {
 public:
  using Context = std::shared_ptr<ClusterContext>;

  // A directory of one, whose calls get a single attempt.
  static absl::StatusOr<std::shared_ptr<Directory>> OfAddress(
      Context context, const google::protobuf::ServiceDescriptor& service, const Url& url);

  // `self` is the consumer's own URL, as Rules describes it. Both obey `check=`.
  static absl::StatusOr<std::shared_ptr<Directory>> OfAddresses(
      Context context, const google::protobuf::ServiceDescriptor& service, Url self,
      const std::vector<Url>& addresses);
  // `registry` names the session in messages.
  static absl::StatusOr<std::shared_ptr<Directory>> OfRegistry(
      Context context, const google::protobuf::ServiceDescriptor& service, Url self,
      const std::shared_ptr<RegistrySession>& session, std::string registry);

  // Makes the context's calls use this directory.
  void TakeOver();

  std::shared_ptr<const Snapshot> snapshot() const;
  const Url& self() const { return self_; }

  // Whether some providers are in use though the registry no longer lists them.
  bool stale() const { return stale_; }
  // The settings that the registry's rules and providers have given the consumer.
  Url::Parameters RegistryOverrides() const;

 private:
  struct Entry {
    bool stale() const { return stale_until.has_value(); }

    std::shared_ptr<const Url> listed;
    std::shared_ptr<const Upstream> upstream = nullptr;  // null if it is disabled or unusable
    // Set while it is stale: it is no longer listed, but stays in use for as long as it answers.
    std::optional<Deadline> stale_until = std::nullopt;
    Deadline last_up = {};
  };
  // What the snapshot is made from.
  struct State {
    Rules rules = Rules::Default();
    std::vector<Entry> entries;
    std::shared_ptr<const Policy> policy;
  };

  Directory(Context context, const google::protobuf::ServiceDescriptor& service, Url self,
            Dialer::Source source);

  void OnProviders(const RegistrySession::Providers& all, bool after_outage);
  void OnRules(const Rules& rules);
  void Tick();
  absl::Status Check() const;
  Url WithLimits(const Url& self, const Url::Parameters& limits) const;

  // These need update_mu_.
  absl::Status Complete(State& next, bool strict) const;
  absl::StatusOr<std::shared_ptr<ProviderState>> StateFor(
      const Url& dial, const std::shared_ptr<ProviderState>& former) const;
  void KeepStale(std::vector<Entry>& listed, bool after_outage) const;
  void DropDeadProviders();
  void Publish();
  void ScheduleTick();
  int64_t WarmupProgress() const;
  absl::Status NoProviderError() const;

  const Context context_;
  const ConsumerTools& tools_ = context_->tools();
  const google::protobuf::ServiceDescriptor& service_;
  const Url self_;
  const Dialer dialer_;

  mutable ShortMutex snapshot_mu_;
  std::shared_ptr<const Snapshot> snapshot_;  // guarded by snapshot_mu_

  std::mutex update_mu_;  // guards the rest; calls never take it
  State state_;
  std::string registry_;
  std::optional<size_t> listed_;    // whatever their group, version and protocol
  std::atomic<bool> stale_{false};  // may be read without it
  bool ticking_ = false;
  int64_t published_warmup_ = 0;
  std::optional<RuleWatch> rule_watch_;
  RegistrySession::Lease subscription_;
};

}  // namespace tandem
