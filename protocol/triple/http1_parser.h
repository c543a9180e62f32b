#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tandem::triple {

// What has been read of one HTTP/1 request.
struct Http1Request {
  size_t head_bytes = 0;  // counted as HTTP/2 does
  std::string body;
  bool keeps_body = true;  // otherwise it is read and dropped
  bool is_head = false;    // whether the method is HEAD
  bool is_http10 = false;
  bool keep_alive = false;
  bool expects_continue = false;
};

// Reads one HTTP/1.0 or HTTP/1.1 request, and keeps Boost.Beast out of the server's other files. A
// limit is applied to the size that a request claims, before those bytes are kept. Owner: the
// session, for one request. Threads: one at a time.
class Http1Parser {
 public:
  enum class Step : uint8_t {
    kNeedsMore,
    kHead,    // once, after the last header
    kWhole,   // the last step
    kBroken,  // the last step too, after which the next request cannot be found
  };

  struct Fault {
    int http_status = 0;
    std::string message;
  };

  // Runs inside Parse(). `name` is in lower case. The method and the target come first, as
  // ":method" and ":path".
  using OnHeader = std::function<void(std::string_view name, std::string_view value)>;

  // `request` must outlive the parser. `payload` limits its body.
  Http1Parser(Http1Request& request, size_t payload, OnHeader on_header);
  ~Http1Parser();

  // Takes from the front of `bytes` up to the next step. What it leaves must be offered again.
  Step Parse(std::string_view& bytes);

  // After kBroken.
  const Fault& fault() const;

 private:
  class Beast;

  const std::unique_ptr<Beast> beast_;
};

}  // namespace tandem::triple
