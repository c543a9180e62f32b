// The part of Connection that only TLS needs.

#include <utility>
#include <vector>

#include "remoting/tls/tls.h"
#include "remoting/transport/connection.h"
#include "spi/base/text.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

// How long a handshake waits for a worker to look at the certificate files.
constexpr absl::Duration kReloadPatience = absl::Milliseconds(250);

}  // namespace

std::span<const std::string> Connection::peer_identities() const {
  return tls_ ? tls_->peer_identities() : std::span<const std::string>();
}

// The connection that causes a look at the files waits for it: after a quiet week, what is loaded
// may have expired.
void Connection::PrepareHandshake() {
  if (!settings().tls->ClaimReload()) return StartHandshake();
  timer_ = std::make_unique<Timer>(*loop_, [this] { StartHandshake(); });
  timer_->Start(kReloadPatience);
  handler().Resume(*loop_, handler().pool(), MakeTask([self = self()] {
    self->settings().tls->Reload(self->context_->log());
    self->loop_->Post([self] { self->StartHandshake(); });
  }));
}

void Connection::StartHandshake() {
  if (!socket_ || watch_ || !Watch()) return;
  const absl::Duration limit = settings().tls->options().handshake_timeout;
  timer_ = std::make_unique<Timer>(*loop_, [this, limit] {
    Fail(
        absl::UnavailableError(Cat("the TLS handshake did not finish within ssl.handshake-timeout=",
                                   absl::ToInt64Milliseconds(limit), " ms")));
  });
  timer_->Start(limit);
  if (const absl::Status started = tls_->Start(); !started.ok()) return Fail(started);
  SendTlsOutput();
}

void Connection::SendTlsOutput() {
  if (tls_->has_output()) Enqueue("", std::nullopt);
}

void Connection::Decrypt(std::string_view bytes) {
  const TlsSession::Input input = tls_->Decrypt(bytes);
  handshake_rejected_ = tls_->handshake_rejected();
  SendTlsOutput();
  if (!announced_ && tls_->established()) {
    timer_.reset();
    owner_->OnSecured(*this);
    Announce();
    if (said_goodbye()) codec_->SendGoodbye(*this);
  }
  input.text.empty() ? HeardFromPeer() : Decode(input.text);
  if (!input.error.ok()) return Fail(input.error);
  if (input.ended && socket_) OnEnd(0);
}

// Both sides get to know why: a provider's answer is no TLS record, and a consumer has had an alert
// in place of any reply.
void Connection::RefuseTls() {
  handshake_rejected_ = true;
  if (side() == Side::kProvider) Enqueue("this port does not speak TLS\r\n", std::nullopt);
  Fail(absl::UnavailableError(
      "the peer speaks TLS; ssl-enabled=true must be on both sides or neither"));
}

// close_notify tells the peer that it has had everything, so it goes only if that is true.
void Connection::CloseTls() {
  tls_->Close();
  if (unsent_bytes() > 0 || !tls_->has_output()) return;
  std::vector<MessageInfo> none;
  outbox_.Add("", std::nullopt);
  outbox_.Flush(none).IgnoreError();
}

}  // namespace tandem
