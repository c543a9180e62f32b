#include "protocol/java/exceptions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"
#include "tandem/options.pb.h"

namespace tandem {
namespace {

constexpr std::string_view kPlainClass = "java.lang.RuntimeException";

// The payload is each class and its message, escaped, on a line each.
constexpr const char* kPayloadUrl = "tandem/java-exceptions";

absl::Status WithChain(absl::Status error, std::span<const JavaException> chain) {
  std::string lines;
  for (const JavaException& exception : chain) {
    lines += Cat(absl::Utf8SafeCEscape(exception.class_name), "\n",
                 absl::Utf8SafeCEscape(exception.message), "\n");
  }
  error.SetPayload(kPayloadUrl, absl::Cord(lines));
  return error;
}

}  // namespace

std::vector<JavaException> JavaExceptionsOf(const absl::Status& status) {
  const std::vector<std::string> lines =
      absl::StrSplit(std::string(status.GetPayload(kPayloadUrl).value_or(absl::Cord())), '\n');
  std::vector<JavaException> chain(lines.size() / 2);
  for (size_t i = 0; i < chain.size(); ++i) {
    absl::CUnescape(lines[2 * i], &chain[i].class_name);
    absl::CUnescape(lines[(2 * i) + 1], &chain[i].message);
  }
  return chain;
}

absl::Status AsJavaException(absl::Status error, std::string_view class_name) {
  const JavaException exception{std::string(class_name), std::string(error.message())};
  return WithChain(std::move(error), {&exception, 1});
}

namespace java {

absl::Status ToStatus(std::span<const JavaException> chain, std::optional<absl::StatusCode> code) {
  if (code && chain.size() == 1) {
    const absl::Status error(*code, chain.front().message);
    return chain.front().class_name == kPlainClass ? error : WithChain(error, chain);
  }
  std::string text;
  for (const JavaException& exception : chain) {
    text += Cat(text.empty() ? "" : "; caused by ", exception.class_name,
                exception.message.empty() ? "" : ": ", exception.message);
  }
  return WithChain(absl::UnknownError(text), chain);
}

JavaException ToException(const absl::Status& error,
                          const google::protobuf::MethodDescriptor& method) {
  std::vector<JavaException> chain = JavaExceptionsOf(error);
  const auto& declared = method.options().GetRepeatedExtension(java_throws);
  if (!chain.empty() && std::count(declared.begin(), declared.end(), chain[0].class_name) > 0) {
    return std::move(chain[0]);
  }
  return {std::string(kPlainClass), std::string(error.message())};
}

}  // namespace java
}  // namespace tandem
