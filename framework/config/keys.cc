#include "framework/config/keys.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/config/entry.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"
#include "tandem/url.h"

namespace tandem::config {
namespace {

using enum KeyType;

constexpr unsigned kExport = kProvider | kProtocol | kService;
constexpr unsigned kRefer = kConsumer | kReference;
constexpr unsigned kInterface = kProvider | kService | kRefer;
constexpr unsigned kCenter = kConfigCenter | kMetadataReport;
constexpr unsigned kServer = kRegistry | kCenter;

// A key that sets the URL key `parameter`, and takes the values that it does.
constexpr Key Sets(std::string_view parameter, std::string_view name, unsigned sections,
                   unsigned recipients = 0) {
  return {.name = name, .sections = sections, .parameter = parameter, .recipients = recipients};
}

constexpr Key Safeguard(std::string_view name, unsigned sections, std::string_view choices) {
  return {name, sections, {.type = kSafeguard, .choices = choices}};
}

constexpr KeyValues kQosPort = {kInt, 0, UINT16_MAX};

// Beside these, a section takes the URL keys that spi/url/keys.cc gives it.
constexpr Key kKeys[] = {
    {"name", kApplication | kProtocol},
    {"qos-enable", kApplication, {kBool}},
    {"qos-host", kApplication, {kHost}},
    {"qos-port", kApplication, kQosPort},
    {"qos-accept-foreign-ip", kApplication, {kBool}},
    {"qos-enable-compatible", kApplication, {kBool}, "qos-enable"},
    {"qos-host-compatible", kApplication, {kHost}, "qos-host"},
    {"qos-port-compatible", kApplication, kQosPort, "qos-port"},
    {"qos-accept-foreign-ip-compatible", kApplication, {kBool}, "qos-accept-foreign-ip"},
    Sets("admin.token", "qos-token", kApplication),
    Sets("shutdown.wait", "shutwait", kApplication),
    Sets("file-cache", "enable-file-cache", kApplication, kRegistryUrl),
    Sets("migration.step", "service-discovery.migration", kApplication, kRegistryUrl),
    Sets("register-mode", "register-mode", kApplication | kRegistry, kRegistryUrl),
    Sets("enable-empty-protection", "enable-empty-protection", kApplication | kRegistry | kRefer,
         kRefers),
    Sets("metadata-type", "metadata-type", kApplication, kExports),
    Sets("registry-ids", "registry-ids", kApplication, kExports | kRefers),
    Sets("registry-ids", "registry", kApplication, kExports | kRefers),

    {"address", kServer, {kAddresses}},
    {"port", kServer, {kInt, 1, UINT16_MAX}},
    {"protocol", kCenter},
    {"username", kCenter},
    {"password", kCenter},
    {"namespace", kCenter},
    {"group", kCenter},
    {"check", kCenter, {kBool}},
    Sets("timeout", "timeout", kCenter),
    {"config-file", kConfigCenter},
    {"id", kRegistry},
    Sets("default", "is-default", kRegistry),
    Sets("rootPath", "root-path", kRegistry),
    Sets("register", "register", kRegistry | kExport),
    Sets("extra-keys", "extra-keys", kRegistry, kExports | kRefers),

    Sets("ssl.cert", "server-key-cert-chain-path", kSsl, kExports),
    Sets("ssl.key", "server-private-key-path", kSsl, kExports),
    Sets("ssl.key-password", "server-key-password", kSsl, kExports),
    Sets("ssl.ca", "server-trust-cert-collection-path", kSsl, kExports),
    Sets("ssl.cert", "client-key-cert-chain-path", kSsl, kRefers),
    Sets("ssl.key", "client-private-key-path", kSsl, kRefers),
    Sets("ssl.key-password", "client-key-password", kSsl, kRefers),
    Sets("ssl.ca", "client-trust-cert-collection-path", kSsl, kRefers),

    {"interface", kService | kReference},
    {"url", kReference, {kAddresses}},
    Sets("registry-ids", "registry", kInterface),
    Sets("dubbo.tag", "tag", kExport | kRefer),
    Sets("dubbo.force.tag", "force.tag", kRefer),
    Sets("service.filter", "filter", kExport),
    Sets("reference.filter", "filter", kRefer),

    // ReadTraceSettings() checks these values, as it does OpenTelemetry's variables.
    {"enabled", kTracing},
    {"sampling.probability", kTracing},
    {"propagation.type", kTracing},
    {"tracing-exporter.otlp-config.endpoint", kTracing},
    {"tracing-exporter.otlp-config.timeout", kTracing},
    {"tracing-exporter.otlp-config.compression-method", kTracing},
    {"tracing-exporter.otlp-config.headers", kTracing},
    {"tracing-exporter.zipkin-config.endpoint", kTracing},

    // To go on without these would expose a service, or send in the clear.
    Safeguard("auth", kExport, "false"),
    Safeguard("export", kProvider | kService, "true"),
    Safeguard("scope", kProvider | kService, "remote"),
    Safeguard("secure", kRegistry, "false"),
    Safeguard("ca-address", kSsl, ""),
};

// The other properties of Dubbo 3.3's configuration classes. One that ends in '*' has keys below
// it.
constexpr struct {
  unsigned sections;
  std::string_view names;
} kJavaKeys[] = {
    {~0U, "id default is-default"},
    {kApplication,
     "architecture auto-trust-serialize-class check-serializable cluster.* compiler dump-directory "
     "dump-enable environment executor-management-mode hessian2.* least-reconnect-duration "
     "liveness-probe logger manual-register mapping-retry-interval metadata-service-port "
     "metadata-service-protocol migration.* monitor* only-use-metadata-v2 "
     "organization owner protocol publish-instance publish-interface "
     "qos-accept-foreign-ip-whitelist* qos-anonymous-* qos-check readiness-probe register-consumer "
     "registries* registry* repository serialize-check-status startup-probe "
     "trust-serialize-class-level url.cache.* use-secure-random-request-id version"},
    {kRegistry,
     "accepts check client cluster dynamic preferred server simplified transport transporter "
     "version wait weight zone"},
    {kConfigCenter,
     "app-config-file app-external-configuration* cluster external-configuration* "
     "highest-priority include-spring-env"},
    {kMetadataReport,
     "cluster cycle-report file registry report-definition report-metadata retry-period "
     "retry-times sync-report"},
    {kSsl, "ca-cert-path env-type oidc-token-path"},
    {kExport,
     "buffer charset client codec contextpath dispather exchanger networker path "
     "prefer-serialization prompt serialization server status telnet transporter"},
    {kProtocol,
     "default-close-timeout default-heartbeat ext-protocol extension json-check-level keep-alive "
     "no-interface-support optimizer preferred-protocol thread-pool-exhausted-listeners triple.*"},
    {kInterface,
     "application async auth cache callbacks deprecated "
     "generic layer listener local methods* mock module monitor* onconnect ondisconnect "
     "oninvoke* onreturn* onthrow* owner proxy registries* registry* reliable retry return "
     "scope sent singleton stat sticky stub validation"},
    {kProvider | kService,
     "delay document dynamic executor export-async export-background export-thread-num interface "
     "merger protocol* provider provider-ids ref use-java-package-as-path wait"},
    {kRefer,
     "client consumer init injvm interface mesh-enable provider-namespace provider-port "
     "refer-async refer-background refer-thread-num unload-cluster-related url-merge-processor"},
};

constexpr std::string_view kJavaSections =
    "applications compact config connectivity consumers container enabled env hessian "
    "json-framework jstack-dump labels mapping meta metrics metricses migration migration-file "
    "module modules monitor monitors network properties providers reconnect reselect resolve rest "
    "rpc scan security shutdown shutdown-hook spring tracing tri";

std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (const absl::string_view word :
       absl::StrSplit(AbslView(text), absl::ByAnyChar(", "), absl::SkipEmpty())) {
    words.push_back(StdView(word));
  }
  return words;
}

// Every key under its folded name, Tandem's own first.
const std::multimap<std::string, Key, std::less<>>& Index() {
  static const auto& index = *[] {
    auto* all = new std::multimap<std::string, Key, std::less<>>;  // a refresh may outlive main()
    for (Key key : kKeys) {
      if (key.values.type == kText) key.values = UrlKeyOf(key.parameter).values;
      all->emplace(Fold(key.name), key);
    }
    for (const std::string_view name : KeysWith(kKnown)) {
      const unsigned sections = (HasTrait(name, kOnExport) ? kExport : 0U) |
                                (HasTrait(name, kOnRefer) ? kRefer : 0U) |
                                (HasTrait(name, kOnRegistry) ? unsigned{kRegistry} : 0U);
      all->emplace(Fold(name), Key{name, sections, UrlKeyOf(name).values});
    }
    for (const auto& [sections, names] : kJavaKeys) {
      for (const std::string_view name : Words(names)) {
        all->emplace(Fold(name), Key{name, sections, {kJava}});
      }
    }
    return all;
  }();
  return index;
}

const Key* FindExactly(Section section, std::string_view folded) {
  for (auto [each, end] = Index().equal_range(folded); each != end; ++each) {
    if ((each->second.sections & section) != 0) return &each->second;
  }
  return nullptr;
}

absl::Status MustBe(std::string_view allowed) { return absl::InvalidArgumentError(Cat(allowed)); }

absl::StatusOr<std::string> CheckNumber(const KeyValues& key, const std::string& value) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(value, &number) || number < key.min || number > key.max) {
    return MustBe(Cat("a whole number", key.type == kMillis ? " of milliseconds" : "", " from ",
                      key.min, " to ", key.max));
  }
  return Cat(key.type == kPort ? std::max<int64_t>(number, 0) : number);
}

