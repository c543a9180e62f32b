#pragma once

// A tri:// provider, and HTTP/1 callers that share no code with the product.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "test/support/raw_socket.h"
#include "test/support/sides.h"

namespace tandem::test {

inline constexpr std::string_view kSay = "/tandem.test.Echo/Say";
inline constexpr std::string_view kHold = "/tandem.test.Echo/Hold";

// An application whose exports share one port. Threads: the test's main thread.
struct Site {
  Exported Export(const std::shared_ptr<Provider>& service, std::string_view query = {},
                  std::string_view scheme = "tri") {
    Exported exported = Must(app.Export(service, Cat(scheme, "://127.0.0.1:", port, "?", query)));
    port = exported.url().port();
    return exported;
  }

  // For a consumer that only a hang times out.
  std::string Address(std::string_view query = {}, std::string_view path = {}) const {
    return Cat("tri://127.0.0.1:", port, "/", path, "?", kPatient, query);
  }

  const std::shared_ptr<ChannelWatch> watch = std::make_shared<ChannelWatch>();
  Application app{Watched("provider", watch)};
  int port = 0;
};

struct HttpReply {
  // Takes a status line and headers, up to the empty line.
  explicit HttpReply(std::string lines)
      : status(std::stoi(lines.substr(lines.find(' ')))), head(std::move(lines)) {}

  int status;
  std::string head;
  std::string body;
};

// Each of `headers` ends in "\r\n".
inline std::string PostHead(std::string_view path, std::string_view headers) {
  return Cat("POST ", path, " HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\n",
             headers, "\r\n");
}

inline std::string Post(std::string_view path, std::string_view body,
                        std::string_view headers = {}) {
  return Cat(PostHead(path, Cat(headers, "Content-Length: ", body.size(), "\r\n")), body);
}

// Threads: one writer and one reader at a time.
class HttpPeer : public RawSocket {
 public:
  explicit HttpPeer(int port) : RawSocket(Connect(port)) {}

  HttpReply ReceiveHead() const {
    std::string head;
    while (!head.ends_with("\r\n\r\n")) head += Read(1);
    return HttpReply(head);
  }

  HttpReply Receive() const {
    constexpr std::string_view kLength = "content-length:";
    HttpReply reply = ReceiveHead();
    reply.body = Read(std::stoul(reply.head.substr(reply.head.find(kLength) + kLength.size())));
    return reply;
  }

  HttpReply Ask(std::string_view request) const {
    Write(request);
    return Receive();
  }
};

}  // namespace tandem::test
