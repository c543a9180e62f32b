#include "framework/discovery/text_watch.h"

#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "framework/discovery/names.h"
#include "spi/base/text.h"

namespace tandem::discovery {
namespace {

constexpr std::string_view kCategories[] = {"configurators", "routers"};

}  // namespace

TextWatch TextWatch::OfConfig(const DiscoveryContext& context, const std::string& group,
                              const std::string& key) {
  TextWatch watch;
  watch.cache_key_ = group == "dubbo" ? key : Cat(group, "/", key);
  if (DynamicConfiguration* const configuration = context.configuration()) {
    watch.entry_ = configuration->WatchConfig(group, key);
  }
  return watch;
}

TextWatch TextWatch::OfUrlRules(const DiscoveryContext& context, const Url& self) {
  TextWatch watch;
  watch.cache_key_ = Cat(InterfaceOf(self), " URLs");
  if (UrlRegistry* const registry = context.url_registry()) {
    for (const std::string_view category : kCategories) {
      watch.lists_.push_back(registry->Subscribe(self, category));
    }
  }
  return watch;
}

bool TextWatch::Update() {
  if (entry_ != nullptr && entry_->generation == 0) return false;
  uint64_t generation = entry_ != nullptr ? entry_->generation : 0;
  for (const auto& list : lists_) {
    if (list->generation == 0) return false;
    generation += list->generation;
  }
  const std::optional<uint64_t> before = std::exchange(read_, generation);
  if (before == generation) return false;

  Text text = entry_ != nullptr ? entry_->value : std::nullopt;
  std::set<std::string> lines;
  for (size_t i = 0; i < lists_.size(); ++i) {
    for (const auto& url : lists_[i]->value) {
      lines.insert(Url(*url).Set("category", kCategories[i]).ToString());
    }
  }
  if (!lines.empty()) text = absl::StrJoin(lines, "\n");
  if (before && text == text_) return false;
  text_ = std::move(text);
  return true;
}

absl::Status TextWatch::blocker() const {
  absl::Status refusal = entry_ != nullptr ? entry_->refusal : absl::OkStatus();
  for (const auto& list : lists_) refusal.Update(list->refusal);
  return refusal;
}

}  // namespace tandem::discovery
