// The only file of the tool that knows nlohmann/json, which is slow to compile.

#include "framework/cli/admin_client.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "nlohmann/json.hpp"
#include "protocol/triple/http_client.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMaxBodyBytes = uint64_t{64} << 20;
constexpr size_t kMaxTokenBytes = 4096;
constexpr int kMaxJsonDepth = 32;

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
absl::Time Time(const Json& millis) { return absl::UnixEpoch() + absl::Milliseconds(Real(millis)); }

uint64_t Total(const Json& counts) {
  uint64_t total = 0;
  for (const Json& count : counts) total += Count(count);
  return total;
}

std::vector<uint64_t> Counts(const Json& histogram, size_t size) {
  std::vector<uint64_t> counts;
  for (const Json& count : At(histogram, "counts")) counts.push_back(Count(count));
  counts.resize(size);
  return counts;
}

AdminStatus::Method ReadMethod(const Json& json, size_t buckets) {
  const uint64_t ended = Total(At(json, "ended"));
  const uint64_t expired = Count(At(json, "expired"));
  return {.side = Text(At(json, "side")),
          .service = Text(At(json, "service")),
          .name = Text(At(json, "method")),
          .pool = Text(At(json, "pool")),
          .in_progress = Count(At(json, "in_progress")),
          .ended = ended,
          .failed =
              ended - Count(At(At(json, "ended"), "OK")) + expired + Count(At(json, "unreadable")),
          .refused = Count(At(json, "refused")),
          .expired = expired,
          .late = Count(At(json, "late")),
          .wait = Counts(At(json, "wait"), buckets),
          .run = Counts(At(json, "run"), buckets),
          .run_sum_ms = Real(At(At(json, "run"), "sum_ms")),
          .longest_ms = Real(At(json, "longest_ms"))};
}

AdminStatus::Pool ReadPool(const Json& json) {
  std::vector<AdminStatus::LiveChange> live;
  for (const auto& change : At(json, "live").items()) {
    live.push_back({change.key(), Text(change.value()),
                    Text(At(At(json, "configured"), change.key().c_str()))});
  }
  const Json& settings = At(json, "settings");
  return {.name = Text(At(json, "name")),
          .type = Text(At(settings, "threadpool")),
          .most_threads = Text(At(settings, "threads")),
          .queues = At(settings, "queues.unset") == "true" ? "" : Text(At(settings, "queues")),
          .limits_known = At(json, "limits_known") != false,
          .live = std::move(live),
          .busy = Count(At(json, "busy")),
          .waiting = Count(At(json, "waiting")),
          .completed = Count(At(json, "completed")),
          .refused = Count(At(json, "refused"))};
}

void ReadHealth(const Json& json, AdminStatus& status) {
  status.health_json = PrintableJson(At(json, "health").dump());
  status.incidents_json = PrintableJson(At(json, "incidents").dump());
  for (const Json& finding : At(At(json, "health"), "findings")) {
    status.findings.push_back({.level = Text(At(finding, "level")),
                               .title = Text(At(finding, "title")),
                               .text = Text(At(finding, "text"))});
  }
  for (const Json& incident : At(json, "incidents")) {
    const bool ongoing = At(incident, "ongoing") == true;
    status.incidents.push_back({.title = Text(At(incident, "title")),
                                .summary = Text(At(incident, "summary")),
                                .ongoing = ongoing,
                                .start = Time(At(incident, "start_ms")),
                                .end = ongoing ? status.time : Time(At(incident, "end_ms")),
                                .calls = Total(At(incident, "counts"))});
  }
  for (const Json& note : At(json, "notes")) status.notes.push_back(Text(note));
}

AdminStatus ReadStatus(const Json& json) {
  constexpr size_t kMostBounds = 100;
  AdminStatus status;
  status.application = Text(At(json, "application"));
  status.pid = Count(At(json, "pid"));
  status.start = Time(At(json, "start_ms"));
  status.time = Time(At(json, "time_ms"));
  status.uptime_ms = Real(At(json, "uptime_ms"));
  status.online = At(json, "online") == true;
  status.stopping = At(json, "stopping") == true;
  status.running_total = Count(At(json, "running_total"));
  for (const Json& bound : At(json, "bounds_ms")) {
    if (status.bounds_ms.size() < kMostBounds) status.bounds_ms.push_back(Real(bound));
  }
  for (const Json& pool : At(json, "pools")) status.pools.push_back(ReadPool(pool));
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
  for (const Json& holder : At(json, "holders")) {
    status.holders.push_back({.service = Text(At(holder, "service")),
                              .method = Text(At(holder, "method")),
                              .pool = Text(At(holder, "pool")),
                              .threads = Count(At(holder, "threads")),
                              .oldest_ms = Real(At(holder, "oldest_ms"))});
  }
  ReadHealth(json, status);
  for (const Json& each : At(json, "exports")) {
    status.exports.push_back({.service = Text(At(each, "service")),
                              .address = Text(At(each, "address")),
                              .registered = At(each, "registered") == true,
                              .listing = Text(At(each, "listing"))});
  }
  for (const Json& registry : At(json, "registries")) {
    status.registries[Text(At(registry, "address"))] = At(registry, "connected") == true;
  }
  return status;
}

}  // namespace

std::string AdminStatus::State() const {
  if (stopping) return "stopping";
  const char* state = online ? "online" : "offline";
  const char* lag = online ? "not yet listed" : "not yet withdrawn";
  return std::ranges::count(exports, lag, &Export::listing) > 0 ? Cat(state, ", ", lag) : state;
}

std::string AdminStatus::LiveChange::ToString() const {
  return Cat(key, "=", value, " outranks ",
             configured.empty() ? "the default" : Cat("the configured ", configured));
}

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
  HttpClientRequest request{.path = std::string(path),
                            .body = body,
                            .timeout = *timeout(),
                            .max_reply_bytes = kMaxBodyBytes};
  if (!body.empty()) request.headers["Content-Type"] = "application/json";
  if (!token_.empty()) request.headers["Authorization"] = Cat("Bearer ", token_);
  absl::StatusOr<HttpClientReply> response = SendHttpRequest(url_, request, Interrupted);
  if (const absl::Status failure = response.status(); absl::IsDeadlineExceeded(failure)) {
    response = absl::DeadlineExceededError(
        Cat(failure.message(), " in --timeout ", absl::FormatDuration(request.timeout)));
  } else if (absl::IsInvalidArgument(failure)) {
    response = absl::UnavailableError(Cat(failure.message(), " (is it the admin port?)"));
  }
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
