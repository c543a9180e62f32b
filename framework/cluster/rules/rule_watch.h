#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "framework/cluster/rules/rules.h"
#include "spi/log/logger.h"
#include "tandem/registry.h"

namespace tandem {

// Follows the rules that concern one consumer or one export. A rule that does not parse is logged,
// and its last good text stays in force.
// Owner: whoever it is for; dropping it does not wait for a running listener. Threads: any.
class RuleWatch {
 public:
  // Runs on the session's thread and under no lock, whenever the rules have changed.
  using Listener = std::function<void(const Rules&)>;

  // `self` is as for Rules. A provider follows only configurators.
  RuleWatch(std::shared_ptr<RegistrySession> session, const Url& self, Side side,
            std::shared_ptr<Logger> log, Listener listener);

  // Also follows the tag and condition rules of these applications, in place of the earlier ones.
  // Each applies to its own application's providers. The listener never runs inside this call.
  void SetProviderApplications(const std::set<std::string>& applications);

 private:
  class State;
  const std::shared_ptr<State> state_;
};

}  // namespace tandem
