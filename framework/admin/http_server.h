#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "protocol/triple/request.h"
#include "remoting/loop/loop_group.h"
#include "remoting/transport/socket.h"
#include "spi/base/thread_set.h"
#include "spi/log/logger.h"

namespace tandem::admin {

struct HttpRequest {
  // Empty if it is missing. `name` is in lower case.
  std::string_view Header(std::string_view name) const;

  std::string local;  // like "10.0.0.1:80" or "[::1]:80"
  std::string peer;
  std::string method = {};
  std::string path = {};
  std::string query = {};  // after the "?", still percent-encoded
  std::map<std::string, std::string, std::less<>> headers = {};  // repeated ones joined by commas
  std::string body = {};
};

using HttpResponse = triple::Response;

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

// The HTTP/1.1 server of tri://, on a thread that it shares with nothing, and unknown to the
// application's Transporter. A connection has one request at a time.
// Owner: the admin port. Destroying it closes every socket and joins the thread.
class HttpServer {
 public:
  // To be called once, from any thread. It is harmless after the server has gone.
  using Reply = absl::AnyInvocable<void(HttpResponse)>;
  // Runs on the server's thread, and must not block. It keeps fewer replies waiting than there may
  // be connections.
  using Handler = std::function<void(const HttpRequest&, Reply)>;

  ~HttpServer();

  // At most once.
  absl::Status Start(Socket listener, HttpLimits limits, Handler handler,
                     std::shared_ptr<Logger> log);

 private:
  const ThreadSet threads_;
  const std::shared_ptr<LoopGroup> loops_ = std::make_shared<LoopGroup>(threads_, "admin", 1);
};

}  // namespace tandem::admin
