#include "framework/cluster/rules/regex.h"

#include <string>

#include "re2/re2.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr size_t kMaxPatternBytes = 512;
constexpr size_t kMaxTextBytes = 1024;
constexpr int kMaxMemoryBytes = 256 * 1024;

// RE2 accepts other escapes, and classes within classes, but may not read them as Java does.
bool MayDifferFromJava(std::string pattern) {
  RE2::GlobalReplace(&pattern, R"(\\[^[:alnum:]]|\\[dDsSwWnrt])", "x");
  return RE2::PartialMatch(pattern, R"(\\|\[\^?\]?[^\]]*(\[|&&))");
}

}  // namespace

absl::StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) {
    return absl::InvalidArgumentError(Cat("exceeds the limit of ", kMaxPatternBytes, " bytes"));
  }
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(kMaxMemoryBytes);
  options.set_never_capture(true);
  Regex regex;
  regex.compiled_ = std::make_shared<const RE2>(std::string(pattern), options);
  if (!regex.compiled_->ok()) {
    return absl::InvalidArgumentError(
        Cat("is not valid: ", OneLine(regex.compiled_->error(), kMaxPatternBytes)));
  }
  if (MayDifferFromJava(std::string(pattern))) {
    return absl::InvalidArgumentError("combines classes, or uses an escape that is not supported");
  }
  return regex;
}

bool Regex::Matches(std::string_view text) const {
  return compiled_ != nullptr && text.size() <= kMaxTextBytes &&
         RE2::FullMatch({text.data(), text.size()}, *compiled_);
}

}  // namespace tandem
