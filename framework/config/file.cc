#include "framework/config/file.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "framework/cluster/rules/yaml.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "utf8.h"

namespace tandem::config {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxFileBytes = size_t{250} * 1024;
constexpr size_t kMaxKeyBytes = 512;
constexpr size_t kMaxNameBytes = 400;

absl::Status Fail(std::string_view where, std::string_view why) {
  return absl::InvalidArgumentError(Cat(where, ": ", why));
}

absl::Status CheckKeySize(std::string_view key, std::string_view where) {
  if (key.size() <= kMaxKeyBytes) return absl::OkStatus();
  return Fail(where, Cat("the key is longer than the limit of ", kMaxKeyBytes, " bytes"));
}

// Null if a surrogate lacks its other half.
std::optional<std::string> ToUtf8(const std::u16string& units) {
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    return std::nullopt;
  }
}

// `bytes` begins with a byte order mark.
std::optional<std::string> FromUtf16(std::string_view bytes) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const size_t high = bytes.front() == '\xFE' ? 0 : 1;
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(bytes[i]); };
  std::u16string units;
  for (size_t i = 2; i < bytes.size(); i += 2) {
    units += static_cast<char16_t>(byte(i + high) << 8U | byte(i + 1 - high));
  }
  return ToUtf8(units);
}

absl::StatusOr<std::string> ReadBytes(const std::string& path, std::string_view name) {
  std::error_code error;
  const bool regular = std::filesystem::is_regular_file(path, error);
  if (error) return absl::NotFoundError(Cat(name, ": ", error.message()));
  if (!regular) return Fail(name, "it is not a regular file");  // a pipe could block for ever
  std::ifstream file(path, std::ios::binary);
  std::string bytes(kMaxFileBytes + 1, '\0');
  if (file) file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  if (!file.is_open() || file.bad()) return Fail(name, std::generic_category().message(errno));
  bytes.resize(file.gcount());
  return bytes;
}

// UTF-8 without a byte order mark, whose lines end in '\n'.
absl::StatusOr<std::string> Decode(std::string_view bytes, std::string_view name) {
  const bool utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  if (utf8::starts_with_bom(bytes.begin(), bytes.end())) bytes.remove_prefix(sizeof(utf8::bom));
  const std::optional<std::string> text = utf16 ? FromUtf16(bytes) : std::string(bytes);
  if (!text || text->find('\0') != kNone) {
    return Fail(name, "it is not text in UTF-8, or in UTF-16 with a byte order mark");
  }
  return absl::StrReplaceAll(*text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// Such a key would pass for another library's, and be ignored.
absl::Status CheckVisible(std::string_view key, std::string_view where) {
  for (const std::string_view invisible : {"\u00A0", "\u3000", "\uFEFF"}) {
    if (key.starts_with(invisible)) {
      return Fail(where,
                  "the key begins with a no-break or wide space, or a byte order mark; "
                  "indent with plain spaces");
    }
  }
  return absl::OkStatus();
}

absl::Status Flatten(const YamlNode& node, const std::string& key, std::string_view name,
                     int document, Entries& entries) {
  using Kind = YamlNode::Kind;
  const std::string where = Cat(name, ":", node.line);
  TANDEM_RETURN_IF_ERROR(CheckKeySize(key, where));
  const bool is_map = node.kind == Kind::kMap;
  const auto is_leaf = [](const YamlNode& child) { return child.children.empty(); };
  const bool is_empty_section = node.null() || (is_map && node.children.empty() && !key.empty());
  if (is_empty_section || (!is_map && std::ranges::all_of(node.children, is_leaf))) {
    std::string value = node.text;
    for (const YamlNode& item : node.children) {
      if (!item.text.empty()) value += Cat(value.empty() ? "" : ",", item.text);
    }
    entries.push_back({key, std::move(value), where, document, is_empty_section});
    return absl::OkStatus();
  }
  int index = 0;
  for (const YamlNode& child : node.children) {
    if (child.merged && node.Find(child.key) != &child) continue;
    TANDEM_RETURN_IF_ERROR(CheckVisible(child.key, Cat(name, ":", child.line)));
    const std::string part = is_map ? std::string(Trim(child.key)) : Cat("[", index++, "]");
    const bool dot = !key.empty() && !part.starts_with('[');
    TANDEM_RETURN_IF_ERROR(Flatten(child, Cat(key, dot ? "." : "", part), name, document, entries));
  }
  return absl::OkStatus();
}

absl::StatusOr<Entries> ParseYaml(const std::string& text, std::string_view name) {
  // yaml-cpp departs from YAML in two ways. It refuses a tab on a blank line or before a comment,
  // and without an end marker it lets an open quote swallow the rest of the file.
  std::string yaml;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::string_view content = Trim(StdView(line));
    const bool blank = content.empty() || content.starts_with('#');
    if (!blank && line.front() == '\t') {
      return Fail(Cat(name, ":", number), "a tab indents this line; YAML takes only spaces");
    }
    yaml += Cat(blank && absl::StrContains(line, '\t') ? "" : line, "\n");
  }
  TANDEM_ASSIGN_OR_RETURN(const auto documents, YamlNode::ParseAll(yaml + "...\n", name));
  Entries entries;
  int document = 0;
  for (const YamlNode& root : documents) {
    if (root.kind != YamlNode::Kind::kMap) {
      return Fail(Cat(name, ":", root.line),
                  "YAML must have lines of \"key: value\"; \"key=value\" is for .properties files");
    }
    TANDEM_RETURN_IF_ERROR(Flatten(root, "", name, document++, entries));
  }
  return entries;
}

// Null if a \u lacks its four digits or its other half.
std::optional<std::string> Unescape(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    std::u16string units;
    for (; text.starts_with("\\u"); text.remove_prefix(6)) {
      uint16_t unit = 0;
      if (text.size() < 6) return std::nullopt;
      const char* end = text.data() + 6;
      if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return std::nullopt;
      units += static_cast<char16_t>(unit);
    }
    if (!units.empty()) {
      const std::optional<std::string> decoded = ToUtf8(units);
      if (!decoded) return std::nullopt;
      out += *decoded;
      continue;
    }
    const bool escaped = text.front() == '\\' && text.size() > 1;
    const char c = text[escaped ? 1 : 0];
    const size_t control = escaped ? std::string_view("tnrf").find(c) : kNone;
    out += control == kNone ? c : "\t\n\r\f"[control];
    text.remove_prefix(escaped ? 2 : 1);
  }
  return out;
}

