#include "framework/cluster/rules/configurator.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "framework/cluster/rules/matchers.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

// These say who a party is and where it is listed.
constexpr std::string_view kIdentityKeys[] = {
    "application", "backup",    "bind.ip", "bind.port", "category", "dynamic", "group",
    "host",        "interface", "path",    "port",      "protocol", "side",    "version",
};

// These choose code, files or credentials, wherever they stand among a key's parts. Some mean
// something only to Java, whose consumers would find them in what a provider registers.
constexpr std::string_view kTrustWords[] = {
    "accesslog", "auth",     "authenticator", "class", "extension", "extensions", "file",
    "filter",    "listener", "local",         "mock",  "password",  "register",   "registry",
    "router",    "ssl",      "stub",          "token", "username",
};

bool IsReserved(std::string_view key) {
  const std::string lower = absl::AsciiStrToLower(AbslView(key));
  if (std::ranges::count(kIdentityKeys, lower) > 0) return true;
  for (std::string_view rest = lower; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find_first_of(".-_"));
    if (std::ranges::count(kTrustWords, part) > 0) return true;
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
  }
  return false;
}

// Java registers and reads URLs whose keys are not escaped.
bool IsPlainKey(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == '$';
  });
}

// The consumer or the export that a rule is read for.
struct Party {
  Party(const Url& self, Side its_side)
      : side(its_side),
        address(side == Side::kProvider ? RuleAddress(self)
                                        : RuleAddress(std::string_view(self.host()))),
        application(self.Get("application").value_or("")),
        rule_key(RuleKeyOf(self)) {
    const std::string_view group = self.Get("group").value_or("");
    const std::string_view version = self.Get("version").value_or("");
    service_key = Cat(group, group.empty() ? "" : "/", self.Get("interface").value_or(self.path()),
                      version.empty() ? "" : ":", version);
  }

  bool IsApplication(std::string_view name) const { return name == "*" || name == application; }
  bool IsService(std::string_view name) const {
    return name == "*" || name == service_key || name == rule_key;
  }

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
    found = TextMatcher::Read(*each, reader).Matches(text) || found;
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

// Dubbo Admin writes `enabled: false` into plain items that it means to apply, so the flag counts
// only beside a type such as "weight".
bool IsEnabled(const YamlNode& item, RuleReader& reader) {
  const bool enabled = reader.Flag(item["enabled"], true);
  return enabled || reader.Text(item["type"]).value_or("general") == "general";
}

}  // namespace

struct Configurator::Item {
  // Reads all of `node` in any case, so that every party reports the same faults. False if the
  // item does not concern this one.
  bool Read(const YamlNode& root, const YamlNode& node, const Party& party, RuleReader& reader) {
    ReadParameters(node, reader);
    const AddressSet addresses = AddressSet::ReadList(node["addresses"], reader);
    for_every_host = addresses.empty() || addresses.has_everyone();
    if (AddressSet set = AddressSet::ReadList(node["providerAddresses"], reader); !set.empty()) {
      NarrowTo(std::move(set));
    }
    bool concerns = for_every_host || addresses.Contains(party.address);
    concerns &= IsForSide(node, party.side, reader);
    concerns &= IsEnabled(node, reader);
    concerns &= Admits(node["applications"], reader,
                       [&](const std::string& name) { return party.IsApplication(name); });
    concerns &= Admits(node["services"], reader,
                       [&](const std::string& name) { return party.IsService(name); });
    if (reader.HasMatch(root, node) && reader.IsMap(node["match"])) {
      concerns &= ReadMatch(node["match"], party, reader);
    }
    return concerns && !parameters.empty();
  }

  bool ReadMatch(const YamlNode& match, const Party& party, RuleReader& reader) {
    tests = ParameterMatcher::ReadList(match["param"], reader);
    if (const YamlNode& address = match["providerAddress"]; !address.null()) {
      NarrowTo(AddressSet::ReadMatcher(address, reader));
    }
    bool concerns = match["address"].null() ||
                    AddressSet::ReadMatcher(match["address"], reader).Contains(party.address);
    concerns &= OneOf(match["service"], party.service_key, reader);
    concerns &= OneOf(match["app"], party.application, reader);
    concerns &= OneOf(match["application"], party.application, reader);
    return concerns;
  }

