#include "protocol/triple/client_stream.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

// What a Java provider resets a stream with when its pool is full. It asks the pool again for each
// frame, and uses this code for other faults too, so the call may have run.
constexpr uint32_t kJavaPoolExhausted = 500;

absl::StatusCode CodeOfReset(uint32_t code) {
  switch (code) {
    case NGHTTP2_REFUSED_STREAM:
      return absl::StatusCode::kUnavailable;
    case NGHTTP2_CANCEL:
      return absl::StatusCode::kCancelled;
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return absl::StatusCode::kResourceExhausted;
    case NGHTTP2_INADEQUATE_SECURITY:
      return absl::StatusCode::kPermissionDenied;
    default:
      return absl::StatusCode::kInternal;
  }
}

}  // namespace

bool OutboundCall::SendOn(Connection& connection, const std::optional<MessageInfo>& sent) {
  stream->Start(connection.self(), sent, request_bytes);
  return false;
}

void OutboundCall::OnEnded() { stream->Abandon(); }

bool OutboundCall::CanResend() { return stream->CanResend(); }

ClientStream::ClientStream(Link& link, Request request)
    : Http2Stream(link.loop(), link.context()), link_(link.self()), request_(std::move(request)) {
  may_compress_ = request_.compress;
  wrapping_ = std::move(request_.wrapping);
  output_ = std::move(request_.message);
  keeps_output_ = true;
}

absl::StatusOr<std::shared_ptr<ClientStream>> ClientStream::Create(Link& link, Request request) {
  auto stream = std::allocate_shared<ClientStream>(RecyclingAllocator<ClientStream>(), link,
                                                   std::move(request));
  if (const std::shared_ptr<CallStream> messages = stream->request_.messages.lock()) {
    messages->SetCompression(stream->may_compress_);
    if (!messages->Attach(stream)) {
      return absl::FailedPreconditionError("a stream cannot start again once messages have passed");
    }
  }
  return stream;
}

void ClientStream::Resume(Task task) {
  context_->handler().Resume(*loop_, nullptr, std::move(task));
}

// A large request counts against `outbox` from now, or a whole burst would pass before the first
// did.
void ClientStream::Start(std::shared_ptr<Connection> connection, std::optional<MessageInfo> info,
                         size_t bytes) {
  constexpr size_t kLeastHeld = 1024;
  const auto held = static_cast<ssize_t>(bytes >= kLeastHeld ? bytes : 0);
  if (held > 0) connection->Hold(held);
  loop_->Post([stream = self(), connection = std::move(connection), info, held]() mutable {
    stream->info_ = info;
    stream->connection_ = std::move(connection);
    Connection& first = *stream->connection_;
    stream->Submit();
    if (held > 0) first.Hold(-held);
  });
}

// If the connection has closed meanwhile, the link has dealt with the call.
void ClientStream::Submit() {
  ClientSession& session = client();
  if (over_.load() || !session.open()) return;
  if (nghttp2_session_check_request_allowed(session.raw()) == 0) {  // A GOAWAY, or no ids left.
    link_->Retire(*connection_, /*redial_at_once=*/true);
    return link_->Resend(request_.call_id, *connection_);
  }
  if (!session.HasRoom()) return session.Enqueue(self());
  if (!session.peer_is_tandem() && !CheckAscii(request_.headers).ok()) {
    if (!session.has_peer_settings()) return session.Enqueue(self());
    DropNonAscii(request_.headers, request_.inherited);
    if (absl::Status ascii = CheckAscii(request_.headers); !ascii.ok()) {
      return Fail(std::move(ascii), /*never_ran=*/true);
    }
  }
  messages_ = request_.messages.lock();
  HeaderBlock block;
  block.AddConstant(*request_.usual_headers);
  std::string timeout;
  if (request_.deadline != kNever) {
    timeout = FormatTimeout(absl::FromChrono(request_.deadline - Clock::now()));
    block.Add("grpc-timeout", timeout);
  }
  if (may_compress_) block.Add("grpc-encoding", "gzip");
  block.AddConstant(request_.headers);

  const int32_t id = nghttp2_submit_request(session.raw(), nullptr, block.data(), block.size(),
                                            &Http2Session::data_provider(), nullptr);
  if (id < 0) return Fail(absl::InternalError(nghttp2_strerror(id)), /*never_ran=*/true);
  session.Adopt(id, shared_from_this());
  session.ScheduleSend();
}

