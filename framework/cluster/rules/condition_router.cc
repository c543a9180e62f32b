#include "framework/cluster/rules/condition_router.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "framework/cluster/rules/clause.h"
#include "protocol/java/mapping.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr size_t kMaxDestinations = 64;
// Conditions that divide the same calls multiply their subsets.
constexpr size_t kMaxSubsets = 256;
constexpr int kDefaultWeight = 100;

struct Destination {
  std::vector<Clause> match;  // empty: every provider
  int weight = kDefaultWeight;
};

struct Condition {
  std::vector<Clause> when;       // empty: always
  std::vector<Destination> then;  // empty: no provider
};

// As "host = a => zone = b".
Condition ReadArrowCondition(const YamlNode& node, RuleReader& reader) {
  std::string_view text = node.text;
  if (absl::StripAsciiWhitespace(node.text).empty()) {
    reader.Fail(node, "a condition must be text such as: host = a => zone = b",
                node.kind == YamlNode::Kind::kMap ? "; from and to need configVersion: v3.1" : "");
  }
  Condition condition;
  if (const size_t arrow = text.find("=>"); arrow != std::string_view::npos) {
    condition.when = Clause::ReadAll(text.substr(0, arrow), Side::kConsumer, node, reader);
    text.remove_prefix(arrow + 2);
  }
  std::vector<Clause> match = Clause::ReadAll(text, Side::kProvider, node, reader);
  if (!match.empty()) condition.then.push_back({std::move(match)});
  return condition;
}

std::vector<Clause> ReadMatch(const YamlNode& owner, Side side, RuleReader& reader) {
  if (!reader.IsMap(owner)) return {};
  const YamlNode& match = owner["match"];
  return Clause::ReadAll(reader.Text(match).value_or(""), side, match, reader);
}

// As {from: {match: host = a}, to: [{match: zone = b, weight: 10}]}.
Condition ReadFromToCondition(const YamlNode& node, RuleReader& reader) {
  if (node.kind != YamlNode::Kind::kMap) {
    reader.Fail(node, "under configVersion v3.1 a condition must be a map with from and to");
  }
  Condition condition{.when = ReadMatch(node["from"], Side::kConsumer, reader), .then = {}};
  for (const YamlNode* to : RuleReader::List(node["to"])) {
    if (condition.then.size() == kMaxDestinations) {
      reader.Fail(*to, "a condition exceeds the limit of ", kMaxDestinations, " destinations");
      break;
    }
    int weight = reader.Number((*to)["weight"], kDefaultWeight);
    if (weight <= 0) {
      reader.Warn(*to, "a weight of ", weight, " counts as ", kDefaultWeight,
                  ", as in Java; remove a destination that should get no calls");
      weight = kDefaultWeight;
    }
    condition.then.push_back({ReadMatch(*to, Side::kProvider, reader), weight});
  }
  return condition;
}

// Equal subsets become one, so that repeated conditions do not multiply them.
void Add(Subset part, std::vector<Subset>& subsets) {
  const auto same = std::ranges::find(subsets, part.members, &Subset::members);
  if (same != subsets.end()) {
    same->weight += part.weight;
  } else if (subsets.size() < kMaxSubsets) {
    subsets.push_back(std::move(part));
  }
}

class ConditionRouter final : public SubsetRouter {
 public:
  ConditionRouter(std::vector<Condition> conditions, bool force, std::string application)
      : conditions_(std::move(conditions)), force_(force), application_(std::move(application)) {
    for (const Condition& condition : conditions_) {
      for (const Clause& clause : condition.when) varies_ = varies_ || clause.Varies(false);
    }
  }

  // A bit for each condition that looks into the call. Its values themselves, such as user ids,
  // would make a key for every call.
  std::string Key(const Url& url, const ClientCall& call) const override {
    std::string key;
    const bool generic = IsGeneric(call);
    if (!varies_ && !generic) return key;
    int bits = 0;
    for (const Condition& condition : conditions_) {
      bool varies = false;
      bool holds = true;
      for (const Clause& clause : condition.when) {
        if (!clause.Varies(generic)) continue;
        varies = true;
        holds = holds && clause.HoldsForCall(call, JavaArgumentsOf(call), url);
      }
      if (!varies) continue;
      if (bits % 7 == 0) key.push_back('\0');
      if (holds) key.back() = static_cast<char>(key.back() | (1 << (bits % 7)));
      ++bits;
    }
    return key;
  }

