#include "protocol/triple/http_client.h"

#include <array>
#include <chrono>
#include <future>
#include <sstream>
#include <utility>

#include "boost/asio/connect.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/write.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/string_body.hpp"
#include "boost/beast/http/write.hpp"
#include "remoting/tls/tls.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"

namespace tandem {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using boost::system::system_error;

constexpr std::chrono::milliseconds kCheckPeriod(50);
constexpr size_t kReadBytes = size_t{16} * 1024;

using MayWait = absl::FunctionRef<bool()>;

absl::Status CannotConnect(const Url& server, const error_code& error) {
  return absl::UnavailableError(Cat("cannot connect to ", server.Address(), ": ", error.message()));
}

// A look-up cannot be interrupted, so it gets a thread that nothing waits for.
absl::StatusOr<tcp::resolver::results_type> Resolve(const Url& server, MayWait may_wait) {
  std::packaged_task<tcp::resolver::results_type()> lookup([server] {
    asio::io_context io;
    return tcp::resolver(io).resolve(server.host(), Cat(server.port()));
  });
  std::future<tcp::resolver::results_type> found = lookup.get_future();
  const ThreadSet thread;
  if (!thread.Start(std::move(lookup)).ok()) return CannotConnect(server, asio::error::try_again);
  while (found.wait_for(kCheckPeriod) != std::future_status::ready) {
    if (!may_wait()) return CannotConnect(server, asio::error::timed_out);
  }
  thread.Join(kNever);
  return found.get();
}

std::string Serialize(const Url& server, const HttpClientRequest& request) {
  http::request<http::string_body> head(request.body.empty() ? http::verb::get : http::verb::post,
                                        request.path, 11);
  head.set(http::field::host, server.Address());
  for (const auto& [name, value] : request.headers) head.set(name, value);
  if (!request.body.empty()) head.content_length(request.body.size());
  std::ostringstream text;
  text << head.base();
  return text.str() + request.body;
}

absl::Status AsStatus(const error_code& error) {
  if (!error) return absl::OkStatus();
  if (error == asio::error::timed_out) return absl::DeadlineExceededError(error.message());
  return absl::UnavailableError(error.message());
}

}  // namespace

