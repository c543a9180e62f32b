#include "framework/config/config.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "framework/config/binding.h"
#include "framework/config/servers.h"
#include "framework/config/sources.h"
#include "protocol/service/method_names.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "spi/url/spelling.h"

namespace tandem {
namespace {

using config::Binding;
using config::Bindings;
using config::Fold;
using google::protobuf::ServiceDescriptor;
using Warnings = std::vector<std::string>;

constexpr int kDefaultAdminPort = 22222;
constexpr const char* kLoopback = "127.0.0.1";

// The strongest binding of a parameter, or null.
const Binding* Find(const Bindings& bindings, config::Recipient recipient,
                    std::string_view parameter) {
  for (auto each = bindings.rbegin(); each != bindings.rend(); ++each) {
    if ((each->recipients & recipient) != 0 && each->parameter == parameter) return &*each;
  }
  return nullptr;
}

void ApplyAdmin(const Bindings& bindings, Settings& own) {
  const Binding* enable = Find(bindings, config::kOwn, "qos-enable");
  const Binding* host = Find(bindings, config::kOwn, "qos-host");
  const Binding* port = Find(bindings, config::kOwn, "qos-port");
  const Binding* foreign = Find(bindings, config::kOwn, "qos-accept-foreign-ip");
  if (enable != nullptr && enable->value == "false") {
    if (port == nullptr || !port->from_environment || enable->from_environment) {
      own["admin"] = {"", SettingOf(*enable).origin};
      return;
    }
  }
  const bool in_code = own.contains("admin") && !own["admin"].value.empty();
  if (!in_code && enable == nullptr && port == nullptr) return;

  Url url = Url().SetHost(kLoopback).SetPort(kDefaultAdminPort);
  const Binding* cause = enable;
  if (in_code) {
    const absl::StatusOr<Url> given = Url::Parse(Cat("http://", own["admin"].value));
    if (!given.ok() && port == nullptr) return;  // for the admin port to report
    if (given.ok() && !given->host().empty()) url.SetHost(given->host());
    if (given.ok() && given->has_port()) url.SetPort(given->port());
    cause = nullptr;
  }
  if (host != nullptr) url.SetHost((cause = host)->value);
  if (foreign != nullptr && foreign->value == "false" && !IsLoopback(url.host())) {
    url.SetHost(kLoopback);
    cause = foreign;
  }
  if (int number = 0; port != nullptr && absl::SimpleAtoi(port->value, &number)) {
    url.SetPort(number);
    cause = port;
  }
  if (cause != nullptr) own["admin"] = {url.Address(), SettingOf(*cause).origin};
}

void WarnOfAdmin(const Bindings& bindings, Warnings& warnings) {
  const Binding* host = Find(bindings, config::kOwn, "qos-host");
  const Binding* foreign = Find(bindings, config::kOwn, "qos-accept-foreign-ip");
  if (foreign == nullptr) return;
  if (foreign->value == "true" && host == nullptr) {
    Warn(foreign->entry, "has no effect alone; to open the admin port, set qos-host and qos-token",
         warnings);
  } else if (foreign->value == "false" && host != nullptr && !IsLoopback(host->value)) {
    Warn(host->entry, "has no effect while qos-accept-foreign-ip is false", warnings);
  }
}

std::string SchemeOf(std::string_view name) {
  const std::string folded = Fold(name);
  if (folded == "triple" || folded == "grpc") return "tri";
  return folded == "injvm" ? "inproc" : folded;
}

// dubbo.protocol, or one of dubbo.protocols.
struct ProtocolGroup {
  std::string id;
  std::string scheme;  // empty for all
  std::string where;
  std::string port = {};
};

bool IsProtocolName(const Binding& binding) {
  return binding.section == config::kProtocol && binding.parameter == "name";
}

// Takes the names out of `bindings`.
std::vector<ProtocolGroup> GroupProtocols(Bindings& bindings, Warnings& warnings) {
  std::vector<ProtocolGroup> groups;
  std::vector<const Binding*> firsts;
  std::map<std::string, size_t> places;
  for (const Binding& binding : bindings) {
    if (binding.section != config::kProtocol) continue;
    const auto [place, is_new] = places.emplace(binding.id, groups.size());
    if (is_new) {
      groups.push_back({binding.id, SchemeOf(binding.id), SettingOf(binding).origin});
      firsts.push_back(&binding);
    }
    if (IsProtocolName(binding)) groups[place->second].scheme = SchemeOf(binding.value);
    if (binding.parameter == "port") groups[place->second].port = binding.value;
  }
  std::set<std::string> schemes;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].id.empty()) continue;
    if (!schemes.insert(groups[i].scheme).second) {
      Warn(firsts[i]->entry,
           "is in a second group for its protocol, so only exports at its port get it", warnings);
    }
  }
  std::erase_if(bindings, IsProtocolName);
  return groups;
}

