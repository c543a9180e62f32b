#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "framework/admin/http_server.h"

namespace tandem::admin {

// What a route gives away or does, the least first.
enum class Access : uint8_t { kProbe, kMetrics, kPage, kRead, kChange };

// Decides who may use a route. Besides unauthorized peers, it keeps out the web pages that an
// operator's browser has open, which can reach loopback. Threads: any.
class Guard {
 public:
  // An empty token is none.
  Guard(std::string token, bool loopback) : token_(std::move(token)), loopback_(loopback) {}

  // The answer to give instead of serving `request`, if any.
  std::optional<HttpResponse> Check(const HttpRequest& request, Access access) const;

 private:
  bool ShowsToken(const HttpRequest& request) const;

  const std::string token_;
  const bool loopback_;
};

}  // namespace tandem::admin
