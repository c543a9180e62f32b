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
  const auto registry = application.find("registry");
  if (registry == application.end()) return absl::OkStatus();
  // Whoever opens the registry reports an address that does not parse.
  for (const Url& url : ParseAddressList(registry->second.value).value_or(std::vector<Url>())) {
    if (const absl::Status checked = CheckProtection(url, nullptr); !checked.ok()) {
      return {checked.code(), Cat("the registry's ", checked.message(), " (it is from ",
                                  registry->second.origin, ")")};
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
  absl::StatusOr<Config> config = Config::Load(options.config_file);
  setup.status = config.status();
  if (!config.ok()) return setup;

  setup.config = *std::move(config);
  setup.settings = setup.config.ForApplication(setup.own);
  setup.status = CheckProtection(setup.settings);
  Settings values = setup.settings;
  options.name = values["name"].value;
  options.registry = values["registry"].value;
  options.admin_address = values["admin"].value;
  options.admin_token = values["admin.token"].value;
  if (int64_t ms = 0; values["shutdown.wait"].value != wait &&
                      absl::SimpleAtoi(values["shutdown.wait"].value, &ms)) {
    options.shutdown_wait = absl::Milliseconds(ms);
  }
  std::erase_if(setup.settings, [](const auto& each) { return each.second.value.empty(); });
  return setup;
}

}  // namespace tandem
