#include "spi/url/keys.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr unsigned kExport = kOurs | kOnExport;
constexpr unsigned kRefer = kOurs | kOnRefer;
constexpr unsigned kBoth = kExport | kRefer;
constexpr unsigned kCall = kPerMethod | kPublished;
constexpr unsigned kPool = kBoth | kPerMethod | kOfPool;
constexpr unsigned kFixed = kFixedAtExport;
constexpr unsigned kSession = kOurs | kOnRegistry | kOfSession;
constexpr int64_t kMillion = 1'000'000;

constexpr KeyValues Int(int64_t min, int64_t max = INT32_MAX) { return {KeyType::kInt, min, max}; }
constexpr KeyValues Millis(int64_t min, int64_t max = INT32_MAX) {
  return {KeyType::kMillis, min, max};
}
constexpr KeyValues OneOf(std::string_view choices) {
  return {.type = KeyType::kChoice, .choices = choices};
}
constexpr KeyValues kBool = {KeyType::kBool};
constexpr KeyValues kFile = {KeyType::kFile};
constexpr KeyValues kHost = {KeyType::kHost};

// A row may name several keys that are alike, with spaces between.
constexpr UrlKey kTable[] = {
    {"application side", kOurs | kPublished},
    {"interface", kOurs | kPublished | kFixed},
    {"group", kBoth | kOnRegistry | kPublished | kFixed},
    {"version", kBoth | kPublished | kFixed},
    {"protocol", kRefer | kOnRegistry | kPublished},
    {"proxy", kRefer | kPublished | kFixed},
    {"serialization prefer.serialization provided-by", kRefer | kPublished},
    {"filter reference.filter service.filter", kOurs},
    {"accesslog", kExport},
    {"reflection", kExport, kBool, "true"},

    {"timeout", kBoth | kOnRegistry | kCall | kWholeList, Millis(1), "1000"},
    {"return", kRefer | kCall, kBool, "true"},
    {"actives", kBoth | kCall, Int(0), "0"},
    {"executes", kExport | kCall, Int(0), "0"},
    {"compressor", kBoth | kPublished, OneOf("identity, gzip"), "identity"},

    {"threadpool limiter", kPool},
    {"threads", kPool, Int(1, 100'000)},
    {"corethreads", kPool, Int(0, 100'000)},
    {"queues", kPool, Int(INT32_MIN)},
    {"alive", kPool, Millis(0)},
    {"threadname", kPool},
    {"share.threadpool", kBoth | kPerMethod, OneOf("false, port, true")},
    {"queue.timeout", kExport | kPerMethod, Millis(0), "0"},
    {"batch.size", kExport | kPerMethod, Int(1, 65'536), "32"},
    {"batch.delay", kExport | kPerMethod, Millis(0, 60'000), "2"},

    {"host", kOnExport | kFixed, kHost},
    {"port", kOnExport | kFixed, {KeyType::kPort, -1, UINT16_MAX}, "0"},
    {"port.retries", kExport | kFixed, Int(0, UINT16_MAX), "0"},
    {"dispatcher", kBoth | kFixed},
    {"iothreads", kBoth | kFixed, Int(1, 1024)},
    {"accepts", kExport | kFixed, Int(0), "16384"},
    {"payload", kBoth | kPublished | kFixed, Int(-INT32_MAX), "8388608"},
    {"outbox", kBoth | kFixed, Int(1, INT64_MAX), "67108864"},
    {"memory", kBoth | kFixed, Int(1 << 20, int64_t{1} << 50)},
    {"heartbeat", kBoth | kFixed, Millis(0), "60000"},
    {"heartbeat.timeout", kBoth | kFixed, Millis(0)},
    {"connections", kBoth | kPublished, Int(0, 1024), "0"},
    {"shareconnections", kRefer | kPublished, Int(1, 1024), "1"},
    {"connection.group", kRefer},
    {"connect.timeout", kRefer | kPublished, Millis(1), "3000"},
    {"silence.timeout", kRefer, Millis(0)},
    {"check", kRefer | kPublished, kBool, "true"},
    {"lazy", kRefer | kPublished, kBool, "false"},
    {"reconnect", kRefer, kBool, "true"},

    {"token", kBoth | kPublished | kProtects | kFixed},
    {"ssl-enabled", kBoth | kPublished | kProtects | kFixed, kBool, "false"},
    {"ssl.ca ssl.cert ssl.key", kBoth | kProtects | kFixed, kFile},
    {"ssl.key-password", kBoth | kFixed},
    {"ssl.handshake-timeout", kBoth | kFixed, Millis(1)},
    {"ssl.client-auth", kExport | kProtects | kFixed, OneOf("none, optional, require")},
    {"ssl.server-name", kRefer | kProtects | kFixed},
    {"ssl.verify", kRefer | kFixed, kBool, "true"},

    {"cluster", kBoth | kCall | kWholeList, {}, "failover"},
    {"retries", kBoth | kCall | kWholeList, Int(-1, 100), "2"},
    {"forks", kBoth | kCall | kWholeList, Int(-1, kMillion), "2"},
    {"idempotent", kRefer | kCall | kWholeList, kBool},
    {"backup.delay", kRefer | kCall, Millis(0), "0"},
    {"retry.budget", kRefer, Int(1, 10'000), "20"},
    {"retry.burst", kRefer, Int(1, kMillion), "1000"},
    {"failback.period", kRefer, Millis(1), "5000"},
    {"failbacktasks", kRefer, Int(1, kMillion), "100"},
    {"loadbalance", kBoth | kCall | kWholeList | kOfBalancer, {}, "random"},
    {"hash.arguments", kBoth | kCall | kOfBalancer},
    {"hash.nodes", kBoth | kCall | kOfBalancer, Int(4, 10'000), "160"},
    {"hash.field", kRefer | kCall},
    {"merger", kRefer | kCall},
    {"router", kRefer | kWholeList},
    {"dubbo.force.tag disabled", kOurs | kPublished, kBool},
    {"enabled", kOurs | kPublished, kBool, "true"},
    {"enable-empty-protection", kOurs, kBool, "false"},
    {"stale.timeout", kRefer, Millis(1), "10000"},

    {"register", kOurs | kFixed, kBool, "true"},
    {"weight", kExport | kCall | kOnlyListed, Int(0, kMillion), "100"},
    {"warmup", kExport | kPublished | kOnlyListed, Millis(0), "600000"},
    {"metadata-type", kExport | kPublished | kFixed, OneOf("local, remote"), "local"},
    {"dubbo.tag", kOurs | kPublished | kOnlyListed},
    {"timestamp", kOurs | kPublished, Int(0, INT64_MAX), "0"},
    {"extra-keys", kBoth | kPublished},
    {"advertise.host", kExport | kFixed, kHost},
    {"advertise.port", kExport | kFixed, Int(1, UINT16_MAX)},
    {"advertise.network", kExport | kFixed},
    {"migration.step", kRefer | kOnRegistry | kPublished,
     OneOf("UNION, APPLICATION_FIRST, FORCE_APPLICATION, FORCE_INTERFACE")},

    {"registry-ids", kBoth | kFixed},

    {"backup file namespace", kSession},
    {"username password", kSession | kProtects},
    {"dns.refresh", kSession, Millis(10), "5000"},
    {"file-cache", kSession, kBool, "true"},
    // ZooKeeper's C client doubles it in an int.
    {"session", kSession, Millis(500, 86'400'000), "60000"},
    {"nacos.group contextPath", kSession},
    {"nacos.server.grpc.port.offset", kSession, Int(-UINT16_MAX, UINT16_MAX), "1000"},
    {"register-consumer-url", kSession, kBool, "false"},
    // Nacos's, which it refuses.
    {"accessKey secretKey ramRoleName endpoint nacos.remote.client.rpc.tls.enable", kOfSession},
    {"register-mode", kKnown, OneOf("all, interface, instance"), "all"},
    {"default subscribe use-as-config-center use-as-metadata-center", kOnRegistry, kBool, "true"},
    {"id metadata-report config-center config-file", kKnown},
    {"shutdown.lag", kOnRegistry, Millis(0), "12000"},

    // The application's, and those that stand for an address.
    {"shutdown.wait", kKnown, Millis(0)},
    {"admin name registry rootPath url", kKnown},
    {"admin.token", kProtects},

    // For Java's consumers and tools.
    {"anyhost background category client codec document dubbo dynamic enable-timeout-countdown "
     "generic layer methods module organization owner pid "
     "release revision",
     kPublished},
    {"async cache deprecated mock sent sticky validation", kCall},
    // The labels that routing rules usually go by.
    {"env environment region site zone", kPublished},
};

// These choose code, files or credentials, wherever they stand among a key's parts. Some mean
// something only to Java, whose consumers would find them in what a provider registers.
constexpr std::string_view kTrustWords[] = {
    "accesslog", "auth",     "authenticator", "class", "extension", "extensions", "file",
    "filter",    "listener", "local",         "mock",  "password",  "register",   "registry",
    "router",    "ssl",      "stub",          "token", "username",
};

struct Index {
  Index() {
    for (UrlKey row : kTable) {
      row.traits |= kKnown;
      for (const absl::string_view name : absl::StrSplit(AbslView(row.name), ' ')) {
        row.name = StdView(name);
        in_order.push_back(&(by_name[row.name] = row));
      }
    }
  }

  std::map<std::string_view, UrlKey> by_name;
  std::vector<const UrlKey*> in_order;
};

// Never destroyed, since a refresh may outlive main().
const Index& TheIndex() {
  static const Index& index = *new Index;
  return index;
}

bool MentionsSecret(std::string_view text) {
  static constexpr auto kWords =
      std::to_array<std::string_view>({"password", "passwd", "passphrase", "pwd", "secret", "token",
                                       "credential", "accesskey", "apikey", "privatekey"});
  std::string folded = absl::AsciiStrToLower(AbslView(text));
  std::erase_if(folded, [](char c) { return c == '.' || c == '-' || c == '_'; });
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return absl::StrContains(folded, AbslView(word)); });
}

}  // namespace

const UrlKey& UrlKeyOf(std::string_view name) {
  static constexpr UrlKey kUnknown;
  const auto found = TheIndex().by_name.find(name);
  return found == TheIndex().by_name.end() ? kUnknown : found->second;
}

std::vector<std::string_view> KeysWith(KeyTrait trait) {
  std::vector<std::string_view> names;
  for (const UrlKey* key : TheIndex().in_order) {
    if ((key->traits & trait) != 0) names.push_back(key->name);
  }
  return names;
}

bool HasTrait(std::string_view key, KeyTrait trait) {
  const size_t dot = key.find('.');
  unsigned traits = UrlKeyOf(key).traits;
  if (traits == 0 && dot != std::string_view::npos) {
    traits = UrlKeyOf(key.substr(dot + 1)).traits;
    if (key.starts_with("registry.")) {
      traits &= kKnown | kOurs | kPerMethod | kProtects;
    } else if ((traits & kPerMethod) == 0) {
      traits = 0;
    }
  }
  return (traits & trait) != 0;
}

void Override(Url& url, std::string_view key, std::string_view value) {
  if (HasTrait(key, kPerMethod)) url.Erase(LowerFirst(key)).Erase(UpperFirst(key));
  url.Set(key, value);
}

// Java nests whole URLs and parameter lists in values such as `export` and `refer`.
bool IsSecret(std::string_view key, std::string_view value) {
  const auto has = [&](char c) { return absl::StrContains(AbslView(value), c); };
  return MentionsSecret(key) || (has('=') && MentionsSecret(value)) || (has(':') && has('@'));
}

bool NeedsTrust(std::string_view key) {
  const std::string lower = absl::AsciiStrToLower(AbslView(key));
  for (const absl::string_view part : absl::StrSplit(lower, absl::ByAnyChar(".-_"))) {
    if (std::ranges::count(kTrustWords, StdView(part)) > 0) return true;
  }
  return false;
}

bool MayShow(std::string_view key, std::string_view value) {
  return (HasTrait(key, kKnown) || value == "true" || value == "false") && !IsSecret(key, value);
}

}  // namespace tandem
