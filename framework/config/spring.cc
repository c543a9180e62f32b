#include "framework/config/spring.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::config {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr int kMaxDepth = 16;
constexpr size_t kMaxExpandedBytes = size_t{1024} * 1024;

// Finds "a.b-c" under that name, or as A_B_C or A_BC.
const char* Variable(const std::string& name) {
  if (const char* value = secure_getenv(name.c_str())) return value;
  const std::string upper = absl::AsciiStrToUpper(name);
  for (const char* dash : {"_", ""}) {
    const std::string spelling = absl::StrReplaceAll(upper, {{".", "_"}, {"-", dash}});
    if (const char* value = secure_getenv(spelling.c_str())) return value;
  }
  return nullptr;
}

// Where `wanted` first stands outside braces.
size_t FindOutsideBraces(std::string_view text, char wanted) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && text[i] == wanted) return i;
    if (text[i] == '{') ++depth;
    if (text[i] == '}') --depth;
  }
  return kNone;
}

// Evaluates a condition such as "prod & !(eu | us), test".
class ProfileCondition {
 public:
  ProfileCondition(std::string_view text, const std::set<std::string>& active)
      : rest_(text), active_(active) {}

  // Null if it is malformed.
  std::optional<bool> Holds() {
    const bool holds = Any(0);
    if (malformed_ || !Trim(rest_).empty()) return std::nullopt;
    return holds;
  }

 private:
  bool Take(char c) {
    rest_ = Trim(rest_);
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool Any(int depth) {
    bool holds = All(depth);
    while (Take('|') || Take(',')) holds = All(depth) || holds;
    return holds;
  }

  bool All(int depth) {
    bool holds = One(depth);
    while (Take('&')) holds = One(depth) && holds;
    return holds;
  }

  bool One(int depth) {
    if (depth < kMaxDepth && Take('!')) return !One(depth + 1);
    if (depth < kMaxDepth && Take('(')) {
      const bool holds = Any(depth + 1);
      if (!Take(')')) malformed_ = true;
      return holds;
    }
    const std::string name(rest_.substr(0, rest_.find_first_of("!&|(), ")));
    rest_.remove_prefix(name.size());
    if (name.empty()) malformed_ = true;
    return active_.contains(name);
  }

  std::string_view rest_;
  const std::set<std::string>& active_;
  bool malformed_ = false;
};

bool IsProfileCondition(std::string_view folded) {
  return folded == "springconfigactivateonprofile" || folded == "springprofiles";
}

bool IsPlatformCondition(std::string_view folded) {
  return folded == "springconfigactivateoncloudplatform";
}

Entries Without(const std::set<int>& documents, const Entries& entries) {
  Entries rest;
  std::ranges::copy_if(entries, std::back_inserter(rest),
                       [&](const Entry& entry) { return !documents.contains(entry.document); });
  return rest;
}

absl::StatusOr<std::set<std::string>> ActiveProfiles(const Entries& unconditional) {
  std::map<std::string, const Entry*> by_key;
  for (const Entry& entry : unconditional) {
    const std::string key = Fold(entry.key);
    if (!key.starts_with("springprofiles")) continue;
    const Entry*& last = by_key[key];
    if (last != nullptr && last->document == entry.document && last->value != entry.value) {
      return GivenTwice(*last, entry);
    }
    last = &entry;
  }
  Placeholders placeholders(unconditional);
  std::set<std::string> active;
  std::vector<std::string> unexpanded;
  const auto add = [&](const std::string& key) -> absl::Status {
    const char* variable = Variable(key);
    std::string names(Trim(variable != nullptr ? variable : ""));
    if (const auto found = by_key.find(Fold(key)); names.empty() && found != by_key.end()) {
      TANDEM_ASSIGN_OR_RETURN(names, placeholders.Resolve(*found->second));
    }
    for (const absl::string_view piece : absl::StrSplit(names, ',', absl::SkipWhitespace())) {
      const std::string name(Trim(StdView(piece)));
      if (active.insert(name).second) unexpanded.push_back(name);
    }
    return absl::OkStatus();
  };
  TANDEM_RETURN_IF_ERROR(add("spring.profiles.active"));
  TANDEM_RETURN_IF_ERROR(add("spring.profiles.include"));
  if (active.empty()) TANDEM_RETURN_IF_ERROR(add("spring.profiles.default"));
  if (active.empty()) active.insert("default");
  while (!unexpanded.empty()) {
    const std::string group = Cat("spring.profiles.group.", unexpanded.back());
    unexpanded.pop_back();
    TANDEM_RETURN_IF_ERROR(add(group));
  }
  return active;
}

}  // namespace

