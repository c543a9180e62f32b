#include "spi/url/parameter_reader.h"

#include <charconv>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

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

std::optional<int64_t> ParameterReader::Number(std::string_view key, int64_t min, int64_t max) {
  const std::optional<std::string_view> text = url_.Get(key, method_);
  if (!text) return std::nullopt;
  if (const std::optional<int64_t> number = ParseInt(*text, min, max)) return number;
  const bool is_time = UrlKeyOf(key).values.type == KeyType::kMillis;
  Reject(key, Cat("a whole number", is_time ? " of milliseconds" : "", " from ", min, " to ", max));
  return std::nullopt;
}

std::optional<std::string_view> ParameterReader::OneOf(std::string_view key,
                                                       std::string_view choices) {
  const std::optional<std::string_view> text = url_.Get(key, method_);
  if (!text) return std::nullopt;
  for (const absl::string_view choice : absl::StrSplit(AbslView(choices), ", ")) {
    if (absl::EqualsIgnoreCase(AbslView(*text), choice)) return StdView(choice);
  }
  Reject(key, Cat("one of: ", choices));
  return std::nullopt;
}

int64_t ParameterReader::Int(std::string_view key, std::optional<int64_t> fallback) {
  return Int(key, fallback, UrlKeyOf(key).values.min, UrlKeyOf(key).values.max);
}

int64_t ParameterReader::Int(std::string_view key, std::optional<int64_t> fallback, int64_t min,
                             int64_t max) {
  if (!fallback) fallback = ParseInt(UrlKeyOf(key).fallback, min, max);
  return Number(key, min, max).value_or(fallback.value_or(0));
}

absl::Duration ParameterReader::Millis(std::string_view key,
                                       std::optional<absl::Duration> fallback) {
  if (!fallback) return absl::Milliseconds(Int(key));
  const std::optional<int64_t> number =
      Number(key, UrlKeyOf(key).values.min, UrlKeyOf(key).values.max);
  return number ? absl::Milliseconds(*number) : *fallback;
}

bool ParameterReader::Bool(std::string_view key, std::optional<bool> fallback) {
  const std::optional<std::string_view> word = OneOf(key, "true, false");
  return word ? word == "true" : fallback.value_or(UrlKeyOf(key).fallback == "true");
}

std::string_view ParameterReader::Choice(std::string_view key,
                                         std::optional<std::string_view> fallback) {
  return OneOf(key, UrlKeyOf(key).values.choices)
      .value_or(fallback.value_or(UrlKeyOf(key).fallback));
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