// One connection, with its TLS if it has any. After an error it is only fit to be destroyed.
class HttpClient::Socket {
 public:
  absl::Status Connect(const tcp::resolver::results_type& endpoints, TlsContext* tls,
                       MayWait may_wait) {
    asio::async_connect(socket_, endpoints,
                        [this](const error_code& error, const tcp::endpoint&) { error_ = error; });
    TANDEM_RETURN_IF_ERROR(Await(may_wait));
    socket_.set_option(tcp::no_delay(true));
    if (tls == nullptr) return absl::OkStatus();
    tls_ = tls->NewSession();
    TANDEM_RETURN_IF_ERROR(tls_->Start());
    while (!tls_->established()) {
      TANDEM_RETURN_IF_ERROR(Write("", may_wait));
      TANDEM_RETURN_IF_ERROR(Read(may_wait));
      if (ended_) return absl::UnavailableError("it closed during the TLS handshake");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<HttpClientReply> RoundTrip(std::string request, uint64_t max_reply_bytes,
                                            MayWait may_wait) {
    http::response_parser<http::string_body> parser;
    parser.body_limit(max_reply_bytes);
    parser.eager(true);
    answered_ = false;
    TANDEM_RETURN_IF_ERROR(Write(std::move(request), may_wait));
    while (!parser.is_done()) {
      TANDEM_RETURN_IF_ERROR(Read(may_wait));
      error_code error;
      if (!input_.empty()) {
        answered_ = true;
        input_.erase(0, parser.put(asio::buffer(input_), error));
        if (error == http::error::need_more && input_.size() <= kReadBytes) error = {};
      }
      if (!error && ended_ && !parser.is_done()) {
        if (!parser.is_header_done()) return AsStatus(http::error::end_of_stream);
        parser.put_eof(error);
      }
      TANDEM_RETURN_IF_ERROR(AsStatus(error));
    }
    ended_ = ended_ || !parser.keep_alive() || !input_.empty();
    http::response<http::string_body>& reply = parser.get();
    return HttpClientReply{reply.result_int(), std::move(reply.body()),
                           std::string(reply[http::field::retry_after])};
  }

  // Whether any of the last request's reply has come.
  bool answered() const { return answered_; }
  bool reusable() const { return !ended_; }

 private:
  absl::Status Write(std::string bytes, MayWait may_wait) {
    if (tls_ != nullptr) TANDEM_RETURN_IF_ERROR(tls_->Encrypt(bytes));
    asio::async_write(socket_, asio::buffer(bytes),
                      [this](const error_code& error, size_t /*size*/) { error_ = error; });
    return Await(may_wait);
  }

  // Adds to `input_`, or sets `ended_`.
  absl::Status Read(MayWait may_wait) {
    std::array<char, kReadBytes> block{};
    std::string_view bytes;
    socket_.async_read_some(asio::buffer(block), [&](const error_code& error, size_t size) {
      ended_ = error == asio::error::eof;
      error_ = ended_ ? error_code() : error;
      bytes = {block.data(), size};
    });
    TANDEM_RETURN_IF_ERROR(Await(may_wait));
    const TlsSession::Input input =
        tls_ != nullptr && !ended_ ? tls_->Decrypt(bytes) : TlsSession::Input{bytes, {}, ended_};
    input_ += input.text;
    ended_ = input.ended;
    return input.error;
  }

  absl::Status Await(MayWait may_wait) {
    io_.restart();
    while (!io_.stopped() && may_wait()) io_.run_for(kCheckPeriod);
    return AsStatus(io_.stopped() ? error_ : asio::error::timed_out);
  }

  asio::io_context io_;
  tcp::socket socket_{io_};
  std::unique_ptr<TlsSession> tls_;
  error_code error_;  // of the last operation
  std::string input_;
  bool answered_ = false;
  bool ended_ = false;
};

HttpClient::HttpClient(Url server, std::shared_ptr<TlsContext> tls)
    : server_(std::move(server)), tls_(std::move(tls)) {}

HttpClient::~HttpClient() = default;

absl::StatusOr<HttpClientReply> HttpClient::Send(const HttpClientRequest& request,
                                                 absl::FunctionRef<bool()> cancelled) {
  const Deadline deadline = After(request.timeout);
  try {
    return Exchange(request, [&] { return !cancelled() && Clock::now() < deadline; });
  } catch (const system_error& error) {  // an unknown name, or no descriptors
    return CannotConnect(server_, error.code());
  }
}

absl::StatusOr<HttpClientReply> HttpClient::Exchange(const HttpClientRequest& request,
                                                     MayWait may_wait) {
  std::unique_ptr<Socket> socket = std::move(idle_);
  const auto round_trip = [&] {
    return socket->RoundTrip(Serialize(server_, request), request.max_reply_bytes, may_wait);
  };
  absl::StatusOr<HttpClientReply> reply;
  if (socket != nullptr) reply = round_trip();
  if (socket == nullptr || (!socket->answered() && may_wait())) {
    TANDEM_ASSIGN_OR_RETURN(const auto endpoints, Resolve(server_, may_wait));
    socket = std::make_unique<Socket>();
    if (const absl::Status open = socket->Connect(endpoints, tls_.get(), may_wait); !open.ok()) {
      return absl::UnavailableError(
          Cat("cannot connect to ", server_.Address(), ": ", open.message()));
    }
    reply = round_trip();
  }
  if (reply.ok()) {
    if (socket->reusable()) idle_ = std::move(socket);
    return reply;
  }
  if (absl::IsDeadlineExceeded(reply.status())) {
    return absl::DeadlineExceededError(Cat(server_.Address(), " did not answer"));
  }
  return absl::InvalidArgumentError(
      Cat(server_.Address(), " gave no answer in HTTP: ", reply.status().message()));
}

}  // namespace tandem
