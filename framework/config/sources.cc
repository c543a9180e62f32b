#include "framework/config/sources.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "framework/config/file.h"
#include "framework/config/spring.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "tandem/url.h"
#include "utf8.h"

namespace tandem::config {
namespace {

constexpr size_t kNone = std::string_view::npos;

// YAML takes "token: {s3cret}" for a key below `token`. The message leaves that key out.
absl::Status CheckNotInsideProtection(const Entry& entry) {
  const std::vector<std::string> parts = SplitKey(entry.key);
  for (size_t size = parts.size() - std::min<size_t>(parts.size(), 1); size > 1; --size) {
    const std::span above = std::span(parts).first(size);
    const Entry parent{absl::StrJoin(above, "."), "", entry.where};
    if (const auto binding = BindEntry(parent, above);
        binding.ok() && *binding && Protects(**binding)) {
      return Wrong(parent, "takes a value, not keys; in YAML, put a value with braces in quotes");
    }
  }
  return absl::OkStatus();
}

// Spells out Dubbo's short form, "parameters=[{a:1},{b:2}]".
Entries SplitParameters(const Entry& entry) {
  const std::string_view value = Trim(entry.value);
  if (!Fold(entry.key).ends_with("parameters") || !value.starts_with("[{") ||
      !value.ends_with("}]")) {
    return {entry};
  }
  Entries entries;
  const std::string pairs =
      absl::StrReplaceAll(AbslView(value.substr(2, value.size() - 4)), {{"}, {", "},{"}});
  for (const absl::string_view pair : absl::StrSplit(pairs, "},{")) {
    const size_t colon = pair.find(':');
    if (colon == kNone) return {entry};
    entries.push_back({Cat(entry.key, "[", Trim(StdView(pair.substr(0, colon))), "]"),
                       std::string(pair.substr(colon + 1)), entry.where, entry.document});
  }
  return entries;
}

// Gathers one layer's bindings, one for each thing that can be set.
class Layer {
 public:
  explicit Layer(std::vector<std::string>& warnings) : warnings_(warnings) {}

  void Warn(const Entry& entry, std::string_view text) { config::Warn(entry, text, warnings_); }

  absl::Status Add(Binding binding) {
    if (binding.key != nullptr && binding.key->values.type == KeyType::kJava) {
      if (binding.entry.empty_section) return absl::OkStatus();
      Warn(binding.entry, IsForeign(binding) ? "is not a known key, so it has no effect"
                                             : "has no effect in Tandem");
      return absl::OkStatus();
    }
    const std::string slot =
        Cat(static_cast<int>(binding.section), " ", Fold(binding.id), " ", Fold(binding.target),
            " ", binding.recipients, " ", binding.parameter);
    const auto [place, is_new] = places_.emplace(slot, bindings_.size());
    if (is_new) {
      bindings_.push_back(std::move(binding));
      return absl::OkStatus();
    }
    Binding& earlier = bindings_[place->second];
    if (earlier.entry.document != binding.entry.document) {
      earlier = std::move(binding);
    } else if (Trim(earlier.entry.value) != Trim(binding.entry.value)) {
      return GivenTwice(earlier.entry, binding.entry);
    }
    return absl::OkStatus();
  }

  // Checks the values. Without `placeholders` they stand as they are.
  absl::StatusOr<Bindings> Finish(Placeholders* placeholders) {
    for (Binding& binding : bindings_) {
      binding.value = Trim(binding.entry.value);
      const bool written_empty = binding.value.empty();
      if (!written_empty && placeholders != nullptr) {
        TANDEM_ASSIGN_OR_RETURN(binding.value, placeholders->Resolve(binding.entry));
      }
      if (!binding.value.empty()) {
        TANDEM_RETURN_IF_ERROR(Check(binding));
      } else if (Protects(binding)) {
        return Wrong(binding.entry, Cat(written_empty ? "is" : "comes out",
                                        " empty; give it a value, or remove it to go without"));
      } else if (written_empty) {
        Warn(binding.entry, "is empty, so it has no effect");
      }
    }
    std::erase_if(bindings_, [](const Binding& binding) { return binding.value.empty(); });
    return std::move(bindings_);
  }

