#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/triple/http1_parser.h"
#include "protocol/triple/request.h"
#include "remoting/transport/codec.h"
#include "remoting/transport/connection.h"

namespace tandem::triple {

// A server's end of an HTTP/1.0 or HTTP/1.1 connection. A subclass answers the requests, one at a
// time, so pipelined ones both run and are answered in order.
// Owner and threads: as for Codec.
class Http1Session : public Codec {
 public:
  void OnOpen(Connection& connection) override;
  absl::Status Decode(Connection& connection, std::string_view bytes,
                      std::vector<MessagePtr>& messages) final;
  absl::Status DecodeEnd() final;
  void SendHeartbeat(Connection& /*connection*/) final {}
  // HTTP/1 can say so only in a response. Closing now would lose a request that is on its way.
  void SendGoodbye(Connection& /*connection*/) final { leaving_ = true; }
  bool EnforcesHeartbeatTimeout() const final { return !serving(); }
  size_t AwaitedBytes() const final { return serving() ? 0 : memory_.bytes(); }
  void OnWritten() final;
  void OnClosed() override;

 protected:
  // The steps of a request.
  virtual void OnBegin() = 0;
  virtual void OnHeader(std::string_view name, std::string_view value) = 0;
  // A refusal is sent once the body has been passed over, in place of OnRequest().
  virtual std::optional<Response> OnHead() { return std::nullopt; }
  virtual void OnRequest(std::string body, std::vector<MessagePtr>& messages) = 0;
  // In place of the steps that are left. It must conclude the request.
  virtual void OnBroken(const Http1Parser::Fault& fault) = 0;
  // The request has been concluded.
  virtual void OnEnd() {}
  // The session has read or written what it could.
  virtual void OnProgress() {}

  // Answers the current request, and closes the connection unless that is whole. `observed` raises
  // `sent`. Outside OnRequest() and OnBroken(), Resume() must follow.
  void Conclude(const Response& response, bool observed);
  // Goes on with the requests that were read earlier.
  void Resume();
  // Concludes the request `id` unless it has ended. Any thread that holds the connection.
  void Respond(uint64_t id, Response response);

  Connection& connection() const { return *connection_; }
  // Of the latest request.
  uint64_t request_id() const { return requests_; }
  bool receiving() const { return current_ && !current_->whole; }
  bool serving() const { return current_ && current_->whole; }
  bool leaving() const { return leaving_; }

 private:
  // One request and its response.
  struct Transaction {
    Transaction(Http1Session& session, size_t payload);

    Http1Request request;
    Http1Parser parser;
    std::optional<Response> refusal;
    bool has_head = false;
    bool whole = false;
  };

  void Advance(std::string_view fresh, std::vector<MessagePtr>& messages);
  bool TakeStep(std::string_view& bytes, std::vector<MessagePtr>& messages);
  void AdmitHead();
  void CloseAfterSender();
  void EndTransaction();
  void UpdatePause();

  Connection* connection_ = nullptr;
  std::optional<Transaction> current_;
  std::optional<Timer> close_timer_;
  std::string unparsed_;
  MemoryCharge memory_;
  uint64_t requests_ = 0;
  bool leaving_ = false;
  bool finished_ = false;  // whether the last response has been sent, or the connection has closed
  bool stalled_ = false;   // whether requests wait for the caller to read its responses
  bool paused_ = false;
};

}  // namespace tandem::triple
