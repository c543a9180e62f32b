#include "framework/config/servers.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"

namespace tandem::config {
namespace {

constexpr std::string_view kNoAddress = "has no effect without an address";

struct Role {
  const char* key;
  Section section;
  Recipient recipient;
  std::string_view default_scheme = {};
};

constexpr Role kRoles[] = {
    {"registry", kRegistry, kRegistryUrl},
    {"config-center", kConfigCenter, kConfigCenterUrl, "zookeeper"},
    {"metadata-report", kMetadataReport, kMetadataReportUrl},
};

const Binding* Strongest(const Bindings& bindings, const Role& role, std::string_view id,
                         std::string_view parameter) {
  const auto found = std::find_if(bindings.rbegin(), bindings.rend(), [&](const Binding& each) {
    return each.section == role.section && each.id == id && each.parameter == parameter;
  });
  return found == bindings.rend() ? nullptr : &*found;
}

// One for each id: that of dubbo.registry, say, and then those of dubbo.registries as written.
std::vector<const Binding*> Addresses(const Bindings& bindings, const Role& role) {
  std::vector<const Binding*> addresses;
  for (const Binding& binding : bindings) {
    if (binding.section != role.section) continue;
    const Binding* address = Strongest(bindings, role, binding.id, "address");
    if (address == nullptr || std::ranges::count(addresses, address) > 0) continue;
    addresses.insert(binding.id.empty() ? addresses.begin() : addresses.end(), address);
  }
  return addresses;
}

// The keys for the server called `id`, whose address the code gives if `address` is null. A
// section with neither an id nor an address holds defaults for all.
std::vector<const Binding*> KeysFor(const Bindings& bindings, const Role& role,
                                    const Binding* address, std::string_view id) {
  const bool takes_unnamed = address == nullptr || address->id.empty() ||
                             Strongest(bindings, role, "", "address") == nullptr;
  const bool takes_any_id = address == nullptr && id.empty();
  std::vector<const Binding*> keys;
  for (const Binding& binding : bindings) {
    if ((binding.recipients & role.recipient) == 0) continue;
    const bool takes = binding.id.empty() ? takes_unnamed : binding.id == id || takes_any_id;
    if (takes || binding.section != role.section) keys.push_back(&binding);
  }
  return keys;
}

absl::StatusOr<std::string> WholeAddress(const Bindings& bindings, const Role& role,
                                         const Binding& address) {
  if (address.value == "N/A") return address.value;
  const Binding* scheme = nullptr;
  for (const Binding* key : KeysFor(bindings, role, &address, address.id)) {
    if (key->parameter == "protocol") scheme = key;
  }
  const bool bare = !absl::StrContains(address.value, "://");
  if (bare && scheme == nullptr && role.default_scheme.empty()) {
    return Wrong(address.entry,
                 "must begin with a scheme, as in zookeeper://127.0.0.1:2181, or be N/A");
  }
  std::string whole =
      WithScheme(address.value, scheme != nullptr ? scheme->value : role.default_scheme);
  const absl::StatusOr<std::vector<Url>> urls = ParseRegistries(whole);
  if (!urls.ok()) {
    return Wrong((scheme != nullptr ? *scheme : address).entry,
                 "must give a scheme, such as zookeeper");
  }
  if (role.section != kRegistry && urls->size() > 1) {
    return Wrong(address.entry, "must be one URL; put commas between the servers of a cluster");
  }
  return whole;
}

// What an address says itself yields only to a stronger layer.
void ApplyKey(const Binding& binding, const Binding* address, const Url& given, Url& url) {
  const std::string& key = binding.parameter;
  if (key == "address" || key == "protocol") return;
  const bool stronger =
      address == nullptr || (binding.from_environment && !address->from_environment);
  int port = 0;
  if (key == "port" && absl::SimpleAtoi(binding.value, &port)) {
    if (stronger || !given.has_port()) url.SetPort(port);
  } else if (!stronger && given.Get(key)) {
    return;
  } else if (key == "username") {
    if (stronger || given.username().empty()) url.SetUser(binding.value, Cat(url.password()));
    url.Erase(key);
  } else if (key == "password") {
    if (stronger || given.password().empty()) url.SetUser(Cat(url.username()), binding.value);
    url.Erase(key);
  } else {
    url.Set(key, binding.value);
  }
}

void SetIfAbsent(Url& url, std::string_view key, std::string_view value) {
  if (!url.Get(key)) url.Set(key, value);
}

// Java's two older ways to ask for the application level only.
void TranslateRegistryType(Url& url) {
  const bool wrapped = url.scheme() == "service-discovery-registry" && url.Get("registry");
  if (wrapped) url.SetScheme(Cat(*url.Get("registry"))).Erase("registry");
  if (!wrapped && url.Get("registry-type") != "service") return;
  url.Erase("registry-type");
  SetIfAbsent(url, "register-mode", "instance");
  SetIfAbsent(url, "migration.step", "FORCE_APPLICATION");
}

Url ServerUrl(const Bindings& bindings, const Role& role, const Binding* address,
              const Url& given) {
  const std::string id = address != nullptr ? address->id : Cat(given.Get("id").value_or(""));
  Url url = given;
  const Binding* group = nullptr;
  for (const Binding* key : KeysFor(bindings, role, address, id)) {
    ApplyKey(*key, address, given, url);
    if (key->parameter == "group" && !Fold(key->entry.key).ends_with("parametersgroup"))
      group = key;
  }
  if (role.section != kRegistry) return url;
  if (!id.empty()) url.Set("id", id);
  TranslateRegistryType(url);
  // Java takes this key, though not the parameter of that name, for the root of the rules too.
  if (group != nullptr && url.scheme() == "zookeeper") SetIfAbsent(url, "namespace", group->value);
  return url;
}

void Apply(const Bindings& bindings, const Role& role, Settings& own) {
  std::vector<const Binding*> addresses = Addresses(bindings, role);
  if (addresses.empty() && !own.contains(role.key)) return;
  if (addresses.empty()) addresses.push_back(nullptr);
  std::vector<std::string> urls;
  std::vector<std::string> origins;
  for (const Binding* address : addresses) {
    const Setting given = address != nullptr ? SettingOf(*address) : own[role.key];
    origins.push_back(given.origin);
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(given.value), "N/A")) continue;
    const absl::StatusOr<std::vector<Url>> parsed = ParseRegistries(given.value);
    if (!parsed.ok()) return;  // the code's, which whoever opens it reports
    for (const Url& url : *parsed) {
      urls.push_back(ServerUrl(bindings, role, address, url).ToString());
    }
  }
  own[role.key] = {absl::StrJoin(urls, "|"), absl::StrJoin(origins, ", ")};
}

