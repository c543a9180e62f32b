#include "framework/discovery/settings.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "framework/discovery/names.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem::discovery {
namespace {

// The group or the namespace of a registry, unless it is Dubbo's default.
std::string Scope(const Url& url, std::string_view key) {
  std::string path;
  for (const absl::string_view name :
       absl::StrSplit(AbslView(url.Get(key).value_or("")), '/', absl::SkipEmpty())) {
    path += Cat("/", name);
  }
  return path == "/dubbo" ? "" : path.substr(0, 60);
}

std::string DefaultCacheFile(const Url& url, const std::string& application, uint16_t port) {
  const char* cache = secure_getenv("XDG_CACHE_HOME");
  const char* home = secure_getenv("HOME");
  const bool has_cache = cache != nullptr && *cache == '/';
  if (!has_cache && (home == nullptr || *home != '/')) return "";
  const std::string group = Scope(url, "group");
  const std::string space = Scope(url, "namespace");
  std::string name = Cat(application.substr(0, 80), "-", url.host().substr(0, 80), "-", port, group,
                         space.empty() || space == group ? "" : Cat("-", space));
  constexpr size_t kLongest = 240;  // a file's name has 255 bytes
  name.resize(std::min(name.size(), kLongest));
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '.'; }, '_');
  return Cat(has_cache ? cache : Cat(home, "/.cache"), "/tandem/", name, ".json");
}

}  // namespace

absl::StatusOr<Migration> Migration::Read(const Url& url, const Migration& fallback) {
  Migration migration = fallback;
  ParameterReader reader(url);
  const std::string_view step = reader.Choice("migration.step");
  if (step == "UNION") migration.step = Step::kUnion;
  if (step == "FORCE_INTERFACE") migration.step = Step::kForceInterface;
  if (step == "FORCE_APPLICATION") migration.step = Step::kForceApplication;
  if (step == "APPLICATION_FIRST") migration.step = Step::kApplicationFirst;

  const std::set<std::string> applications = SplitNames(reader.Text("provided-by"));
  if (!std::ranges::all_of(applications, IsEntryName)) {
    reader.Reject("provided-by", "a list of application names, with commas between");
  }
  if (!applications.empty()) migration.provided_by = applications;
  TANDEM_RETURN_IF_ERROR(reader.status());
  return migration;
}

absl::StatusOr<Settings> Settings::Read(const Url& url, uint16_t default_port) {
  Settings settings;
  TANDEM_ASSIGN_OR_RETURN(settings.migration, Migration::Read(url, {}));
  ParameterReader reader(url);
  settings.application = reader.Text("application");
  settings.timeout = reader.Millis("timeout", absl::Seconds(5));
  const std::string_view mode = reader.Choice("register-mode");
  settings.register_interface = mode != "instance";
  settings.register_instance = mode != "interface";
  if (reader.Bool("file-cache")) {
    std::error_code no_such_file;
    const std::string file = reader.Text("file");
    settings.cache_file = file.empty()
                              ? DefaultCacheFile(url, settings.application,
                                                 url.has_port() ? url.port() : default_port)
                              : std::filesystem::absolute(file, no_such_file).string();
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  return settings;
}

}  // namespace tandem::discovery