// The ids of the groups that apply to an export.
std::set<std::string> SelectProtocols(const std::vector<ProtocolGroup>& groups, const Url& url) {
  std::set<std::string> ids;
  const ProtocolGroup* named = nullptr;
  for (const ProtocolGroup& group : groups) {
    if (!group.scheme.empty() && group.scheme != SchemeOf(url.scheme())) continue;
    if (group.id.empty()) {
      ids.insert("");
    } else if (named == nullptr || (url.port() != 0 && group.port == Cat(url.port()))) {
      named = &group;
    }
  }
  if (named != nullptr) ids.insert(named->id);
  return ids;
}

// The proto spelling of a method, if the service has it. Overloads go by their Java name.
std::optional<std::string> MethodName(const ServiceDescriptor& service, std::string_view name) {
  if (service.FindMethodByName(std::string(name)) != nullptr) return std::string(name);
  for (int i = 0; i < service.method_count(); ++i) {
    std::string java_name = java::MethodName(*service.method(i));
    if (HasOtherJavaName(*service.method(i)) && Fold(java_name) == Fold(name)) return java_name;
  }
  for (int i = 0; i < service.method_count(); ++i) {
    std::string method(service.method(i)->name());
    if (Fold(method) == Fold(name)) return method;
  }
  return std::nullopt;
}

// The URL key that `binding` sets on a service that goes by `names`, if it is for that service.
std::optional<std::string> KeyFor(const Binding& binding, const std::set<std::string>& names,
                                  const ServiceDescriptor& service) {
  const std::span<const std::string> target = binding.target;
  if (target.empty() || names.contains(Fold(target))) {
    // "heartbeat.timeout" is a method's timeout where there is such a method.
    const std::string& key = binding.parameter;
    const size_t dot = key.find('.');
    const bool may_be_method = dot != std::string::npos &&
                               (binding.key == nullptr || !target.empty()) &&
                               HasTrait(key.substr(dot + 1), kPerMethod);
    const auto method = may_be_method ? MethodName(service, key.substr(0, dot)) : std::nullopt;
    return method ? Cat(*method, key.substr(dot)) : key;
  }
  for (size_t size = target.size() - 1; size > 0; --size) {
    if (!names.contains(Fold(target.first(size)))) continue;
    const std::optional<std::string> method = MethodName(service, Fold(target.subspan(size)));
    // An unknown method is passed on, so that the check of the URL's spelling finds it.
    if (method || size + 1 == target.size()) {
      const bool exact = service.FindMethodByName(target.back()) != nullptr;
      return Cat(method && !exact ? *method : target.back(), ".", binding.parameter);
    }
  }
  return std::nullopt;
}

Settings Collect(const Bindings& bindings, config::Recipient recipient,
                 const std::set<std::string>& protocols, const Url& url,
                 const ServiceDescriptor& service) {
  const std::set<std::string> names = {Fold(ServiceKey::Of(url, service).interface),
                                       Fold(std::string(service.full_name()))};
  const Binding* tls = nullptr;
  Settings settings;
  for (const Binding& binding : bindings) {
    if ((binding.recipients & recipient) == 0) continue;
    if (binding.section == config::kProtocol && !protocols.contains(binding.id)) continue;
    const std::optional<std::string> key = KeyFor(binding, names, service);
    if (!key) continue;
    settings[*key] = SettingOf(binding);
    settings[*key].for_unknown_method =
        !binding.target.empty() && !names.contains(Fold(binding.target)) &&
        &service != GenericService() &&
        MethodsNamed(service, key->substr(0, key->find('.'))).empty();
    if (binding.section == config::kSsl) tls = &binding;
    if (url.parameters().contains(LowerFirst(*key)))
      settings[LowerFirst(*key)] = SettingOf(binding);
  }
  // As in Java, certificates in dubbo.ssl are enough to ask for TLS.
  if (tls != nullptr) settings.try_emplace("ssl-enabled", Setting{"true", SettingOf(*tls).origin});
  const bool local = url.scheme() == "inproc" && !settings.contains("url");
  const bool plain = settings.contains("ssl-enabled") && settings["ssl-enabled"].value == "false";
  std::erase_if(settings, [&](const auto& setting) {
    const std::string& key = setting.first;
    if (key.starts_with("ssl.")) return local || plain;
    return local && (key == "host" || key == "port" || key == "ssl-enabled");
  });
  return settings;
}

}  // namespace

