#include "framework/config/binding.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string_view>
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
#include "spi/url/spelling.h"
#include "tandem/url.h"
#include "utf8.h"

namespace tandem::config {
namespace {

using Parts = std::span<const std::string>;
using Names = std::vector<std::string_view>;

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kSuggestion = "; did you mean ";
constexpr Key kJavaOnly = {"", 0, {KeyType::kJava}};
constexpr Key kUnsafeToIgnore = {"", 0, {KeyType::kSafeguard}};

constexpr struct {
  std::string_view name;
  Section section;
  unsigned goals;
  bool has_id = false;
} kSections[] = {
    {"application", kApplication, kOwn},
    {"config-center", kConfigCenter, kConfigCenterUrl},
    {"config-centers", kConfigCenter, kConfigCenterUrl, true},
    {"consumer", kConsumer, kRefers},
    {"metadata-report", kMetadataReport, kMetadataReportUrl},
    {"metadata-reports", kMetadataReport, kMetadataReportUrl, true},
    {"protocol", kProtocol, kExports},
    {"protocols", kProtocol, kExports, true},
    {"provider", kProvider, kExports},
    {"reference", kReference, kRefers},
    {"registries", kRegistry, kRegistryUrl, true},
    {"registry", kRegistry, kRegistryUrl},
    {"service", kService, kExports},
    {"ssl", kSsl, 0},
};

std::string Dotted(Parts parts) { return absl::StrJoin(parts.begin(), parts.end(), "."); }

// `; did you mean "name"?`, or nothing.
std::string Suggest(std::string_view word, const Names& names) {
  const std::vector<std::string> found = FindMisspelledKeys(Url().Set(word, ""), names, {});
  const size_t at = found.empty() ? kNone : found.front().rfind(kSuggestion);
  return at == kNone ? "" : found.front().substr(at);
}

absl::Status Unknown(const Entry& entry, std::string suggestion, const Names& allowed) {
  if (ShowKey(entry.key) != entry.key) {
    return Wrong(entry, "has an odd character; a key ends in \": \" in YAML, and in = otherwise");
  }
  if (suggestion.empty()) {
    const auto append = [](std::string* out, std::string_view name) { out->append(name); };
    suggestion = Cat("; allowed here: ", absl::StrJoin(allowed, ", ", append));
  }
  return Wrong(entry, Cat("is not a known key", suggestion));
}

absl::Status UnknownIn(Section section, const Entry& entry, Parts parts) {
  const Names names = KeyNames(section, /*with_java=*/true);
  const size_t starts = section == kService || section == kReference ? parts.size() : 1;
  std::string suggestion;
  for (size_t i = 0; i < starts && suggestion.empty(); ++i) {
    suggestion = Suggest(Dotted(parts.subspan(i)), names);
  }
  return Unknown(entry, suggestion, KeyNames(section, /*with_java=*/false));
}

void Adopt(const Key& key, Binding& binding) {
  binding.key = &key;
  binding.parameter = key.parameter.empty() ? key.name : key.parameter;
  if (key.goals != 0) binding.goals = key.goals;
}

// Whether `parts` is a key of the binding's section, or "parameters" and any name.
bool BindKey(Parts parts, Binding& binding) {
  if (parts.size() < 2 || Fold(parts[0]) != "parameters") {
    const Key* key = FindKey(binding.section, Fold(parts));
    if (key != nullptr) Adopt(*key, binding);
    return key != nullptr;
  }
  const bool in_list = parts.size() > 2 && std::ranges::all_of(parts[1], absl::ascii_isdigit);
  parts = parts.subspan(in_list ? 2 : 1);
  if (const Key* key = FindKey(binding.section, Fold(parts));
      key && key->values.type != KeyType::kJava) {
    Adopt(*key, binding);
    return true;
  }
  binding.parameter = Dotted(parts);
  if (binding.section == kApplication) binding.goals = kExports | kRefers;
  // As parameters, these would pass for the settings that say where to listen or to connect.
  const bool reserved =
      binding.parameter == "host" || binding.parameter == "port" || binding.parameter == "url";
  return !reserved && binding.section != kSsl && ShowKey(binding.parameter) == binding.parameter;
}

// The longest ending that is a key is taken for one, and what comes before for the target.
bool BindBelowInterface(Parts parts, Binding& binding) {
  // A package or a class may begin like one of Java's open-ended keys, as "registry" does.
  for (const bool open_ended : {false, true}) {
    for (size_t size = 1; size < parts.size(); ++size) {
      // In "demo.Heartbeat.timeout", the capital marks a service or a method.
      if (size + 1 < parts.size() && absl::ascii_isupper(parts[size][0])) continue;
      Binding attempt = binding;
      if (!BindKey(parts.subspan(size), attempt)) continue;
      if (!open_ended && attempt.key != nullptr && attempt.key->name.ends_with('*')) continue;
      binding = std::move(attempt);
      binding.target.assign(parts.begin(), parts.begin() + static_cast<ptrdiff_t>(size));
      return true;
    }
  }
  return false;
}

absl::Status BindOtherSection(Parts parts, Binding& binding) {
  const std::string first = Fold(parts.front());
  Names names = JavaSections();
  if (std::ranges::any_of(names, [&](std::string_view name) { return Fold(name) == first; })) {
    const std::string last = Fold(parts.back());
    const bool guards = last == "token" || last == "auth" || last == "sslenabled";
    binding.key =
        guards && (first == "providers" || first == "consumers") ? &kUnsafeToIgnore : &kJavaOnly;
    binding.parameter = Fold(parts);
    return absl::OkStatus();
  }
  Names ours;
  for (const auto& section : kSections) ours.push_back(section.name);
  names.insert(names.begin(), ours.begin(), ours.end());
  return Unknown(binding.entry, Suggest(parts.front(), names), ours);
}

// Fills in all but the value. `parts` come after "dubbo".
absl::Status BindDubboKey(Parts parts, Binding& binding) {
  const Entry& entry = binding.entry;
  if (parts.empty()) {
    return Wrong(entry, "takes keys, not a value; nested keys need a .yaml file, and \": \"");
  }
  if (const std::string whole = Fold(parts); whole.starts_with("serviceshutdownwait")) {
    Adopt(whole == "serviceshutdownwait" ? *FindKey(kApplication, "shutwait") : kJavaOnly, binding);
    binding.goals = kOwn;
    return absl::OkStatus();
  }
  const std::string first = Fold(parts.front());
  const auto* const found = std::ranges::find_if(
      kSections, [&](const auto& section) { return Fold(section.name) == first; });
  if (found == std::end(kSections)) return BindOtherSection(parts, binding);
  binding.section = found->section;
  binding.goals = found->goals;
  const size_t skipped = found->has_id ? 2 : 1;
  if (parts.size() <= skipped) {
    return Wrong(entry, "takes keys, not a value; in YAML a space must follow each colon");
  }
  if (found->has_id) binding.id = parts[1];
  parts = parts.subspan(skipped);
  if (found->section != kService && found->section != kReference) {
    if (BindKey(parts, binding)) return absl::OkStatus();
  } else if (BindBelowInterface(parts, binding)) {
    return absl::OkStatus();
  } else if (FindKey(found->section, Fold(parts)) != nullptr) {
    return Wrong(entry, Cat("lacks an interface, as in dubbo.", found->name,
                            ".com.example.Greeter.", ShowKey(Dotted(parts))));
  }
  return UnknownIn(found->section, entry, parts);
}

// Null for a key of another framework.
absl::StatusOr<std::optional<Binding>> BindEntry(const Entry& entry, Parts parts) {
  Binding binding{.entry = entry};
  if (Fold(parts) == "springapplicationname") {
    Adopt(*FindKey(kApplication, "name"), binding);
    binding.goals = kOwn;
    return binding;
  }
  if (parts.empty() || Fold(parts.front()) != "dubbo") return std::nullopt;
  TANDEM_RETURN_IF_ERROR(BindDubboKey(parts.subspan(1), binding));
  return binding;
}

bool Protects(const Binding& binding) {
  if (binding.key != nullptr && binding.key->values.type >= KeyType::kJava) {
    return binding.key->values.type == KeyType::kSafeguard;
  }
  return HasTrait(binding.parameter, kProtects);
}

// YAML takes "token: {s3cret}" for a key below `token`. The message leaves that key out.
absl::Status CheckNotInsideProtection(const Entry& entry) {
  const std::vector<std::string> parts = SplitKey(entry.key);
  for (size_t size = parts.size() - std::min<size_t>(parts.size(), 1); size > 1; --size) {
    const Parts above = Parts(parts).first(size);
    const Entry parent{Dotted(above), "", entry.where};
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
      if (!binding.entry.heading) Warn(binding.entry, "has no effect in Tandem");
      return absl::OkStatus();
    }
    const std::string slot = Cat(static_cast<int>(binding.section), " ", Fold(binding.id), " ",
                                 Fold(binding.target), " ", binding.goals, " ", binding.parameter);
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
    const Parts target = binding.target;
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

}  // namespace

Setting SettingOf(const Binding& binding) {
  const std::string& where = binding.entry.where;
  return {binding.value, where.substr(where.starts_with('/') ? where.rfind('/') + 1 : 0)};
}

absl::StatusOr<Bindings> BindFile(const Entries& entries, std::vector<std::string>& warnings) {
  Layer layer(warnings);
  for (const Entry& written : entries) {
    if (Fold(written.key) == "springconfigimport") {
      layer.Warn(written, "is not followed; Tandem reads one file");
    } else if (absl::StartsWithIgnoreCase(written.key, "dubbo_")) {
      layer.Warn(written, "has no effect; in a file, the parts of a key have dots between them");
    }
    for (const Entry& entry : SplitParameters(written)) {
      absl::StatusOr<std::optional<Binding>> binding = BindEntry(entry, SplitKey(entry.key));
      if (!binding.ok() || entry.heading) TANDEM_RETURN_IF_ERROR(CheckNotInsideProtection(entry));
      if (!binding.ok() && entry.heading && ShowKey(entry.key) == entry.key) continue;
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
    if (binding.ok() && *binding) {
      (*binding)->from_environment = true;
      TANDEM_RETURN_IF_ERROR(layer.Add(**std::move(binding)));
    } else if (absl::StrContains(binding.status().message(), AbslView(kSuggestion))) {
      warnings.emplace_back(binding.status().message());
    }
  }
  return layer.Finish(nullptr);
}

}  // namespace tandem::config
