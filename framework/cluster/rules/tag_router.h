#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/yaml.h"
#include "tandem/cluster.h"

namespace tandem {

// One application's `.tag-router`. Immutable, and shared by the routers made while it holds.
struct TagRule;
using TagRules = std::map<std::string, std::shared_ptr<const TagRule>, std::less<>>;

std::shared_ptr<const TagRule> ReadTagRule(const YamlNode& root, RuleReader& reader);

// Keeps a call among the providers that have its tag, by their URL or by the rule of their own
// application, which is the key of `rules`.
std::shared_ptr<const Router> NewTagRouter(TagRules rules);

}  // namespace tandem
