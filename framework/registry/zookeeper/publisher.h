#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "framework/registry/zookeeper/client.h"
#include "framework/registry/zookeeper/mirror.h"
#include "framework/registry/zookeeper/settings.h"
#include "framework/registry/zookeeper/wakeup.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "tandem/url.h"

namespace tandem::zookeeper {

// Keeps the nodes of a session's providers and consumers as they should be. It writes what is
// wanted before it deletes what no longer is, so a provider that is replaced stays listed.
// Owner: the Reconciler. Threads: the session's.
class Publisher {
 public:
  Publisher(const Settings& settings, Mirror& mirror, Logger& log)
      : settings_(settings), mirror_(mirror), log_(log) {}

  // Later leases have higher numbers.
  void AddProvider(uint64_t lease, Url url);
  void AddConsumer(uint64_t lease, const Url& url);
  void Remove(uint64_t lease);

  // Fails only if the server does not answer.
  absl::Status Apply(Client& client);

  // Why some provider was not listed or withdrawn by the last Apply().
  const absl::Status& refusal() const { return refusal_; }
  // When Apply() would try that again.
  Deadline due() const { return retry_.failures() > 0 ? retry_.at() : kNever; }

 private:
  // One node that is wanted.
  struct Claim {
    enum class Kind : uint8_t {
      kProvider,
      kConsumer,
      kMapping,   // lists `data` among others, and is never withdrawn
      kHold,      // keeps its parent, which has the metadata `data`, from being collected
      kInstance,  // comes right after its kHold
    };

    Kind kind = Kind::kProvider;
    std::string path;
    std::string data;
    Mirror::Held node = nullptr;
    int64_t held_by = 0;  // the last of our sessions to have had it
    bool complained = false;
    bool swept = false;  // a kProvider has looked for the nodes of earlier processes
  };

  void Plan();
  void PlanInstances(std::vector<Claim>& claims);
  absl::Status Settle(Client& client, Claim& claim);
  absl::Status Write(Client& client, Claim& claim);
  absl::Status Sweep(Client& client, const std::string& path) const;
  absl::Status Withdraw(Client& client, const std::set<std::string>& keep);

  const Settings& settings_;
  Mirror& mirror_;
  Logger& log_;

  std::map<uint64_t, Url> providers_;
  std::map<uint64_t, std::string> consumers_;  // paths
  bool planned_ = true;
  std::vector<Claim> claims_;  // in the order of writing
  absl::Status unlistable_;
  std::map<std::pair<std::string, std::string>, int> instance_ports_;  // by application and host

  std::vector<std::string> written_;  // ephemeral nodes that may be ours, oldest first
  std::set<int64_t> sessions_;        // ours
  absl::Status refusal_;
  Backoff retry_;
};

}  // namespace tandem::zookeeper
