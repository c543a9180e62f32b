// tandem/testing.h, and the streams on inproc:// that it rests on.

#include <filesystem>
#include <thread>

#include "test/framework/handlers/fixture.h"
#include "test/support/coroutine_flow.h"

namespace tandem::test {
namespace {

using testing::Fake;
using testing::ManualClock;
using testing::On;
using testing::Serve;

// A batching provider's streams block, as a plain provider's do.
class Counting final : public FlowBatchingProvider {
 public:
  absl::Status Download(ServerCall& call, const Note& request, Writer<Note> replies) override {
    while (written < request.number() && replies.Write(Bulky(1000, written))) ++written;
    cancelled = call.cancellation().stop_requested();
    call.reply_attachments().Set("written", Cat(written.load()));
    return request.text() == "fail" ? absl::DataLossError("at the end") : absl::OkStatus();
  }
  absl::Status Upload(ServerCall& /*call*/, Reader<Note> requests, Note& reply) override {
    while (const std::optional<Note> note = requests.Read()) {
      reply.set_number(reply.number() + note->number());
    }
    return absl::OkStatus();
  }

  std::atomic<int> written{0};
  std::atomic<bool> cancelled{false};
};

int CountSockets() {
  int sockets = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    sockets += std::filesystem::read_symlink(entry, closed).string().starts_with("socket:") ? 1 : 0;
  }
  return sockets;
}

TEST_CASE("each kind of stream is served with no socket") {
  constexpr int kNotes = 1000;
  const int sockets = CountSockets();
  Application app(Quiet());
  const auto flow = Serve<FlowConsumer>(app, std::make_shared<Counting>());

  Attachments trailers;
  const auto download =
      flow.Download(MakeNote("fail", kNotes), CallOptions().KeepReplyAttachments(trailers));
  int read = 0;
  while (const std::optional<Note> note = download.Read()) REQUIRE(note->number() == read++);
  CHECK(read == kNotes);
  CHECK(download.Finish() == absl::DataLossError("at the end"));
  CHECK(trailers.Get("written") == "1000");

  const auto upload = flow.Upload();
  for (int i = 0; i < kNotes; ++i) REQUIRE(upload.Write(Bulky(1000, 2)));
  CHECK(Must(upload.Finish()).number() == 2 * kNotes);
  CHECK(CodeOf(flow.Chat().Finish()) == StatusCode::kUnimplemented);

  const auto chat = Serve<FlowConsumer>(app, std::make_shared<CoroutineFlow>(), "threads=1").Chat();
  const std::jthread writer([&] {
    for (int i = 0; i < kNotes; ++i) chat.Write(Bulky(1000, i));
    chat.CloseWrites();
  });
  for (read = 0; const std::optional<Note> note = chat.Read();) REQUIRE(note->number() == read++);
  CHECK(read == kNotes);
  CHECK_OK(chat.Finish());
  CHECK(CountSockets() == sockets);
}

TEST_CASE("a stream that is not read holds back its handler, which hears of the end") {
  const bool expires = GENERATE(false, true);
  const auto counting = std::make_shared<Counting>();
  Application app(Quiet());
  const auto flow = Serve<FlowConsumer>(app, counting);
  ManualClock clock;
  const auto download =
      flow.Download(MakeNote("", 100'000), CallOptions().SetTimeout(absl::Seconds(5)));
  clock.Advance(absl::ZeroDuration());
  CHECK(counting->written > 0);
  CHECK(counting->written < 300);
  if (!expires) download.Cancel();
  clock.Advance(absl::Seconds(5));
  CHECK(counting->cancelled);
  CHECK(CodeOf(download.Finish()) ==
        (expires ? StatusCode::kDeadlineExceeded : StatusCode::kCancelled));
}

TEST_CASE("a fake answers from its lambdas, by type or by name") {
  Application app(Quiet());
  int calls = 0;
  const auto count = [&](const Note& /*note*/) { return MakeNote("", ++calls); };
  const auto refuse = [](const Note& /*note*/) -> Outcome { return absl::NotFoundError("no"); };

  const auto echo = Fake<EchoConsumer>(app, On("Hold", refuse), count);
  CHECK(Must(echo.Say({})).number() == 1);
  CHECK(echo.Hold({}).status() == absl::NotFoundError("no"));
  CHECK(CodeOf(Fake<EchoConsumer>(app, On("Say", count)).Hold({})) == StatusCode::kUnimplemented);
  const auto down = [](Note /*copy*/) { return absl::UnavailableError("down"); };
  CHECK(Fake<EchoConsumer>(app, down).Say({}).status() == absl::UnavailableError("down"));
  CHECK_THROWS_WITH(Serve<FlowConsumer>(app, std::make_shared<Sleeper>()),
                    Has("cannot call a provider of tandem.test.Echo"));
  CHECK_THROWS_WITH(Fake<EchoConsumer>(app, count, refuse), Has("name the rpc"));
  CHECK_THROWS_WITH(Fake<EchoConsumer>(app, On("Sya", count)), Has("no unary rpc Sya("));
  CHECK_THROWS_WITH(Serve<EchoConsumer>(app, std::make_shared<Sleeper>(), "threads=many"),
                    Has("threads"));
}

TEST_CASE("a manual clock stands still, and passes each timer in its order") {
  Application app(Quiet());
  const auto echo = Fake<EchoConsumer>(app, [](const Note& note) -> Coroutine<Note> {
    for (int i = 0; i < 3; ++i) (co_await Sleep(absl::Seconds(note.number()))).IgnoreError();
    co_return note;
  });
  ManualClock clock;
  CHECK_THROWS_AS(ManualClock(), std::logic_error);
  PendingReply<Note> in_time = echo.Say(kAwait, MakeNote("", 19));
  PendingReply<Note> late =
      echo.Say(kAwait, MakeNote("", 99), CallOptions().SetTimeout(Milliseconds(1)));
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  CHECK_FALSE(late.ready());
  late.Cancel();
  clock.Advance(absl::Seconds(57) - Milliseconds(1));
  CHECK_FALSE(in_time.ready());
  clock.Advance(absl::Hours(1));
  CHECK_OK(Wait(in_time));
}

TEST_CASE("a fake call serves to call a handler as a function") {
  testing::FakeCall call("tandem.test.Echo.Hold");
  call.SetPeer("10.0.0.1:5", "shop", {"spiffe://shop"});
  call.SetTimeout(absl::Seconds(30));
  call.Cancel();
  CHECK(call.peer_identities()[0] == "spiffe://shop");
  CHECK(call.peer_application() == "shop");
  CHECK(call.TimeLeft() <= absl::Seconds(30));
  CHECK(call.cancellation().stop_requested());
  Note reply;
  CHECK_THAT(MessageOf(EchoProvider().Hold(call, {}, reply)), Has("Echo.Hold is not implemented"));
  CHECK_THROWS_WITH(testing::FakeCall("Echo.Hold"), Has("package.Service.Method"));
}

}  // namespace
}  // namespace tandem::test