// An application has one configuration center and one metadata report.
void KeepFirst(const Role& role, Bindings& bindings, std::vector<std::string>& warnings) {
  const std::vector<const Binding*> addresses = Addresses(bindings, role);
  const bool none = addresses.empty();
  const std::string kept = none ? "" : addresses.front()->id;
  std::erase_if(bindings, [&](const Binding& binding) {
    if (binding.section != role.section) return false;
    if (!none && (binding.id.empty() || binding.id == kept)) return false;
    Warn(binding.entry,
         none ? std::string(kNoAddress) : Cat("has no effect; Tandem uses the first ", role.key),
         warnings);
    return true;
  });
}

// DUBBO_REGISTRY_ADDRESS replaces the file's first registry, even one with an id. Were it added, a
// process that is pointed at a test cluster would join the file's as well.
void ReplaceFirstRegistry(Bindings& bindings) {
  const auto is_address = [](const Binding& binding) {
    return binding.section == kRegistry && binding.parameter == "address";
  };
  const auto first = std::ranges::find_if(bindings, is_address);
  if (first == bindings.end() || first->from_environment) return;
  for (Binding& binding : bindings) {
    if (is_address(binding) && binding.id.empty()) binding.id = first->id;
  }
}

// Where no registry has an address, the keys are for those in code.
absl::Status CheckEachHasAddress(const Role& role, const Bindings& bindings,
                                 std::vector<std::string>& warnings) {
  if (Addresses(bindings, role).empty()) return absl::OkStatus();
  for (const Binding& binding : bindings) {
    if (binding.section != role.section || binding.id.empty()) continue;
    if (Strongest(bindings, role, binding.id, "address") != nullptr) continue;
    if (Protects(binding)) return Wrong(binding.entry, kNoAddress);
    Warn(binding.entry, kNoAddress, warnings);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompleteServers(Bindings& bindings, std::vector<std::string>& warnings) {
  ReplaceFirstRegistry(bindings);
  for (const Role& role : kRoles) {
    if (role.section != kRegistry) KeepFirst(role, bindings, warnings);
    TANDEM_RETURN_IF_ERROR(CheckEachHasAddress(role, bindings, warnings));
    for (const Binding* address : Addresses(bindings, role)) {
      TANDEM_ASSIGN_OR_RETURN(bindings[address - bindings.data()].value,
                              WholeAddress(bindings, role, *address));
    }
  }
  return absl::OkStatus();
}

void ApplyServers(const Bindings& bindings, Settings& own) {
  for (const Role& role : kRoles) Apply(bindings, role, own);
}

}  // namespace tandem::config
