#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "remoting/tls/openssl.h"
#include "remoting/tls/tls.h"
#include "spi/base/clock.h"

namespace tandem::tls {

// TlsContext on OpenSSL. Owner and threads: as for TlsContext.
class Context final : public TlsContext, public std::enable_shared_from_this<Context> {
 public:
  explicit Context(TlsOptions options) : options_(std::move(options)) {}

  // Reads the files and, if they have changed, uses them. Returns whether they had.
  absl::StatusOr<bool> Update();
  // Shared, since a reload may replace it at any moment.
  std::shared_ptr<SSL_CTX> current() const;

  std::unique_ptr<TlsSession> NewSession() override;
  bool ClaimReload() override;
  void Reload(Logger& log) override;
  const TlsOptions& options() const override { return options_; }

 private:
  static constexpr absl::Duration kReloadInterval = absl::Seconds(1);

  const TlsOptions options_;

  // Of whoever has claimed the reload.
  std::string digest_;  // of the files behind current_
  absl::Status complaint_;

  mutable std::mutex mu_;  // guards the rest
  std::shared_ptr<SSL_CTX> current_;
  Deadline next_reload_ = After(kReloadInterval);
};

}  // namespace tandem::tls
