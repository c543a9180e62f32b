#include "framework/trace/otlp_transport.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "google/protobuf/io/gzip_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "protocol/triple/http_client.h"
#include "remoting/tls/tls.h"
#include "spi/base/status_macros.h"

namespace tandem {
namespace {

constexpr uint64_t kMaxReplyBytes = uint64_t{64} * 1024;

class GrpcTransport final : public OtlpTransport {
 public:
  GrpcTransport(const internal::Stub& stub, const OtlpSettings& settings) : stub_(stub) {
    options_.SetCompression(settings.gzip);
    for (const auto& [name, value] : settings.headers) options_.Attach(name, value);
  }

  Outcome Send(const otlp::ExportRequest& request, absl::Duration timeout,
               const std::stop_token& cancellation) override {
    absl::StatusOr<otlp::ExportResponse> response = stub_.Call<otlp::ExportResponse>(
        0, request, options_.SetTimeout(timeout).SetCancellation(cancellation));
    if (response.ok()) return {.response = *std::move(response)};

    using enum absl::StatusCode;
    static constexpr std::array kRetryable = {kCancelled,  kDeadlineExceeded, kAborted,
                                              kOutOfRange, kUnavailable,      kDataLoss};
    const absl::Status& error = response.status();
    const auto payload = error.GetPayload("type.googleapis.com/google.rpc.RetryInfo");
    otlp::RetryInfo info;
    const bool has_info = payload && info.ParseFromString(std::string(*payload));
    return {.status = {error.code(),
                       Cat(absl::StatusCodeToString(error.code()), ": ", error.message())},
            .retryable = std::ranges::count(kRetryable, error.code()) > 0 ||
                         (error.code() == kResourceExhausted && has_info),
            .retry_after =
                absl::Seconds(info.delay().seconds()) + absl::Nanoseconds(info.delay().nanos())};
  }

 private:
  const internal::Stub stub_;
  CallOptions options_;
};

// Seconds, or a date.
absl::Duration ParseRetryAfter(const std::string& text) {
  if (int64_t seconds = 0; absl::SimpleAtoi(text, &seconds)) return absl::Seconds(seconds);
  absl::Time date;
  if (!absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", text, &date, nullptr)) return {};
  return date - absl::Now();
}

class HttpTransport final : public OtlpTransport {
 public:
  HttpTransport(const OtlpSettings& settings, std::shared_ptr<TlsContext> tls,
                std::shared_ptr<Logger> log)
      : gzip_(settings.gzip),
        tls_(std::move(tls)),
        log_(std::move(log)),
        client_(settings.collector, tls_),
        post_{.path = settings.path,
              .headers = settings.headers,
              .timeout = {},
              .max_reply_bytes = kMaxReplyBytes} {
    post_.headers["content-type"] = "application/x-protobuf";
    if (gzip_) post_.headers["content-encoding"] = "gzip";
  }

  // No error's body is quoted, since it may repeat the request.
  Outcome Send(const otlp::ExportRequest& request, absl::Duration timeout,
               const std::stop_token& cancellation) override {
    if (tls_ != nullptr && tls_->ClaimReload()) tls_->Reload(*log_);
    SetBody(request);
    post_.timeout = timeout;
    const absl::StatusOr<HttpClientReply> reply =
        client_.Send(post_, [&] { return cancellation.stop_requested(); });
    if (!reply.ok()) return {.status = reply.status(), .retryable = true};
    if (const unsigned code = reply->code; code / 100 != 2) {
      return {.status = absl::UnknownError(Cat("it answers HTTP ", code)),
              .retryable = code == 429 || code == 502 || code == 503 || code == 504,
              .retry_after = ParseRetryAfter(reply->retry_after)};
    }
    Outcome outcome;
    if (!outcome.response.ParseFromString(reply->body)) outcome.response.Clear();
    return outcome;
  }

 private:
  // Serializing cannot fail, since no field is required.
  void SetBody(const otlp::ExportRequest& request) {
    post_.body.clear();
    if (!gzip_) return (void)request.AppendToString(&post_.body);
    google::protobuf::io::StringOutputStream sink(&post_.body);
    google::protobuf::io::GzipOutputStream gzip(&sink);
    (void)request.SerializeToZeroCopyStream(&gzip);
  }

  const bool gzip_;
  const std::shared_ptr<TlsContext> tls_;
  const std::shared_ptr<Logger> log_;
  HttpClient client_;
  HttpClientRequest post_;
};

// The collector with its TLS settings, as a consumer's URL has them.
Url WithTls(const OtlpSettings& settings) {
  Url url = settings.collector;
  if (settings.tls()) url.Set("ssl-enabled", "true");
  if (!settings.ca.empty()) url.Set("ssl.ca", settings.ca);
  if (!settings.cert.empty()) url.Set("ssl.cert", settings.cert).Set("ssl.key", settings.key);
  return url;
}

// Null for a plain connection.
absl::StatusOr<std::shared_ptr<TlsContext>> LoadTls(const Url& url) {
  Url::Parameters unused;
  TANDEM_ASSIGN_OR_RETURN(const std::optional<TlsOptions> options,
                          TlsOptions::Read(url, Side::kConsumer, absl::Seconds(10), unused));
  if (!options) return nullptr;
  absl::StatusOr<std::shared_ptr<TlsContext>> tls = TlsContext::Load(*options);
  if (tls.ok() || absl::IsUnimplemented(tls.status())) return tls;
  return absl::Status(tls.status().code(),
                      Cat(tls.status().message(), "; check OTEL_EXPORTER_OTLP_CERTIFICATE, ",
                          "_CLIENT_CERTIFICATE and _CLIENT_KEY"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<OtlpTransport>> OtlpTransport::Create(
    const OtlpSettings& settings, const OtlpExporter::Refer& refer,
    const std::shared_ptr<Logger>& log) {
  Url url = WithTls(settings);
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<TlsContext> tls, LoadTls(url));
  if (!settings.grpc) return std::make_unique<HttpTransport>(settings, std::move(tls), log);

  url.SetScheme("tri")
      .SetPath("opentelemetry.proto.collector.trace.v1.TraceService")
      .Set("connection.group", "otlp")
      .Set("iothreads", "1")
      .Set("reference.filter", "-default")  // the application's are not meant for its collector
      .Set("lazy", "true")
      .Set("reconnect", "false");  // the next request does, so an idle process stays idle
  TANDEM_ASSIGN_OR_RETURN(
      const internal::Stub stub,
      refer(*otlp::ExportRequest::descriptor()->file()->service(0), url.ToString()));
  return std::make_unique<GrpcTransport>(stub, settings);
}

}  // namespace tandem
