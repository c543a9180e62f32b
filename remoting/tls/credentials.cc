#include "remoting/tls/credentials.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::tls {
namespace {

using Certificate = Owned<X509, X509_free>;

constexpr off_t kLargestFile = 16 << 20;
// In ALPN's form, each name after its length.
constexpr std::string_view kHttp2 = "\x02h2";
constexpr std::string_view kHttp2OrHttp1 = "\x02h2\x08http/1.1";
// For TLS 1.2: forward secrecy and authenticated encryption, as HTTP/2 demands.
constexpr const char* kCiphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// A file as a message names it.
struct Source {
  template <class... Pieces>
  absl::Status Error(const Pieces&... pieces) const {
    ERR_clear_error();
    return absl::InvalidArgumentError(Cat(key, "=", Quote(path), " ", pieces...));
  }

  std::string_view key;
  std::string_view path;
};

absl::StatusOr<std::string> ReadOpenFile(int fd, const Source& source) {
  struct stat about{};
  if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > kLargestFile) {
    return source.Error("cannot be read: it is not a regular file of at most 16 MiB");
  }
  std::string text;
  std::array<char, 4096> block;
  while (std::cmp_less_equal(text.size(), kLargestFile)) {
    const ssize_t size = read(fd, block.data(), block.size());
    if (size == 0) break;
    if (size > 0) text.append(block.data(), size);
    if (size < 0 && errno != EINTR) return source.Error("cannot be read: ", ErrnoText(errno));
  }
  // Files that were joined may have a byte-order mark each.
  return absl::StrReplaceAll(text, {{"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}});
}

absl::StatusOr<std::string> ReadFile(const Source& source) {
  if (source.path.empty()) return "";
  // Opening a pipe would otherwise wait for its writer.
  const int fd = open(std::string(source.path).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return source.Error("cannot be read: ", ErrnoText(errno));
  absl::StatusOr<std::string> text = ReadOpenFile(fd, source);
  close(fd);
  return text;
}

// OpenSSL's own look-up would open files in the middle of a handshake, on an I/O thread.
absl::StatusOr<std::string> ReadSystemAuthorities() {
  const auto setting = [](const char* variable, const char* fallback) {
    const char* value = secure_getenv(variable);
    return value != nullptr ? value : fallback;
  };
  const char* bundle = setting(X509_get_default_cert_file_env(), X509_get_default_cert_file());
  std::string text = ReadFile({"", bundle}).value_or("");
  const char* folder = setting(X509_get_default_cert_dir_env(), X509_get_default_cert_dir());
  if (text.empty() || folder != X509_get_default_cert_dir()) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      // Only names such as 5ad8a5d6.0 count as trusted there.
      const std::string name = entry->path().filename();
      if (name.size() != 10 || name[8] != '.') continue;
      text += Cat("\n", ReadFile({"", entry->path().native()}).value_or(""));
    }
  }
  if (!text.empty()) return text;
  return absl::InvalidArgumentError(Cat("ssl.ca is needed, since the system has no authorities in ",
                                        Quote(bundle), " or ", Quote(folder)));
}

Owned<BIO, BIO_free> Reading(const std::string& text) {
  return Owned<BIO, BIO_free>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// Without a callback OpenSSL would ask on the terminal.
int GivePassword(char* into, int room, int /*writing*/, void* password) {
  const auto* text = static_cast<const std::string*>(password);
  if (text == nullptr || text->empty() || std::cmp_greater(text->size(), room)) return -1;
  return static_cast<int>(text->copy(into, text->size()));
}

absl::StatusOr<std::vector<Certificate>> ParseCertificates(const std::string& text,
                                                           const Source& source) {
  const auto bio = Reading(text);
  std::vector<Certificate> all;
  while (X509* next = PEM_read_bio_X509_AUX(bio.get(), nullptr, GivePassword, nullptr)) {
    all.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return source.Error("has a PEM certificate that is damaged or cut short: ", TakeError());
  }
  ERR_clear_error();
  if (all.empty()) return source.Error("holds no certificate in PEM form");
  return all;
}

std::string TimeText(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::FromTM(parts, absl::UTCTimeZone()),
                          absl::UTCTimeZone());
}

bool HasExpired(const Certificate& certificate) {
  return X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0;
}

absl::Status UseIdentity(SSL_CTX* context, const Credentials& files, const TlsOptions& options) {
  const Source cert{"ssl.cert", options.cert};
  const Source key{"ssl.key", options.key};
  TANDEM_ASSIGN_OR_RETURN(const auto chain, ParseCertificates(files.cert, cert));
  X509* const own = chain.front().get();
  if (HasExpired(chain.front())) {
    return cert.Error("expired on ", TimeText(X509_get0_notAfter(own)));
  }
  std::string password = options.key_password;
  const Owned<EVP_PKEY, EVP_PKEY_free> secret(
      PEM_read_bio_PrivateKey(Reading(files.key).get(), nullptr, GivePassword, &password));
  if (secret == nullptr) {
    if (files.key.find("ENCRYPTED") == std::string::npos) {
      return key.Error("holds no private key in PEM form");
    }
    return key.Error("is encrypted, and ssl.key-password ",
                     password.empty() ? "is not set" : "does not open it");
  }
  if (X509_check_private_key(own, secret.get()) != 1) {
    return key.Error("does not match the first certificate in ssl.cert=", Quote(options.cert));
  }
  bool usable = SSL_CTX_use_certificate(context, own) == 1 &&
                SSL_CTX_use_PrivateKey(context, secret.get()) == 1;
  for (size_t i = 1; usable && i < chain.size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  }
  return usable ? absl::OkStatus() : cert.Error("cannot be used: ", TakeError());
}

absl::Status Trust(SSL_CTX* context, const Credentials& files, const TlsOptions& options) {
  const Source ca{"ssl.ca", options.ca.empty() ? "(the system's)" : std::string_view(options.ca)};
  TANDEM_ASSIGN_OR_RETURN(const auto authorities, ParseCertificates(files.ca, ca));
  if (std::ranges::all_of(authorities, HasExpired)) {
    return ca.Error("expired on ", TimeText(X509_get0_notAfter(authorities.back().get())));
  }
  for (const Certificate& authority : authorities) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1) {
      return ca.Error("cannot be used: ", TakeError());
    }
  }
  // Whatever the file lists is trusted, be it a root or not.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  return absl::OkStatus();
}

int ChooseProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  unsigned char* match = nullptr;
  if (SSL_select_next_proto(&match, chosen_size, Unsigned(kHttp2OrHttp1), kHttp2OrHttp1.size(),
                            offered, offered_size) != OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }
  *chosen = match;
  return SSL_TLSEXT_ERR_OK;
}

bool SetPolicy(SSL_CTX* context, const TlsOptions& options) {
  // A resumed session would skip the check against authorities that have changed since.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  if (options.verify != TlsOptions::Verify::kNever) {
    const bool always = options.verify == TlsOptions::Verify::kAlways;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (always ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                       nullptr);
  }
  if (options.side == Side::kProvider) SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, nullptr);
  if (options.offers_http2 &&
      SSL_CTX_set_alpn_protos(context, Unsigned(kHttp2), kHttp2.size()) != 0) {
    return false;
  }
  // The system's configuration may ask for more.
  return (SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
          SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1) &&
         SSL_CTX_set_cipher_list(context, kCiphers) == 1;
}

}  // namespace

absl::StatusOr<Credentials> Credentials::Read(const TlsOptions& options) {
  Credentials files;
  TANDEM_ASSIGN_OR_RETURN(files.cert, ReadFile({"ssl.cert", options.cert}));
  TANDEM_ASSIGN_OR_RETURN(files.key, ReadFile({"ssl.key", options.key}));
  const bool system = options.ca.empty() && options.verify != TlsOptions::Verify::kNever;
  TANDEM_ASSIGN_OR_RETURN(files.ca,
                          system ? ReadSystemAuthorities() : ReadFile({"ssl.ca", options.ca}));
  return files;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> Credentials::Configure(const TlsOptions& options) const {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (context == nullptr || !SetPolicy(context.get(), options)) {
    return absl::InternalError(Cat("cannot set up TLS: ", TakeError()));
  }
  if (!options.cert.empty()) TANDEM_RETURN_IF_ERROR(UseIdentity(context.get(), *this, options));
  if (!options.ca.empty() || !ca.empty()) {
    TANDEM_RETURN_IF_ERROR(Trust(context.get(), *this, options));
  }
  return context;
}

std::string Credentials::Digest() const {
  std::string digests;
  for (const std::string* text : {&cert, &key, &ca}) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(Unsigned(*text), text->size(), digest.data());
    digests.append(digest.begin(), digest.end());
  }
  return digests;
}

}  // namespace tandem::tls