 private:
  absl::Status Check(Binding& binding) {
    const Entry& entry = binding.entry;
    if (binding.value.size() > Url::kMaxLength) {
      return Wrong(entry, Cat("is longer than the limit of ", Url::kMaxLength, " bytes"));
    }
    if (!utf8::is_valid(binding.value)) return Wrong(entry, "has a value that is not in UTF-8");
    if (binding.key == nullptr) return absl::OkStatus();
    absl::StatusOr<std::string> value = CheckValue(*binding.key, binding.value);
    if (binding.key->values.type == KeyType::kSafeguard) {
      if (!value.ok()) {
        return Wrong(entry, "is not supported, and to go on without it would be unsafe; remove it");
      }
      value = "";
    }
    if (!value.ok()) {
      // Two lines that ran together may have put a secret in any value.
      const bool hidden = NamesSecret(entry.value) ||
                          binding.key->values.type == KeyType::kAddresses ||
                          binding.value.find_first_of(":=@") != kNone;
      return Wrong(entry, Cat("cannot ", hidden ? "have this value" : "be ",
                              hidden ? "" : QuoteIfNeeded(binding.value), "; it must be ",
                              value.status().message()));
    }
    binding.value = *std::move(value);
    const std::span target(binding.target);
    const bool after_class = target.size() > 1 && absl::ascii_isupper(target[target.size() - 2][0]);
    if (after_class && !HasTrait(binding.parameter, kPerMethod)) {
      if (Protects(binding)) return Wrong(entry, "is for a whole interface, not for a method");
      Warn(entry, "has no effect on a method; set it for the whole interface");
    }
    return absl::OkStatus();
  }

