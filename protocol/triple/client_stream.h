#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "protocol/triple/client_session.h"
#include "protocol/triple/http2_stream.h"
#include "remoting/exchange/link.h"

namespace tandem::triple {

// What a provider answered, apart from the messages of a stream.
struct Reply {
  absl::Status status;
  std::string message;  // of a unary call that succeeded
  Attachments headers;
  Attachments trailers;
  bool is_exception = false;     // whether `message` wraps one
  bool has_grpc_status = false;  // or else the status is our reading of a fault
};

class ClientStream;

// A call that waits for that, and reads it on the thread where the call completes.
class OutboundCall : public PendingCall {
 public:
  bool SendOn(Connection& connection, const std::optional<MessageInfo>& sent) final;
  void OnEnded() final;
  bool CanResend() final;

  std::shared_ptr<ClientStream> stream;
  std::optional<Reply> reply;  // null if `outcome` is set
  bool overloaded = false;     // whether the provider said so by a reset
};

// A consumer's end of one call over HTTP/2. It keeps the request until the provider has taken it
// up, so that a stream which was refused, as after a GOAWAY, can be opened again elsewhere.
// Owner and threads: as for Http2Stream, but Start() and Abandon() are for any thread.
class ClientStream final : public Http2Stream {
 public:
  struct Request {
    uint64_t call_id = 0;
    std::shared_ptr<const Headers> usual_headers;
    Headers headers = {};
    Inherited inherited = {};
    Deadline deadline = kNever;
    std::string message = {};  // encoded, unless the requests stream
    std::shared_ptr<const Wrapping> wrapping = {};
    std::weak_ptr<CallStream> messages = {};  // which will own the stream
    bool streams_requests = false;
    bool compress = false;
    bool one_way = false;
    bool pooled = false;  // as in PendingCall
  };

  // How often one call may be refused and sent again. It does not count if the provider took
  // earlier calls and then rotated the connection.
  static constexpr int kMostResends = 32;

  ClientStream(Link& link, Request request);

  // Also attaches `request.messages`.
  static absl::StatusOr<std::shared_ptr<ClientStream>> Create(Link& link, Request request);

  void Start(std::shared_ptr<Connection> connection, std::optional<MessageInfo> info, size_t bytes);
  void Abandon();
  bool CanResend();
  void Resume(Task task) override;
  bool output_backlogged() const override {
    return output_backlogged_.load(std::memory_order_relaxed);
  }

 private:
  friend class ClientSession;

  void OnHeader(std::string_view name, std::string_view value) override;
  void OnHeadersEnd(bool last) override;
  void OnData(std::string_view bytes) override;
  void OnInputEnd() override;
  void OnFrameSent(bool last) override;
  void OnClose(std::optional<uint32_t> code) override;
  void OnWake() override { ResumeOutput(); }
  bool Refill() override;
  bool WantsInput() const override;

  std::shared_ptr<ClientStream> self() {
    return std::static_pointer_cast<ClientStream>(shared_from_this());
  }
  ClientSession& client() const { return static_cast<ClientSession&>(connection_->codec()); }
  void Submit();
  absl::Status StatusOfTrailers();
  void Fail(absl::Status why, bool never_ran = false);
  void Cancel();
  PendingCallPtr TakeCall();
  void Drop();

  const std::shared_ptr<Link> link_;
  Request request_;
  std::atomic<bool> output_backlogged_{false};
  std::atomic<bool> over_{false};  // whether the call has left its exchange, or is about to

  std::shared_ptr<Connection> connection_;
  std::optional<MessageInfo> info_;
  int resends_ = 0;
  bool may_have_run_ = false;
  bool cancelled_ = false;
  bool overloaded_ = false;

  AttachmentReader block_;  // the headers that are coming in
  Reply reply_;
  int http_status_ = 0;
  bool is_grpc_ = false;
  bool refused_ = false;
  std::optional<int> code_;
  std::string error_text_;
  std::string error_details_;
  std::string encoding_;
};

}  // namespace tandem::triple
