#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "remoting/loop/event_loop.h"
#include "remoting/transport/socket.h"
#include "spi/base/thread_set.h"
#include "spi/log/logger.h"

namespace tandem::admin {

struct HttpRequest {
  // Empty if it is missing. `name` is in lower case.
  std::string_view Header(std::string_view name) const;

  std::string method;
  std::string path;                                         // without the query
  std::map<std::string, std::string, std::less<>> headers;  // repeated ones joined by commas
  std::string body;
  SocketAddress local;
  SocketAddress peer;
};

struct HttpResponse {
  int status = 200;
  std::string_view content_type = "application/json";  // a literal
  std::string body = {};
  std::string headers = {};  // whole lines
};

// {"error":"<text>"}
HttpResponse Failure(int status, std::string_view text);

struct HttpLimits {
  // One more closes the connection that has been quiet longest, so that a probe always gets in.
  size_t connections = 64;
  size_t body_bytes = 16 * 1024;
  absl::Duration idle = absl::Seconds(90);
  absl::Duration read = absl::Seconds(10);   // for a whole request, from its first byte
  absl::Duration write = absl::Seconds(30);  // for a whole response
};

// HTTP/1.1 on a thread that it shares with nothing. A connection has one request at a time.
// Owner: the admin port. Destroying it closes every socket and joins the thread.
class HttpServer {
 public:
  // To be called once, from any thread. It is harmless after the server has gone.
  using Reply = absl::AnyInvocable<void(HttpResponse)>;
  // Runs on the server's thread, and must not block. It keeps fewer replies waiting than there may
  // be connections.
  using Handler = absl::AnyInvocable<void(const HttpRequest&, Reply)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Socket listener, HttpLimits limits,
                                                           Handler handler,
                                                           std::shared_ptr<Logger> log);
  ~HttpServer();

 private:
  HttpServer() = default;

  ThreadSet threads_;
  std::shared_ptr<EventLoop> loop_;
};

}  // namespace tandem::admin
