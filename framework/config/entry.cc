#include "framework/config/entry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem::config {
namespace {

constexpr std::string_view kSeparators = ".-_[]";

bool IsSeparator(char c) { return kSeparators.find(c) != std::string_view::npos; }

}  // namespace

void Append(Entries stronger, Entries& entries) {
  const int first = entries.empty() ? 0 : entries.back().document + 1;
  for (Entry& entry : stronger) {
    entry.document += first;
    entries.push_back(std::move(entry));
  }
}

std::string Fold(std::string_view text) {
  std::string folded = absl::AsciiStrToLower(AbslView(text));
  std::erase_if(folded, IsSeparator);
  return folded;
}

std::string Fold(std::span<const std::string> parts) {
  std::string folded;
  for (const std::string& part : parts) folded += Fold(part);
  return folded;
}

std::vector<std::string> SplitKey(std::string_view key) {
  std::vector<std::string> parts(1);
  bool bracketed = false;
  for (const char c : key) {
    if (bracketed ? c != ']' : c != '.' && c != '[') {
      parts.back() += c;
      continue;
    }
    bracketed = c == '[';
    parts.emplace_back();
  }
  std::erase(parts, "");
  return parts;
}

std::string ShowKey(std::string_view key) {
  const auto odd = std::ranges::find_if(
      key, [](char c) { return !absl::ascii_isalnum(c) && !IsSeparator(c) && c != '$'; });
  return Cat(OneLine(key.substr(0, odd - key.begin()), 200), odd == key.end() ? "" : "...");
}

bool NamesSecret(std::string_view name) { return IsSecret(name, ""); }

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    text = StdView(absl::StripAsciiWhitespace(AbslView(text)));
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

absl::Status Wrong(const Entry& entry, std::string_view problem) {
  const bool is_variable = entry.where == entry.key;
  return absl::InvalidArgumentError(
      Cat(is_variable ? "" : Cat(entry.where, ": "), ShowKey(entry.key), " ", problem));
}

void Warn(const Entry& entry, std::string_view problem, std::vector<std::string>& warnings) {
  warnings.emplace_back(Wrong(entry, problem).message());
}

absl::Status GivenTwice(const Entry& first, const Entry& second) {
  return Wrong(second, Cat("has another value at ", first.where, "; keep one of the two"));
}

}  // namespace tandem::config
