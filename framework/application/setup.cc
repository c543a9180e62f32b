#include "framework/application/setup.h"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/numbers.h"
#include "framework/config/layers.h"
#include "spi/base/text.h"

namespace tandem {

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
