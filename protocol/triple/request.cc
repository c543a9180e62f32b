#include "protocol/triple/request.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "protocol/triple/builtin.h"
#include "remoting/transport/connection.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

// Without its parameters, such as a charset.
std::string MediaType(std::string_view content_type) {
  return absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(AbslView(content_type.substr(0, content_type.find(';')))));
}

}  // namespace

Response JsonFailure(std::string_view message, int http_status) {
  Response response;
  response.http_status = http_status;
  // A browser must find no markup in what the caller sent.
  const std::string text = absl::StrReplaceAll(JsonString(message), {{"<", "\\u003c"}});
  response.body = Cat(R"({"message":)", text, R"(,"status":")", http_status, R"("})");
  return response;
}

void RequestHead::Add(std::string_view name, std::string_view value) {
  if (name == "content-type") content_type_ = MediaType(value.substr(0, 100));
  if (!attachments_.Admit(name, value)) return;
  if (name == "user-agent") from_browser_ = value.starts_with("Mozilla/");
  if (name == ":method") {
    method_ = value;
  } else if (name == ":path") {
    path_ = value.substr(0, value.find('?'));
    if (path_.size() < value.size()) query_ = value.substr(path_.size() + 1);
  } else if (name == "grpc-encoding" || name == "content-encoding") {
    encoding_ = value;
  } else if (name == "grpc-accept-encoding") {
    accepts_gzip_ = absl::StrContains(AbslView(value), "gzip");
  } else if (name == "tri-service-group" || name == "rest-service-group") {
    group_ = value;
  } else if (name == "tri-service-version" || name == "rest-service-version") {
    version_ = ServiceKey::NormalVersion(value);
  } else if (name == "tri-consumer-appname") {
    application_ = value;
  } else if (name == "sec-fetch-site") {
    from_own_site_ = value == "none" || value == "same-origin";
  } else if (name == kOneWayKey) {
    one_way_ = true;
  } else if (name == "grpc-timeout") {
    const std::optional<absl::Duration> timeout = ParseTimeout(value);
    if (!timeout) malformed_ = absl::InvalidArgumentError(Cat(Quote(value), " is no grpc-timeout"));
    timeout_ = std::min(timeout_, timeout.value_or(timeout_));
  } else if (name == "tri-service-timeout" || name == "_to") {
    if (int64_t ms = 0; absl::SimpleAtoi(AbslView(value), &ms) && ms > 0) {
      timeout_ = std::min(timeout_, absl::Milliseconds(ms));
    }
  } else if (name != "timeout") {
    attachments_.Add(name, value);
  }
}

std::optional<Response> RequestHead::Resolve(const ExportTable& exports, Target& target) {
  if (const absl::Status& status = attachments_.status(); !status.ok()) {
    return Failure(status, absl::IsResourceExhausted(status) ? 431 : 400);
  }
  if (!malformed_.ok()) return Failure(malformed_);
  absl::StatusOr<Target> found = FindTarget(exports);
  if (!found.ok()) return NotFound(found.status());
  if (std::optional<Response> refusal = CheckMethodAndType()) return refusal;
  if (!encoding_.empty() && encoding_ != "identity" && !(is_grpc() && encoding_ == "gzip")) {
    return Failure(
        absl::UnimplementedError(Cat("the encoding ", Quote(encoding_), " is not supported")), 415);
  }
  if (!is_grpc() && found->route->streams()) {
    return Failure(
        absl::UnimplementedError(Cat(Quote(path_), " streams, so it needs gRPC rather than JSON")));
  }
  target = *std::move(found);
  return std::nullopt;
}

// Java's own HTTP port also takes a GET, a form, and a POST without a body. Any web page could have
// a browser send those, but not without its User-Agent.
std::optional<Response> RequestHead::CheckMethodAndType() const {
  const bool lenient =
      !is_grpc() && form_ == CallForm::kObjects && (!from_browser_ || from_own_site_);
  if (method_ != "POST" && !(lenient && method_ == "GET")) {
    Response response =
        Failure(absl::UnimplementedError(Cat("a call is a POST, not ", Quote(method_))), 405);
    response.headers.emplace_back("allow", "POST");
    return response;
  }
  if (content_type_ == "application/grpc" || content_type_ == "application/grpc+proto" ||
      content_type_ == "application/json" || content_type_ == "text/json" ||
      (lenient && (content_type_.empty() || is_form()))) {
    return std::nullopt;
  }
  return Failure(absl::UnimplementedError(Cat("the content-type ", Quote(content_type_),
                                              " is neither application/json nor application/grpc")),
                 415);
}

// A GET of some other path is a browser's or a load balancer's, and no call.
void RequestHead::NoteIfUnrouted(const Connection& connection) const {
  if (unrouted_.ok() || method_ != "POST") return;
  connection.NoteFailedCall(unrouted_);
  connection.NoteUnroutedCall(unrouted_, application_);
}

Response RequestHead::NotFound(const absl::Status& why) {
  unrouted_ = why;
  Response response = Failure(why, absl::IsInternal(why) ? 500 : 404);
  MarkRefused(response);
  return response;
}

// Most gRPC and HTTP callers know nothing of groups and versions, and need not while there is only
// one service of the name.
absl::StatusOr<Target> RequestHead::FindTarget(const ExportTable& exports) {
  if (!is_grpc() && path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  const size_t slash = path_.rfind('/');
  if (!path_.starts_with('/') || slash == 0) {
    return absl::UnimplementedError(Cat("the path ", Quote(path_), " is not /<service>/<method>"));
  }
  const std::string_view service = std::string_view(path_).substr(1, slash - 1);
  const std::string_view method = method_name();
  Target target{.variants = exports.Find(service)};
  if (target.variants == nullptr) target.route = FindBuiltin(service, method);
  if (target.route != nullptr) return target;
  if (target.variants != nullptr && target.variants->size() == 1 && group_.empty() &&
      version_.empty()) {
    target.endpoint = target.variants->front().get();
  } else {
    TANDEM_ASSIGN_OR_RETURN(target.endpoint,
                            ChooseEndpoint(target.variants.get(), {service, version_, group_}));
  }
  TANDEM_RETURN_IF_ERROR(is_grpc() ? ChooseGrpcRoute(target) : ChooseJsonRoute(target));
  return target;
}

Attachments RequestHead::TakeAttachments() {
  Attachments taken = attachments_.Take();
  if (form_ > CallForm::kObjects) taken.Erase("generic");
  return taken;
}

bool RequestHead::SuggestsWrapper(const Target& target) const {
  return target.route->method->name() != method_name() ||
         (from_other_dubbo() && target.endpoint->maps_interface());
}

Response RequestHead::Failure(const absl::Status& error) const {
  return Failure(error, HttpStatusOf(error.code()));
}

Response RequestHead::Failure(const absl::Status& error, int http_status) const {
  if (!is_grpc()) return JsonFailure(StdView(error.message()), http_status);
  Response response;
  response.code = static_cast<int>(error.code());
  AppendError(error, response.trailers);
  return response;
}

}  // namespace tandem::triple