Placeholders::Placeholders(const Entries& entries) {
  for (const Entry& entry : entries) by_key_[Fold(entry.key)] = &entry;
}

absl::StatusOr<std::string> Placeholders::Resolve(const Entry& entry) {
  TANDEM_ASSIGN_OR_RETURN(const std::string value, Expand(entry.value, entry, 0));
  return std::string(Trim(value));
}

absl::Status Placeholders::Spend(size_t bytes, const Entry& entry) {
  spent_ += bytes;
  if (spent_ <= kMaxExpandedBytes) return absl::OkStatus();
  return Wrong(entry,
               Cat("makes the file expand beyond the limit of ", kMaxExpandedBytes, " bytes"));
}

absl::StatusOr<std::string> Placeholders::Expand(std::string_view text, const Entry& entry,
                                                 int depth) {
  if (depth > kMaxDepth) {
    return Wrong(entry, Cat("has placeholders that form a circle or nest deeper than ", kMaxDepth));
  }
  TANDEM_RETURN_IF_ERROR(Spend(text.size(), entry));
  std::string out;
  for (size_t open = text.find("${"); open != kNone; open = text.find("${")) {
    const size_t size = FindOutsideBraces(text.substr(open + 2), '}');
    if (size == kNone) break;
    if (open > 0 && text[open - 1] == '\\') {
      out += Cat(text.substr(0, open - 1), text.substr(open, size + 3));
    } else {
      TANDEM_ASSIGN_OR_RETURN(const std::string value,
                              Replace(text.substr(open + 2, size), entry, depth + 1));
      out += Cat(text.substr(0, open), value);
    }
    text.remove_prefix(open + size + 3);
  }
  return Cat(out, text);
}

absl::StatusOr<std::string> Placeholders::Replace(std::string_view inside, const Entry& entry,
                                                  int depth) {
  const size_t colon = FindOutsideBraces(inside, ':');
  TANDEM_ASSIGN_OR_RETURN(const std::string name,
                          Expand(Trim(inside.substr(0, colon)), entry, depth));
  if (const char* variable = Variable(name)) {
    std::string value = variable;
    TANDEM_RETURN_IF_ERROR(Spend(value.size(), entry));
    return value;
  }
  // In "dubbo.protocol.port: ${DUBBO_PROTOCOL_PORT:20880}" the name is not the key itself.
  const bool names_variable = std::ranges::none_of(name, absl::ascii_islower);
  const auto found = by_key_.find(Fold(name));
  if (found != by_key_.end() && (!names_variable || found->second->key == name)) {
    return Expand(found->second->value, entry, depth);
  }
  if (colon != kNone) return Expand(inside.substr(colon + 1), entry, depth);
  // What looks like a placeholder amid a password may be a piece of it.
  const bool hidden = NamesSecret(entry.key) && Trim(entry.value) != Cat("${", name, "}");
  return Wrong(entry, Cat("needs ", hidden ? "a placeholder" : Cat("${", ShowKey(name), "}"),
                          ", which is neither in the environment nor a key; set it, or give a "
                          "default as in ${NAME:default}"));
}

absl::StatusOr<Profiles> SelectProfiles(const Entries& file) {
  Entries conditions;
  std::set<int> conditional;
  for (const Entry& entry : file) {
    const std::string key = Fold(entry.key);
    if (Trim(entry.value).empty() || (!IsProfileCondition(key) && !IsPlatformCondition(key))) {
      continue;
    }
    conditions.push_back(entry);
    conditional.insert(entry.document);
  }
  Profiles profiles;
  const absl::StatusOr<std::set<std::string>> active = ActiveProfiles(Without(conditional, file));
  if (!active.ok() && !conditions.empty()) return active.status();
  if (active.ok()) profiles.active = *active;

  std::set<int> inactive;
  for (const Entry& condition : conditions) {
    std::optional<bool> holds;
    if (IsPlatformCondition(Fold(condition.key))) {
      const bool kubernetes = secure_getenv("KUBERNETES_SERVICE_HOST") != nullptr;
      holds = Fold(Trim(condition.value)) == (kubernetes ? "kubernetes" : "none");
    } else {
      holds = ProfileCondition(condition.value, profiles.active).Holds();
    }
    if (!holds) return Wrong(condition, "must be names of profiles, joined by , | & ! and ( )");
    if (!*holds) inactive.insert(condition.document);
  }
  profiles.entries = Without(inactive, file);
  return profiles;
}

}  // namespace tandem::config