// An abandoned reply is left to finish, and an abandoned stream to stall.
bool ClientStream::WantsInput() const {
  if (messages_ != nullptr) return !cancelled_ && messages_->wants_input();
  return cancelled_ || !request_.pooled || link_->MayReceive(*connection_);
}

bool ClientStream::Refill() {
  if (cancelled_) return false;
  if (!request_.streams_requests) return true;
  if (messages_ == nullptr || over_.load()) return false;
  output_backlogged_.store(
      connection_->back_pressure().unread_bytes() > context_->settings().outbox,
      std::memory_order_relaxed);
  CallStream::Output output = messages_->TakeOutput();
  Queue(std::move(output.messages));
  return output.last;
}

void ClientStream::OnFrameSent(bool last) {
  may_have_run_ = true;
  if (last && info_) session()->Report(*info_);
  if (last && request_.one_way) link_->End(request_.call_id, absl::OkStatus());
}

void ClientStream::OnHeader(std::string_view name, std::string_view value) {
  if (!block_.Admit(name, value)) return;
  int number = 0;
  if (name == ":status") {
    if (absl::SimpleAtoi(AbslView(value), &number)) http_status_ = number;
  } else if (name == "content-type") {
    is_grpc_ = value.starts_with("application/grpc");
  } else if (name == "grpc-status") {
    code_ = absl::SimpleAtoi(AbslView(value), &number) ? number : -1;
  } else if (name == "grpc-message") {
    error_text_ = value;
  } else if (name == "grpc-status-details-bin") {
    error_details_ = value;
  } else if (name == "grpc-encoding") {
    encoding_ = value;
  } else if (name == kExceptionKey) {
    reply_.is_exception = value != "0";
  } else if (name == kRefusedKey) {
    refused_ = true;
  } else {
    block_.Add(name, value);
  }
}

void ClientStream::OnHeadersEnd(bool last) {
  keeps_output_ = false;
  if (unsent() == 0) Queue({});  // The call may wait long for its callback, and keeps this object.
  if (!block_.status().ok()) return Fail(block_.status());
  (last ? reply_.trailers : reply_.headers) = std::exchange(block_, {}).Take();
  if (last || http_status_ < 200) return;
  if (!code_ && (http_status_ != 200 || !is_grpc_)) return Fail(StatusOfTrailers());
  if (!encoding_.empty() && encoding_ != "identity" && encoding_ != "gzip") {
    Fail(
        absl::InternalError(Cat("the reply has the unsupported grpc-encoding ", Quote(encoding_))));
  }
}

void ClientStream::OnData(std::string_view bytes) {
  if (over_.load(std::memory_order_relaxed)) return;
  if (absl::Status received = Receive(bytes, messages_.get()); !received.ok())
    Fail(std::move(received));
}

// Java's errors come with an HTTP status of 500, so gRPC's own counts wherever there is one.
absl::Status ClientStream::StatusOfTrailers() {
  reply_.has_grpc_status = code_.has_value();
  if (reply_.is_exception && code_ == 0 && (wrapping_ == nullptr || messages_ != nullptr)) {
    return absl::UnknownError(Cat(
        link_->peer(), " answered with a Java exception in Triple's wrapper, which only a unary ",
        "method of a service with (tandem.java_interface) reads"));
  }
  if (code_) return code_ == 0 ? absl::OkStatus() : ParseError(*code_, error_text_, error_details_);
  if (http_status_ == 200 && is_grpc_)
    return absl::InternalError("the reply ended without a grpc-status");
  return {CodeOfHttpStatus(http_status_),
          Cat(link_->peer(), " answered with HTTP status ", http_status_, " and not in gRPC")};
}