  void ReadParameters(const YamlNode& item, RuleReader& reader) {
    const YamlNode& map = item["parameters"];
    if (!reader.IsMap(map) || map.children.empty()) {
      return reader.Fail(item, "an item needs parameters to set");
    }
    for (const YamlNode& entry : map.children) {
      const std::optional<std::string> value = reader.Text(entry);
      if (!value) continue;
      if (IsPlainKey(entry.key) && !IsReserved(entry.key)) {
        parameters[entry.key] = *value;
      } else {
        reader.Warn(entry, Quote(entry.key), " is ignored, because a rule may not set it");
      }
    }
  }

  void NarrowTo(AddressSet set) {
    if (!set.has_everyone()) providers.push_back(std::move(set));
  }

  bool Selects(const RuleAddress& provider) const {
    return std::ranges::all_of(providers,
                               [&](const AddressSet& set) { return set.Contains(provider); });
  }

  void ApplyTo(Url& url) const {
    for (const auto& [key, value] : parameters) url.Set(key, value);
  }

  bool for_every_host = true;
  std::vector<AddressSet> providers;  // a provider must be in each
  std::vector<ParameterMatcher> tests;
  Url::Parameters parameters;
};

std::string RuleKeyOf(const Url& self) {
  return Cat(self.Get("interface").value_or(self.path()), ":", self.Get("version").value_or(""),
             ":", self.Get("group").value_or(""));
}

Configurator::Configurator() = default;
Configurator::~Configurator() = default;

std::shared_ptr<const Configurator> Configurator::Read(const YamlNode& root, const Url& self,
                                                       Side side, RuleReader& reader) {
  const Party party(self, side);
  auto rule = std::make_shared<Configurator>();
  rule->side_ = side;
  std::vector<Item> for_some_hosts;
  std::map<std::string, size_t> longest;
  size_t bytes = 0;
  for (const YamlNode* node : reader.Body(root, "configs")) {
    if (!reader.IsMap(*node)) continue;
    Item item;
    const bool concerns = item.Read(root, *node, party, reader);
    for (const auto& [key, value] : item.parameters) {
      size_t& size = longest[key];
      const size_t before = std::exchange(size, std::max(size, key.size() + value.size()));
      bytes += size - before;
    }
    if (bytes > kMaxParameterBytes) {
      reader.Fail(*node, "its parameters exceed the limit of ", kMaxParameterBytes, " bytes");
    }
    if (concerns) (item.for_every_host ? rule->items_ : for_some_hosts).push_back(std::move(item));
  }
  for (Item& item : for_some_hosts) rule->items_.push_back(std::move(item));

  const std::string key = reader.Text(root["key"]).value_or("*");
  const bool application = absl::AsciiStrToLower(root["scope"].text) == "application";
  if (!(application ? party.IsApplication(key) : party.IsService(key))) {
    reader.Warn(root["key"], "it has no effect, because its key is ", Quote(key), " and not the ",
                application ? "application " : "service ",
                Quote(application ? party.application : party.service_key));
    return nullptr;
  }
  if (rule->items_.empty()) return nullptr;
  return rule;
}

void Configurator::ConfigureSelf(Url& self) const {
  const bool provider = side_ == Side::kProvider;
  const RuleAddress address(self);
  for (const Item& item : items_) {
    if (provider ? !item.Selects(address) : !item.providers.empty()) continue;
    // A parameter that a consumer lacks is looked for in each provider instead.
    if (std::ranges::all_of(item.tests, [&](const ParameterMatcher& test) {
          const std::optional<std::string_view> value = self.Get(test.key);
          return (provider || value) && test.value.Matches(value);
        })) {
      item.ApplyTo(self);
    }
  }
}

void Configurator::ConfigureProvider(const Url& self, Url& provider) const {
  const RuleAddress address(provider);
  for (const Item& item : items_) {
    if (item.Selects(address) && std::ranges::all_of(item.tests, [&](const ParameterMatcher& test) {
          const std::optional<std::string_view> own = self.Get(test.key);
          return test.value.Matches(own ? own : provider.Get(test.key));
        })) {
      item.ApplyTo(provider);
    }
  }
}

}  // namespace tandem
