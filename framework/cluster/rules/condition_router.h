#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/subset_router.h"
#include "framework/cluster/rules/yaml.h"

namespace tandem {

inline constexpr size_t kMaxConditions = 256;

// The router of one `.condition-router`. Given a provider application, it leaves the providers of
// all others alone.
std::shared_ptr<const SubsetRouter> ReadConditionRouter(const YamlNode& root,
                                                        std::string provider_application,
                                                        RuleReader& reader);

// That of one condition:// URL.
std::shared_ptr<const SubsetRouter> ReadConditionRouter(const Url& route, RuleReader& reader);

}  // namespace tandem
