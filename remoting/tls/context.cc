#include "remoting/tls/context.h"

#include "remoting/tls/credentials.h"
#include "remoting/tls/session.h"
#include "spi/base/status_macros.h"
#include "spi/log/logger.h"

namespace tandem {
namespace tls {

absl::StatusOr<bool> Context::Update() {
  TANDEM_ASSIGN_OR_RETURN(const Credentials files, Credentials::Read(options_));
  std::string digest = files.Digest();
  if (digest == digest_) return false;
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<SSL_CTX> fresh, files.Configure(options_));
  digest_ = std::move(digest);
  const std::lock_guard lock(mu_);
  current_.swap(fresh);
  return true;
}

std::shared_ptr<SSL_CTX> Context::current() const {
  const std::lock_guard lock(mu_);
  return current_;
}

std::unique_ptr<TlsSession> Context::NewSession() { return MakeSession(shared_from_this()); }

bool Context::ClaimReload() {
  const std::lock_guard lock(mu_);
  if (Clock::now() < next_reload_) return false;
  next_reload_ = Deadline::max();
  return true;
}

void Context::Reload(Logger& log) {
  const absl::StatusOr<bool> changed = Update();
  if (changed.value_or(false)) {
    log.Log(LogLevel::kInfo, "new connections use the changed TLS files",
            options_.cert.empty() ? "" : Cat(" ssl.cert=", Quote(options_.cert)),
            options_.ca.empty() ? "" : Cat(" ssl.ca=", Quote(options_.ca)));
  } else if (!changed.ok() && changed.status() != complaint_) {
    log.Log(LogLevel::kWarning,
            "the TLS files loaded before stay in use: ", changed.status().message());
  }
  complaint_ = changed.status();
  const std::lock_guard lock(mu_);
  next_reload_ = After(kReloadInterval);
}

}  // namespace tls

absl::StatusOr<std::shared_ptr<TlsContext>> TlsContext::Load(TlsOptions options) {
  // I/O threads may still be at work when the process exits.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  auto context = std::make_shared<tls::Context>(std::move(options));
  TANDEM_RETURN_IF_ERROR(context->Update().status());
  return context;
}

}  // namespace tandem