absl::StatusOr<std::string> CheckChoice(std::string_view choices, const std::string& value) {
  std::string word = absl::AsciiStrToLower(value);
  if (word == "yes" || word == "on" || word == "1") word = "true";
  if (word == "no" || word == "off" || word == "0") word = "false";
  for (const std::string_view choice : Words(choices)) {
    if (Fold(choice) == Fold(word)) return std::string(choice);
  }
  return MustBe(Cat("one of: ", choices));
}

absl::StatusOr<std::string> CheckHost(const std::string& value) {
  const bool bare_ipv6 = std::ranges::count(value, ':') > 1 && !value.starts_with('[');
  const absl::StatusOr<Url> url = Url::Parse(Cat("x://", bare_ipv6 ? Cat("[", value, "]") : value));
  if (!url.ok() || url->has_port() || value.find_first_of("/?@") != std::string::npos) {
    return MustBe("a host name or an IP address, without a port");
  }
  return url->host();
}

// Another key may supply the scheme.
absl::StatusOr<std::string> CheckAddresses(const Key& key, const std::string& value) {
  const bool server = key.sections == kServer;
  if (server && absl::EqualsIgnoreCase(value, "N/A")) return "N/A";
  const auto urls = (server ? ParseRegistries : ParseAddressList)(WithScheme(value, "x"));
  if (urls.ok()) return value;
  return MustBe(Cat("a URL: ", urls.status().message()));
}

}  // namespace

