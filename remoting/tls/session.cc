#include "remoting/tls/session.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "remoting/tls/identities.h"
#include "spi/base/text.h"

namespace tandem::tls {
namespace {

constexpr size_t kLargestRecord = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr size_t kRecordOverhead = 32;
// A peer can provoke alerts and leave them unread.
constexpr size_t kMostOutput = 128 * 1024;

// What a plaintext caller gets: words if it may be a person with curl, and else a fatal alert.
constexpr std::string_view kHttpRefusal =
    "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: 36\r\n"
    "Connection: close\r\n\r\nthis port speaks TLS; use https://\r\n";
constexpr std::string_view kAlertRefusal("\x15\x03\x03\x00\x02\x02\x0A", 7);

// The alerts by which a server turns down a client's certificate, or the lack of one.
bool IsCertificateAlert(int reason) {
  constexpr int kAlerts[] = {
      SSL_AD_CERTIFICATE_REQUIRED, SSL_AD_BAD_CERTIFICATE,     SSL_AD_UNSUPPORTED_CERTIFICATE,
      SSL_AD_CERTIFICATE_REVOKED,  SSL_AD_CERTIFICATE_EXPIRED, SSL_AD_CERTIFICATE_UNKNOWN,
      SSL_AD_UNKNOWN_CA,           SSL_AD_DECRYPT_ERROR};
  return std::ranges::count(kAlerts, reason - SSL_AD_REASON_OFFSET) > 0;
}

class Session final : public TlsSession {
 public:
  explicit Session(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  absl::Status Start() override;
  Input Decrypt(std::string_view bytes) override;
  absl::Status Encrypt(std::string& bytes) override;
  void Close() override;

  bool has_output() const override { return !output_.empty(); }
  bool established() const override { return established_; }
  bool handshake_rejected() const override { return handshake_rejected_; }
  std::span<const std::string> peer_identities() const override { return identities_; }

 private:
  static const BIO_METHOD* Wire();

  const TlsOptions& options() const { return context_->options(); }
  bool is_client() const { return options().side == Side::kConsumer; }

  bool ExpectServerName();
  absl::Status RefusePlaintext(std::string_view bytes);
  absl::Status Handshake();
  Input ReadRecords();
  absl::Status Check(int result);
  std::string ExplainVerdict(int verdict) const;
  std::string Explain(int reason) const;

  const std::shared_ptr<const Context> context_;
  Owned<SSL, SSL_free> ssl_;  // null before the start, and after a failure or the close
  std::string_view input_;    // during Decrypt()
  std::string output_;
  std::vector<std::string> identities_;
  bool heard_ = false;
  bool heard_text_ = false;
  bool established_ = false;
  bool handshake_rejected_ = false;
};

// OpenSSL's memory BIOs would copy every byte once more, and never shrink.
const BIO_METHOD* Session::Wire() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tandem");
    BIO_meth_set_read_ex(method, [](BIO* bio, char* into, size_t room, size_t* size) {
      std::string_view& input = static_cast<Session*>(BIO_get_data(bio))->input_;
      *size = input.copy(into, room);
      input.remove_prefix(*size);
      BIO_clear_retry_flags(bio);
      if (*size == 0) BIO_set_retry_read(bio);
      return *size > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(method, [](BIO* bio, const char* bytes, size_t size, size_t* taken) {
      static_cast<Session*>(BIO_get_data(bio))->output_.append(bytes, size);
      *taken = size;
      return 1;
    });
    BIO_meth_set_ctrl(method, [](BIO* /*bio*/, int command, auto /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return method;
  }();
  return kMethod;
}

absl::Status Session::Start() {
  ERR_clear_error();
  ssl_.reset(SSL_new(context_->current().get()));
  BIO* const wire = ssl_ && (!is_client() || ExpectServerName()) ? BIO_new(Wire()) : nullptr;
  if (wire == nullptr) {
    ssl_.reset();
    return absl::UnavailableError(Cat("cannot start TLS: ", TakeError()));
  }
  BIO_set_data(wire, this);
  BIO_set_init(wire, 1);
  SSL_set_bio(ssl_.get(), wire, wire);
  is_client() ? SSL_set_connect_state(ssl_.get()) : SSL_set_accept_state(ssl_.get());
  return is_client() ? Handshake() : absl::OkStatus();
}

// SNI carries names only, never addresses.
bool Session::ExpectServerName() {
  std::string name = options().server_name;
  X509_VERIFY_PARAM* const checks = SSL_get0_param(ssl_.get());
  const std::string without_zone = name.substr(0, name.find('%'));
  if (X509_VERIFY_PARAM_set1_ip_asc(checks, without_zone.c_str()) == 1) return true;
  if (name.ends_with('.')) name.pop_back();
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return !name.empty() && X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size()) == 1 &&
         SSL_set_tlsext_host_name(ssl_.get(), name.c_str()) == 1;
}

TlsSession::Input Session::Decrypt(std::string_view bytes) {
  Input result;
  if (ssl_ == nullptr) {
    result.error = absl::UnavailableError("the TLS session is over");
  } else if (!std::exchange(heard_, true) && !bytes.starts_with(char{SSL3_RT_HANDSHAKE}) &&
             !bytes.starts_with(char{SSL3_RT_ALERT})) {
    result.error = RefusePlaintext(bytes);
  } else {
    ERR_clear_error();
    input_ = bytes;
    if (!established_) result.error = Handshake();
    if (established_) result = ReadRecords();
    input_ = {};
    if (result.error.ok() && output_.size() > kMostOutput) {
      result.error = absl::UnavailableError("the peer does not read the TLS alerts that it causes");
    }
  }
  return result;
}

absl::Status Session::RefusePlaintext(std::string_view bytes) {
  ssl_.reset();
  if (is_client()) {
    return absl::UnavailableError(
        "the peer does not speak TLS; ssl-enabled=true must be on both sides or neither");
  }
  const bool http1 = absl::ascii_isupper(bytes.front()) && !bytes.starts_with("PRI ");
  output_ = http1 ? kHttpRefusal : kAlertRefusal;
  return absl::UnavailableError("the peer sent plaintext to a TLS port; it needs ssl-enabled=true");
}

absl::Status Session::Handshake() {
  const int result = SSL_do_handshake(ssl_.get());
  if (result != 1) return Check(result);
  established_ = true;
  const X509* const peer = SSL_get0_peer_certificate(ssl_.get());
  if (peer != nullptr && options().verify != TlsOptions::Verify::kNever) {
    identities_ = IdentitiesOf(*peer);
  }
  return absl::OkStatus();
}

// Everything is decrypted at once, since no event would tell of what was left inside OpenSSL.
TlsSession::Input Session::ReadRecords() {
  thread_local std::vector<char> text;
  // Part of a record may be left from before, and the last read needs room to find nothing.
  text.resize(std::max(text.size(), input_.size() + 2 * kLargestRecord));
  size_t size = 0;
  size_t more = 0;
  while (SSL_read_ex(ssl_.get(), text.data() + size, text.size() - size, &more) == 1) size += more;
  heard_text_ = heard_text_ || size > 0;
  const bool ended = SSL_get_error(ssl_.get(), 0) == SSL_ERROR_ZERO_RETURN;
  return {
      .text = {text.data(), size}, .error = ended ? absl::OkStatus() : Check(0), .ended = ended};
}

absl::Status Session::Encrypt(std::string& bytes) {
  if (!bytes.empty()) {
    // After a failure, the alert that explains it still has to go.
    if (ssl_ == nullptr && output_.empty())
      return absl::UnavailableError("the TLS session is over");
    if (ssl_ != nullptr) {
      ERR_clear_error();
      output_.reserve(output_.size() + bytes.size() +
                      (bytes.size() / kLargestRecord + 1) * kRecordOverhead);
      size_t taken = 0;
      if (SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &taken) != 1) {
        ssl_.reset();
        return absl::UnavailableError(Cat("TLS failed: ", TakeError()));
      }
    }
  }
  std::string().swap(bytes);
  bytes.swap(output_);
  return absl::OkStatus();
}

void Session::Close() {
  if (ssl_ != nullptr && established_) SSL_shutdown(ssl_.get());
  ssl_.reset();
  ERR_clear_error();
}

// For a call into OpenSSL that did not succeed, which is fine if it only wants more bytes.
absl::Status Session::Check(int result) {
  if (SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return absl::OkStatus();
  const int reason = ERR_GET_REASON(ERR_peek_error());
  handshake_rejected_ = is_client() && !heard_text_ && IsCertificateAlert(reason);
  const std::string why = Explain(reason);
  ssl_.reset();
  return absl::UnavailableError(Cat(
      established_ && !handshake_rejected_ ? "TLS failed: " : "the TLS handshake failed: ", why));
}

std::string Session::Explain(int reason) const {
  const auto verdict = static_cast<int>(SSL_get_verify_result(ssl_.get()));
  std::string words = TakeError();
  if (verdict != X509_V_OK && options().verify != TlsOptions::Verify::kNever) {
    return ExplainVerdict(verdict);
  }
  if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) {
    return "the peer has no client certificate, and ssl.client-auth=require";
  }
  if (!IsCertificateAlert(reason)) return words;
  if (options().cert.empty()) {
    return Cat("the peer requires a client certificate; set ssl.cert and ssl.key (", words, ")");
  }
  return Cat("the peer rejected the certificate in ssl.cert=", Quote(options().cert), " (", words,
             ")");
}

std::string Session::ExplainVerdict(int verdict) const {
  switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "the peer's certificate has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "the peer's certificate is not valid yet";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return Cat("the peer's certificate is not for the host name ", Quote(options().server_name),
                 "; ssl.server-name sets the name to expect");
    default:
      return Cat("the peer's certificate is not trusted by ",
                 options().ca.empty() ? "the system's authorities, and ssl.ca is not set"
                                      : Cat("ssl.ca=", Quote(options().ca)),
                 " (", X509_verify_cert_error_string(verdict), ")");
  }
}

}  // namespace

std::unique_ptr<TlsSession> MakeSession(std::shared_ptr<const Context> context) {
  return std::make_unique<Session>(std::move(context));
}

}  // namespace tandem::tls
