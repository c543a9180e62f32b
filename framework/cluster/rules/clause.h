#pragma once

// The tests that conditions are made of, such as "zone = east,west". All are value types.

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framework/cluster/arguments/java_arguments.h"
#include "framework/cluster/rules/rule_reader.h"
#include "framework/cluster/rules/yaml.h"
#include "tandem/invoker.h"
#include "tandem/url.h"

namespace tandem {

// A generic call names its method in its first field, and has its arguments in JSON.
bool IsGeneric(const ClientCall& call);

// All that one side of a condition says about one key.
struct Clause {
  enum class Source : uint8_t { kUrl, kMethod, kAttachment, kArgument };

  // One of the alternatives after `=` or `!=`.
  struct Pattern {
    enum class Kind : uint8_t { kWildcard, kRange, kReference };

    bool Matches(std::string_view value, const Url& consumer) const;

    Kind kind = Kind::kWildcard;
    std::string text;
    int64_t least = std::numeric_limits<int64_t>::min();
    int64_t most = std::numeric_limits<int64_t>::max();
  };

  // Reads "a = b & c != d", which stands in `at` and tests `side`. There are no clauses if it is
  // blank, or "true" for the consumer, or "false" for providers.
  static std::vector<Clause> ReadAll(std::string_view text, Side side, const YamlNode& at,
                                     RuleReader& reader);

  bool HoldsForUrl(const Url& url, const Url& consumer) const;
  // `java` is null unless the service has a Java interface.
  bool HoldsForCall(const ClientCall& call, const JavaArguments* java, const Url& consumer) const;

  // Whether two calls of one method can differ in it.
  bool Varies(bool generic) const {
    return source == Source::kMethod ? generic : source != Source::kUrl;
  }

  Source source = Source::kUrl;
  std::string key;
  int position = 0;  // of an argument
  std::vector<Pattern> wanted;
  std::vector<Pattern> refused;

 private:
  bool Accepts(std::span<const std::string_view> spellings, const Url& consumer) const;
  bool Accepts(std::optional<std::string_view> value, const Url& consumer) const;
  bool HoldsForArgument(const ClientCall& call, const JavaArguments* java,
                        const Url& consumer) const;
};

}  // namespace tandem