void ClientStream::OnInputEnd() {
  client().OnAnswer();
  const bool unary = messages_ == nullptr;
  PendingCallPtr call = TakeCall();
  if (nghttp2_session_get_stream_local_close(session()->raw(), id()) == 0) Cancel();
  if (call == nullptr) return;
  reply_.status = StatusOfTrailers();
  if (reply_.status.ok() && (unary || input_.inside_message())) {
    absl::StatusOr<std::string> message = TakeOnlyMessage();
    reply_.status = message.status();
    reply_.message = std::move(message).value_or("");
  }
  call->never_ran = refused_;
  call->info.bytes = reply_.message.size();
  link_->NoteReply(*call);
  static_cast<OutboundCall&>(*call).reply = std::move(reply_);
  call->observed ? session()->Dispatch(std::move(call))
                 : context_->handler().Complete(*loop_, std::move(call));
}

void ClientStream::OnClose(std::optional<uint32_t> code) {
  if (cancelled_) client().Forget(*this);
  messages_.reset();
  if (!code || over_.load()) return;  // The link deals with the calls of a lost connection.
  if (*code == NGHTTP2_REFUSED_STREAM && http_status_ == 0) may_have_run_ = false;
  if (CanResend()) return link_->Resend(request_.call_id, *connection_);
  overloaded_ = *code == kJavaPoolExhausted || *code == NGHTTP2_ENHANCE_YOUR_CALM;
  if (*code == kJavaPoolExhausted && http_status_ == 0) {
    return Fail(absl::ResourceExhaustedError(
        Cat(link_->peer(),
            " reset the stream with code 500, as Java does when its thread pool is exhausted")));
  }
  // The provider's timer may be the first to fire.
  const bool late = *code == NGHTTP2_CANCEL && Clock::now() >= request_.deadline;
  Fail({late ? absl::StatusCode::kDeadlineExceeded : CodeOfReset(*code),
        Cat("the stream to ", link_->peer(), " was reset with ", nghttp2_http2_strerror(*code))},
       !may_have_run_);
}

bool ClientStream::CanResend() {
  if (may_have_run_ || !keeps_output_) return false;
  const bool waited_its_turn = id() > 1 && client().rotated();
  return waited_its_turn || ++resends_ <= kMostResends;
}

void ClientStream::Fail(absl::Status why, bool never_ran) {
  PendingCallPtr call = TakeCall();
  if (session() != nullptr) Cancel();
  DropInput();
  if (call == nullptr) return;
  call->never_ran = never_ran;
  static_cast<OutboundCall&>(*call).overloaded = overloaded_;
  link_->Complete(std::move(call), std::move(why));
}

// No more of the request is sent. If none was, nghttp2 just forgets the stream.
void ClientStream::Cancel() {
  if (std::exchange(cancelled_, true)) return;
  std::string().swap(output_);
  sent_ = 0;
  Recount();
  may_have_run_ ? client().Cancel(*this) : Reset(NGHTTP2_CANCEL);
}

PendingCallPtr ClientStream::TakeCall() {
  if (over_.exchange(true)) return nullptr;
  return link_->Take(request_.call_id, connection_.get());
}

void ClientStream::Abandon() {
  if (!over_.exchange(true)) loop_->Post([stream = self()] { stream->Drop(); });
}

// A one-way call that has gone out whole is left to run.
void ClientStream::Drop() {
  if (connection_ != nullptr) client().Dequeue(request_.call_id);
  if (session() == nullptr) return;
  DropInput();
  if (!request_.one_way || nghttp2_session_get_stream_local_close(session()->raw(), id()) == 0)
    Cancel();
}

}  // namespace tandem::triple
