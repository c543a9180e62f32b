#include "framework/application/url_keys.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "spi/pool/pool_settings.h"
#include "spi/url/spelling.h"

namespace tandem {
namespace {

// docs/parameters.md describes each of these.
constexpr std::string_view kKnownKeys[] = {
    "accepts",
    "alive",
    "check",
    "compressor",
    "connect.timeout",
    "connections",
    "corethreads",
    "dispatcher",
    "filter",
    "group",
    "heartbeat",
    "heartbeat.timeout",
    "interface",
    "iothreads",
    "lazy",
    "outbox",
    "payload",
    "port.retries",
    "proxy",
    "queues",
    "reconnect",
    "reference.filter",
    "reflection",
    "return",
    "serialization",
    "service.filter",
    "share.threadpool",
    "shareconnections",
    "side",
    "ssl-enabled",
    "ssl.ca",
    "ssl.cert",
    "ssl.client-auth",
    "ssl.handshake-timeout",
    "ssl.key",
    "ssl.key-password",
    "ssl.server-name",
    "ssl.verify",
    "threadname",
    "threadpool",
    "threads",
    "timeout",
    "token",
    "version",
};

}  // namespace

void WarnOfMisspelledKeys(const Url& url, const google::protobuf::ServiceDescriptor& service,
                          Logger& log) {
  std::vector<std::string> methods;
  methods.reserve(service.method_count());
  for (int i = 0; i < service.method_count(); ++i) methods.emplace_back(service.method(i)->name());
  for (const std::string& warning : FindMisspelledKeys(url, kKnownKeys, methods)) {
    log.Log(LogLevel::kWarning, service.full_name(), ": ", warning);
  }
}

Url WithoutProviderPool(const Url& url) {
  Url own = url;
  if (url.Get("side") != "provider") return own;
  for (const auto& [key, value] : url.parameters()) {
    const std::string_view last_part = std::string_view(key).substr(key.rfind('.') + 1);
    if (std::ranges::count(kPoolKeys, last_part) > 0) own.Erase(key);
  }
  return own;
}

}  // namespace tandem
