// The only file of the tool that knows Boost.Beast and nlohmann/json, which are slow to compile.

#include "framework/cli/admin_client.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "boost/asio/connect.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/http/read.hpp"
#include "boost/beast/http/string_body.hpp"
#include "boost/beast/http/write.hpp"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "nlohmann/json.hpp"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Json = nlohmann::json;

constexpr uint64_t kMaxBodyBytes = uint64_t{64} << 20;
constexpr size_t kMaxTokenBytes = 4096;
constexpr int kMaxJsonDepth = 32;

struct Response {
  unsigned code = 0;
  std::string body;
};

// One request on a connection of its own. It gives up at the timeout, and at Ctrl-C.
absl::StatusOr<Response> Exchange(const Url& url, const http::request<http::string_body>& request,
                                  absl::Duration timeout) {
  const Deadline deadline = After(timeout);
  boost::beast::flat_buffer buffer;
  http::response_parser<http::string_body> parser;
  parser.body_limit(kMaxBodyBytes);
  error_code error;
  asio::io_context io;
  asio::ip::tcp::socket socket(io);

  const auto done = [&error](const error_code& outcome, const auto& /*result*/) {
    error = outcome;
  };
  const auto await = [&] {
    io.restart();
    while (!io.stopped() && !Interrupted() && Clock::now() < deadline) {
      io.run_for(std::chrono::milliseconds(50));
    }
    if (!io.stopped()) error = asio::error::timed_out;
    return !error;
  };
  const auto endpoints = asio::ip::tcp::resolver(io).resolve(url.host(), Cat(url.port()), error);
  if (!error) asio::async_connect(socket, endpoints, done);
  if (!await()) {
    return absl::UnavailableError(Cat("cannot connect to ", url.Address(), ": ", error.message()));
  }
  http::async_write(socket, request, done);
  if (await()) http::async_read(socket, buffer, parser, done);
  if (await()) return Response{parser.get().result_int(), std::move(parser.get().body())};
  if (error == asio::error::timed_out) {
    return absl::DeadlineExceededError(
        Cat(url.Address(), " did not answer in --timeout ", absl::FormatDuration(timeout)));
  }
  return absl::UnavailableError(
      Cat(url.Address(), " gave no answer in HTTP (is it the admin port?): ", error.message()));
}

