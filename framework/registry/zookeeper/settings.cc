#include "framework/registry/zookeeper/settings.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "framework/registry/zookeeper/layout.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem::zookeeper {
namespace {

Settings::Server ServerOf(const Url& url) {
  constexpr int kDefaultPort = 2181;
  return {.host = url.host(), .port = url.has_port() ? url.port() : kDefaultPort};
}

absl::StatusOr<std::vector<Settings::Server>> ReadServers(const Url& url) {
  std::vector<Settings::Server> servers = {ServerOf(url)};
  if (url.host().empty() || servers.front().port == 0) {
    return absl::InvalidArgumentError(
        Cat("the registry's address ", Quote(url.Address()),
            " is not allowed; it must be a host and a port from 1 to 65535, as in "
            "zookeeper://127.0.0.1:2181"));
  }
  ParameterReader reader(url);
  for (const std::string& address : SplitNames(reader.Text("backup"))) {
    if (address.find('@') != std::string::npos) {
      return absl::InvalidArgumentError("backup takes no user or password; all servers share one");
    }
    const absl::StatusOr<Url> backup = Url::Parse(Cat("zookeeper://", address));
    if (backup.ok() && !backup->host().empty() && backup->path().empty() &&
        ServerOf(*backup).port != 0) {
      servers.push_back(ServerOf(*backup));
    } else {
      reader.Reject("backup", "a list of host:port, with commas between");
    }
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  return servers;
}

absl::StatusOr<std::string> ReadDigest(const Url& url) {
  const std::string_view user =
      url.username().empty() ? url.Get("username").value_or("") : url.username();
  const std::string_view password =
      url.password().empty() ? url.Get("password").value_or("") : url.password();
  if (user.empty() == password.empty()) return user.empty() ? "" : Cat(user, ":", password);
  return absl::InvalidArgumentError(user.empty() ? "the registry has a password but no username"
                                                 : "the registry has a username but no password");
}

std::string ReadRoot(ParameterReader& reader, std::string_view key, std::string fallback) {
  const std::string text = reader.Text(key);
  if (text.empty()) return fallback;
  std::string root;
  for (const absl::string_view name : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (!IsNodeName(StdView(name))) reader.Reject(key, "a ZooKeeper path, such as dubbo or /a/b");
    root += Cat("/", name);
  }
  return root;
}

std::string DefaultCacheFile(const Settings& settings) {
  const char* cache = secure_getenv("XDG_CACHE_HOME");
  const char* home = secure_getenv("HOME");
  const bool has_cache = cache != nullptr && *cache == '/';
  if (!has_cache && (home == nullptr || *home != '/')) return "";
  const Settings::Server& first = settings.servers.front();
  std::string name = Cat(settings.application.substr(0, 80), "-", first.host.substr(0, 80), "-",
                         first.port, settings.root == "/dubbo" ? "" : settings.root.substr(0, 60));
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '.'; }, '_');
  return Cat(has_cache ? cache : Cat(home, "/.cache"), "/tandem/", name, ".json");
}

}  // namespace

absl::StatusOr<Discovery> Discovery::Read(const Url& url, const Discovery& fallback) {
  Discovery discovery = fallback;
  ParameterReader reader(url);
  const std::string_view step = reader.Choice("migration.step");
  if (step == "UNION") discovery.step = Step::kUnion;
  if (step == "FORCE_INTERFACE") discovery.step = Step::kForceInterface;
  if (step == "FORCE_APPLICATION") discovery.step = Step::kForceApplication;
  if (step == "APPLICATION_FIRST") discovery.step = Step::kApplicationFirst;

  const std::set<std::string> applications = SplitNames(reader.Text("provided-by"));
  if (!std::ranges::all_of(applications, IsNodeName)) {
    reader.Reject("provided-by", "a list of application names, with commas between");
  }
  if (!applications.empty()) discovery.provided_by = applications;
  TANDEM_RETURN_IF_ERROR(reader.status());
  return discovery;
}

absl::StatusOr<Settings> Settings::Read(const Url& url) {
  Settings settings;
  TANDEM_ASSIGN_OR_RETURN(settings.servers, ReadServers(url));
  TANDEM_ASSIGN_OR_RETURN(settings.digest, ReadDigest(url));
  TANDEM_ASSIGN_OR_RETURN(settings.discovery, Discovery::Read(url, {}));
  settings.name = Cat("ZooKeeper at ", Url(url).SetPort(settings.servers.front().port).Address());

  ParameterReader reader(url);
  settings.application = reader.Text("application");
  settings.root = ReadRoot(reader, "group", "/dubbo");
  settings.instance_root = ReadRoot(reader, "rootPath", ReadRoot(reader, "group", "/services"));
  settings.session = reader.Millis("session");
  settings.timeout = reader.Millis("timeout", absl::Seconds(5));
  const std::string_view mode = reader.Choice("register-mode");
  settings.register_interface = mode != "instance";
  settings.register_instance = mode != "interface";
  if (reader.Bool("file-cache")) {
    std::error_code no_such_file;
    const std::string file = reader.Text("file");
    settings.cache_file = file.empty() ? DefaultCacheFile(settings)
                                       : std::filesystem::absolute(file, no_such_file).string();
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  return settings;
}

}  // namespace tandem::zookeeper
