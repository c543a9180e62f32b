#include "protocol/triple/http1_parser.h"

#include <algorithm>
#include <limits>
#include <utility>

// Beast asserts on a peer's bytes: an empty chunked body that comes in pieces trips it.
#define BOOST_DISABLE_ASSERTS

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "boost/beast/http/basic_parser.hpp"
#include "protocol/triple/metadata.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

namespace http = boost::beast::http;
using BeastView = boost::beast::string_view;
using boost::beast::error_code;

std::string_view View(BeastView text) { return {text.data(), text.size()}; }

// A request that went through a proxy may name the scheme and the host too.
std::string_view PathIn(std::string_view target) {
  const size_t scheme_end = target.find("://");
  if (target.starts_with('/') || scheme_end == std::string_view::npos) return target;
  const size_t path = target.find('/', scheme_end + 3);
  return path == std::string_view::npos ? "/" : target.substr(path);
}

std::string DescribeNonHttp(std::string_view bytes) {
  if (bytes.starts_with('\x16')) {
    return "these bytes look like TLS, but this port is plaintext; use http://, or export with "
           "ssl-enabled=true";
  }
  if (bytes.starts_with('\xDA')) {
    return "these bytes look like dubbo://, but this port serves only tri://";
  }
  return Cat(Quote(bytes.substr(0, 40)), " does not start an HTTP request");
}

}  // namespace

class Http1Parser::Beast final : public http::basic_parser<true> {
 public:
  Beast(Http1Request& request, size_t payload, OnHeader on_header)
      : request_(request), payload_(payload), on_header_(std::move(on_header)) {
    header_limit(kMaxHeaderBytes);
    body_limit(std::numeric_limits<uint64_t>::max());  // AdmitBody() can say more.
  }

  Step Parse(std::string_view& bytes) {
    while (!is_done()) {
      if (bytes.empty()) return Step::kNeedsMore;
      const bool in_head = !is_header_done();
      error_code error;
      const size_t taken = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
      const bool wants_more = error == http::error::need_more;
      if (error && !wants_more) Explain(error, bytes);
      bytes.remove_prefix(taken);

      // Beast limits only what one call sees of the headers, and chunk lines and trailers not at
      // all.
      head_bytes_ = in_head ? head_bytes_ + taken : 0;
      if (head_bytes_ + (wants_more ? bytes.size() : 0) > kMaxHeaderBytes) RefuseHeaders();

      if (fault_.http_status != 0) return Step::kBroken;
      if (wants_more) return Step::kNeedsMore;
      if (in_head) return Step::kHead;
    }
    return Step::kWhole;
  }

  const Fault& fault() const { return fault_; }

 private:
  void Refuse(int http_status, std::string message) {
    if (fault_.http_status == 0) fault_ = {http_status, std::move(message)};
  }

  void RefuseHeaders() { Refuse(431, Cat("the headers exceed ", kMaxHeaderBytes, " bytes")); }

  void Explain(const error_code& error, std::string_view bytes) {
    if (error == http::error::header_limit) return RefuseHeaders();
    Refuse(400, has_first_line_ ? Cat("the request breaks HTTP/1.1: ", error.message())
                                : DescribeNonHttp(bytes));
  }

  void AddHeader(std::string_view name, std::string_view value) {
    constexpr size_t kOverhead = 32;
    request_.head_bytes =
        std::min(request_.head_bytes + name.size() + value.size() + kOverhead, kMaxHeaderBytes);
    on_header_(name, value);
  }

  void AdmitBody(uint64_t size) {
    if (size > payload_ - body_bytes_) {
      return Refuse(413, Cat("the body exceeds the provider's payload=", payload_));
    }
    body_bytes_ += size;
  }

  void on_request_impl(http::verb method, BeastView method_text, BeastView target, int version,
                       error_code& /*error*/) override {
    has_first_line_ = true;
    request_.is_head = method == http::verb::head;
    request_.is_http10 = version == 10;
    AddHeader(":method", View(method_text));
    AddHeader(":path", PathIn(View(target)));
  }

  void on_field_impl(http::field field, BeastView name, BeastView value,
                     error_code& /*error*/) override {
    if (is_header_done()) return;  // a trailer
    const absl::string_view text = AbslView(View(value));
    if (field == http::field::expect) {
      request_.expects_continue =
          !request_.is_http10 && absl::EqualsIgnoreCase(text, "100-continue");
    } else if (field == http::field::transfer_encoding) {
      // Beast would take the body of any other for the next request.
      if (!absl::EqualsIgnoreCase(text, "chunked")) {
        Refuse(501, Cat("the transfer-encoding ", Quote(View(value)), " is not supported"));
      }
    } else if (field != http::field::http2_settings) {
      AddHeader(absl::AsciiStrToLower(AbslView(View(name))), View(value));
    }
  }

  void on_header_impl(error_code& /*error*/) override {
    // HTTP/1.0 has no chunks, so a proxy on the way may have seen the request end elsewhere.
    request_.keep_alive = keep_alive() && !(request_.is_http10 && chunked());
    if (is_done()) request_.expects_continue = false;
    AdmitBody(content_length().value_or(0));
  }

  void on_chunk_header_impl(uint64_t size, BeastView /*extensions*/,
                            error_code& /*error*/) override {
    AdmitBody(size);
  }

  size_t on_body_impl(BeastView bytes, error_code& /*error*/) override {
    if (request_.keeps_body) request_.body += View(bytes);
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*left*/, BeastView bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int /*code*/, BeastView /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Http1Request& request_;
  const size_t payload_;
  const OnHeader on_header_;
  size_t head_bytes_ = 0;
  size_t body_bytes_ = 0;  // as claimed so far
  bool has_first_line_ = false;
  Fault fault_;
};

Http1Parser::Http1Parser(Http1Request& request, size_t payload, OnHeader on_header)
    : beast_(std::make_unique<Beast>(request, payload, std::move(on_header))) {}

Http1Parser::~Http1Parser() = default;

Http1Parser::Step Http1Parser::Parse(std::string_view& bytes) { return beast_->Parse(bytes); }

const Http1Parser::Fault& Http1Parser::fault() const { return beast_->fault(); }

}  // namespace tandem::triple
