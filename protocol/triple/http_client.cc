#include "protocol/triple/http_client.h"

#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "boost/asio/connect.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/http/read.hpp"
#include "boost/beast/http/string_body.hpp"
#include "boost/beast/http/write.hpp"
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

absl::Status CannotConnect(const Url& server, const error_code& error) {
  return absl::UnavailableError(Cat("cannot connect to ", server.Address(), ": ", error.message()));
}

// A look-up cannot be interrupted, so it gets a thread that nothing waits for.
absl::StatusOr<tcp::resolver::results_type> Resolve(const Url& server,
                                                    absl::FunctionRef<bool()> may_wait) {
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

absl::StatusOr<HttpClientReply> Send(const Url& server, const HttpClientRequest& request,
                                     absl::FunctionRef<bool()> may_wait) {
  http::request<http::string_body> message(
      request.body.empty() ? http::verb::get : http::verb::post, request.path, 11, request.body);
  message.set(http::field::host, server.Address());
  for (const auto& [name, value] : request.headers) message.set(name, value);
  message.prepare_payload();

  boost::beast::flat_buffer buffer(request.max_reply_bytes);
  http::response_parser<http::string_body> parser;
  parser.body_limit(request.max_reply_bytes);
  error_code error;
  asio::io_context io;
  tcp::socket socket(io);

  const auto done = [&error](const error_code& outcome, const auto& /*result*/) {
    error = outcome;
  };
  const auto await = [&] {
    io.restart();
    while (!io.stopped() && may_wait()) io.run_for(kCheckPeriod);
    if (!io.stopped()) error = asio::error::timed_out;
    return !error;
  };
  TANDEM_ASSIGN_OR_RETURN(const auto endpoints, Resolve(server, may_wait));
  asio::async_connect(socket, endpoints, done);
  if (!await()) return CannotConnect(server, error);
  http::async_write(socket, message, done);
  if (await()) http::async_read(socket, buffer, parser, done);
  if (await()) return HttpClientReply{parser.get().result_int(), std::move(parser.get().body())};
  if (error == asio::error::timed_out) {
    return absl::DeadlineExceededError(Cat(server.Address(), " did not answer"));
  }
  return absl::InvalidArgumentError(
      Cat(server.Address(), " gave no answer in HTTP: ", error.message()));
}

}  // namespace

absl::StatusOr<HttpClientReply> SendHttpRequest(const Url& server, const HttpClientRequest& request,
                                                absl::FunctionRef<bool()> cancelled) {
  const Deadline deadline = After(request.timeout);
  try {
    return Send(server, request, [&] { return !cancelled() && Clock::now() < deadline; });
  } catch (const system_error& error) {  // an unknown name, or no descriptors
    return CannotConnect(server, error.code());
  }
}

}  // namespace tandem
