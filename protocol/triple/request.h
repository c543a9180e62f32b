#pragma once

// A provider's view of an HTTP request and its response, whichever version of HTTP carries them.

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "protocol/service/export_table.h"
#include "protocol/triple/metadata.h"

namespace tandem::triple {

struct Response {
  int http_status = 200;
  std::string_view content_type = "application/json";  // a literal, for HTTP/1 only
  std::string body = {};
  Headers headers = {};
  // For gRPC only.
  int code = 0;
  Headers trailers = {};
};

// Dubbo's error body.
Response JsonFailure(std::string_view message, int http_status);

// Whether it belongs to a service that the port has without an export.
inline bool IsBuiltin(const Target& target) { return target.endpoint == nullptr; }

class RequestHead {
 public:
  // Whether the connection has shown that the caller is Tandem.
  void set_from_tandem(bool from_tandem) { from_tandem_ = from_tandem; }
  // `name` is in lower case. The method and the path come as ":method" and ":path".
  void Add(std::string_view name, std::string_view value);

  // After the last header: finds the method, or says what to answer instead.
  // A target without a route needs ResolveByMessage() too, once the first of `messages` is whole.
  std::optional<Response> Resolve(const ExportTable& exports, Target& target);
  std::optional<Response> ResolveByMessage(std::string_view messages, size_t payload,
                                           Target& target);
  // After either has answered instead: logs and counts a call for which there is no method.
  void NoteIfUnrouted(const Connection& connection) const;
  // How its messages are written.
  CallForm form() const { return form_; }

  // `error` as this request's caller expects one.
  Response Failure(const absl::Status& error) const;
  Response Failure(const absl::Status& error, int http_status) const;
  // Adds that the call has not run.
  void MarkRefused(Response& response) const {
    (is_grpc() ? response.trailers : response.headers).emplace_back(kRefusedKey, "1");
  }

  // Otherwise it is JSON.
  bool is_grpc() const { return content_type_.starts_with("application/grpc"); }
  bool is_form() const { return content_type_ == "application/x-www-form-urlencoded"; }
  std::string_view reply_content_type() const {
    return is_grpc() ? "application/grpc+proto" : "application/json";
  }
  // Whether the caller reads the headers of the reply as UTF-8.
  bool takes_utf8() const { return from_tandem_ || !is_grpc(); }
  // Whether the call is made as those of a plain Java interface are.
  bool SuggestsWrapper(const Target& target) const;
  std::string_view query() const { return query_; }
  bool from_tandem() const { return from_tandem_; }
  bool one_way() const { return one_way_; }
  bool wants_body() const { return is_grpc() || method_ != "HEAD"; }
  bool accepts_gzip() const { return accepts_gzip_; }
  absl::Duration timeout() const { return timeout_; }
  const std::string& application() const { return application_; }
  size_t bytes() const { return attachments_.bytes(); }
  const Attachments& attachments() const { return attachments_.so_far(); }
  Attachments TakeAttachments();

 private:
  absl::StatusOr<Target> FindTarget(const ExportTable& exports);
  absl::Status ChooseGrpcRoute(Target& target);
  absl::Status ChooseJsonRoute(Target& target);
  absl::Status ChooseByWrapper(std::string_view content, Target& target);
  absl::Status ChooseGenericRoute(std::string_view content, Target& target);
  std::optional<Response> CheckMethodAndType() const;
  Response NotFound(const absl::Status& why);
  std::string_view method_name() const {
    return std::string_view(path_).substr(path_.rfind('/') + 1);
  }
  bool from_other_dubbo() const { return !application_.empty() && !from_tandem_; }

  std::string method_;
  std::string path_;
  std::string query_;
  std::string content_type_;
  std::string encoding_;
  std::string group_;
  std::string version_;
  std::string application_;
  absl::Duration timeout_ = absl::InfiniteDuration();
  bool accepts_gzip_ = false;
  bool one_way_ = false;
  bool from_tandem_ = false;
  bool from_browser_ = false;
  bool from_own_site_ = false;  // as a browser says, to a host that it trusts
  CallForm form_ = CallForm::kProtobuf;
  AttachmentReader attachments_;
  absl::Status malformed_;
  absl::Status unrouted_;
};

}  // namespace tandem::triple
