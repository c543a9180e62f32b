#include "framework/cluster/rules/tag_router.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "framework/cluster/rules/matchers.h"
#include "spi/base/text.h"

namespace tandem {

struct TagRule {
  struct Tag {
    bool Has(const Url& provider, const RuleAddress& address) const {
      if (!addresses.empty()) return addresses.Contains(address);
      return std::ranges::all_of(match, [&](const ParameterMatcher& each) {
        return each.value.Matches(provider.Get(each.key));
      });
    }

    std::string name;
    AddressSet addresses;
    std::vector<ParameterMatcher> match;  // counts only without addresses
  };

  bool force = false;
  std::vector<Tag> tags;  // in the order of falling back: "a|b" before "a"
};

namespace {

constexpr std::string_view kTagKey = "dubbo.tag";
constexpr std::string_view kForceKey = "dubbo.force.tag";

std::string_view TagOf(const Url& url) { return url.Get(kTagKey).value_or(""); }
bool IsTrue(std::string_view text) { return absl::EqualsIgnoreCase(AbslView(text), "true"); }

// Whether `name` is `tag`, or what is left of it without some "|part" at its end.
bool IsLevelOf(std::string_view name, std::string_view tag) {
  return tag.starts_with(name) && (tag.size() == name.size() || tag[name.size()] == '|');
}

class TagRouter final : public Router {
 public:
  explicit TagRouter(TagRules rules) : rules_(std::move(rules)) {}

  std::string Key(const Url& /*url*/, const ClientCall& call) const override {
    if (call.attachments().empty()) return {};
    const std::string_view tag = call.attachments().Get(kTagKey).value_or("");
    const std::optional<std::string_view> force = call.attachments().Get(kForceKey);
    if (tag.empty() && !force) return {};
    // With its length, so that a tag cannot pose as the next router's key.
    return Cat(!force ? "t" : IsTrue(*force) ? "F" : "f", tag.size(), ":", tag);
  }

  void Route(const Url& url, const ClientCall& call,
             std::vector<const Member*>& members) const override {
    std::string_view tag = call.attachments().Get(kTagKey).value_or("");
    if (tag.empty()) tag = TagOf(url);
    std::map<const TagRule*, Choice> choices;
    if (!tag.empty()) {
      const bool force =
          IsTrue(call.attachments().Get(kForceKey).value_or(url.Get(kForceKey).value_or("")));
      for (const auto& [application, rule] : rules_) {
        choices[rule.get()] = Choose(*rule, tag, force, members);
      }
      std::vector<const Member*> tagged;
      for (const Member* member : members) {
        const Url& provider = member->url();
        const TagRule::Tag* chosen = choices[RuleOf(provider)].tag;
        if (chosen != nullptr ? chosen->Has(provider, RuleAddress(provider))
                              : TagOf(provider) == tag) {
          tagged.push_back(member);
        }
      }
      if (!tagged.empty() || force) {
        members = std::move(tagged);
        return;
      }
    }
    std::erase_if(members, [&](const Member* member) {
      const Url& provider = member->url();
      if (!TagOf(provider).empty()) return true;
      const TagRule* rule = RuleOf(provider);
      if (rule == nullptr) return false;
      const RuleAddress address(provider);
      return choices[rule].forced || std::ranges::any_of(rule->tags, [&](const TagRule::Tag& each) {
               return each.Has(provider, address);
             });
    });
  }

 private:
  // What one application's rule makes of a call's tag.
  struct Choice {
    const TagRule::Tag* tag = nullptr;  // null leaves it to the providers' URLs
    bool forced = false;                // its untagged providers may not stand in
  };

  const TagRule* RuleOf(const Url& provider) const {
    if (rules_.empty()) return nullptr;
    const auto found = rules_.find(provider.Get("application").value_or(""));
    return found != rules_.end() ? found->second.get() : nullptr;
  }

  // A tag that lists addresses holds even while they are all down. One that matches parameters
  // gives way when no provider has them.
  Choice Choose(const TagRule& rule, std::string_view tag, bool exactly,
                const std::vector<const Member*>& members) const {
    Choice choice;
    for (const TagRule::Tag& each : rule.tags) {
      if (exactly ? each.name != tag : !IsLevelOf(each.name, tag)) continue;
      if (!each.addresses.empty() || std::ranges::any_of(members, [&](const Member* member) {
            const Url& provider = member->url();
            return RuleOf(provider) == &rule && each.Has(provider, RuleAddress(provider));
          })) {
        choice = {.tag = &each, .forced = rule.force};
        break;
      }
    }
    return choice;
  }

  const TagRules rules_;
};

}  // namespace

std::shared_ptr<const TagRule> ReadTagRule(const YamlNode& root, RuleReader& reader) {
  auto rule = std::make_shared<TagRule>();
  rule->force = reader.Flag(root["force"], false);
  std::map<std::string, TagRule::Tag> by_name;
  // Dubbo Admin leaves the key out once the last tag is gone.
  if (root.Find("tags") == nullptr) reader.Warn(root, "it has no tags");
  for (const YamlNode* entry : RuleReader::List(root["tags"])) {
    if (!reader.IsMap(*entry)) continue;
    TagRule::Tag tag;
    tag.name = reader.Text((*entry)["name"]).value_or("");
    if (tag.name.empty()) reader.Fail(*entry, "a tag needs a name");
    tag.addresses = AddressSet::ReadList((*entry)["addresses"], reader);
    if (reader.HasMatch(root, *entry)) {
      tag.match = ParameterMatcher::ReadList((*entry)["match"], reader);
    }
    if (tag.addresses.empty() && tag.match.empty()) {
      reader.Warn(*entry, "the tag ", Quote(tag.name), " has neither addresses nor match");
    } else if (!by_name.insert_or_assign(tag.name, tag).second) {
      reader.Warn(*entry, "the tag ", Quote(tag.name), " is there twice; the last one counts");
    }
  }
  // In reverse, every name comes before those that it begins with.
  for (auto each = by_name.rbegin(); each != by_name.rend(); ++each) {
    rule->tags.push_back(std::move(each->second));
  }
  return rule;
}

std::shared_ptr<const Router> NewTagRouter(TagRules rules) {
  return std::make_shared<TagRouter>(std::move(rules));
}

}  // namespace tandem
