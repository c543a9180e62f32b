#include "protocol/service/export_table.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

absl::Status NotExported(const ServiceVariants* variants, const WantedService& wanted) {
  constexpr size_t kMostListed = 8;
  const ServiceKey key{.interface = {},
                       .path = std::string(wanted.path.empty() ? wanted.name : wanted.path),
                       .group = std::string(wanted.group),
                       .version = std::string(wanted.version)};
  std::string text = Cat("the service ", Quote(key.ToString()), " is not exported here");
  if (variants != nullptr) {
    text += "; check group= and version= against:";
    for (size_t i = 0; i < std::min(variants->size(), kMostListed); ++i) {
      text += Cat(" ", (*variants)[i]->key().ToString());
    }
  }
  return absl::UnimplementedError(text);
}

}  // namespace

// The path that was asked for comes first, then any service that goes by that name.
absl::StatusOr<const Endpoint*> ChooseEndpoint(const ServiceVariants* variants,
                                               const WantedService& wanted) {
  if (variants == nullptr) return NotExported(variants, wanted);
  const std::string_view path = wanted.path.empty() ? wanted.name : wanted.path;
  const Endpoint* alias = nullptr;
  for (const auto& endpoint : *variants) {
    const ServiceKey& key = endpoint->key();
    if (key.version != wanted.version || key.group != wanted.group) continue;
    if (key.path == path) return endpoint.get();
    if (alias == nullptr && std::ranges::count(endpoint->names(), path) > 0) alias = endpoint.get();
  }
  if (alias == nullptr) return NotExported(variants, wanted);
  return alias;
}

absl::Status ExportTable::Check(const ServiceKey& key) const {
  const std::shared_lock lock(mu_);
  return CheckLocked(key);
}

absl::Status ExportTable::CheckLocked(const ServiceKey& key) const {
  const auto found = by_name_.find(key.path);
  const auto same = [&](const auto& other) { return other->key().ToString() == key.ToString(); };
  if (found == by_name_.end() || std::ranges::none_of(*found->second, same))
    return absl::OkStatus();
  return absl::AlreadyExistsError(Cat(
      key.ToString(), " is exported at this address already; give one another group= or version="));
}

absl::Status ExportTable::Add(const std::shared_ptr<const Endpoint>& endpoint) {
  std::unique_lock lock(mu_);
  TANDEM_RETURN_IF_ERROR(CheckLocked(endpoint->key()));
  for (const std::string& name : endpoint->names()) {
    std::shared_ptr<const ServiceVariants>& entry = by_name_[name];
    auto next =
        entry ? std::make_shared<ServiceVariants>(*entry) : std::make_shared<ServiceVariants>();
    next->push_back(endpoint);
    entry = std::move(next);
  }
  AnnounceChange(std::move(lock));
  return absl::OkStatus();
}

void ExportTable::Remove(const Endpoint& endpoint) {
  std::unique_lock lock(mu_);
  for (const std::string& name : endpoint.names()) {
    auto next = std::make_shared<ServiceVariants>(*by_name_.at(name));
    std::erase_if(*next, [&](const auto& other) { return other.get() == &endpoint; });
    if (next->empty()) {
      by_name_.erase(name);
    } else {
      by_name_[name] = std::move(next);
    }
  }
  if (by_name_.size() < by_name_.capacity() / 8) by_name_.rehash(0);
  AnnounceChange(std::move(lock));
}

void ExportTable::Replace(const Endpoint& old, const std::shared_ptr<const Endpoint>& with) {
  const std::lock_guard lock(mu_);
  for (const std::string& name : old.names()) {
    auto next = std::make_shared<ServiceVariants>(*by_name_.at(name));
    std::ranges::replace_if(*next, [&](const auto& each) { return each.get() == &old; }, with);
    by_name_[name] = std::move(next);
  }
}

void ExportTable::AnnounceChange(std::unique_lock<std::shared_mutex> lock) {
  const std::stop_source change = std::exchange(next_change_, {});
  lock.unlock();
  change.request_stop();
}

std::stop_token ExportTable::NextChange() const {
  const std::shared_lock lock(mu_);
  return next_change_.get_token();
}

std::vector<std::shared_ptr<const Endpoint>> ExportTable::All() const {
  const std::shared_lock lock(mu_);
  std::vector<std::shared_ptr<const Endpoint>> all;
  for (const auto& [name, variants] : by_name_) {
    for (const auto& endpoint : *variants) {
      if (endpoint->key().path == name) all.push_back(endpoint);
    }
  }
  return all;
}

std::shared_ptr<const ServiceVariants> ExportTable::Find(std::string_view name) const {
  const std::shared_lock lock(mu_);
  const auto found = by_name_.find(AbslView(name));
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace tandem