  void Route(const Url& url, const ClientCall& call, std::vector<Subset>& subsets) const override {
    for (const Condition& condition : conditions_) {
      if (!std::ranges::all_of(condition.when, [&](const Clause& clause) {
            return clause.HoldsForCall(call, JavaArgumentsOf(call), url);
          })) {
        continue;
      }
      for (const Subset& whole : std::exchange(subsets, {})) {
        for (Subset& part : Divide(whole, condition.then, url)) Add(std::move(part), subsets);
      }
    }
  }

 private:
  // The destinations that have providers share the weight of `whole`.
  std::vector<Subset> Divide(const Subset& whole, std::span<const Destination> destinations,
                             const Url& consumer) const {
    std::vector<const Member*> exempt;
    std::ranges::copy_if(whole.members, std::back_inserter(exempt),
                         [&](const Member* member) { return IsExempt(*member); });
    std::vector<Subset> parts;
    double total = 0;
    for (const Destination& destination : destinations) {
      Subset part{.members = {}, .weight = whole.weight * destination.weight};
      std::ranges::copy_if(
          whole.members, std::back_inserter(part.members), [&](const Member* member) {
            return IsExempt(*member) ||
                   std::ranges::all_of(destination.match, [&](const Clause& clause) {
                     return clause.HoldsForUrl(member->url(), consumer);
                   });
          });
      if (part.members.size() == exempt.size()) continue;
      total += destination.weight;
      parts.push_back(std::move(part));
    }
    for (Subset& part : parts) part.weight /= total;
    if (!parts.empty()) return parts;
    if (!force_ && !destinations.empty()) return {whole};
    if (exempt.empty()) return {};
    return {{std::move(exempt), whole.weight}};
  }

  bool IsExempt(const Member& member) const {
    return !application_.empty() && member.url().Get("application") != application_;
  }

  // A router serves one consumer, and so one service.
  const JavaArguments* JavaArgumentsOf(const ClientCall& call) const {
    const google::protobuf::ServiceDescriptor& service = *call.method().service();
    std::call_once(java_once_, [&] {
      if (!java::ServiceMapping::IsDeclared(service)) return;
      if (auto arguments = JavaArguments::Of(service); arguments.ok())
        java_ = *std::move(arguments);
    });
    return java_ ? &*java_ : nullptr;
  }

  const std::vector<Condition> conditions_;
  const bool force_;
  const std::string application_;
  bool varies_ = false;
  mutable std::once_flag java_once_;
  mutable std::optional<JavaArguments> java_;
};

}  // namespace

std::shared_ptr<const SubsetRouter> ReadConditionRouter(const YamlNode& root,
                                                        std::string provider_application,
                                                        RuleReader& reader) {
  const YamlNode& written = root["configVersion"];
  const std::string version = absl::AsciiStrToLower(written.text);
  const bool from_to = version.starts_with("v3.1");
  if (!from_to && version > "v3.1") {
    reader.Fail(written, "configVersion ", Quote(written.text), " is unknown; the latest is v3.1");
  }
  const bool force = reader.Flag(root["force"], false);
  std::vector<Condition> conditions;
  for (const YamlNode* entry : reader.Body(root, "conditions")) {
    if (conditions.size() == kMaxConditions) {
      reader.Fail(*entry, "it exceeds the limit of ", kMaxConditions, " conditions");
      break;
    }
    conditions.push_back(from_to ? ReadFromToCondition(*entry, reader)
                                 : ReadArrowCondition(*entry, reader));
  }
  return std::make_shared<ConditionRouter>(std::move(conditions), force,
                                           std::move(provider_application));
}

std::shared_ptr<const SubsetRouter> ReadConditionRouter(const Url& route, RuleReader& reader) {
  std::string rule(route.Get("rule").value_or(""));
  std::ranges::replace(rule, '+', ' ');
  return std::make_shared<ConditionRouter>(
      std::vector{ReadArrowCondition(TextNode("rule", PercentDecode(rule)), reader)},
      reader.Flag(ParameterOf(route, "force"), false), "");
}

}  // namespace tandem
