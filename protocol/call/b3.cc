#include "protocol/call/b3.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kSingle = "b3";
constexpr std::string_view kTraceId = "X-B3-TraceId";
constexpr std::string_view kSpanId = "X-B3-SpanId";
constexpr std::string_view kSampled = "X-B3-Sampled";
constexpr std::string_view kFlags = "X-B3-Flags";
constexpr std::array<std::string_view, 6> kKeys = {kSingle,  kTraceId, kSpanId,
                                                   kSampled, kFlags,   "X-B3-ParentSpanId"};

std::optional<bool> DecisionOf(std::string_view text) {
  if (text == "1" || text == "d" || text == "true") return true;
  if (text == "0" || text == "false") return false;
  return std::nullopt;
}

// A trace id may have 64 bits.
std::optional<TraceParent> ParentOf(std::string_view trace_id, std::string_view span_id) {
  if (trace_id.size() != 16 && trace_id.size() != 32) return std::nullopt;
  return TraceParent::Parse(absl::AsciiStrToLower(
      Cat("00-", std::string(32 - trace_id.size(), '0'), trace_id, "-", span_id, "-00")));
}

}  // namespace

RemoteContext ReadB3(const Attachments& attachments) {
  const auto get = [&](std::string_view key) { return attachments.Get(key).value_or(""); };
  if (const std::string_view single = get(kSingle); !single.empty()) {
    if (const std::optional<bool> alone = DecisionOf(single)) return {.sampled = alone};
    std::vector<absl::string_view> parts =
        absl::StrSplit(AbslView(single), absl::MaxSplits('-', 3));
    parts.resize(3);
    if (const auto parent = ParentOf(StdView(parts[0]), StdView(parts[1]))) {
      return {parent, DecisionOf(StdView(parts[2]))};
    }
  }
  return {ParentOf(get(kTraceId), get(kSpanId)),
          get(kFlags) == "1" ? std::optional(true) : DecisionOf(get(kSampled))};
}

void WriteB3(const TraceParent& place, bool single, bool multi, Attachments& attachments) {
  for (const std::string_view key : kKeys) attachments.Erase(key);
  const std::string_view sampled = place.sampled() ? "1" : "0";
  if (single) attachments.Set(kSingle, Cat(place.trace_id(), "-", place.span_id(), "-", sampled));
  if (!multi) return;
  attachments.Set(kTraceId, place.trace_id());
  attachments.Set(kSpanId, place.span_id());
  attachments.Set(kSampled, sampled);
}

bool IsB3Key(std::string_view key) {
  return std::ranges::any_of(kKeys, [&](std::string_view known) {
    return key.size() == known.size() && absl::EqualsIgnoreCase(AbslView(key), AbslView(known));
  });
}

}  // namespace tandem
