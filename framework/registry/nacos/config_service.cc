#include "framework/registry/nacos/config_service.h"

#include <md5.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "framework/registry/nacos/layout.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

// Like Java, in case a push was lost.
constexpr absl::Duration kComparisonPeriod = absl::Minutes(3);

std::string Md5Of(const std::optional<std::string>& content) {
  if (!content) return "";
  std::array<char, MD5_DIGEST_STRING_LENGTH> hex{};
  return MD5Data(reinterpret_cast<const uint8_t*>(content->data()), content->size(), hex.data());
}

absl::Status CheckLegal(const ConfigName& config) {
  if (IsLegal(config)) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat("Nacos cannot keep a config ", Quote(config.data_id),
                                        " in the group ", Quote(config.group),
                                        "; they may have 256 and 128 letters, digits and -_:."));
}

}  // namespace

std::shared_ptr<const WatchedText> ConfigService::Watch(const ConfigName& config) {
  if (!IsLegal(config)) return std::make_shared<WatchedText>(WatchedText{.generation = 1});
  Listener& listener = listeners_[config];
  std::shared_ptr<WatchedText> watch = listener.watch.lock();
  if (watch == nullptr) {
    listener = {};
    listener.watch = watch = std::make_shared<WatchedText>();
  }
  return watch;
}

absl::StatusOr<std::string> ConfigService::Get(const ConfigName& config) {
  if (!IsLegal(config)) return absl::NotFoundError(CheckLegal(config).message());
  TANDEM_ASSIGN_OR_RETURN(ServerMessage reply, client_.Call(ConfigQueryRequest(config)));
  return std::move(reply.content);
}

// Each process of an application publishes the same, and reading costs the server far less.
absl::Status ConfigService::Publish(const ConfigName& config, const std::string& content) {
  TANDEM_RETURN_IF_ERROR(CheckLegal(config));
  if (const absl::StatusOr<std::string> present = Get(config);
      present.ok() && *present == content) {
    return absl::OkStatus();
  }
  return client_.Call(ConfigPublishRequest(config, content, /*cas_md5=*/"")).status();
}

absl::Status ConfigService::CompareAndSet(const ConfigName& config, const std::string& content) {
  TANDEM_RETURN_IF_ERROR(CheckLegal(config));
  const auto found = listeners_.find(config);
  const auto watch = found != listeners_.end() ? found->second.watch.lock() : nullptr;
  if (watch == nullptr || watch->generation == 0) {
    return absl::AbortedError(Cat(Quote(config.data_id), " has not been read yet"));
  }
  // An MD5 that matches nothing can only create.
  const std::string md5 = watch->value ? Md5Of(watch->value) : "0";
  absl::Status status = client_.Call(ConfigPublishRequest(config, content, md5)).status();
  if (status.ok()) watch->Set(content);
  // A lost race has the code of any other fault of the server.
  if (!absl::IsInternal(status)) return status;
  found->second.listening = false;
  return absl::AbortedError(status.message());
}

void ConfigService::OnNewConnection() {
  next_comparison_ = {};
  for (auto& [config, listener] : listeners_) listener.retry.Reset();
}

void ConfigService::OnChange(const ConfigName& config) {
  for (auto each = listeners_.lower_bound(config); each != listeners_.end(); ++each) {
    if (each->first.group != config.group || each->first.data_id != config.data_id) break;
    each->second.differs = true;
  }
}

absl::StatusOr<Deadline> ConfigService::Poll() {
  StopListening();
  if (listeners_.empty()) return kNever;
  if (next_comparison_ <= Clock::now()) {
    for (auto& [config, listener] : listeners_) listener.listening = false;
    next_comparison_ = After(kComparisonPeriod);
  }
  TANDEM_RETURN_IF_ERROR(Listen());
  Deadline next = next_comparison_;
  for (auto& [config, listener] : listeners_) {
    if (listener.differs && listener.retry.due()) TANDEM_RETURN_IF_ERROR(Read(config, listener));
    if (listener.differs || !listener.listening) next = std::min(next, listener.retry.at());
  }
  return next;
}

// If this fails, the pushes that follow are ignored.
void ConfigService::StopListening() {
  std::map<ConfigName, std::string> dropped;
  std::erase_if(listeners_, [&](const auto& entry) {
    return entry.second.watch.expired() && dropped.emplace(entry.first, "").second;
  });
  if (!dropped.empty()) client_.Call(ConfigListenRequest(dropped, /*listen=*/false)).IgnoreError();
}

// Most rules do not exist, and this one request says so for all of them.
absl::Status ConfigService::Listen() {
  std::map<ConfigName, std::string> md5s;
  for (const auto& [config, listener] : listeners_) {
    if (listener.listening || !listener.retry.due()) continue;
    md5s.emplace(config, Md5Of(listener.watch.lock()->value));
  }
  if (md5s.empty()) return absl::OkStatus();
  const absl::StatusOr<ServerMessage> reply =
      client_.Call(ConfigListenRequest(md5s, /*listen=*/true));
  if (absl::IsUnavailable(reply.status())) return reply.status();
  if (reply.ok()) {
    for (const ConfigName& config : reply->changed_configs) OnChange(config);
  }
  for (const auto& [config, md5] : md5s) {
    Listener& listener = listeners_.at(config);
    WatchedText& watch = *listener.watch.lock();
    listener.listening = reply.ok();
    watch.refusal = reply.status();
    if (!reply.ok()) {
      listener.retry.Fail();
    } else if (!listener.differs && watch.generation == 0) {
      watch.Set(std::nullopt);
    }
  }
  return absl::OkStatus();
}

absl::Status ConfigService::Read(const ConfigName& config, Listener& listener) {
  absl::StatusOr<std::string> content = Get(config);
  if (absl::IsUnavailable(content.status())) return content.status();
  WatchedText& watch = *listener.watch.lock();
  if (!content.ok() && !absl::IsNotFound(content.status())) {
    watch.refusal = content.status();
    listener.retry.Fail();
    return absl::OkStatus();
  }
  listener.differs = false;
  listener.retry.Reset();
  std::optional<std::string> latest;
  if (content.ok()) latest = *std::move(content);
  watch.refusal = absl::OkStatus();
  if (watch.generation > 0 && latest == watch.value) return absl::OkStatus();
  watch.Set(std::move(latest));
  listener.listening = false;  // The console shows which clients have the latest.
  return absl::OkStatus();
}

}  // namespace tandem::nacos
