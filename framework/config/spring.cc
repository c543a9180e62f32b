#include "framework/config/spring.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::config {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr int kMaxDepth = 16;
constexpr size_t kMaxProfiles = 100;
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

// What a JVM would have in this process. It is read once, since a daemon may change its user or
// directory before a refresh.
const std::map<std::string, std::string>& SystemProperties() {
  static const auto& properties = *[] {
    auto* all = new std::map<std::string, std::string>{// a refresh may outlive main()
                                                       {"file.encoding", "UTF-8"},
                                                       {"file.separator", "/"},
                                                       {"java.io.tmpdir", "/tmp"},
                                                       {"line.separator", "\n"},
                                                       {"path.separator", ":"}};
    std::error_code ignored;
    all->emplace("user.dir", std::filesystem::current_path(ignored));
    passwd account{};
    passwd* user = nullptr;
    std::array<char, 16384> buffer{};
    getpwuid_r(getuid(), &account, buffer.data(), buffer.size(), &user);
    all->emplace("user.name", user != nullptr ? user->pw_name : "?");
    // A container's user often has no account.
    const char* home = user != nullptr ? user->pw_dir : secure_getenv("HOME");
    if (home != nullptr) all->emplace("user.home", home);
    if (utsname os{}; uname(&os) == 0) {
      all->emplace("os.name", os.sysname);
      all->emplace("os.version", os.release);
      all->emplace("os.arch", std::string_view(os.machine) == "x86_64" ? "amd64" : os.machine);
    }
    return all;
  }();
  return properties;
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
  ProfileCondition(std::string_view text, const Profiles& active) : rest_(text), active_(active) {}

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
    return std::ranges::count(active_, name) > 0;
  }

  std::string_view rest_;
  const Profiles& active_;
  bool malformed_ = false;
};

bool IsProfileCondition(std::string_view folded) {
  return folded == "springconfigactivateonprofile" || folded == "springprofiles";
}

bool IsPlatformCondition(std::string_view folded) {
  return folded == "springconfigactivateoncloudplatform";
}

bool IsCondition(const Entry& entry) {
  const std::string key = Fold(entry.key);
  return !Trim(entry.value).empty() && (IsProfileCondition(key) || IsPlatformCondition(key));
}

Entries Without(const std::set<int>& documents, const Entries& entries) {
  Entries rest;
  std::ranges::copy_if(entries, std::back_inserter(rest),
                       [&](const Entry& entry) { return !documents.contains(entry.document); });
  return rest;
}

absl::StatusOr<Profiles> ReadProfiles(const Entries& unconditional) {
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
  Profiles pending;  // the next is last
  const auto push = [&](const std::string& key) -> absl::Status {
    const char* variable = Variable(key);
    std::string names(Trim(variable != nullptr ? variable : ""));
    if (const auto found = by_key.find(Fold(key)); names.empty() && found != by_key.end()) {
      TANDEM_ASSIGN_OR_RETURN(names, placeholders.Resolve(*found->second));
    }
    const Profiles pieces = absl::StrSplit(names, ',', absl::SkipWhitespace());
    std::transform(pieces.rbegin(), pieces.rend(), std::back_inserter(pending),
                   [](const std::string& piece) { return std::string(Trim(piece)); });
    return absl::OkStatus();
  };
  TANDEM_RETURN_IF_ERROR(push("spring.profiles.active"));
  TANDEM_RETURN_IF_ERROR(push("spring.profiles.include"));
  if (pending.empty()) TANDEM_RETURN_IF_ERROR(push("spring.profiles.default"));
  if (pending.empty()) pending.emplace_back("default");
  // A group's members follow it.
  Profiles active;
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (std::ranges::count(active, name) > 0) continue;
    if (active.size() == kMaxProfiles) {
      return absl::InvalidArgumentError(
          Cat("spring.profiles makes more profiles active than the limit of ", kMaxProfiles));
    }
    active.push_back(name);
    TANDEM_RETURN_IF_ERROR(push(Cat("spring.profiles.group.", name)));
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
  if (const auto property = SystemProperties().find(name); property != SystemProperties().end()) {
    return property->second;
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

absl::StatusOr<Profiles> ActiveProfiles(const Entries& file, std::vector<std::string>& warnings) {
  std::set<int> conditional;
  for (const Entry& entry : file) {
    if (IsCondition(entry)) conditional.insert(entry.document);
  }
  absl::StatusOr<Profiles> active = ReadProfiles(Without(conditional, file));
  if (active.ok() || !conditional.empty()) return active;
  // Spring starts too, with a placeholder for a profile's name.
  warnings.push_back(Cat("no profile is active: ", active.status().message()));
  return Profiles();
}

std::vector<std::string> ProfileFiles(const std::string& path, const Profiles& active) {
  std::vector<std::string> found;
  if (path.empty()) return found;
  const std::string stem = std::filesystem::path(path).replace_extension();
  for (const std::string& profile : active) {
    for (const char* ending : {".yaml", ".yml", ".properties"}) {
      const std::string other = Cat(stem, "-", profile, ending);
      if (std::error_code absent; std::filesystem::exists(other, absent)) found.push_back(other);
    }
  }
  return found;
}

absl::StatusOr<Entries> SelectDocuments(const Entries& entries, const Profiles& active) {
  std::set<int> inactive;
  for (const Entry& condition : entries) {
    if (!IsCondition(condition)) continue;
    std::optional<bool> holds;
    if (IsPlatformCondition(Fold(condition.key))) {
      const bool kubernetes = secure_getenv("KUBERNETES_SERVICE_HOST") != nullptr;
      holds = Fold(Trim(condition.value)) == (kubernetes ? "kubernetes" : "none");
    } else {
      holds = ProfileCondition(condition.value, active).Holds();
    }
    if (!holds) return Wrong(condition, "must be names of profiles, joined by , | & ! and ( )");
    if (!*holds) inactive.insert(condition.document);
  }
  return Without(inactive, entries);
}

}  // namespace tandem::config
