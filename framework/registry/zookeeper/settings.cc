#include "framework/registry/zookeeper/settings.h"

#include <string_view>

#include "absl/strings/str_split.h"
#include "framework/discovery/names.h"
#include "framework/discovery/servers.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem::zookeeper {
namespace {

std::string ReadRoot(ParameterReader& reader, std::string_view key, std::string fallback) {
  const std::string text = reader.Text(key);
  if (text.empty()) return fallback;
  std::string root;
  for (const absl::string_view name : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (!IsEntryName(StdView(name))) reader.Reject(key, "a ZooKeeper path, such as dubbo or /a/b");
    root += Cat("/", name);
  }
  return root;
}

}  // namespace

absl::StatusOr<Settings> Settings::Read(const Url& url) {
  Settings settings;
  TANDEM_ASSIGN_OR_RETURN(settings.servers, ReadServers(url, kDefaultPort));
  TANDEM_ASSIGN_OR_RETURN(const Credentials user, Credentials::Read(url));
  if (!user.username.empty()) settings.digest = Cat(user.username, ":", user.password);
  settings.name = Cat("ZooKeeper at ", settings.servers.front().Address());

  ParameterReader reader(url);
  settings.root = ReadRoot(reader, "group", "/dubbo");
  settings.instance_root = ReadRoot(reader, "rootPath", ReadRoot(reader, "group", "/services"));
  settings.config_root = ReadRoot(reader, "namespace", "/dubbo");
  settings.session = reader.Millis("session");
  TANDEM_RETURN_IF_ERROR(reader.status());
  return settings;
}

}  // namespace tandem::zookeeper
