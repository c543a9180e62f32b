#include "framework/application/config_center.h"

#include <algorithm>
#include <utility>

#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {

absl::Status ConfigCenter::Start(Sessions& sessions, Logger& log) {
  const Registries& own = sessions.own();
  named_ = own.config_center().has_value();
  const std::vector<Url> centers = own.ConfigCentersOf(own.all());
  if (centers.empty()) return absl::OkStatus();
  ParameterReader reader(centers.front());
  const std::string key = reader.Text("config-file", "dubbo.properties");
  const std::string application = reader.Text("application");
  std::vector<std::string> groups = {named_ ? reader.Text("group", "dubbo") : "dubbo"};
  if (application != groups.front()) groups.push_back(application);
  const bool required = named_ && reader.Bool("check");
  if (key == "N/A") return absl::OkStatus();

  // What is wrong with a registry is for the first export or consumer to report: the program may
  // yet register its extension.
  const absl::StatusOr<std::shared_ptr<RegistrySession>> session = sessions.Open(centers);
  if (!session.ok() && !named_) return absl::OkStatus();
  const auto failure = [](const absl::Status& why, std::string_view advice = {}) {
    return absl::Status(why.code(), Cat("the configuration center: ", why.message(), advice));
  };
  if (!session.ok()) return failure(session.status());

  for (const std::string& group : groups) entries_.push_back({Cat(group, "/", key)});
  for (size_t i = 0; i < groups.size(); ++i) {
    leases_.push_back(
        (*session)->WatchConfig(groups[i], key, [this, i](const auto& text) { OnText(i, text); }));
  }
  if (leases_.front() == nullptr) return absl::OkStatus();  // it keeps no settings
  const absl::Status synced = (*session)->Sync();

  const std::lock_guard lock(mu_);
  changed_ = false;
  if (std::ranges::all_of(entries_, &Entry::told)) return absl::OkStatus();
  if (required) return failure(synced, "; check=false starts without it");
  log.Log(LogLevel::kWarning, "starting without ", key, ": ", synced.message());
  return absl::OkStatus();
}

void ConfigCenter::OnText(size_t index, const std::optional<std::string>& text) {
  const std::lock_guard lock(mu_);
  entries_[index].told = true;
  if (std::exchange(entries_[index].text, text) == text) return;
  changed_ = true;
  if (on_change_ != nullptr) on_change_();
}

void ConfigCenter::Follow(std::function<void()> on_change) {
  const std::lock_guard lock(mu_);
  on_change_ = std::move(on_change);
  if (changed_) on_change_();
}

std::vector<Config::Document> ConfigCenter::documents() const {
  std::vector<Config::Document> documents;
  const std::lock_guard lock(mu_);
  for (const Entry& entry : entries_) {
    if (entry.text) documents.push_back({entry.name, *entry.text, /*trusted=*/named_});
  }
  return documents;
}

}  // namespace tandem
