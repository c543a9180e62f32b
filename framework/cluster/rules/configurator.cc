#include "framework/cluster/rules/configurator.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "framework/cluster/rules/matchers.h"
#include "protocol/service/service_key.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

// These say who a consumer or an export is and where it is listed.
constexpr std::string_view kIdentityKeys[] = {
    "application", "backup",    "bind.ip", "bind.port", "category", "dynamic", "group",
    "host",        "interface", "path",    "port",      "protocol", "side",    "version",
};

// In a URL these describe the rule or its entry in the registry, and are not there to be set.
constexpr std::string_view kRuleKeys[] = {
    "anyhost",  "application",       "category", "check",     "compatible_config", "configVersion",
    "dynamic",  "enabled",           "group",    "interface", "interfaces",        "path",
    "protocol", "providerAddresses", "side",     "version",
};

// A consumer has one value of each for all its providers.
constexpr std::string_view kCallKeys[] = {"cluster", "loadbalance", "retries", "timeout"};

bool IsReserved(std::string_view key) {
  return std::ranges::count(kIdentityKeys, absl::AsciiStrToLower(AbslView(key))) > 0 ||
         NeedsTrust(key);
}

// Java registers and reads URLs whose keys are not escaped.
bool IsPlainKey(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == '$';
  });
}

std::string ServiceKeyOf(const Url& url) {
  return ServiceKeyText(url, url.Get("interface").value_or(url.path()));
}

// In either spelling, if it is a method's.
bool Has(const Url& url, std::string_view key) {
  return url.Get(LowerFirst(key)) || url.Get(UpperFirst(key));
}

// The consumer or the export that a rule is read for.
struct RuleSubject {
  RuleSubject(const Url& self, Side its_side)
      : url(self),
        side(its_side),
        address(side == Side::kProvider ? RuleAddress(self)
                                        : RuleAddress(std::string_view(self.host()))),
        application(self.Get("application").value_or("")),
        rule_key(RuleKeyOf(self)),
        service_key(ServiceKeyOf(self)) {}

  bool IsApplication(std::string_view name) const { return name == "*" || name == application; }
  bool IsService(std::string_view name) const {
    return name == "*" || name == service_key || name == rule_key;
  }

  const Url& url;
  Side side;
  RuleAddress address;
  std::string application;
  std::string rule_key;
  std::string service_key;
};

// Whether the list is empty, or has a name that passes `test`.
template <class Test>
bool Admits(const YamlNode& list, RuleReader& reader, Test test) {
  const std::vector<const YamlNode*> names = RuleReader::List(list);
  bool found = names.empty();
  for (const YamlNode* name : names) found = test(reader.Text(*name).value_or("")) || found;
  return found;
}

// Whether the matcher is absent, or one in its `oneof` takes `text`.
bool OneOf(const YamlNode& node, std::string_view text, RuleReader& reader) {
  if (!reader.IsMap(node)) return true;
  const std::vector<const YamlNode*> choices = RuleReader::List(node["oneof"]);
  if (choices.empty()) reader.Warn(node, "without a list under oneof, nothing matches");
  bool found = false;
  for (const YamlNode* each : choices) {
    const bool bare = each->kind == YamlNode::Kind::kText;
    found = (bare ? each->text == text : TextMatcher::Read(*each, reader).Matches(text)) || found;
  }
  return found;
}

bool IsForSide(const YamlNode& item, Side side, RuleReader& reader) {
  const std::string named = absl::AsciiStrToLower(reader.Text(item["side"]).value_or(""));
  if (named.empty()) {
    reader.Warn(item, "an item without a side has no effect");
  } else if (named != "consumer" && named != "provider") {
    reader.Fail(item["side"], "side is ", Quote(named), ", but must be consumer or provider");
  }
  return named == (side == Side::kConsumer ? "consumer" : "provider");
}

// An item with a type, such as "weight", obeys its own flag alone, and any other the rule's alone.
// Dubbo Admin writes `enabled: false` in whichever place does not count.
bool IsEnabled(const YamlNode& item, bool rule_enabled, RuleReader& reader) {
  if (reader.Text(item["type"]).value_or("general") == "general") return rule_enabled;
  if (item["enabled"].null()) reader.Warn(item, "an item with a type needs enabled: true");
  return reader.Flag(item["enabled"], false);
}

bool IsApplicationRule(const YamlNode& root) {
  return absl::AsciiStrToLower(root["scope"].text) == "application";
}

}  // namespace

