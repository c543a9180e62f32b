#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/yaml.h"
#include "tandem/url.h"

namespace tandem {

// "interface:version:group", which begins the names of a service's rules.
std::string RuleKeyOf(const Url& self);

// One `.configurators` rule: parameters to set, and on whom.
// Owner: shared by the Rules made while it holds. Threads: any.
class Configurator {
 public:
  // The most that one rule can add to a URL.
  static constexpr size_t kMaxParameterBytes = size_t{16} * 1024;

  // `self` is as for Rules. The result is null if the rule has nothing for that party.
  static std::shared_ptr<const Configurator> Read(const YamlNode& root, const Url& self, Side side,
                                                  RuleReader& reader);

  Configurator();
  ~Configurator();

  void ConfigureSelf(Url& self) const;
  void ConfigureProvider(const Url& self, Url& provider) const;

 private:
  struct Item;

  Side side_ = Side::kConsumer;
  std::vector<Item> items_;  // those that concern the party, the weakest first
};

}  // namespace tandem
