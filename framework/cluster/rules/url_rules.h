#pragma once

// Dubbo's older rules, each of which is one URL. `self` is as for Rules.

#include <map>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/cluster/rules/configurator.h"
#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/subset_router.h"
#include "framework/cluster/rules/yaml.h"
#include "tandem/url.h"

namespace tandem {

// The lowest runs first.
using RoutersByPriority = std::multimap<int, std::shared_ptr<const SubsetRouter>>;

struct UrlRules {
  // From a registry's categories "configurators" and "routers", with one URL on each line. Each
  // has its own writer, so one that is wrong gets a warning and the others hold.
  static absl::StatusOr<UrlRules> Read(std::string_view lines, const Url& self, Side side,
                                       RuleReader& reader);

  RoutersByPriority routers;
  std::shared_ptr<const Configurator> configurator;  // null if none concerns `self`
};

// A `.configurators` rule that is a list of URLs. The result is null if none concerns `self`.
std::shared_ptr<const Configurator> ReadUrlConfigurator(const YamlNode& list, const Url& self,
                                                        Side side, RuleReader& reader);

}  // namespace tandem