absl::StatusOr<Entry> ParseProperty(std::string_view line, const std::string& where, int document) {
  size_t end = 0;
  while (end < line.size() && line[end] != '=' && line[end] != ':' &&
         !absl::ascii_isspace(line[end])) {
    end = std::min(end + (line[end] == '\\' ? 2 : 1), line.size());
  }
  TANDEM_RETURN_IF_ERROR(CheckKeySize(line.substr(0, end), where));
  TANDEM_RETURN_IF_ERROR(CheckVisible(line, where));
  std::string_view rest = Trim(line.substr(end));
  if (rest.starts_with('=') || rest.starts_with(':')) rest = Trim(rest.substr(1));
  const std::optional<std::string> key = Unescape(Trim(line.substr(0, end)));
  const std::optional<std::string> value = Unescape(rest);
  if (!key || !value) {
    return Fail(where, R"(\u must begin a character such as \u00e9; write a backslash as \\)");
  }
  return Entry{*key, *value, where, document};
}

// Turns "key[0]", "key[1]" and so on into one entry with commas.
absl::StatusOr<Entries> JoinItems(const Entries& entries) {
  Entries joined;
  std::map<std::string, size_t> lists;  // where each stands in `joined`
  std::map<size_t, std::map<unsigned, const Entry*>> items;
  for (const Entry& entry : entries) {
    const size_t open = entry.key.rfind('[');
    unsigned index = 0;
    if (open == kNone || !entry.key.ends_with(']') ||
        !absl::SimpleAtoi(entry.key.substr(open + 1, entry.key.size() - open - 2), &index)) {
      joined.push_back(entry);
      continue;
    }
    const std::string key = entry.key.substr(0, open);
    const auto [list, is_new] = lists.emplace(Cat(entry.document, " ", Fold(key)), joined.size());
    if (is_new) joined.push_back({key, "", entry.where, entry.document});
    const Entry* earlier = std::exchange(items[list->second][index], &entry);
    if (earlier != nullptr && earlier->value != entry.value && Fold(key).starts_with("dubbo")) {
      return GivenTwice(*earlier, entry);
    }
  }
  for (const auto& [place, list] : items) {
    std::string& value = joined[place].value;
    for (const auto& [index, item] : list) value += Cat(value.empty() ? "" : ",", item->value);
  }
  return joined;
}

bool Continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

absl::StatusOr<Entries> ParseProperties(const std::string& text, std::string_view name) {
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  Entries entries;
  int document = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string where = Cat(name, ":", i + 1);
    std::string line(Trim(lines[i]));
    if (line == "#---" || line == "!---") ++document;
    if (line.empty() || line.starts_with('#') || line.starts_with('!')) continue;
    while (Continues(line)) {
      line.pop_back();
      if (++i < lines.size()) line += Trim(lines[i]);
    }
    TANDEM_ASSIGN_OR_RETURN(entries.emplace_back(), ParseProperty(line, where, document));
  }
  return JoinItems(entries);
}

bool IsYaml(std::string_view name) {
  return absl::EndsWithIgnoreCase(AbslView(name), ".yaml") ||
         absl::EndsWithIgnoreCase(AbslView(name), ".yml");
}

}  // namespace

absl::StatusOr<Entries> ReadFile(const std::string& path) {
  const std::string name = OneLine(path, kMaxNameBytes);
  if (!IsYaml(path) && !absl::EndsWithIgnoreCase(path, ".properties")) {
    return Fail(name, "the name of a configuration file must end in .yaml, .yml or .properties");
  }
  TANDEM_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path, name));
  return ParseText(path, bytes);
}

absl::StatusOr<Entries> ParseText(std::string_view origin, std::string_view bytes) {
  const std::string name = OneLine(origin, kMaxNameBytes);
  if (bytes.size() > kMaxFileBytes) {
    return Fail(name, Cat("it is larger than the limit of ", kMaxFileBytes, " bytes"));
  }
  TANDEM_ASSIGN_OR_RETURN(const std::string text, Decode(bytes, name));
  return IsYaml(origin) ? ParseYaml(text, name) : ParseProperties(text, name);
}

}  // namespace tandem::config
