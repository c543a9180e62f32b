#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "framework/cluster/rules/yaml.h"
#include "spi/base/text.h"
#include "tandem/url.h"

namespace tandem {

// These let a rule that is a URL be read as YAML is.
inline YamlNode TextNode(std::string_view key, std::string_view text) {
  YamlNode node;
  node.kind = YamlNode::Kind::kText;
  node.key = key;
  node.text = text;
  return node;
}
// To Java an empty parameter is an absent one.
inline YamlNode ParameterOf(const Url& rule, std::string_view key) {
  const std::string_view value = rule.Get(key).value_or("");
  return value.empty() ? YamlNode() : TextNode(key, value);
}

// Takes typed values from one rule's YAML. It keeps the first error and carries on with defaults,
// so its user checks status() once, at the end. A null value counts as absent.
// Owner: whoever parses the rule. Threads: one.
class RuleReader {
 public:
  using Kind = YamlNode::Kind;

  static constexpr size_t kMaxWarnings = 10;
  static constexpr int kMaxRegexes = 64;

  RuleReader() = default;
  // Messages begin with `place` instead of a line.
  explicit RuleReader(std::string place) : place_(std::move(place)) {}

  const absl::Status& status() const { return status_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  template <class... Pieces>
  void Fail(const YamlNode& at, const Pieces&... pieces) {
    if (status_.ok()) status_ = absl::InvalidArgumentError(Cat(PlaceOf(at), ": ", pieces...));
  }
  template <class... Pieces>
  void Warn(const YamlNode& at, const Pieces&... pieces) {
    AddWarning(Cat(PlaceOf(at), ": ", pieces...));
  }
  void AddWarning(std::string warning) {
    if (warnings_.size() < kMaxWarnings) warnings_.push_back(std::move(warning));
  }

  std::optional<std::string> Text(const YamlNode& node) {
    if (!Is(node, Kind::kText, "a single value")) return std::nullopt;
    return node.text;
  }

  bool Flag(const YamlNode& node, bool otherwise) {
    const std::optional<std::string> text = Text(node);
    if (!text) return otherwise;
    const std::string word = absl::AsciiStrToLower(*text);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    Fail(node, node.key, " is ", Quote(*text), ", but must be true or false");
    return otherwise;
  }

  int Number(const YamlNode& node, int otherwise) {
    const std::optional<std::string> text = Text(node);
    if (!text) return otherwise;
    if (int number = 0; absl::SimpleAtoi(*text, &number)) return number;
    Fail(node, node.key, " is ", Quote(*text), ", but must be a whole number");
    return otherwise;
  }

  bool IsMap(const YamlNode& node) { return Is(node, Kind::kMap, "a map of keys and values"); }

  // The entries of a list. Anything else stands for a list of itself.
  static std::vector<const YamlNode*> List(const YamlNode& node) {
    if (node.null()) return {};
    if (node.kind != Kind::kList) return {&node};
    std::vector<const YamlNode*> entries;
    for (const YamlNode& child : node.children) {
      if (!child.null()) entries.push_back(&child);
    }
    return entries;
  }

  // The list that is the substance of a rule. Without its key, the text is some other thing.
  std::vector<const YamlNode*> Body(const YamlNode& rule, std::string_view key) {
    if (rule.Find(key) == nullptr) Fail(rule, "the key ", key, " is missing");
    return List(rule[key]);
  }

  static bool IsVersion3(const YamlNode& rule) {
    return absl::StartsWith(rule["configVersion"].text, "v3.0");
  }

  // Whether `owner` has a `match`.
  bool HasMatch(const YamlNode& rule, const YamlNode& owner) {
    const YamlNode& match = owner["match"];
    if (match.null()) return false;
    if (!match.children.empty() && !IsVersion3(rule)) {
      Warn(match, "Java ignores match unless configVersion is v3.0");
    }
    return true;
  }

  bool AdmitRegex(const YamlNode& at) {
    if (++regexes_ <= kMaxRegexes) return true;
    Fail(at, "it exceeds the limit of ", kMaxRegexes, " regular expressions");
    return false;
  }

 private:
  std::string PlaceOf(const YamlNode& at) const {
    return place_.empty() ? Cat("line ", at.line) : place_;
  }

  bool Is(const YamlNode& node, Kind kind, std::string_view what) {
    if (node.kind != kind && !node.null()) {
      Fail(node, node.key.empty() ? "this" : QuoteIfNeeded(node.key), " must be ", what);
    }
    return node.kind == kind;
  }

  std::string place_;
  absl::Status status_;
  std::vector<std::string> warnings_;
  int regexes_ = 0;
};

}  // namespace tandem
