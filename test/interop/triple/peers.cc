#include "test/interop/triple/peers.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace tandem::test {
namespace {

std::string Join(const std::string& left, char between, const std::string& right) {
  return left.empty() || right.empty() ? left + right : left + between + right;
}

std::string QueryFor(const std::string& type, const std::string& query) {
  return Join(type == "PlainRelay" ? kPlain : "", '&', query);
}

}  // namespace

JavaPeer& JavaConsumer() {
  static JavaPeer java("triple.ConsumerProgram");
  return java;
}

JavaPeer& JavaProvider() {
  static JavaPeer java("triple.ProviderProgram");
  return java;
}

Note Text(const std::string& text, Note::Action action, int code) {
  Note note;
  note.set_text(text);
  note.set_action(action);
  note.set_code(code);
  return note;
}

std::string Frames::Of(const std::string& kind) {
  const std::vector<std::string> fresh =
      absl::StrSplit(java_.Ask("frames " + port_), '\t', absl::SkipEmpty());
  seen_.insert(seen_.end(), fresh.begin(), fresh.end());
  std::string lines;
  for (const std::string& frame : seen_) {
    if (frame.starts_with(kind)) lines += frame + "\n";
  }
  return lines;
}

int Frames::Count(const std::string& kind) {
  return static_cast<int>(std::ranges::count(Of(kind), '\n'));
}

void Frames::Forget() {
  Of("");
  seen_.clear();
}

absl::Status Relay::Say(ServerCall& call, const Note& request, Note& reply) {
  reply = request;
  for (const auto& [key, value] : call.attachments()) {
    (*reply.mutable_attachments())[key] = value;
    if (key.starts_with('x')) call.reply_attachments().Set(key, value);
  }
  call.reply_headers().Set("early", "header");
  reply.set_served_by(label_);
  reply.set_caller(std::string(call.peer_application()));
  reply.set_compressed(call.received_compressed());
  reply.set_had_deadline(call.TimeLeft() != absl::InfiniteDuration());
  return Act(call, request);
}

absl::Status Relay::Download(ServerCall& call, const Note& request, Writer<Note> replies) {
  for (const char letter : request.text()) replies.Write(Text({letter}));
  return Act(call, request);
}

absl::Status Relay::Upload(ServerCall& call, Reader<Note> requests, Note& reply) {
  while (const std::optional<Note> request = requests.Read()) {
    if (absl::Status acted = Act(call, *request); !acted.ok()) return acted;
    *reply.mutable_text() += request->text();
  }
  return absl::OkStatus();
}

absl::Status Relay::Chat(ServerCall& call, Reader<Note> requests, Writer<Note> replies) {
  while (std::optional<Note> request = requests.Read()) {
    if (absl::Status acted = Act(call, *request); !acted.ok()) return acted;
    request->set_compressed(requests.received_compressed());
    request->set_had_deadline(call.TimeLeft() != absl::InfiniteDuration());
    replies.Write(*request);
  }
  return absl::OkStatus();
}

void Relay::Release() {
  const std::scoped_lock lock(mu_);
  released_ = true;
  changed_.notify_all();
}

absl::Status Relay::Act(const ServerCall& call, const Note& request) {
  ++handled;
  if (request.action() == Note::FAIL) {
    return {static_cast<absl::StatusCode>(request.code()), request.text()};
  }
  if (request.action() == Note::BLOCK) {
    std::unique_lock lock(mu_);
    changed_.wait_for(lock, call.cancellation(), Subprocess::kHang, [this] { return released_; });
    if (call.cancellation().stop_requested()) ++cancelled;
  }
  return absl::OkStatus();
}

JavaReference::JavaReference(const std::string& type, const std::string& port,
                             const std::string& query, const std::string& scheme)
    : id_(JavaConsumer().AskForNumber("refer " + type + " " +
                                      Join(scheme + "://loopback:" + port, '?', query))) {}

JavaReference::~JavaReference() { CHECK_NOTHROW(JavaConsumer().Do("drop " + id_)); }

void JavaReference::Start(const Order& order) const {
  JavaConsumer().Do("start " + id_ + " " + absl::Base64Escape(order.SerializeAsString()));
}

Outcome JavaReference::Finish() {
  const std::string answer = JavaConsumer().Ask("finish");
  std::string bytes;
  Outcome outcome;
  if (!absl::Base64Unescape(answer, &bytes) || !outcome.ParseFromString(bytes)) FAIL(answer);
  return outcome;
}

Outcome JavaReference::Call(const Order& order) const {
  Start(order);
  return Finish();
}

bool JavaReference::available() const { return JavaConsumer().Ask("available " + id_) == "true"; }

Order OrderOf(const std::string& method, const std::vector<Note>& requests) {
  Order order;
  order.set_method(method);
  for (const Note& request : requests) *order.add_requests() = request;
  return order;
}

Note ReplyOf(const Outcome& outcome) {
  REQUIRE(TextsOf(outcome).size() == 1);
  return outcome.replies(0);
}

std::vector<std::string> TextsOf(const Outcome& outcome) {
  if (!outcome.exception().empty()) FAIL(outcome.exception());
  std::vector<std::string> texts;
  for (const Note& reply : outcome.replies()) texts.push_back(reply.text());
  return texts;
}

std::string Server::Export(const std::string& query) {
  return ExportOn(Join("tri://127.0.0.1:0", '?', query), relay);
}

std::string Server::ExportAs(const std::string& type, const std::string& query) {
  return Export(QueryFor(type, query));
}

std::string Server::ExportOn(const std::string& url, const std::shared_ptr<Relay>& provider) {
  return std::to_string(Must(app.Export(provider, url)).url().port());
}

JavaPort::JavaPort(const std::string& query, JavaPeer& provider)
    : java(provider), number(java.AskForNumber("export " + query)) {}

std::string JavaPort::Url(const std::string& query, const std::string& path) const {
  return Join("tri://127.0.0.1:" + number, '/', path) + "?" + Join("timeout=30000", '&', query);
}

int JavaPort::Handled() const { return std::stoi(java.AskForNumber("handled " + number)); }

void JavaPort::Release() const { java.Do("release " + number); }

const JavaPort& SharedPort() {
  static const JavaPort kPort("");
  return kPort;
}

RelayConsumer Client::ReferTo(const std::string& type, const std::string& query) {
  return Refer(SharedPort().Url(QueryFor(type, query)));
}

}  // namespace tandem::test
