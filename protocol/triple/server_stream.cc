#include "protocol/triple/server_stream.h"

#include <utility>

#include "protocol/message/parse_budget.h"
#include "protocol/triple/health.h"
#include "protocol/triple/wrapper.h"
#include "spi/base/text.h"
#include "spi/pool/task.h"

namespace tandem::triple {

ServerStream::ServerStream(ServerSession& session)
    : Http2Stream(session.connection().shared_loop(), session.connection().context()),
      server_(session),
      connection_(session.connection().self()) {
  head_.set_from_tandem(session.peer_is_tandem());
  connection_->BeginCall();
}

void ServerStream::OnHeader(std::string_view name, std::string_view value) {
  if (!has_head_) head_.Add(name, value);
}

void ServerStream::OnHeadersEnd(bool /*last*/) {
  if (std::exchange(has_head_, true)) return;
  server_.SetHeadBytes(*this, head_.bytes());
  if (std::optional<Response> refusal = head_.Resolve(server_.exports(), target_)) {
    head_.NoteIfUnrouted(*connection_);
    return Conclude(*std::move(refusal));
  }
  builtin_ = IsBuiltin(target_);
  may_compress_ = head_.is_grpc() && head_.accepts_gzip();
  deadline_ = After(head_.timeout(), connection_->last_activity());
  loop_->SetAlarm(*this, deadline_);
  if (target_.route != nullptr) BeginCall();
}

// A stream may outlive the export, and so has a copy of its codec.
void ServerStream::BeginCall() {
  if (head_.is_grpc() && head_.form() != CallForm::kProtobuf) {
    std::shared_ptr<const MethodCodec> codec(std::shared_ptr<void>(), target_.route->codec);
    if (target_.route->streams()) codec = std::make_shared<MethodCodec>(*codec);
    wrapping_ = std::make_shared<Wrapping>(Side::kProvider, std::move(codec), head_.form());
  }
  if (target_.route->streams()) {
    BackPressure& pressure = connection_->back_pressure();
    messages_ = std::make_shared<CallStream>(cancellation_, MemoryCharge(pressure.input()),
                                             MemoryCharge(pressure.output()));
  }
  streams_replies_ = target_.route->method->server_streaming();
  streams_requests_ = target_.route->method->client_streaming();
  if (streams_requests_) Dispatch("");
}

// Returns whether the call has begun.
bool ServerStream::ResolveByMessage(std::string_view bytes) {
  if (const absl::Status fed = input_.Feed(bytes, payload()); !fed.ok()) Fail(fed);
  if (response_) return false;
  server_.SetAssembling(*this, input_.held_bytes());
  if (input_.whole_messages() == 0) return false;
  std::optional<Response> answer = head_.ResolveByMessage(input_.Peek(), payload(), target_);
  head_.NoteIfUnrouted(*connection_);
  answer ? Conclude(*std::move(answer)) : BeginCall();
  return !response_;
}

void ServerStream::OnData(std::string_view bytes) {
  if (response_) return;
  idle_ticks_ = 0;
  if (target_.route == nullptr && !dispatched_ && !ResolveByMessage(std::exchange(bytes, {})))
    return;
  if (head_.is_grpc()) {
    const absl::Status received = Receive(bytes, streams_requests_ ? messages_.get() : nullptr);
    if (!received.ok()) Fail(received);
  } else if (json_.size() + bytes.size() > payload()) {
    Conclude(JsonFailure(Cat("the body exceeds the provider's payload=", payload()), 413));
  } else {
    json_ += bytes;
    server_.SetAssembling(*this, json_.size());
  }
}

void ServerStream::OnInputEnd() {
  if (response_) return;
  if (!head_.is_grpc()) {
    server_.SetAssembling(*this, 0);
    return Dispatch(std::move(json_));
  }
  if (streams_requests_ && !input_.inside_message()) return messages_->EndInput();
  absl::StatusOr<std::string> message = TakeOnlyMessage();
  message.ok() ? Dispatch(*std::move(message)) : Fail(message.status());
}

// Each open stream counts as a call, and so does each handler, which a reset leaves running.
void ServerStream::Dispatch(std::string body) {
  dispatched_ = true;
  if (builtin_) return ServeBuiltin(body);
  if (std::cmp_greater(connection_->calls(), 3 * Http2Session::kMaxStreams)) {
    return Refuse("too many calls of this connection are still running after they were cancelled");
  }
  if (messages_ != nullptr) {
    executor_ = target_.route->executor;
    server_.CountStreamingCall(1);
    streaming_ = true;
  }
  if (streams_requests_) {
    request_layout_ = target_.route->codec->request_layout();
    suspects_wrapper_ = head_.SuggestsWrapper(target_);
  }
  server_.Dispatch(InboundCall::Create({.connection = connection_,
                                        .path = self(),
                                        .id = static_cast<uint64_t>(id()),
                                        .head = {self(), &head_},
                                        .attachments = head_.TakeAttachments(),
                                        .target = std::move(target_),
                                        .body = std::move(body),
                                        .wrapping = wrapping_.get(),
                                        .messages = messages_,
                                        .wire = messages_ != nullptr ? self() : nullptr,
                                        .deadline = deadline_,
                                        .cancellation = cancellation_.get_token()}));
}

void ServerStream::Refuse(std::string_view why) {
  const absl::Status status = absl::ResourceExhaustedError(AbslView(why));
  connection_->NoteFailedCall(status);
  if (MethodMeter* const meter = target_.route->observer.meter.get()) {
    meter->recent().NoteLimit(why);
    meter->NoteRefused(/*by_limit=*/true);
  }
  Response refusal = head_.Failure(status);
  head_.MarkRefused(refusal);
  Conclude(std::move(refusal));
}

void ServerStream::ServeBuiltin(std::string_view body) {
  if (messages_ == nullptr) {
    return Conclude(
        AnswerHealthCheck(head_, body, server_.exports(), server_.leaving().stop_requested()));
  }
  static const Attachments& no_headers = *new Attachments;
  messages_->Attach(self(), &no_headers);
  auto started = BuiltinStream::Start(*target_.route, body,
                                      {.head = head_,
                                       .path = *this,
                                       .exports = server_.exports(),
                                       .loop = loop_,
                                       .messages = messages_,
                                       .leaving = server_.leaving()});
  if (!started.ok()) return Fail(started.status());
  builtin_stream_ = *std::move(started);
}

// The handler is taken to hold each request until it reads the next. Flow control bounds the bytes
// that a request came in, so only what it grows by is charged.
absl::StatusOr<bool> ServerStream::Decode(std::string_view& messages,
                                          google::protobuf::Message& message) const {
  if (builtin_) return DecodeMessage(messages, kLargestBuiltinRequest, message);
  last_request_ = MemoryCharge(connection_->back_pressure().input());
  // A stream that is under way should not be cut off for a message that hardly grows.
  const size_t size = FirstMessageSize(messages);
  ParseBudget budget(*connection_, last_request_, (2 * size) + CallStream::kQueueBytes, nullptr);
  budget.Expect(*request_layout_);
  budget.NoteInputFreed(size);
  return DecodeMessage(messages, payload(), message, wrapping_.get(), suspects_wrapper_);
}

void ServerStream::Resume(Task task) {
  if (builtin_) {
    loop_->Post([task = std::move(task)]() mutable { task.Run(); });
  } else {
    context_->handler().Resume(*loop_, executor_,
                               Task(std::make_unique<Resumption>(std::move(task))));
  }
}

bool ServerStream::output_backlogged() const {
  return connection_->back_pressure().unread_bytes() > context_->settings().outbox;
}

bool ServerStream::HasMemory() const {
  return builtin_ || connection_->back_pressure().MayRunStreams();
}

// The reply counts against `outbox` and `memory` from now, or a whole burst would run before the
// first did.
void ServerStream::Respond(Response response) {
  connection_->Hold(std::ssize(response.body));
  connection_->back_pressure().output().Add(std::ssize(response.body));
  posted_ = std::move(response);
  loop_->Post([stream = self()] {
    stream->connection_->Hold(-std::ssize(stream->posted_.body));
    stream->connection_->back_pressure().output().Add(-std::ssize(stream->posted_.body));
    stream->Conclude(std::move(stream->posted_));
  });
}

void ServerStream::OnAlarm() {
  Interrupt(absl::DeadlineExceededError("the call's deadline has passed"));
}

// A handler that waits for its caller is surely idle. One that does not may be at work, and is
// given longer, or all the time if its call will end by itself.
void ServerStream::NoteStopTick() {
  constexpr int kTicksWaiting = 2;
  constexpr int kTicksSilent = 10;
  if (!streaming_ || response_) return;
  const bool endless = deadline_ == kNever && streams_replies_;
  ++idle_ticks_;
  if (idle_ticks_ > kTicksWaiting &&
      (messages_->awaits_input() || (endless && idle_ticks_ > kTicksSilent))) {
    Interrupt(absl::UnavailableError("the provider is stopping, and the stream was idle"));
  }
}

// A status cannot follow half a message, nor pass messages that the caller is not reading.
void ServerStream::Interrupt(const absl::Status& why) {
  Cancel(why);
  if (unsent() > 0) return Reset(NGHTTP2_CANCEL);
  Conclude(head_.Failure(why));
}

void ServerStream::Cancel(const absl::Status& why) {
  if (messages_ != nullptr) messages_->Abort(why);
  if (!response_) cancellation_.request_stop();
}

void ServerStream::Fail(const absl::Status& why) {
  connection_->NoteFailedCall(why);
  Cancel(why);
  Conclude(head_.Failure(why));
}

void ServerStream::OnWake() {
  if (unsent() == 0 && !response_) PullMessages();
  if (unsent() > 0) ResumeOutput();
}

void ServerStream::PullMessages() {
  if (messages_ == nullptr) return;
  CallStream::Output output = messages_->TakeOutput();
  if (output.headers) {
    Headers headers;
    // The call reports a bad one when it ends.
    if (!AppendAttachments(*output.headers, headers).ok() ||
        (!head_.takes_utf8() && !CheckAscii(headers).ok())) {
      headers.clear();
    }
    SubmitHeaders(headers);
  }
  reply_bytes_ += output.messages.size();
  Queue(std::move(output.messages));
}

void ServerStream::Conclude(Response response) {
  if (session() == nullptr || response_) return;
  PullMessages();
  // A watcher that has stopped reading must not hold up a stop.
  if (builtin_stream_ != nullptr && server_.leaving().stop_requested() &&
      std::cmp_greater(unsent(),
                       nghttp2_session_get_stream_remote_window_size(server_.raw(), id()))) {
    return Reset(NGHTTP2_CANCEL);
  }
  response_ = std::move(response);
  DropRequest();
  if (!head_.wants_body()) response_->body.clear();
  reply_bytes_ += response_->body.size();
  Queue(std::move(response_->body));
  sent_headers_ ? ResumeOutput() : SubmitHeaders(response_->headers);
}

void ServerStream::DropRequest() {
  target_ = {};
  DropInput();
  std::string().swap(json_);
}

void ServerStream::SubmitHeaders(const Headers& headers) {
  sent_headers_ = true;
  const int status = response_ ? response_->http_status : 200;
  const std::string other_status = status == 200 ? "" : std::to_string(status);
  HeaderBlock block;
  status == 200 ? block.AddConstant(":status", "200") : block.Add(":status", other_status);
  block.AddConstant("content-type", head_.reply_content_type());
  if (head_.is_grpc()) block.AddConstant("grpc-accept-encoding", "identity,gzip");
  block.Add(headers);

  std::string code;
  const bool only_trailers = head_.is_grpc() && response_ && unsent() == 0 && headers.empty();
  if (only_trailers) {
    AddStatus(block, code);
  } else if (may_compress_ && (!response_ || output_.starts_with('\1'))) {
    block.Add("grpc-encoding", "gzip");
  }
  nghttp2_submit_response(server_.raw(), id(), block.data(), block.size(),
                          only_trailers ? nullptr : &Http2Session::data_provider());
  server_.ScheduleSend();
}

void ServerStream::AddStatus(HeaderBlock& block, std::string& code) const {
  response_->code == 0 ? block.AddConstant("grpc-status", "0")
                       : block.Add("grpc-status", code = std::to_string(response_->code));
  block.Add(response_->trailers);
}

bool ServerStream::Refill() {
  if (!response_) PullMessages();
  return response_.has_value();
}

bool ServerStream::SubmitTrailers() {
  if (!head_.is_grpc()) return false;
  HeaderBlock block;
  std::string code;
  AddStatus(block, code);
  nghttp2_submit_trailer(server_.raw(), id(), block.data(), block.size());
  return true;
}

void ServerStream::OnFrameSent(bool last) {
  idle_ticks_ = 0;
  if (!last) return;
  if (!builtin_) server_.Report({.id = static_cast<uint64_t>(id()), .bytes = reply_bytes_});
  // Curl takes even this reset for a failure and drops the response, so the rest of a JSON body is
  // passed over instead.
  if (!head_.is_grpc() && Clock::now() < deadline_) return;
  if (nghttp2_session_get_stream_remote_close(server_.raw(), id()) == 0) Reset(NGHTTP2_NO_ERROR);
}

void ServerStream::OnClose(std::optional<uint32_t> code) {
  Alarm::Cancel();
  // Whoever made a one-way call need not stay for it.
  if (!response_ && (code || messages_ != nullptr || !head_.one_way())) {
    Cancel(
        absl::CancelledError(code ? "the caller cancelled the call" : "the connection was lost"));
  }
  if (streaming_) server_.CountStreamingCall(-1);
  builtin_stream_.reset();
  // The call may go on for long, and keeps this object.
  if (messages_ != nullptr) std::exchange(messages_, nullptr)->TakeOutput();
  DropRequest();
  std::string().swap(output_);
  sent_ = 0;
  connection_->EndCall();
}

}  // namespace tandem::triple
