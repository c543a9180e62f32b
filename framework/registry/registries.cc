#include "framework/registry/registries.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "framework/discovery/names.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

constexpr std::string_view kPrefix = "registry.";
constexpr std::string_view kSwitches[] = {"default", "register", "subscribe",
                                          "use-as-config-center", "use-as-metadata-center"};

bool IsOn(const Url& registry, std::string_view key) { return ParameterReader(registry).Bool(key); }

bool SameServer(const Url& a, const Url& b) {
  return a.scheme() == b.scheme() && a.Address() == b.Address();
}

absl::StatusOr<std::vector<Url>> Parse(std::string_view text, std::string_view what) {
  absl::StatusOr<std::vector<Url>> urls = ParseRegistries(text);
  absl::Status status = urls.status();
  for (const Url& url : urls.value_or(std::vector<Url>())) {
    ParameterReader reader(url);
    for (const std::string_view key : kSwitches) reader.Bool(key);
    status.Update(reader.status());
  }
  if (status.ok()) return urls;
  return absl::InvalidArgumentError(Cat("the application's ", what, ": ", status.message()));
}

}  // namespace

Registries::Registries(std::string application, const Addresses& addresses)
    : application_(std::move(application)), status_(Read(addresses)) {}

absl::Status Registries::Read(const Addresses& addresses) {
  TANDEM_ASSIGN_OR_RETURN(const auto registries, Parse(addresses.registries, "registry"));
  TANDEM_ASSIGN_OR_RETURN(const auto centers, Parse(addresses.config_center, "config-center"));
  TANDEM_ASSIGN_OR_RETURN(const auto reports, Parse(addresses.metadata_report, "metadata-report"));
  if (!centers.empty()) config_center_ = Named(centers.front());

  const auto keeps_metadata = [](const Url& url) { return IsOn(url, "use-as-metadata-center"); };
  const auto keeper = std::ranges::find_if(registries, keeps_metadata);
  for (const Url& given : registries) {
    Url& url = all_.emplace_back(Named(given));
    if (url.scheme() == "dns" && !url.Get("register")) url.Set("register", "false");
    if (url.Get("metadata-report")) continue;
    if (!reports.empty()) {
      url.Set("metadata-report", reports.front().ToString());
    } else if (!keeps_metadata(url) && keeper != registries.end()) {
      url.Set("metadata-report", keeper->ToString());
    }
  }
  return absl::OkStatus();
}

Url Registries::Named(Url url) const {
  if (!url.Get("application")) url.Set("application", application_);
  return url;
}

bool Registries::IsOwn(const Url& registry) const {
  return std::ranges::any_of(all_, [&](const Url& own) { return SameServer(own, registry); });
}

absl::StatusOr<std::vector<Url>> Registries::For(const Url& url, Side side) const {
  TANDEM_RETURN_IF_ERROR(status_);
  const std::set<std::string> ids = SplitNames(url.Get("registry-ids").value_or(""));
  std::set<std::string> known;
  std::vector<Url> chosen;
  for (const Url& registry : all_) {
    const std::string id(registry.Get("id").value_or("default"));
    known.insert(id);
    if ((ids.empty() ? IsOn(registry, "default") : ids.contains(id)) &&
        IsOn(registry, side == Side::kProvider ? "register" : "subscribe")) {
      chosen.push_back(registry);
    }
  }
  for (const std::string& id : ids) {
    if (known.contains(id) || id == "N/A" || all_.empty()) continue;
    return absl::InvalidArgumentError(
        Cat("registry-ids= names ", Quote(id),
            ", but the application's registries are: ", absl::StrJoin(known, ", ")));
  }
  return chosen;
}

std::vector<Url> Registries::ConfigCentersOf(const std::vector<Url>& registries) const {
  if (config_center_) return {*config_center_};
  // One registry's address may carry a consumer's own keys for it, such as a password.
  std::vector<Url> centers = registries;
  if (std::ranges::all_of(registries, [&](const Url& url) { return IsOwn(url); })) {
    std::ranges::copy_if(all_, std::back_inserter(centers), [&](const Url& own) {
      return std::ranges::none_of(registries, [&](const Url& url) { return SameServer(own, url); });
    });
  }
  std::erase_if(centers, [](const Url& url) { return !IsOn(url, "use-as-config-center"); });
  return centers;
}

absl::StatusOr<Registries::Discovery> Registries::Divide(const std::vector<Url>& servers) const {
  const Url given = Named(WithBackups(servers));
  Discovery parts;
  if (given.scheme() == "registry") {
    TANDEM_ASSIGN_OR_RETURN(parts.registries, For(given, Side::kConsumer));
    if (all_.empty() || !given.host().empty()) {
      return absl::InvalidArgumentError(
          "registry:// takes no address: it stands for the application's registry, which "
          "ApplicationOptions::registry or DUBBO_REGISTRY_ADDRESS must name");
    }
    if (parts.registries.empty()) {
      return absl::InvalidArgumentError(
          "registry:// stands for none of the application's registries; see registry-ids=, and "
          "their subscribe= and default=");
    }
  } else if (const auto own = std::ranges::find_if(
                 all_, [&](const Url& each) { return SameServer(each, given); });
             own != all_.end()) {
    parts.registries = {*own};
  } else {
    Url& registry = parts.registries.emplace_back(Named(Url()));
    registry.SetScheme(given.scheme()).SetHost(given.host());
    if (given.has_port()) registry.SetPort(given.port());
  }

  parts.consumer.SetPath(given.path());
  for (const auto& [key, value] : given.parameters()) {
    const bool prefixed = key.starts_with(kPrefix);
    if (!prefixed && !HasTrait(key, kOfSession)) {
      parts.consumer.Set(key, value);
      continue;
    }
    for (Url& url : parts.registries) url.Set(key.substr(prefixed ? kPrefix.size() : 0), value);
  }
  if (!given.username().empty()) {
    for (Url& url : parts.registries) url.SetUser(given.username(), given.password());
  }
  return parts;
}

}  // namespace tandem