absl::StatusCode CodeOf(unsigned http_status) {
  switch (http_status) {
    case 400:
      return absl::StatusCode::kInvalidArgument;
    case 401:
      return absl::StatusCode::kUnauthenticated;
    case 403:
      return absl::StatusCode::kPermissionDenied;
    case 404:
      return absl::StatusCode::kNotFound;
    case 503:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

// These take what is missing, or of another type, as empty.
const Json& At(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}
std::string Text(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }
uint64_t Count(const Json& value) { return value.is_number_unsigned() ? value.get<uint64_t>() : 0; }
double Real(const Json& value) { return value.is_number() ? value.get<double>() : 0; }

std::vector<uint64_t> Counts(const Json& histogram, size_t size) {
  std::vector<uint64_t> counts;
  for (const Json& count : At(histogram, "counts")) counts.push_back(Count(count));
  counts.resize(size);
  return counts;
}

AdminStatus::Method ReadMethod(const Json& json, size_t buckets) {
  uint64_t ended = 0;
  for (const Json& count : At(json, "ended")) ended += Count(count);
  return {.side = Text(At(json, "side")),
          .service = Text(At(json, "service")),
          .name = Text(At(json, "method")),
          .pool = Text(At(json, "pool")),
          .in_progress = Count(At(json, "in_progress")),
          .ended = ended,
          .failed = ended - Count(At(At(json, "ended"), "OK")),
          .refused = Count(At(json, "refused")),
          .expired = Count(At(json, "expired")),
          .wait = Counts(At(json, "wait"), buckets),
          .run = Counts(At(json, "run"), buckets)};
}

AdminStatus ReadStatus(const Json& json) {
  constexpr size_t kMostBounds = 100;
  AdminStatus status;
  status.application = Text(At(json, "application"));
  status.pid = Count(At(json, "pid"));
  status.uptime_ms = Real(At(json, "uptime_ms"));
  status.online = At(json, "online") == true;
  status.stopping = At(json, "stopping") == true;
  status.running_total = Count(At(json, "running_total"));
  for (const Json& bound : At(json, "bounds_ms")) {
    if (status.bounds_ms.size() < kMostBounds) status.bounds_ms.push_back(Real(bound));
  }
  for (const Json& pool : At(json, "pools")) {
    const Json& settings = At(pool, "settings");
    status.pools.push_back({.name = Text(At(pool, "name")),
                            .type = Text(At(settings, "threadpool")),
                            .most_threads = Text(At(settings, "threads")),
                            .queues = Text(At(settings, "queues")),
                            .busy = Count(At(pool, "busy")),
                            .waiting = Count(At(pool, "waiting")),
                            .completed = Count(At(pool, "completed")),
                            .refused = Count(At(pool, "refused"))});
  }
  for (const Json& method : At(json, "methods")) {
    status.methods.push_back(ReadMethod(method, status.bounds_ms.size() + 1));
  }
  for (const Json& call : At(json, "running")) {
    status.running.push_back({.service = Text(At(call, "service")),
                              .method = Text(At(call, "method")),
                              .pool = Text(At(call, "pool")),
                              .age_ms = Real(At(call, "age_ms")),
                              .thread = Count(At(call, "thread"))});
  }
  for (const Json& spell : At(json, "exhaustions")) {
    AdminStatus::Exhaustion& exhaustion = status.exhaustions.emplace_back();
    exhaustion.pool = Text(At(spell, "pool"));
    exhaustion.ago_ms = std::max(Real(At(json, "time_ms")) - Real(At(spell, "last_ms")), 0.0);
    for (const Json& holder : At(spell, "holders")) {
      if (Count(At(holder, "threads")) <= exhaustion.threads) continue;
      exhaustion.service = Text(At(holder, "service"));
      exhaustion.method = Text(At(holder, "method"));
      exhaustion.threads = Count(At(holder, "threads"));
    }
  }
  for (const Json& each : At(json, "exports")) {
    status.exports.push_back({.service = Text(At(each, "service")),
                              .address = Text(At(each, "address")),
                              .registered = At(each, "registered") == true});
  }
  for (const Json& registry : At(json, "registries")) {
    status.registries[Text(At(registry, "address"))] = At(registry, "connected") == true;
  }
  return status;
}

}  // namespace

struct AdminClient::Reply {
  Json json;
};

std::vector<Option> AdminClient::Options() {
  return {{"--token-file", "Has the admin port's token (default: TANDEM_ADMIN_TOKEN)", &token_file_,
           "FILE"},
          {"-t,--timeout", "How long to wait for an answer (default: 10s)", &timeout_, "TIME"}};
}

absl::StatusOr<absl::Duration> AdminClient::timeout() const {
  return ParseTime("--timeout", timeout_, absl::Seconds(10));
}

absl::Status AdminClient::Prepare(const std::string& address) {
  TANDEM_RETURN_IF_ERROR(timeout().status());
  const absl::StatusOr<Url> url =
      Url::Parse(address.find("://") == std::string::npos ? Cat("http://", address) : address);
  if (!url.ok() || url->scheme() != "http" || url->host().empty() || url->port() == 0 ||
      !url->path().empty() || !std::ranges::all_of(url->host(), absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "an admin port's address is HOST:PORT, such as 127.0.0.1:22222");
  }
  url_ = *url;

  const char* variable = secure_getenv("TANDEM_ADMIN_TOKEN");
  std::string token = variable != nullptr ? variable : "";
  if (!token_file_.empty()) {
    TANDEM_ASSIGN_OR_RETURN(Input file,
                            Input::Open(token_file_ == "-" ? token_file_ : Cat("@", token_file_)));
    TANDEM_ASSIGN_OR_RETURN(token, file.ReadAll());
  }
  token_ = std::string(absl::StripAsciiWhitespace(token));
  if (token_.size() > kMaxTokenBytes || std::ranges::any_of(token_, absl::ascii_iscntrl) ||
      (token_.empty() && !token_file_.empty())) {
    return absl::InvalidArgumentError(
        Cat(token_file_.empty() ? "TANDEM_ADMIN_TOKEN" : Quote(token_file_),
            " must hold the token alone: one line of at most ", kMaxTokenBytes, " bytes"));
  }
  return absl::OkStatus();
}

absl::Status AdminClient::NotAnAdminPort(std::string_view why) const {
  return ExitWith(ExitCode::kUnreachable,
                  absl::UnavailableError(Cat(url_.Address(), " is not an admin port: ", why)));
}

absl::StatusOr<AdminClient::Reply> AdminClient::Ask(std::string_view path,
                                                    const std::string& body) const {
  http::request<http::string_body> request(body.empty() ? http::verb::get : http::verb::post,
                                           std::string(path), 11, body);
  request.set(http::field::host, url_.Address());
  if (!body.empty()) request.set(http::field::content_type, "application/json");
  if (!token_.empty()) request.set(http::field::authorization, Cat("Bearer ", token_));
  request.prepare_payload();
  const absl::StatusOr<Response> response = Exchange(url_, request, *timeout());
  if (!response.ok()) return ExitWith(ExitCode::kUnreachable, response.status());

  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) {
    return depth < kMaxJsonDepth;
  };
  Json json = Json::parse(response->body, is_shallow, /*allow_exceptions=*/false);
  if (response->code == 200 && json.is_object()) return Reply{std::move(json)};
  std::string why = Text(At(json, "error"));
  if (why.empty()) {
    return NotAnAdminPort(Cat("it answered ", response->code, " ", Quote(response->body)));
  }
  if (response->code == 401 && token_.empty()) why += "; use --token-file or TANDEM_ADMIN_TOKEN";
  return ExitWith(ExitCode::kPeerError, {CodeOf(response->code), why});
}

absl::StatusOr<AdminStatus> AdminClient::GetStatus() const {
  TANDEM_ASSIGN_OR_RETURN(const Reply reply, Ask("/api/status", ""));
  if (Count(At(reply.json, "version")) != 1) return NotAnAdminPort("its status is not version 1");
  return ReadStatus(reply.json);
}

absl::Status AdminClient::Post(std::string_view path, const std::string& json) const {
  TANDEM_ASSIGN_OR_RETURN(const Reply reply, Ask(path, json));
  return At(reply.json, "ok") == true ? absl::OkStatus() : NotAnAdminPort("it did not confirm");
}

}  // namespace tandem::cli
