#include "framework/application/setup.h"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "framework/config/layers.h"
#include "framework/config/url_keys.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"

namespace tandem {

absl::Status CheckProtection(const Settings& application) {
  if (const auto token = application.find("admin.token");
      token != application.end() && !token->second.value.empty() &&
      absl::StripAsciiWhitespace(token->second.value).empty()) {
    return absl::InvalidArgumentError("admin_token is blank; give it a value, or leave it empty");
  }
  for (const char* key : {"registry", "config-center", "metadata-report"}) {
    const auto address = application.find(key);
    if (address == application.end()) continue;
    // Whoever opens it reports an address that does not parse.
    for (const Url& url : ParseRegistries(address->second.value).value_or(std::vector<Url>())) {
      if (const absl::Status checked = CheckProtection(url, nullptr); !checked.ok()) {
        return {checked.code(), Cat("the ", key, "'s ", checked.message(), " (it is from ",
                                    address->second.origin, ")")};
      }
    }
  }
  return absl::OkStatus();
}

Setup Setup::Read(ApplicationOptions given) {
  Setup setup{.options = std::move(given)};
  ApplicationOptions& options = setup.options;
  if (const char* path = secure_getenv("TANDEM_CONFIG"); path != nullptr && *path != '\0') {
    options.config_file = path;
  }
  // A daemon may change its directory before it is told to refresh.
  if (std::error_code ignored; !options.config_file.empty()) {
    options.config_file = std::filesystem::absolute(options.config_file, ignored);
  }
  const std::string wait = Cat(absl::ToInt64Milliseconds(options.shutdown_wait));
  setup.settings = setup.own = SettingsOf({{"name", options.name},
                                           {"registry", options.registry},
                                           {"shutdown.wait", wait},
                                           {"admin", options.admin_address},
                                           {"admin.token", options.admin_token}},
                                          "code");
  setup.Load({});
  return setup;
}

void Setup::Load(std::span<const Config::Document> center) {
  absl::StatusOr<Config> loaded = Config::Load(options.config_file, center);
  status = loaded.status();
  if (!loaded.ok()) return;

  config = *std::move(loaded);
  Settings values = config.ForApplication(own);
  // The name has chosen what to read from the center, and the log has it already.
  if (!center.empty()) values["name"] = settings["name"];
  settings = values;
  status = CheckProtection(settings);
  options.name = values["name"].value;
  options.registry = values["registry"].value;
  options.admin_address = values["admin"].value;
  options.admin_token = values["admin.token"].value;
  if (int64_t ms = 0; values["shutdown.wait"].value != own["shutdown.wait"].value &&
                      absl::SimpleAtoi(values["shutdown.wait"].value, &ms)) {
    options.shutdown_wait = absl::Milliseconds(ms);
  }
  std::erase_if(settings, [](const auto& each) { return each.second.value.empty(); });
}

Registries Setup::registries() const {
  Settings values = settings;
  return {options.name,
          {options.registry, values["config-center"].value, values["metadata-report"].value}};
}

}  // namespace tandem
