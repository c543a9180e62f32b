#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "protocol/triple/http2_session.h"
#include "protocol/triple/reset_budget.h"
#include "remoting/exchange/link.h"
#include "remoting/loop/handles.h"

namespace tandem::triple {

class ClientStream;

// A consumer's end of an HTTP/2 connection. It tells the link how many calls the provider takes.
// Those that find no free stream all the same wait here: in nghttp2's queue they could neither be
// given up nor be moved to another connection.
// Owner and threads: as for Codec.
class ClientSession final : public Http2Session {
 public:
  // gRPC's servers hang up on a client that pings while it has no call.
  ClientSession(Link& link, bool pings_when_idle)
      : Http2Session(Side::kConsumer), link_(link), pings_when_idle_(pings_when_idle) {}

  bool EnforcesHeartbeatTimeout() const override { return pings_when_idle_ || stream_count() > 0; }

  bool MayPauseReading() const override { return false; }
  void Probe(Connection& connection) override;
  void OnClosed() override;

  bool HasRoom() const;
  void Enqueue(std::shared_ptr<ClientStream> stream);
  // Null if the call is not waiting.
  std::shared_ptr<ClientStream> Dequeue(uint64_t call_id);

  // Resets a stream whose call is over, now or when the budget allows. Most streams that have to
  // wait end by themselves first. If too many do not, the connection is replaced.
  void Cancel(ClientStream& stream);
  void Forget(const ClientStream& stream);

  void OnAnswer() { answered_ = true; }
  // Whether the provider took some calls and then said an orderly GOAWAY.
  bool rotated() const { return rotated_; }

 private:
  static constexpr size_t kMostAbandoned = 1000;

  void OnFewerStreams() override { StartWaiting(); }
  void OnControl(const nghttp2_frame& frame) override;
  void StartWaiting();
  void ResetAbandoned();
  void ReturnWaiting();
  void Replace(bool redial_at_once);

  Link& link_;
  const bool pings_when_idle_;
  std::map<uint64_t, std::shared_ptr<ClientStream>> waiting_;  // by call, and so in order
  // Whether each is unary, and its id. Streams go first, since they may never end.
  std::set<std::pair<bool, int32_t>> abandoned_;
  ResetBudget resets_;
  std::optional<Timer> reset_timer_;
  bool answered_ = false;
  bool rotated_ = false;
};

}  // namespace tandem::triple
