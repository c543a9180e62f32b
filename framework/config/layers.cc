#include "framework/config/layers.h"

#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"
#include "spi/url/keys.h"

namespace tandem {

Url Overlay(Url url, const Settings& settings) {
  for (const auto& [key, setting] : settings) {
    if (key != "host" && key != "port" && key != "url") Override(url, key, setting.value);
  }
  return url;
}

Settings SettingsOf(const Url::Parameters& parameters, std::string_view origin) {
  Settings settings;
  for (const auto& [key, value] : parameters) settings[key] = {value, std::string(origin)};
  return settings;
}

Settings Merge(Settings weaker, const Settings& stronger) {
  for (const auto& [key, setting] : stronger) weaker[key] = setting;
  return weaker;
}

Settings Masked(Settings settings) {
  for (auto& [key, setting] : settings) {
    const bool registries = key == "registry";
    const auto urls = (registries ? ParseRegistries : ParseAddressList)(setting.value);
    if (urls.ok() && MayShow(key, "")) {
      setting.value =
          absl::StrJoin(*urls, registries ? "|" : ";",
                        [](std::string* out, const Url& url) { *out += url.ToRedactedString(); });
    } else if (!MayShow(key, setting.value)) {
      setting.value = "***";
    }
  }
  return settings;
}

absl::Status WithOrigin(const absl::Status& error, const Settings& settings) {
  if (error.ok()) return error;
  std::string text(error.message());
  for (const auto& [key, setting] : settings) {
    const bool mentioned = absl::StrContains(error.message(), Cat(key, "=")) ||
                           absl::StrContains(error.message(), Quote(setting.value));
    if (mentioned) text += Cat(" (", key, " is from ", setting.origin, ")");
  }
  return {error.code(), text};
}

Settings KeepFixed(Settings wanted, const Settings& current, const Url::Parameters& code,
                   absl::FunctionRef<bool(std::string_view key)> fixed, std::string_view subject,
                   std::vector<std::string>& notes) {
  const auto value = [&](const Settings& over, const std::string& key) {
    if (const auto set = over.find(key); set != over.end()) return set->second.value;
    const auto given = code.find(key);
    return given != code.end() ? given->second : std::string();
  };
  for (const auto& [key, setting] : Merge(current, wanted)) {
    if (!fixed(key) || value(wanted, key) == value(current, key)) continue;
    notes.push_back(
        Cat("the change of ", key, " (", setting.origin, ") for ", subject, " needs a restart"));
    wanted.erase(key);
    if (const auto kept = current.find(key); kept != current.end()) wanted.insert(*kept);
  }
  return wanted;
}

}  // namespace tandem