const Key* FindKey(Section section, std::string_view folded) {
  if (const Key* key = FindExactly(section, folded)) return key;
  for (size_t size = std::min<size_t>(folded.size(), 32); size > 0; --size) {
    if (const Key* key = FindExactly(section, Cat(folded.substr(0, size), "*"))) return key;
  }
  return nullptr;
}

std::vector<std::string_view> KeyNames(Section section) {
  std::vector<std::string_view> names;
  for (const auto& [folded, key] : Index()) {
    if ((key.sections & section) != 0 && !key.name.ends_with('*')) names.push_back(key.name);
  }
  return names;
}

std::vector<std::string_view> JavaSections() { return Words(kJavaSections); }

std::string WithScheme(std::string_view addresses, std::string_view scheme) {
  if (absl::StrContains(AbslView(addresses), "://")) return std::string(addresses);
  // A password or a parameter may hold a separator.
  const bool only_hosts = addresses.find_first_of("@?") == std::string_view::npos;
  if (!only_hosts) return Cat(scheme, "://", addresses);
  return absl::StrJoin(absl::StrSplit(AbslView(addresses), absl::ByAnyChar("|;")), ";",
                       [&](std::string* out, absl::string_view hosts) {
                         *out += Cat(scheme, "://", Trim(StdView(hosts)));
                       });
}

absl::StatusOr<std::string> CheckValue(const Key& key, const std::string& value) {
  // Values of older releases of Dubbo, which mean this in Dubbo 3.
  if (key.name == "reconnect" && CheckNumber({kMillis, 1}, value).ok()) return "true";
  if (key.name == "metadata-type" && value == "composite") return "local";
  switch (key.values.type) {
    case kBool:
      return CheckChoice("true, false", value);
    case kChoice:
    case kSafeguard:
      return CheckChoice(key.values.choices, value);
    case kInt:
    case kMillis:
    case kPort:
      return CheckNumber(key.values, value);
    case kHost:
      return CheckHost(value);
    case kAddresses:
      return CheckAddresses(key, value);
    case kFile:
      if (value.starts_with("classpath:")) return MustBe("the path of a file, not on a class path");
      if (value.starts_with("file://")) return value.substr(7);
      return value.starts_with("file:") ? value.substr(5) : value;
    case kText:
    case kJava:
      break;
  }
  return value;
}

}  // namespace tandem::config
