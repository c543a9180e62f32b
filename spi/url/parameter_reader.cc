#include "spi/url/parameter_reader.h"

#include <charconv>
#include <limits>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

std::optional<int64_t> ParseInt(std::string_view text, int64_t min, int64_t max) {
  int64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  if (number < min || number > max) return std::nullopt;
  return number;
}

// The spelling of `key` under which Url::Get() finds it.
std::string WrittenKey(const Url& url, std::string_view key, std::string_view method) {
  if (!method.empty()) {
    const std::string given = Cat(method, ".", key);
    for (const std::string& spelling : {given, LowerFirst(given), UpperFirst(given)}) {
      if (url.parameters().contains(spelling)) return spelling;
    }
  }
  return std::string(key);
}

}  // namespace

int64_t ParameterReader::Int(std::string_view key, int64_t fallback, int64_t min, int64_t max) {
  const std::optional<std::string_view> text = url_.Get(key, method_);
  if (!text) return fallback;
  if (const std::optional<int64_t> number = ParseInt(*text, min, max)) return *number;
  Reject(key, Cat("a whole number from ", min, " to ", max));
  return fallback;
}

absl::Duration ParameterReader::Millis(std::string_view key, absl::Duration fallback,
                                       int64_t min_ms) {
  constexpr int64_t kMaxMs = std::numeric_limits<int32_t>::max();
  const std::optional<std::string_view> text = url_.Get(key, method_);
  if (!text) return fallback;
  if (const auto number = ParseInt(*text, min_ms, kMaxMs)) return absl::Milliseconds(*number);
  Reject(key, Cat("a whole number of milliseconds from ", min_ms, " to ", kMaxMs));
  return fallback;
}

bool ParameterReader::Bool(std::string_view key, bool fallback) {
  return Choice(key, fallback ? "true" : "false", {"true", "false"}) == "true";
}

std::string_view ParameterReader::Choice(std::string_view key, std::string_view fallback,
                                         std::initializer_list<std::string_view> choices) {
  const std::optional<std::string_view> text = url_.Get(key, method_);
  if (!text) return fallback;
  for (const std::string_view choice : choices) {
    if (absl::EqualsIgnoreCase(AbslView(*text), AbslView(choice))) return choice;
  }
  const auto append = [](std::string* out, std::string_view choice) { out->append(choice); };
  Reject(key, Cat("one of: ", absl::StrJoin(choices, ", ", append)));
  return fallback;
}

std::string ParameterReader::Text(std::string_view key, std::string_view fallback) const {
  return std::string(url_.Get(key, method_).value_or(fallback));
}

void ParameterReader::Reject(std::string_view key, std::string_view allowed) {
  if (!status_.ok()) return;
  const std::optional<std::string_view> text = url_.Get(key, method_);
  const std::string subject = text ? Cat(WrittenKey(url_, key, method_), "=", QuoteIfNeeded(*text))
                                   : Cat("the default of ", key);
  status_ = absl::InvalidArgumentError(Cat(subject, " is not allowed; it must be ", allowed));
}

}  // namespace tandem
