#include "framework/config/binding.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "spi/url/spelling.h"

namespace tandem::config {
namespace {

using Parts = std::span<const std::string>;
using Names = std::vector<std::string_view>;

constexpr size_t kMaxParts = 32;  // each ending of a key is looked up
constexpr Key kJavaOnly = {"", 0, {KeyType::kJava}};
constexpr Key kForeign = {"foreign", 0, {KeyType::kJava}};
constexpr Key kUnsafeToIgnore = {"", 0, {KeyType::kSafeguard}};

struct SectionName {
  std::string_view name;
  Section section;
  unsigned recipients;
  bool has_id = false;
};

constexpr SectionName kSections[] = {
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

void Adopt(const Key& key, Binding& binding) {
  binding.key = &key;
  binding.parameter = key.parameter.empty() ? key.name : key.parameter;
  if (key.recipients != 0) binding.recipients = key.recipients;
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
  if (binding.section == kApplication) binding.recipients = kExports | kRefers;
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

const SectionName* FindSection(std::string_view folded) {
  const auto* const found = std::ranges::find_if(
      kSections, [&](const SectionName& section) { return Fold(section.name) == folded; });
  return found == std::end(kSections) ? nullptr : found;
}

// Whether `parts` end in a key that guards a service or a login, in whichever section.
bool EndsInProtection(Parts parts) {
  for (; !parts.empty(); parts = parts.subspan(1)) {
    for (const Section section : {kApplication, kRegistry, kSsl, kProvider, kConsumer}) {
      const Key* key = FindKey(section, Fold(parts));
      if (key == nullptr) continue;
      Binding binding{.entry = {}};
      Adopt(*key, binding);
      if (Protects(binding) || key->name == "filter") return true;
    }
  }
  return false;
}

absl::Status OddKey(const Entry& entry) {
  return Wrong(entry, "has an odd character; a key ends in \": \" in YAML, and in = otherwise");
}

absl::Status Misspelled(const Entry& entry, std::string_view meant) {
  return Wrong(entry, Cat("is not a known key; did you mean ", Quote(meant), "?"));
}

absl::Status Misplaced(const Entry& entry) {
  return Wrong(entry,
               "is not a known key, so it would protect nothing; correct it, or if it is the "
               "application's own, name it without \"dubbo.\"");
}

// `parts` follow the name of the binding's section, and are none of its keys.
absl::Status BindUnknownKey(Parts parts, Binding& binding) {
  const Entry& entry = binding.entry;
  const Section section = binding.section;
  if (ShowKey(entry.key) != entry.key) return OddKey(entry);
  const Names names = KeyNames(section);
  const size_t starts = section == kService || section == kReference ? parts.size() : 1;
  for (size_t i = 0; i < starts; ++i) {
    const auto meant = FindNearMiss(Dotted(parts.subspan(i)), names);
    if (meant && FindKey(section, Fold(*meant))->values.type != KeyType::kJava) {
      return Misspelled(entry, *meant);
    }
  }
  if (section == kSsl || EndsInProtection(parts)) return Misplaced(entry);
  binding.key = &kForeign;
  return absl::OkStatus();
}

// Whether `parts`, which follow "dubbo.tracing", are a key that Tandem reads. What follows
// "headers" is a header's name.
bool BindTracingKey(Parts parts, Binding& binding) {
  for (size_t size = parts.size(); size > 0; --size) {
    const Key* key = FindKey(kTracing, Fold(parts.first(size)));
    if (key == nullptr || key->values.type == KeyType::kJava) continue;
    if (size < parts.size() && !key->name.ends_with("headers")) return false;
    binding.section = kTracing;
    binding.recipients = kTracer;
    Adopt(*key, binding);
    if (size < parts.size()) binding.parameter += Cat(".", Dotted(parts.subspan(size)));
    return true;
  }
  return false;
}

// `parts` come after "dubbo", and begin with none of our sections.
absl::Status BindOtherSection(Parts parts, Binding& binding) {
  const Entry& entry = binding.entry;
  const std::string first = Fold(parts.front());
  if (first == "tracing" && BindTracingKey(parts.subspan(1), binding)) return absl::OkStatus();
  Names names = JavaSections();
  if (std::ranges::any_of(names, [&](std::string_view name) { return Fold(name) == first; })) {
    const bool guards = (first == "providers" || first == "consumers") && EndsInProtection(parts);
    binding.key = guards ? &kUnsafeToIgnore : &kJavaOnly;
    binding.parameter = Fold(parts);
    return absl::OkStatus();
  }
  if (ShowKey(parts.front()) != parts.front()) return OddKey(entry);
  for (const SectionName& section : kSections) names.insert(names.begin(), section.name);
  if (const auto meant = FindNearMiss(first, names); meant && FindSection(Fold(*meant))) {
    return Misspelled(entry, *meant);
  }
  // Another library may have a token or a password of its own.
  const bool ours = parts.size() == 1 || FindKey(kSsl, Fold(parts.subspan(1))) != nullptr;
  if (ours && EndsInProtection(parts)) return Misplaced(entry);
  binding.key = &kForeign;
  return absl::OkStatus();
}

// "dubbo.protocol=tri" is for a placeholder of the application's, while a value such as "port:1"
// or a URL was meant for a key below.
absl::Status BindBareSection(Binding& binding) {
  const std::string_view value = Trim(binding.entry.value);
  if (value.empty() || ShowKey(value) != value) {
    return Wrong(binding.entry,
                 "takes keys, not a value; nested keys need a .yaml file, and a space after each "
                 "colon");
  }
  binding.key = &kForeign;
  return absl::OkStatus();
}

// `parts` come after "dubbo".
absl::Status BindDubboKey(Parts parts, Binding& binding) {
  if (parts.empty()) return BindBareSection(binding);
  if (const std::string whole = Fold(parts); whole.starts_with("serviceshutdownwait")) {
    Adopt(whole == "serviceshutdownwait" ? *FindKey(kApplication, "shutwait") : kJavaOnly, binding);
    binding.recipients = kOwn;
    return absl::OkStatus();
  }
  // In DUBBO_CONFIG_CENTER_ADDRESS, the section's name has two parts.
  size_t size = parts.size() > 1 && FindSection(Fold(parts.first(2))) != nullptr ? 2 : 1;
  const SectionName* found = FindSection(Fold(parts.first(size)));
  if (found == nullptr) return BindOtherSection(parts, binding);
  binding.section = found->section;
  binding.recipients = found->recipients;
  if (found->has_id && size < parts.size()) binding.id = parts[size++];
  parts = parts.subspan(size);
  if (parts.empty()) return BindBareSection(binding);
  const bool by_interface = found->section == kService || found->section == kReference;
  if (by_interface ? BindBelowInterface(parts, binding) : BindKey(parts, binding)) {
    return absl::OkStatus();
  }
  return BindUnknownKey(parts, binding);
}

}  // namespace

absl::StatusOr<std::optional<Binding>> BindEntry(const Entry& entry, Parts parts) {
  Binding binding{.entry = entry};
  if (Fold(parts) == "springapplicationname") {
    Adopt(*FindKey(kApplication, "name"), binding);
    binding.recipients = kOwn;
    return binding;
  }
  if (parts.empty() || Fold(parts.front()) != "dubbo") return std::nullopt;
  if (parts.size() > kMaxParts) {
    return Wrong(entry, Cat("has more parts than the limit of ", kMaxParts));
  }
  TANDEM_RETURN_IF_ERROR(BindDubboKey(parts.subspan(1), binding));
  return binding;
}

bool IsForeign(const Binding& binding) { return binding.key == &kForeign; }

bool Protects(const Binding& binding) {
  if (binding.key != nullptr && binding.key->values.type >= KeyType::kJava) {
    return binding.key->values.type == KeyType::kSafeguard;
  }
  return HasTrait(binding.parameter, kProtects);
}

Setting SettingOf(const Binding& binding) {
  const std::string& where = binding.entry.where;
  return {binding.value, where.substr(where.starts_with('/') ? where.rfind('/') + 1 : 0)};
}

}  // namespace tandem::config
