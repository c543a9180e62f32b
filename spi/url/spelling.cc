#include "spi/url/spelling.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kSeparators = ".-_";

// A longer key is no slip of the hand, and comparing it would take quadratic time.
constexpr size_t kMaxKeyBytes = 128;

// Java puts these in its URLs, so they are meant as written however close to a key of ours.
constexpr auto kJavaKeys = std::to_array<std::string_view>(
    {"actives",    "anyhost",   "application", "async",
     "background", "category",  "cluster",     "delay",
     "deprecated", "dubbo",     "dynamic",     "executes",
     "generic",    "interface", "lazy",        "loadbalance",
     "logger",     "methods",   "pid",         "register",
     "registry",   "release",   "retries",     "return",
     "revision",   "scope",     "sent",        "side",
     "sticky",     "timestamp", "token",       "unloadClusterRelated",
     "warmup",     "weight"});

// Letter case and separators make no difference to what a key was meant to be.
std::string Fold(std::string_view key) {
  std::string folded = absl::AsciiStrToLower(AbslView(key));
  std::erase_if(folded, [](char c) { return kSeparators.find(c) != std::string_view::npos; });
  return folded;
}

// How many insertions, deletions, replacements and swaps of neighbours turn `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// Short words lie close to one another, so they get less room, and those below `shortest` none.
size_t AllowedEdits(size_t length, size_t shortest) {
  if (length < shortest) return 0;
  return length < 9 ? 1 : 2;
}

// The candidate that `word` is, or is most likely a slip for.
template <class Text>
std::optional<std::string_view> Closest(std::string_view word, std::span<const Text> candidates,
                                        size_t shortest = 5) {
  if (absl::c_linear_search(candidates, word)) return word;
  const std::string folded = Fold(word);
  std::optional<std::string_view> best;
  size_t best_distance = kMaxKeyBytes;
  for (const std::string_view candidate : candidates) {
    const std::string target = Fold(candidate);
    const size_t allowed = AllowedEdits(target.size(), shortest);
    if (folded.size() > target.size() + allowed || target.size() > folded.size() + allowed)
      continue;
    const size_t distance = EditDistance(folded, target);
    if (distance <= allowed && distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::optional<std::string_view> ClosestKey(std::string_view key,
                                           std::span<const std::string_view> known) {
  return absl::c_linear_search(kJavaKeys, key) ? key : Closest(key, known);
}

// What `key` was meant to be: itself if it is right, or resembles nothing.
std::string Intended(std::string_view key, std::span<const std::string_view> known,
                     std::span<const std::string> methods) {
  if (key.size() > kMaxKeyBytes) return std::string(key);
  const std::optional<std::string_view> whole = ClosestKey(key, known);
  if (whole == key) return std::string(key);
  for (size_t cut = key.find_first_of(kSeparators); cut != std::string_view::npos;
       cut = key.find_first_of(kSeparators, cut + 1)) {
    const std::optional<std::string_view> setting = ClosestKey(key.substr(cut + 1), known);
    if (!setting) continue;
    const std::string_view prefix = key.substr(0, cut);
    const bool is_method = absl::c_linear_search(methods, UpperFirst(prefix)) ||
                           absl::c_linear_search(methods, LowerFirst(prefix));
    const std::optional<std::string_view> method = is_method ? prefix : Closest(prefix, methods);
    if (method) return Cat(*method, ".", *setting);
  }
  return std::string(whole.value_or(key));
}

}  // namespace

std::vector<std::string> FindMisspelledKeys(const Url& url, std::span<const std::string_view> known,
                                            std::span<const std::string> methods) {
  std::vector<std::string> warnings;
  for (const auto& [key, value] : url.parameters()) {
    const std::string intended = Intended(key, known, methods);
    if (intended == key) continue;
    warnings.push_back(Cat("the URL parameter ", Quote(key), " is not known; did you mean ",
                           Quote(intended), "?"));
  }
  return warnings;
}

std::optional<std::string_view> FindNearMiss(std::string_view word,
                                             std::span<const std::string_view> names) {
  const std::optional<std::string_view> closest = Closest(word, names, /*shortest=*/4);
  return closest && Fold(*closest) != Fold(word) ? closest : std::nullopt;
}

}  // namespace tandem
