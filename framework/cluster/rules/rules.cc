// Rules, and the RuleWatch that keeps them current.

#include "framework/cluster/rules/rules.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "framework/cluster/rules/condition_router.h"
#include "framework/cluster/rules/configurator.h"
#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/rule_watch.h"
#include "framework/cluster/rules/tag_router.h"
#include "framework/cluster/rules/url_rules.h"
#include "framework/cluster/rules/yaml.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr size_t kMaxApplications = 256;
constexpr size_t kMaxApplicationBytes = 255;

// Dubbo 2.7's, among which a route:// URL takes its place by `priority=`.
constexpr int kTagPriority = 100;
constexpr int kServicePriority = 140;
constexpr int kApplicationPriority = 150;

// In the order in which they apply.
enum class Role : uint8_t {
  kTags,
  kServiceConditions,
  kProviderConditions,
  kConsumerConditions,
  kUrls,
  kApplicationConfigurator,
  kServiceConfigurator,
};

// Which rule: what it does here, and the application or the rule key that it is named after.
using RuleId = std::pair<Role, std::string>;

std::string NameOf(const RuleId& id) {
  if (id.first == Role::kTags) return id.second + ".tag-router";
  return id.second +
         (id.first < Role::kApplicationConfigurator ? ".condition-router" : ".configurators");
}

std::string Describe(const RuleId& id) {
  if (id.first == Role::kUrls) return Cat("the list of URL rules for ", Quote(id.second));
  return Cat("the rule ", Quote(NameOf(id)));
}

bool IsOfProviders(const RuleId& id) {
  return id.first == Role::kTags || id.first == Role::kProviderConditions;
}

// A provider chooses its application's name, which must not lead to some other node.
bool CanNameRule(std::string_view application) {
  return application.size() <= kMaxApplicationBytes &&
         std::ranges::none_of(application,
                              [](char c) { return c == '/' || absl::ascii_iscntrl(c); });
}

struct ParsedRule {
  bool operator==(const ParsedRule&) const = default;

  std::shared_ptr<const TagRule> tags;
  RoutersByPriority conditions;
  std::shared_ptr<const Configurator> configurator;
};

}  // namespace

Rules Rules::Default() { return {{SubsetRouter::Of(NewTagRouter({}))}, {}}; }

Url Rules::ConfigureSelf(const Url& self) const {
  Url configured = self;
  for (const auto& configurator : configurators) configurator->ConfigureSelf(configured);
  return configured;
}

Url Rules::ConfigureProvider(const Url& self, Url provider) const {
  for (const auto& configurator : configurators) configurator->ConfigureProvider(self, provider);
  return provider;
}

Url::Parameters Rules::LimitsFor(const Url& self, Url provider) const {
  if (configurators.empty()) return {};
  const auto is_limit = [](std::string_view key) {
    return key == "connections" || key == "actives" || key.ends_with(".actives");
  };
  const Url::Parameters published = provider.parameters();
  for (const auto& [key, value] : published) {
    if (is_limit(key)) provider.Erase(key);
  }
  Url::Parameters limits = ConfigureProvider(self, std::move(provider)).parameters();
  std::erase_if(limits, [&](const auto& each) { return !is_limit(each.first); });
  return limits;
}

// Shared with a notice while that runs. The session is never called under `mu_`.
class RuleWatch::State : public std::enable_shared_from_this<State> {
 public:
  State(std::shared_ptr<RegistrySession> session, Url self, Side side, std::shared_ptr<Logger> log,
        Listener listener)
      : session_(std::move(session)),
        self_(std::move(self)),
        side_(side),
        application_(self_.Get("application").value_or("")),
        log_(std::move(log)),
        listener_(std::move(listener)) {}

  void Start() {
    const bool consumer = side_ == Side::kConsumer;
    Follow({Role::kUrls, RuleKeyOf(self_)});
    Follow({Role::kServiceConfigurator, RuleKeyOf(self_)});
    if (consumer) Follow({Role::kServiceConditions, RuleKeyOf(self_)});
    if (application_.empty()) return;
    Follow({Role::kApplicationConfigurator, application_});
    if (consumer) Follow({Role::kConsumerConditions, application_});
  }

  void SetProviderApplications(const std::set<std::string>& applications) {
    if (side_ != Side::kConsumer) return;
    std::set<RuleId> wanted;
    size_t count = 0;
    for (const std::string& application : applications) {
      if (application.empty()) continue;
      if (!CanNameRule(application)) {
        log_->WarnNoisy("the application ", Quote(application), " cannot have rules: its name has ",
                        "a '/', a control character or more than ", kMaxApplicationBytes, " bytes");
        continue;
      }
      if (++count > kMaxApplications) {
        log_->WarnNoisy(Quote(RuleKeyOf(self_)), " has providers in ", applications.size(),
                        " applications; the rules of only ", kMaxApplications, " are followed");
        break;
      }
      wanted.emplace(Role::kTags, application);
      // The consumer's own application's conditions apply already, and to every provider.
      if (application != application_) wanted.emplace(Role::kProviderConditions, application);
    }
    UnfollowAllBut(wanted);
    for (const RuleId& id : wanted) Follow(id);
  }

 private:
  struct Slot {
    bool followed = false;
    RegistrySession::Lease lease;
    std::optional<std::string> text;  // the last one seen, good or not
    ParsedRule rule;
  };

  void Follow(const RuleId& id) {
    {
      const std::lock_guard lock(mu_);
      if (std::exchange(slots_[id].followed, true)) return;
    }
    const auto listener = [weak = weak_from_this(), id](const std::optional<std::string>& text) {
      if (const std::shared_ptr<State> state = weak.lock()) state->OnNotice(id, text);
    };
    RegistrySession::Lease lease = id.first == Role::kUrls
                                       ? session_->WatchUrlRules(self_, listener)
                                       : session_->WatchRule(NameOf(id), listener);
    const std::lock_guard lock(mu_);
    const auto slot = slots_.find(id);
    if (slot != slots_.end() && slot->second.followed) slot->second.lease.swap(lease);
  }