bool IsLoopback(std::string_view host) {
  return host.starts_with("127.") || host == "::1" || host == "localhost";
}

struct Config::Contents {
  Bindings bindings;  // weakest first
  std::vector<ProtocolGroup> protocols;
  Warnings warnings;
};

Config::Config() : contents_(std::make_shared<Contents>()) {}

absl::StatusOr<Config> Config::Load(const std::string& path, std::span<const Document> center) {
  const auto contents = std::make_shared<Contents>();
  Bindings& bindings = contents->bindings;
  Warnings& warnings = contents->warnings;
  TANDEM_ASSIGN_OR_RETURN(bindings, config::ReadSources(path, center, warnings));
  TANDEM_RETURN_IF_ERROR(config::CompleteServers(bindings, warnings));
  contents->protocols = GroupProtocols(bindings, warnings);
  WarnOfAdmin(bindings, warnings);
  Config loaded;
  loaded.contents_ = contents;
  return loaded;
}

Settings Config::ForApplication(Settings own) const {
  for (const char* key : {"name", "shutdown.wait", "admin.token"}) {
    if (const Binding* binding = Find(contents_->bindings, config::kOwn, key)) {
      own[key] = SettingOf(*binding);
    }
  }
  config::ApplyServers(contents_->bindings, own);
  ApplyAdmin(contents_->bindings, own);
  return own;
}

Settings Config::ForExport(const Url& url, const ServiceDescriptor& service) const {
  return Collect(contents_->bindings, config::kExports, SelectProtocols(contents_->protocols, url),
                 url, service);
}

std::vector<std::string> Config::WarningsForExport(const Url& url,
                                                   const ServiceDescriptor& service) const {
  Warnings warnings;
  const std::set<std::string> protocols = SelectProtocols(contents_->protocols, url);
  if (protocols.empty() && url.scheme() != "inproc") {
    for (const ProtocolGroup& group : contents_->protocols) {
      warnings.push_back(Cat(group.where, ": the settings for ", QuoteIfNeeded(group.scheme),
                             " do not apply to ", service.full_name(),
                             ", which the program exports on ", url.scheme(), "://"));
    }
  }
  const std::string interface = ServiceKey::Of(url, service).interface;
  const std::array<std::string_view, 2> names = {interface, service.full_name()};
  for (const Binding& binding : contents_->bindings) {
    if (binding.section != config::kService || !HasTrait(binding.parameter, kProtects)) continue;
    const std::string target = absl::StrJoin(binding.target, ".");
    if (Fold(target) != Fold(names[0]) && Fold(target) != Fold(names[1]) &&
        !FindMisspelledKeys(Url().Set(target, ""), names, {}).empty()) {
      Warn(binding.entry, Cat("does not protect ", interface, ", which is spelled otherwise"),
           warnings);
    }
  }
  return warnings;
}

Settings Config::ForRefer(const Url& url, const ServiceDescriptor& service) const {
  Settings settings = Collect(contents_->bindings, config::kRefers, {}, url, service);
  const auto addresses = settings.find("url");
  if (addresses != settings.end() && !absl::StrContains(addresses->second.value, "://")) {
    const auto protocol = settings.find("protocol");
    const std::string& asked = protocol != settings.end() ? protocol->second.value : url.scheme();
    addresses->second.value.insert(0, SchemeOf(asked) == "tri" ? "tri://" : "dubbo://");
  }
  return settings;
}

Settings Config::ForTracing() const {
  Settings settings;
  for (const Binding& binding : contents_->bindings) {
    if (binding.section == config::kTracing) settings[binding.parameter] = SettingOf(binding);
  }
  return settings;
}

std::vector<std::string> Config::warnings() const { return contents_->warnings; }

}  // namespace tandem