  std::vector<std::string>& warnings_;
  Bindings bindings_;
  std::map<std::string, size_t> places_;
};

Entries Variables() {
  Entries variables;
  if (getauxval(AT_SECURE) != 0) return variables;  // as secure_getenv() does
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    const std::string_view text = *each;
    const std::string name(text.substr(0, text.find('=')));
    if (!name.starts_with("DUBBO_") && !name.starts_with("dubbo.") &&
        name != "SPRING_APPLICATION_NAME") {
      continue;
    }
    const std::string value(Trim(text.substr(std::min(name.size() + 1, text.size()))));
    // Kubernetes and Docker describe a service called dubbo-provider in DUBBO_PROVIDER_PORT.
    const bool is_link = name.ends_with("_PORT") && absl::StrContains(value, "://");
    if (is_link) continue;
    for (Entry& entry : SplitParameters({name, value, ShowKey(name)})) {
      variables.push_back(std::move(entry));
    }
  }
  return variables;
}

// Keeps what a rule could set too, with no placeholder, which could publish the environment. To go
// on without a protection that is asked for would be unsafe, so that is an error.
absl::StatusOr<Entries> KeepHarmless(const Entries& entries, std::vector<std::string>& warnings) {
  constexpr std::string_view kWhy =
      "counts only in a dubbo.config-center, and not in a registry; name the registry as that too";
  Entries kept;
  for (const Entry& written : entries) {
    if (Fold(written.key).starts_with("springconfigactivate")) kept.push_back(written);
    for (const Entry& entry : SplitParameters(written)) {
      TANDEM_ASSIGN_OR_RETURN(const auto binding, BindEntry(entry, SplitKey(entry.key)));
      if (!binding) continue;
      const std::string& key = binding->parameter;
      const bool of_calls = (binding->recipients & ~(kExports | kRefers)) == 0;
      if (of_calls && (Protects(*binding) || key.ends_with("filter"))) {
        return Wrong(entry, Cat(kWhy, ", or give it config-file=N/A"));
      }
      if (of_calls && key != "host" && !NeedsTrust(key) && !absl::StrContains(entry.value, "${")) {
        kept.push_back(entry);
      } else {
        Warn(entry, kWhy, warnings);
      }
    }
  }
  return kept;
}

// The center's documents come after the file's, so that a key replaces the same key, while a
// service's own setting still beats a default for all.
absl::StatusOr<Entries> ReadEntries(const std::string& path,
                                    std::span<const Config::Document> center,
                                    std::vector<std::string>& warnings) {
  Entries entries;
  if (!path.empty()) {
    TANDEM_ASSIGN_OR_RETURN(entries, ReadFile(path));
  }
  TANDEM_ASSIGN_OR_RETURN(const Profiles profiles, ActiveProfiles(entries, warnings));
  for (const std::string& other : ProfileFiles(path, profiles)) {
    TANDEM_ASSIGN_OR_RETURN(Entries more, ReadFile(other));
    Append(std::move(more), entries);
  }
  for (const Config::Document& document : center) {
    TANDEM_ASSIGN_OR_RETURN(Entries more, ParseText(document.name, document.text));
    if (!document.trusted) {
      TANDEM_ASSIGN_OR_RETURN(more, KeepHarmless(more, warnings));
    }
    std::erase_if(more, [&](const Entry& entry) {
      if (!Fold(entry.key).starts_with("dubboconfigcenter")) return false;
      Warn(entry, "has no effect in the configuration center itself", warnings);
      return true;
    });
    Append(std::move(more), entries);
  }
  return SelectDocuments(entries, profiles);
}

absl::StatusOr<Bindings> BindDocuments(const Entries& entries, std::vector<std::string>& warnings) {
  Layer layer(warnings);
  for (const Entry& written : entries) {
    if (Fold(written.key) == "springconfigimport") {
      layer.Warn(written, "is not followed");
    } else if (absl::StartsWithIgnoreCase(written.key, "dubbo_")) {
      layer.Warn(written, "has no effect; in a file, the parts of a key have dots between them");
    }
    for (const Entry& entry : SplitParameters(written)) {
      absl::StatusOr<std::optional<Binding>> binding = BindEntry(entry, SplitKey(entry.key));
      if (!binding.ok() || entry.empty_section || (*binding && IsForeign(**binding))) {
        TANDEM_RETURN_IF_ERROR(CheckNotInsideProtection(entry));
      }
      if (!binding.ok() && entry.empty_section && ShowKey(entry.key) == entry.key) continue;
      TANDEM_RETURN_IF_ERROR(binding.status());
      if (*binding) TANDEM_RETURN_IF_ERROR(layer.Add(**std::move(binding)));
    }
  }
  Placeholders placeholders(entries);
  return layer.Finish(&placeholders);
}

absl::StatusOr<Bindings> BindEnvironment(std::vector<std::string>& warnings) {
  Layer layer(warnings);
  for (const Entry& entry : Variables()) {
    std::string key = entry.key;
    if (!key.starts_with("dubbo.")) {
      const size_t bracket = std::min(key.find('['), key.size());
      key.replace(0, bracket,
                  absl::StrReplaceAll(absl::AsciiStrToLower(key.substr(0, bracket)), {{"_", "."}}));
    }
    absl::StatusOr<std::optional<Binding>> binding = BindEntry(entry, SplitKey(key));
    if (entry.value.empty() && !(binding.ok() && *binding && Protects(**binding))) continue;
    // Platforms and scripts set DUBBO_* variables of their own, so no name is an error.
    if (!binding.ok()) {
      warnings.emplace_back(binding.status().message());
    } else if (*binding && !IsForeign(**binding)) {
      (*binding)->from_environment = true;
      TANDEM_RETURN_IF_ERROR(layer.Add(**std::move(binding)));
    }
  }
  return layer.Finish(nullptr);
}

// Gives the ids that differ only in case or dashes the spelling of the first.
void UnifyIds(Bindings& bindings) {
  std::map<std::pair<Section, std::string>, std::string> spellings;
  for (Binding& binding : bindings) {
    binding.id =
        spellings.try_emplace({binding.section, Fold(binding.id)}, binding.id).first->second;
  }
}

// Equals keep their order.
void SortWeakestFirst(Bindings& bindings) {
  std::multimap<std::tuple<bool, bool, Section, bool>, Binding> sorted;
  for (const Binding& binding : bindings) {
    // Spring's name is only a fallback, wherever it comes from.
    const bool dubbos = binding.section != kFallback || binding.parameter != "name";
    sorted.emplace(
        std::tuple(dubbos, binding.from_environment, binding.section, !binding.id.empty()),
        binding);
  }
  bindings.clear();
  for (auto& [strength, binding] : sorted) bindings.push_back(std::move(binding));
}

}  // namespace

absl::StatusOr<Bindings> ReadSources(const std::string& path,
                                     std::span<const Config::Document> center,
                                     std::vector<std::string>& warnings) {
  TANDEM_ASSIGN_OR_RETURN(const Entries entries, ReadEntries(path, center, warnings));
  TANDEM_ASSIGN_OR_RETURN(Bindings bindings, BindDocuments(entries, warnings));
  TANDEM_ASSIGN_OR_RETURN(const Bindings variables, BindEnvironment(warnings));
  bindings.insert(bindings.end(), variables.begin(), variables.end());
  UnifyIds(bindings);
  SortWeakestFirst(bindings);
  return bindings;
}

}  // namespace tandem::config