struct Configurator::Item {
  // Reads all of `node` in any case, so that every subject reports the same faults. False if the
  // item does not concern this one.
  bool Read(const YamlNode& root, const YamlNode& node, const RuleSubject& subject,
            RuleReader& reader) {
    ReadParameters(root, node, reader);
    const AddressSet addresses = AddressSet::ReadList(node["addresses"], reader);
    const bool for_every_host = addresses.empty() || addresses.has_everyone();
    if (!for_every_host) host = "listed";
    ReadProviders(node["providerAddresses"], reader);
    bool concerns = for_every_host || addresses.Contains(subject.address);
    concerns &= IsForSide(node, subject.side, reader);
    // The rule's key has named the one, and only the other can be narrowed.
    const bool by_service = IsApplicationRule(root);
    concerns &= Admits(node[by_service ? "services" : "applications"], reader,
                       [&](const std::string& name) {
                         return by_service ? subject.IsService(name) : subject.IsApplication(name);
                       });
    if (const YamlNode& idle = node[by_service ? "applications" : "services"];
        !RuleReader::List(idle).empty()) {
      reader.Warn(idle, idle.key, " is ignored in a rule of this scope");
    }
    if (reader.HasMatch(root, node) && reader.IsMap(node["match"])) {
      concerns &= ReadMatch(node["match"], subject, reader);
    }
    if (concerns) WarnOfCallKeys(node["parameters"], subject, reader);
    return concerns;
  }

  // The same for a URL.
  bool Read(const Url& rule, const RuleSubject& subject, RuleReader& reader) {
    const auto is_for = [&](std::string_view key, std::string_view own,
                            std::string_view otherwise) {
      const std::string_view named = rule.Get(key).value_or(otherwise);
      return named.empty() || named == "*" || named == own;
    };
    const bool consumer = subject.side == Side::kConsumer;
    if (!is_for("side", consumer ? "consumer" : "provider", "") ||
        !is_for("application", subject.application, rule.username()) ||
        !ReadAddress(rule, subject, reader)) {
      return false;
    }
    ReadProviders(ParameterOf(rule, "providerAddresses"), reader);
    if (std::string named = ServiceKeyOf(rule); !subject.IsService(named)) {
      if (subject.service_key.find_first_of("*,") == std::string::npos) return false;
      service = std::move(named);
    }
    only_if_absent = rule.scheme() == "absent";
    const bool with_tests = !rule.Get("configVersion").value_or("").starts_with("v3.0");
    for (const auto& [key, value] : rule.parameters()) {
      if (std::ranges::count(kRuleKeys, key) > 0 || value.empty()) continue;
      ReadParameter(TextNode(key, value), with_tests, reader);
    }
    WarnOfCallKeys(YamlNode(), subject, reader);
    return true;
  }

  // With a port it is a provider's, and without one a consumer's. Under a `configVersion` it is
  // that of the side that the rule names.
  bool ReadAddress(const Url& rule, const RuleSubject& subject, RuleReader& reader) {
    host = rule.host();
    AddressSet address = AddressSet::ReadList(TextNode("", rule.Address()), reader);
    if (!ParameterOf(rule, "configVersion").null()) {
      return rule.Get("side") && address.Contains(subject.address);
    }
    if (rule.port() != 0) {
      if (subject.side == Side::kProvider) return address.Contains(subject.address);
      NarrowTo(std::move(address));
      return true;
    }
    return subject.side == Side::kConsumer ? address.Contains(subject.address)
                                           : address.has_everyone();
  }

  void ReadProviders(const YamlNode& list, RuleReader& reader) {
    AddressSet set = AddressSet::ReadList(list, reader, /*commas=*/true);
    if (!set.empty()) NarrowTo(std::move(set));
  }

  void WarnOfCallKeys(const YamlNode& map, const RuleSubject& subject, RuleReader& reader) const {
    const bool by_provider =
        IsForSomeProviders() ||
        std::ranges::any_of(tests, [&](const auto& test) { return !subject.url.Get(test.key); });
    if (subject.side != Side::kConsumer || !by_provider) return;
    for (const auto& [key, value] : parameters) {
      if (std::ranges::count(kCallKeys, key.substr(key.rfind('.') + 1)) == 0) continue;
      reader.Warn(map[key], Quote(key), " is ignored, because it cannot differ by provider");
    }
  }

  bool ReadMatch(const YamlNode& match, const RuleSubject& subject, RuleReader& reader) {
    std::ranges::move(ParameterMatcher::ReadList(match["param"], reader),
                      std::back_inserter(tests));
    if (const YamlNode& address = match["providerAddress"]; !address.null()) {
      NarrowTo(AddressSet::ReadMatcher(address, reader));
    }
    bool concerns = match["address"].null() ||
                    AddressSet::ReadMatcher(match["address"], reader).Contains(subject.address);
    concerns &= OneOf(match["service"], subject.service_key, reader);
    concerns &= OneOf(match["app"], subject.application, reader);
    concerns &= OneOf(match["application"], subject.application, reader);
    return concerns;
  }

  void ReadParameters(const YamlNode& root, const YamlNode& item, RuleReader& reader) {
    const YamlNode& map = item["parameters"];
    if (!reader.IsMap(map) || map.children.empty()) {
      return reader.Fail(item, "an item needs parameters to set");
    }
    for (const YamlNode& entry : map.children) {
      ReadParameter(entry, !RuleReader::IsVersion3(root), reader);
    }
  }

