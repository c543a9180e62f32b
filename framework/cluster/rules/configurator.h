#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/yaml.h"
#include "tandem/url.h"

namespace tandem {

// "interface:version:group", which begins the names of a service's rules.
std::string RuleKeyOf(const Url& self);

// One `.configurators` rule, or a list of override:// and absent:// URLs: parameters to set, and on
// whom. Owner: shared by the Rules made while it holds. Threads: any.
class Configurator {
 public:
  // The most that one rule can add to a URL.
  static constexpr size_t kMaxParameterBytes = size_t{16} * 1024;

  // `self` is as for Rules. The result is null if the rule has nothing for it.
  static std::shared_ptr<const Configurator> Read(const YamlNode& root, const Url& self, Side side,
                                                  RuleReader& reader);

  explicit Configurator(Side side);
  ~Configurator();

  // Adds an override:// or absent:// URL, if it is for `self` and `reader` does not fail.
  void Add(const Url& rule, const Url& self, RuleReader& reader);
  bool empty() const;

  void ConfigureSelf(Url& self) const;
  void ConfigureProvider(const Url& self, Url& provider) const;

 private:
  struct Item;

  void Admit(Item item, bool concerns, const YamlNode& at, RuleReader& reader);

  const Side side_;
  std::vector<Item> items_;                // those that concern `self`, the weakest first
  std::map<std::string, size_t> longest_;  // the most bytes that any item takes for each key
  size_t bytes_ = 0;                       // their sum
};

}  // namespace tandem
