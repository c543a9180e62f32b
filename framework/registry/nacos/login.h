#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "framework/discovery/backoff.h"
#include "framework/registry/nacos/messages.h"
#include "framework/registry/nacos/settings.h"
#include "spi/base/clock.h"
#include "tandem/discovery.h"

namespace tandem::nacos {

// Keeps an access token. Nacos looks at it only in a request, so it is renewed only before one.
//
// As in Java, requests go on after a failed login: many addresses carry a password that their
// server does not ask for.
//
// Owner: the client. Threads: the store's, which a login blocks.
class Login {
 public:
  Login(const NacosSettings& settings, const StoreContext& context)
      : settings_(settings), context_(context) {}

  // Logs in at `server` if that is due. The token is empty if there is none.
  const std::string& Token(const Url& server);

  // A request was denied. True if there is now another token to try.
  bool Renew(const Url& server);
  // A request was let in.
  void NoteAccepted();

  // `denial` with what the user can do about it.
  absl::Status Explain(const absl::Status& denial) const;

 private:
  absl::StatusOr<AccessToken> Fetch(const Url& server) const;

  const NacosSettings& settings_;
  const StoreContext& context_;

  std::string token_;
  Deadline renew_at_;
  absl::Status failure_;  // of the last login
  Backoff backoff_;       // between logins that get no request in
};

}  // namespace tandem::nacos
