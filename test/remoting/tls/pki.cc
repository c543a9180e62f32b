#include "test/remoting/tls/pki.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace tandem::test {
namespace {

constexpr int kDay = 24 * 60 * 60;

void Need(bool done, const char* what) {
  if (!done) throw std::runtime_error(std::string("cannot ") + what);
}

const unsigned char* Unsigned(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

template <class Write>
std::string Written(Write write) {
  const std::shared_ptr<BIO> bio(BIO_new(BIO_s_mem()), BIO_free);
  Need(write(bio.get()) == 1, "write PEM");
  char* bytes = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &bytes);
  return {bytes, size};
}

int KeepOffer(SSL* /*ssl*/, const unsigned char** /*chosen*/, unsigned char* /*chosen_size*/,
              const unsigned char* offered, unsigned size, void* into) {
  static_cast<std::string*>(into)->assign(offered, offered + size);
  return SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

Identity::Identity(const Identity* issuer, const std::string& name, int extension,
                   const std::string& value, int seconds)
    : key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free),
      cert_(X509_new(), X509_free) {
  static std::atomic<int> serial{0};
  if (issuer == nullptr) issuer = this;
  X509* const cert = cert_.get();
  X509_set_version(cert, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(cert), ++serial);
  X509_gmtime_adj(X509_getm_notBefore(cert), -10L * kDay);
  X509_gmtime_adj(X509_getm_notAfter(cert), seconds);
  X509_set_pubkey(cert, key_.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(cert), "CN", MBSTRING_UTF8, Unsigned(name), -1,
                             -1, 0);
  X509_set_issuer_name(cert, X509_get_subject_name(issuer->cert_.get()));
  if (!value.empty()) {
    const std::shared_ptr<X509_EXTENSION> made(
        X509V3_EXT_conf_nid(nullptr, nullptr, extension, value.c_str()), X509_EXTENSION_free);
    Need(made != nullptr && X509_add_ext(cert, made.get(), -1) == 1, "add an extension");
  }
  Need(X509_sign(cert, issuer->key_.get(), EVP_sha256()) > 0, "sign");
}

Identity Identity::Authority(const std::string& name) {
  return {nullptr, name, NID_basic_constraints, "critical,CA:TRUE", 2 * kDay};
}

Identity Identity::IssueAuthority(const std::string& name) const {
  return {this, name, NID_basic_constraints, "critical,CA:TRUE", 2 * kDay};
}

Identity Identity::Issue(const std::string& name, const std::string& alternative_names,
                         int days) const {
  return {this, name, NID_subject_alt_name, alternative_names, days * kDay};
}

std::string Identity::CertPem() const {
  return Written([&](BIO* bio) { return PEM_write_bio_X509(bio, cert_.get()); });
}

std::string Identity::KeyPem(const std::string& password) const {
  return Written([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, key_.get(), password.empty() ? nullptr : EVP_aes_128_cbc(),
                                    Unsigned(password), static_cast<int>(password.size()), nullptr,
                                    nullptr);
  });
}

Folder::Folder() {
  std::string path = std::filesystem::temp_directory_path() / "tandem-tls-XXXXXX";
  Need(mkdtemp(path.data()) != nullptr, "make a folder");
  root_ = path;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Folder::Write(std::string_view name, std::string_view text) const {
  std::ofstream(root_ / "draft", std::ios::binary) << text;
  std::filesystem::rename(root_ / "draft", root_ / name);
  return Path(name);
}

TlsPeer::TlsPeer(RawSocket socket, const Options& options, bool server)
    : socket_(std::move(socket)) {
  // OpenSSL's own writes would raise it.
  Need(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR, "ignore SIGPIPE");
  const timeval hang{.tv_sec = 60, .tv_usec = 0};
  setsockopt(socket_.fd(), SOL_SOCKET, SO_RCVTIMEO, &hang, sizeof(hang));
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX_set_security_level(context.get(), 0);
  SSL_CTX_set_min_proto_version(context.get(), options.version);
  SSL_CTX_set_max_proto_version(context.get(), options.version);
  SSL_CTX_set_alpn_protos(context.get(), Unsigned(options.alpn), options.alpn.size());
  SSL_CTX_set_alpn_select_cb(context.get(), KeepOffer, offered_alpn_.get());
  if (options.identity != nullptr) {
    SSL_CTX_use_certificate(context.get(), options.identity->cert_.get());
    SSL_CTX_use_PrivateKey(context.get(), options.identity->key_.get());
  }
  ssl_.reset(SSL_new(context.get()), SSL_free);
  SSL_set_fd(ssl_.get(), socket_.fd());
  established_ = (server ? SSL_accept(ssl_.get()) : SSL_connect(ssl_.get())) == 1;
  ERR_clear_error();
}

TlsPeer TlsPeer::Connect(int port, const Options& options) {
  return {RawSocket::Connect(port), options, false};
}

TlsPeer TlsPeer::Accept(const RawListener& listener, const Identity& identity) {
  return {listener.Accept(), {.identity = &identity}, true};
}

std::string TlsPeer::peer_name() const {
  std::array<char, 256> name{};
  if (const X509* const cert = SSL_get0_peer_certificate(ssl_.get())) {
    X509_NAME_get_text_by_NID(X509_get_subject_name(cert), NID_commonName, name.data(),
                              name.size());
  }
  return name.data();
}

std::string TlsPeer::alpn() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return {name, name + size};
}

std::string TlsPeer::server_name() const {
  const char* const name = SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name);
  return name != nullptr ? name : "";
}

void TlsPeer::Write(std::string_view bytes) {
  size_t taken = 0;
  Need(SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &taken) == 1, "write");
}

std::string TlsPeer::ReadSome() {
  std::string bytes(1 << 14, '\0');
  size_t size = 0;
  SSL_read_ex(ssl_.get(), bytes.data(), bytes.size(), &size);
  ERR_clear_error();
  bytes.resize(size);
  return bytes;
}

bool TlsPeer::EndsCleanly() {
  while (!ReadSome().empty()) continue;
  return (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
}

bool TlsPeer::Renegotiate() {
  const bool done = SSL_renegotiate(ssl_.get()) == 1 && SSL_do_handshake(ssl_.get()) == 1;
  ERR_clear_error();
  return done;
}

}  // namespace tandem::test
