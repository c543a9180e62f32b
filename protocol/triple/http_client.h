#pragma once

// HTTP/1.1 for requests outside any call: a registry's login, the export of spans, or the tool at
// an admin port.

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem {

class TlsContext;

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
  std::string retry_after = {};  // the header
};

// A blocking client of the host and port of `server`, which keeps its connection between requests.
// Threads: one at a time.
class HttpClient {
 public:
  explicit HttpClient(Url server, std::shared_ptr<TlsContext> tls = nullptr);
  ~HttpClient();

  // Asks `cancelled` every 50 ms. If the kept connection turns out to have closed, the request is
  // sent again on a new one. The error is kDeadlineExceeded if the server took the request and did
  // not answer, kInvalidArgument if what came is no HTTP reply within the limit, and otherwise
  // kUnavailable.
  absl::StatusOr<HttpClientReply> Send(const HttpClientRequest& request,
                                       absl::FunctionRef<bool()> cancelled);

 private:
  class Socket;

  absl::StatusOr<HttpClientReply> Exchange(const HttpClientRequest& request,
                                           absl::FunctionRef<bool()> may_wait);

  const Url server_;
  const std::shared_ptr<TlsContext> tls_;  // shared with its sessions; null for plain HTTP
  std::unique_ptr<Socket> idle_;
};

// One request on a connection of its own.
inline absl::StatusOr<HttpClientReply> SendHttpRequest(const Url& server,
                                                       const HttpClientRequest& request,
                                                       absl::FunctionRef<bool()> cancelled) {
  return HttpClient(server).Send(request, cancelled);
}

}  // namespace tandem
