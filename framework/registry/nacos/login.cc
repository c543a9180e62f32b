#include "framework/registry/nacos/login.h"

#include <string_view>
#include <utility>

#include "framework/discovery/names.h"
#include "protocol/triple/http_client.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

constexpr uint64_t kMaxReplyBytes = uint64_t{64} * 1024;
constexpr double kUsedShareOfLifetime = 0.8;

}  // namespace

const std::string& Login::Token(const Url& server) {
  if (renew_at_ <= Clock::now()) Renew(server);
  return token_;
}

bool Login::Renew(const Url& server) {
  if (settings_.credentials.username.empty() || !backoff_.due()) return false;
  const Deadline began = Clock::now();
  absl::StatusOr<AccessToken> token = Fetch(server);
  backoff_.Fail();
  if (token.ok()) {
    token_ = std::move(token->text);
    const bool expires = token->lifetime > absl::ZeroDuration();
    renew_at_ = expires ? After(token->lifetime * kUsedShareOfLifetime, began) : kNever;
    failure_ = absl::OkStatus();
    return true;
  }
  if (token_.empty()) renew_at_ = kNever;  // until a request is denied
  // A server that is starting opens its HTTP port last. That is worth waiting for, and to find it
  // shut costs no time.
  const bool shut = absl::IsUnavailable(token.status());
  if (shut) backoff_.Reset();
  const absl::Status failure(
      shut ? absl::StatusCode::kAborted : absl::StatusCode::kUnauthenticated,
      Cat("cannot log in to Nacos as ", Quote(settings_.credentials.username), ": ",
          token.status().message()));
  if (std::exchange(failure_, failure) != failure && !context_.closing.stop_requested()) {
    context_.log(LogLevel::kWarning, StdView(failure.message()));
  }
  return false;
}

void Login::NoteAccepted() {
  if (failure_.ok()) backoff_.Reset();
}

absl::Status Login::Explain(const absl::Status& denial) const {
  if (!failure_.ok()) return failure_;
  const std::string& user = settings_.credentials.username;
  if (user.empty()) {
    return absl::UnauthenticatedError(
        Cat(denial.message(), "; give the address a username and a password"));
  }
  return absl::PermissionDeniedError(Cat(denial.message(), "; the user ", Quote(user),
                                         " needs a role that may read and write the namespace ",
                                         Quote(settings_.naming_namespace)));
}

// No reply's body is quoted, since it may repeat the request.
absl::StatusOr<AccessToken> Login::Fetch(const Url& server) const {
  const auto post = [&](std::string_view path) {
    return SendHttpRequest(server,
                           {.path = Cat(settings_.context_path, path),
                            .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                            .body = Cat("username=", FormEncode(settings_.credentials.username),
                                        "&password=", FormEncode(settings_.credentials.password)),
                            .timeout = settings_.timeout,
                            .max_reply_bytes = kMaxReplyBytes},
                           [&] { return context_.closing.stop_requested(); });
  };
  const auto is_unknown_path = [](unsigned code) { return code == 404 || code == 501; };
  TANDEM_ASSIGN_OR_RETURN(HttpClientReply reply, post("/v3/auth/user/login"));
  if (is_unknown_path(reply.code)) {
    TANDEM_ASSIGN_OR_RETURN(reply, post("/v1/auth/users/login"));
  }
  // A wrong password may also get 500.
  if (reply.code != 200) {
    return absl::UnauthenticatedError(
        Cat(server.Address(), " answers HTTP ", reply.code, "; check ",
            is_unknown_path(reply.code) ? "contextPath=" : "the username and the password"));
  }
  absl::StatusOr<AccessToken> token = ParseAccessToken(reply.body);
  if (token.ok()) return token;
  return absl::UnauthenticatedError(
      Cat("the reply of ", server.Address(), " is unreadable: ", token.status().message()));
}

}  // namespace tandem::nacos