  void ReadParameter(const YamlNode& entry, bool with_tests, RuleReader& reader) {
    const std::optional<std::string> value = reader.Text(entry);
    if (!value) return;
    if (with_tests && entry.key.starts_with('~')) {
      if (*value != "*") tests.push_back({entry.key.substr(1), TextMatcher::Exact(*value)});
    } else if (entry.key == "priority") {
      priority = reader.Number(entry, 0);
    } else if (IsPlainKey(entry.key) && !IsReserved(entry.key)) {
      parameters[entry.key] = *value;
    } else {
      reader.Warn(entry, Quote(entry.key), " is ignored, because a rule may not set it");
    }
  }

  void NarrowTo(AddressSet set) {
    if (!set.has_everyone()) providers.push_back(std::move(set));
  }

  bool IsForSomeProviders() const { return !providers.empty() || !service.empty(); }

  bool Selects(const RuleAddress& provider) const {
    return std::ranges::all_of(providers,
                               [&](const AddressSet& set) { return set.Contains(provider); });
  }

  void ApplyTo(Url& url, const Url& self) const {
    for (const auto& [key, value] : parameters) {
      if (!only_if_absent || !(Has(url, key) || Has(self, key))) Override(url, key, value);
    }
  }

  // Items apply in the order of these two.
  std::string host;
  int priority = 0;

  bool only_if_absent = false;
  std::string service;  // a provider's key, for a consumer of several groups or versions
  std::vector<AddressSet> providers;  // a provider must be in each
  std::vector<ParameterMatcher> tests;
  Url::Parameters parameters;
};

std::string RuleKeyOf(const Url& self) {
  return Cat(self.Get("interface").value_or(self.path()), ":", self.Get("version").value_or(""),
             ":", self.Get("group").value_or(""));
}

Configurator::Configurator(Side side) : side_(side) {}
Configurator::~Configurator() = default;

bool Configurator::empty() const { return items_.empty(); }

void Configurator::Admit(Item item, bool concerns, const YamlNode& at, RuleReader& reader) {
  size_t bytes = bytes_;
  for (const auto& [key, value] : item.parameters) {
    bytes += std::max(longest_[key], key.size() + value.size()) - longest_[key];
  }
  if (bytes > kMaxParameterBytes) {
    reader.Fail(at, "its parameters exceed the limit of ", kMaxParameterBytes, " bytes");
  }
  if (!reader.status().ok()) return;
  bytes_ = bytes;
  for (const auto& [key, value] : item.parameters) {
    longest_[key] = std::max(longest_[key], key.size() + value.size());
  }
  if (!concerns || item.parameters.empty()) return;
  const auto strength = [](const Item& each) { return std::tie(each.host, each.priority); };
  const auto place = std::ranges::upper_bound(items_, strength(item), {}, strength);
  items_.insert(place, std::move(item));
}

void Configurator::Add(const Url& rule, const Url& self, RuleReader& reader) {
  Item item;
  if (item.Read(rule, RuleSubject(self, side_), reader))
    Admit(std::move(item), true, YamlNode(), reader);
}

std::shared_ptr<const Configurator> Configurator::Read(const YamlNode& root, const Url& self,
                                                       Side side, RuleReader& reader) {
  const RuleSubject subject(self, side);
  auto rule = std::make_shared<Configurator>(side);
  const bool enabled = reader.Flag(root["enabled"], true);
  for (const YamlNode* node :
       enabled ? reader.Body(root, "configs") : RuleReader::List(root["configs"])) {
    if (!reader.IsMap(*node) || !IsEnabled(*node, enabled, reader)) continue;
    Item item;
    const bool concerns = item.Read(root, *node, subject, reader);
    rule->Admit(std::move(item), concerns, *node, reader);
  }
  if (rule->empty()) return nullptr;

  const std::string key = reader.Text(root["key"]).value_or("*");
  const bool application = IsApplicationRule(root);
  if (!(application ? subject.IsApplication(key) : subject.IsService(key))) {
    reader.Warn(root["key"], "it has no effect, because its key is ", Quote(key), " and not the ",
                application ? "application " : "service ",
                Quote(application ? subject.application : subject.service_key));
    return nullptr;
  }
  return rule;
}

void Configurator::ConfigureSelf(Url& self) const {
  const bool provider = side_ == Side::kProvider;
  const RuleAddress address(self);
  for (const Item& item : items_) {
    if (provider ? !item.Selects(address) : item.IsForSomeProviders()) continue;
    // A parameter that a consumer lacks is looked for in each provider instead.
    if (std::ranges::all_of(item.tests, [&](const ParameterMatcher& test) {
          const std::optional<std::string_view> value = self.Get(test.key);
          return (provider || value) && test.value.Matches(value);
        })) {
      item.ApplyTo(self, self);
    }
  }
}

void Configurator::ConfigureProvider(const Url& self, Url& provider) const {
  const RuleAddress address(provider);
  for (const Item& item : items_) {
    if (!item.service.empty() && item.service != ServiceKeyOf(provider)) continue;
    if (item.Selects(address) && std::ranges::all_of(item.tests, [&](const ParameterMatcher& test) {
          const std::optional<std::string_view> own = self.Get(test.key);
          return test.value.Matches(own ? own : provider.Get(test.key));
        })) {
      item.ApplyTo(provider, self);
    }
  }
}

}  // namespace tandem
