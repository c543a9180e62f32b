#pragma once

// Certificates made on the spot, and a TLS peer that shares no code with the product. What should
// never happen throws std::runtime_error.

#include <openssl/ssl.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "test/support/raw_socket.h"

namespace tandem::test {

// A certificate and its key.
class Identity {
 public:
  static Identity Authority(const std::string& name);

  // `alternative_names` is as "DNS:localhost,IP:127.0.0.1". With `days` below 0 it has expired.
  Identity Issue(const std::string& name, const std::string& alternative_names = "",
                 int days = 2) const;
  Identity IssueAuthority(const std::string& name) const;

  std::string CertPem() const;
  std::string KeyPem(const std::string& password = "") const;

 private:
  friend class TlsPeer;

  Identity(const Identity* issuer, const std::string& name, int extension, const std::string& value,
           int seconds);

  std::shared_ptr<EVP_PKEY> key_;
  std::shared_ptr<X509> cert_;
};

// A temporary folder, removed with this object.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string Path(std::string_view name) const { return root_ / name; }
  // Replaces the file in one step, and returns its path.
  std::string Write(std::string_view name, std::string_view text) const;

 private:
  std::filesystem::path root_;
};

// One end of a blocking TLS connection that verifies nothing. Threads: one at a time.
class TlsPeer {
 public:
  struct Options {
    std::string alpn = {};  // what a client offers, each name after its length
    int version = 0;        // the only one that it speaks
    const Identity* identity = nullptr;
  };

  static TlsPeer Connect(int port, const Options& options);
  static TlsPeer Accept(const RawListener& listener, const Identity& identity);

  bool established() const { return established_; }
  std::string peer_name() const;
  std::string alpn() const;
  // What the client of a server sent.
  std::string server_name() const;
  const std::string& offered_alpn() const { return *offered_alpn_; }

  void Write(std::string_view bytes);
  // Empty once the connection has ended.
  std::string ReadSome();
  // Reads to the end, and says whether that was a close_notify.
  bool EndsCleanly();
  bool Renegotiate();

 private:
  TlsPeer(RawSocket socket, const Options& options, bool server);

  RawSocket socket_;
  std::unique_ptr<std::string> offered_alpn_ = std::make_unique<std::string>();
  std::shared_ptr<SSL> ssl_;
  bool established_ = false;
};

}  // namespace tandem::test
