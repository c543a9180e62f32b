#include "protocol/call/token.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "protocol/call/filter_chain.h"
#include "spi/base/secret.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/invoker.h"

namespace tandem {
namespace {

constexpr std::string_view kKey = "token";
constexpr int kOutermost = -10'000;

template <class Self>
class TokenFilter : public Filter {
 public:
  absl::StatusOr<std::shared_ptr<Filter>> Configure(const Url& url, Side /*side*/) final {
    auto configured = std::make_shared<Self>();
    configured->token_ = Token(url);
    return configured;
  }

 protected:
  // A user's wrapper may not have passed Configure() on.
  std::string_view Token(const Url& url) const {
    return token_ ? std::string_view(*token_) : url.Get(kKey).value_or("");
  }

 private:
  friend Self;
  TokenFilter() = default;

  std::optional<std::string> token_;
};

class CheckToken final : public TokenFilter<CheckToken> {
 public:
  void Invoke(const Url& url, Invocation& call, Invoker& next, Completion done) override {
    if (!ShowsToken(call.attachments(), Token(url))) {
      return done(absl::PermissionDeniedError(
          Cat(call.method().full_name(), " was called with ",
              call.attachments().Get(kKey) ? "a wrong" : "no",
              " token; the consumer's token= must equal the provider's")));
    }
    call.attachments().Erase(kKey);
    next.Invoke(call, std::move(done));
  }
};

class SendToken final : public TokenFilter<SendToken> {
 public:
  void Invoke(const Url& url, Invocation& call, Invoker& next, Completion done) override {
    call.attachments().Set(kKey, Token(url));
    next.Invoke(call, std::move(done));
  }
};

}  // namespace

bool ShowsToken(const Attachments& attachments, std::string_view token) {
  return SameSecret(attachments.Get(kKey).value_or(""), token);
}

std::optional<std::string_view> DemandedToken(const Url& url) {
  const std::optional<std::string_view> token = url.Get(kKey);
  if (!token || absl::EqualsIgnoreCase(AbslView(*token), "false")) return std::nullopt;
  return NamesFilter(url, Side::kProvider, "-token") ? std::nullopt : token;
}

absl::Status RegisterTokenFilters(ExtensionRegistry& registry) {
  const std::vector<std::string> keys = {std::string(kKey)};
  TANDEM_RETURN_IF_ERROR(registry.Register<Filter>("token", std::make_shared<CheckToken>(),
                                                   {{Side::kProvider}, keys, kOutermost}));
  return registry.Register<Filter>("send-token", std::make_shared<SendToken>(),
                                   {{Side::kConsumer}, keys, kOutermost});
}

absl::StatusOr<Url> WithRealToken(Url url) {
  const absl::string_view token = AbslView(url.Get(kKey).value_or(""));
  if (!absl::EqualsIgnoreCase(token, "true") && !absl::EqualsIgnoreCase(token, "default"))
    return url;
  std::array<uint64_t, 2> secret{};
  if (getentropy(secret.data(), sizeof(secret)) != 0) {
    return absl::ErrnoToStatus(errno, "cannot draw a random token");
  }
  url.Set(kKey,
          Cat(absl::Hex(secret[0], absl::kZeroPad16), absl::Hex(secret[1], absl::kZeroPad16)));
  return url;
}

}  // namespace tandem
