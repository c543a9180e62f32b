#pragma once

#include <memory>
#include <string>

#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/yaml.h"
#include "tandem/cluster.h"

namespace tandem {

// The router of one `.condition-router`. Given a provider application, it leaves the providers of
// all others alone.
std::shared_ptr<const Router> ReadConditionRouter(const YamlNode& root,
                                                  std::string provider_application,
                                                  RuleReader& reader);

}  // namespace tandem