  // The rule of an application that has left concerns no provider. It is kept while there is room,
  // so that it holds from the first call when the application returns.
  void UnfollowAllBut(const std::set<RuleId>& wanted) {
    std::vector<RegistrySession::Lease> dropped;
    const std::lock_guard lock(mu_);
    size_t kept = 0;
    for (auto each = slots_.begin(); each != slots_.end();) {
      auto& [id, slot] = *each;
      bool keep = true;
      if (IsOfProviders(id) && !wanted.contains(id)) {
        slot.followed = false;
        if (slot.lease) dropped.push_back(std::move(slot.lease));
        keep = slot.rule != ParsedRule() && ++kept <= kMaxApplications;
      }
      each = keep ? std::next(each) : slots_.erase(each);
    }
  }

  // Notices come one at a time, so the listener gets their results in order.
  void OnNotice(const RuleId& id, const std::optional<std::string>& text) {
    {
      const std::lock_guard lock(mu_);
      const auto slot = slots_.find(id);
      if (slot == slots_.end()) return;
      if (slot->second.text == text && !IsForgotten(id)) return;
      slot->second.text = text;
    }
    RuleReader reader;
    const absl::StatusOr<ParsedRule> rule = text ? Parse(id, *text, reader) : ParsedRule();
    if (!rule.ok()) {
      log_->Log(LogLevel::kError, Describe(id),
                " is refused, and any earlier version stays in force: ", rule.status().message());
      return;
    }
    for (const std::string& warning : reader.warnings()) {
      log_->Log(LogLevel::kWarning, Describe(id), ", ", warning);
    }
    Rules rules;
    {
      const std::lock_guard lock(mu_);
      const auto slot = slots_.find(id);
      if (slot == slots_.end()) return;
      slot->second.rule = *rule;
      if (*rule == ParsedRule() && !published_.contains(id)) return;
      rules = Publish();
    }
    log_->Log(LogLevel::kInfo, Describe(id),
              *rule == ParsedRule() ? " no longer applies" : " is in force");
    listener_(rules);
  }

  absl::StatusOr<ParsedRule> Parse(const RuleId& id, std::string_view text,
                                   RuleReader& reader) const {
    if (id.first == Role::kUrls) {
      TANDEM_ASSIGN_OR_RETURN(UrlRules urls, UrlRules::Read(text, self_, side_, reader));
      return ParsedRule{nullptr, std::move(urls.routers), std::move(urls.configurator)};
    }
    const absl::StatusOr<YamlNode> root = YamlNode::Parse(text);
    if (!root.ok()) return root.status();
    ParsedRule rule;
    if (root->null()) return rule;
    const bool configures = id.first >= Role::kApplicationConfigurator;
    if (configures && root->kind == YamlNode::Kind::kList) {
      rule.configurator = ReadUrlConfigurator(*root, self_, side_, reader);
    } else if (root->kind != YamlNode::Kind::kMap) {
      reader.Fail(*root, "it must be a YAML map", configures ? ", or a list of URLs" : "");
    } else if (configures) {
      rule.configurator = Configurator::Read(*root, self_, side_, reader);
    } else if (!reader.Flag((*root)["enabled"], true)) {
      return rule;
    } else if (id.first == Role::kTags) {
      rule.tags = ReadTagRule(*root, reader);
    } else {
      rule.conditions.emplace(
          id.first == Role::kServiceConditions ? kServicePriority : kApplicationPriority,
          ReadConditionRouter(*root, IsOfProviders(id) ? id.second : "", reader));
    }
    if (!reader.status().ok()) return reader.status();
    return rule;
  }

  // Under `mu_`. Whether the listener still has a rule that made room for others here.
  bool IsForgotten(const RuleId& id) const {
    return published_.contains(id) && slots_.at(id).rule == ParsedRule();
  }

  // Under `mu_`.
  Rules Publish() {
    Rules rules;
    RoutersByPriority routers;
    const auto tag_router = routers.emplace(kTagPriority, nullptr);
    TagRules tags;
    published_.clear();
    for (const auto& [id, slot] : slots_) {
      if (slot.rule.tags) tags.emplace(id.second, slot.rule.tags);
      for (const auto& each : slot.rule.conditions) routers.insert(each);
      if (slot.rule.configurator) rules.configurators.push_back(slot.rule.configurator);
      if (slot.rule != ParsedRule()) published_.insert(id);
    }
    tag_router->second = SubsetRouter::Of(NewTagRouter(std::move(tags)));
    for (const auto& [priority, router] : routers) rules.routers.push_back(router);
    return rules;
  }

  const std::shared_ptr<RegistrySession> session_;
  const Url self_;
  const Side side_;
  const std::string application_;
  const std::shared_ptr<Logger> log_;
  const Listener listener_;

  std::mutex mu_;
  std::map<RuleId, Slot> slots_;  // guarded by mu_
  std::set<RuleId> published_;    // guarded by mu_; the rules that the listener has
};

RuleWatch::RuleWatch(std::shared_ptr<RegistrySession> session, const Url& self, Side side,
                     std::shared_ptr<Logger> log, Listener listener)
    : state_(std::make_shared<State>(std::move(session), self, side, std::move(log),
                                     std::move(listener))) {
  state_->Start();
}

void RuleWatch::SetProviderApplications(const std::set<std::string>& applications) {
  state_->SetProviderApplications(applications);
}

}  // namespace tandem
