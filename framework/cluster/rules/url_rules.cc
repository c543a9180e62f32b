#include "framework/cluster/rules/url_rules.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "framework/cluster/rules/condition_router.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

std::string_view ValueOf(const Url& url, std::string_view key) { return url.Get(key).value_or(""); }

// As in Java, only a consumer can name several groups or versions; a rule's "*" is plain text.
bool IsForService(const Url& rule, const Url& self) {
  const std::string_view interface = rule.Get("interface").value_or(rule.path());
  const auto agrees = [&](std::string_view key) {
    return std::ranges::any_of(
        std::vector<std::string>(absl::StrSplit(AbslView(ValueOf(self, key)), ',')),
        [&](const std::string& own) { return own == "*" || own == ValueOf(rule, key); });
  };
  return (interface == "*" || interface == self.Get("interface").value_or(self.path())) &&
         agrees("group") && agrees("version");
}

// Collects the rules of one list.
class Collector {
 public:
  Collector(const Url& self, Side side) : self_(self), side_(side) {}

  void AddConfigurator(const Url& rule, RuleReader& reader) {
    if (rule.scheme() == "empty") {
      emptied_ = true;
    } else if (rule.scheme() == "override" || rule.scheme() == "absent") {
      configurator_->Add(rule, self_, reader);
    } else {
      reader.Fail(YamlNode(), "a configurator must be override://, absent:// or empty://");
    }
  }

  void AddRouter(const Url& rule, RuleReader& reader) {
    if (side_ != Side::kConsumer || rule.scheme() == "empty") return;
    const std::string kind = reader.Text(ParameterOf(rule, "router")).value_or(rule.scheme());
    if (kind != "condition") {
      return reader.Fail(YamlNode(), "the router ", Quote(kind),
                         " is not supported; only condition:// and router=condition are");
    }
    if (routers_.size() == kMaxConditions) {
      return reader.Fail(YamlNode(), "it exceeds the limit of ", kMaxConditions, " conditions");
    }
    const int priority = reader.Number(ParameterOf(rule, "priority"), 0);
    std::shared_ptr<const SubsetRouter> router = ReadConditionRouter(rule, reader);
    if (reader.status().ok()) routers_.emplace(priority, std::move(router));
  }

  UrlRules Finish() && {
    if (emptied_ || configurator_->empty()) configurator_ = nullptr;
    return {std::move(routers_), std::move(configurator_)};
  }

 private:
  const Url& self_;
  const Side side_;
  RoutersByPriority routers_;
  std::shared_ptr<Configurator> configurator_ = std::make_shared<Configurator>(side_);
  bool emptied_ = false;
};

bool IsEnabled(const Url& rule, RuleReader& reader) {
  return reader.Flag(ParameterOf(rule, "enabled"), true);
}

}  // namespace

absl::StatusOr<UrlRules> UrlRules::Read(std::string_view lines, const Url& self, Side side,
                                        RuleReader& reader) {
  if (lines.size() > YamlNode::kMaxBytes) {
    return absl::InvalidArgumentError(
        Cat("it has ", lines.size(), " bytes; the limit is ", YamlNode::kMaxBytes));
  }
  Collector collector(self, side);
  for (const absl::string_view line : absl::StrSplit(AbslView(lines), '\n', absl::SkipEmpty())) {
    const absl::StatusOr<Url> rule = Url::Parse(StdView(line));
    if (!rule.ok()) {
      reader.AddWarning(Cat("one is skipped: ", rule.status().message()));
      continue;
    }
    // Dubbo Admin writes these for Dubbo 2.6, beside a YAML rule that says the same.
    if (!ValueOf(*rule, "compatible_config").empty() || !IsForService(*rule, self)) continue;
    RuleReader own(Quote(rule->ToRedactedString()));
    if (!IsEnabled(*rule, own)) continue;
    if (ValueOf(*rule, "category") == "routers") {
      collector.AddRouter(*rule, own);
    } else {
      collector.AddConfigurator(*rule, own);
    }
    if (!own.status().ok()) reader.AddWarning(Cat("one is skipped: ", own.status().message()));
    for (const std::string& warning : own.warnings()) reader.AddWarning(warning);
  }
  return std::move(collector).Finish();
}

std::shared_ptr<const Configurator> ReadUrlConfigurator(const YamlNode& list, const Url& self,
                                                        Side side, RuleReader& reader) {
  Collector collector(self, side);
  for (const YamlNode* entry : RuleReader::List(list)) {
    const absl::StatusOr<Url> rule = Url::Parse(reader.Text(*entry).value_or(""));
    if (!rule.ok()) {
      reader.Fail(*entry, rule.status().message());
      break;
    }
    RuleReader own(Quote(rule->ToRedactedString()));
    if (IsEnabled(*rule, own)) collector.AddConfigurator(*rule, own);
    if (!own.status().ok()) reader.Fail(*entry, own.status().message());
    for (const std::string& warning : own.warnings()) reader.AddWarning(warning);
  }
  return std::move(collector).Finish().configurator;
}

}  // namespace tandem
