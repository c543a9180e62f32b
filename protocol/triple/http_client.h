#pragma once

// HTTP/1.1 for the odd request outside any call: a registry's login, or the tool at an admin port.

#include <cstdint>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem {

struct HttpClientRequest {
  std::string path;
  std::map<std::string, std::string> headers = {};
  std::string body = {};  // It is a POST, unless this is empty.
  absl::Duration timeout;
  uint64_t max_reply_bytes = 0;
};

struct HttpClientReply {
  unsigned code = 0;
  std::string body;
};

// Blocks for one request to the host and port of `server`, on a connection of its own. It asks
// `cancelled` every 50 ms. The error is kDeadlineExceeded if the server took the request and did
// not answer, kInvalidArgument if what came is no HTTP reply within the limit, and otherwise
// kUnavailable.
absl::StatusOr<HttpClientReply> SendHttpRequest(const Url& server, const HttpClientRequest& request,
                                                absl::FunctionRef<bool()> cancelled);

}  // namespace tandem
