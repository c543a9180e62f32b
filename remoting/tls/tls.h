#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "remoting/tls/tls_options.h"

// TLS as the rest of Tandem sees it, without OpenSSL, which a build may lack.

namespace tandem {

class Logger;

// One connection's TLS. It turns bytes into bytes and never touches the socket.
// Owner: the connection. Threads: its loop, except where a method says otherwise.
class TlsSession {
 public:
  struct Input {
    std::string_view text;  // good until this thread next decrypts
    absl::Status error;     // met after `text`
    bool ended = false;     // the peer has said that nothing follows
  };

  virtual ~TlsSession() = default;

  // Begins the handshake with the certificates that are current now.
  virtual absl::Status Start() = 0;
  // Takes all of `bytes`, whether they are of the handshake or come after it.
  virtual Input Decrypt(std::string_view bytes) = 0;
  // Replaces `bytes` with what must go on the wire for them, after what TLS itself has to say.
  // Results must be sent in the order in which they were made.
  virtual absl::Status Encrypt(std::string& bytes) = 0;
  // Whether TLS itself has something to say, which encrypting an empty string fetches.
  virtual bool has_output() const = 0;
  // Says close_notify, if the session is in a state to, and frees all but the output.
  virtual void Close() = 0;

  virtual bool established() const = 0;
  // In TLS 1.3 a client is done with the handshake before the server has judged its certificate.
  // This says that the verdict was no, so the server has read nothing that was sent since.
  virtual bool handshake_rejected() const = 0;
  // The names in the peer's verified certificate. Any thread, once established.
  virtual std::span<const std::string> peer_identities() const = 0;
};

// The certificates of one port or client, which follow their files.
// Owner: shared by the settings and the sessions. Threads: any.
class TlsContext {
 public:
  // Reads the files, and so blocks.
  static absl::StatusOr<std::shared_ptr<TlsContext>> Load(TlsOptions options);

  virtual ~TlsContext() = default;

  virtual std::unique_ptr<TlsSession> NewSession() = 0;

  // True at most once a second, and then the caller must call Reload().
  virtual bool ClaimReload() = 0;
  // Reads the files again, and so blocks. If they are unusable it logs why and keeps what it has.
  virtual void Reload(Logger& log) = 0;

  virtual const TlsOptions& options() const = 0;
};

// Whether a connection's first bytes are a TLS handshake or alert.
inline bool LooksLikeTls(std::string_view bytes) {
  return bytes.starts_with("\x16\x03") || bytes.starts_with("\x15\x03");
}

}  // namespace tandem
