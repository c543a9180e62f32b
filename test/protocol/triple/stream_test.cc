// Streaming calls between two Tandem peers.

#include <future>
#include <numeric>
#include <stdexcept>
#include <stop_token>
#include <vector>

#include "test/protocol/triple/fixture.h"
#include "test/support/raw_socket.h"

namespace tandem::test {
namespace {

using absl::StatusCode;
using Numbers = std::vector<int64_t>;

// Enough of them to fill the queues and the window several times.
constexpr int kNotes = 300;
constexpr size_t kNoteBytes = 4000;

Numbers UpTo(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// In each form of provider, Download() sends as many notes as the request's number, Upload() counts
// those that came in order, and Chat() echoes.
std::shared_ptr<ScriptedFlow> NewBlockingFlow() {
  auto flow = std::make_shared<ScriptedFlow>();
  flow->download = [](ServerCall&, const Note& request, const Writer<Note>& replies) {
    for (int i = 0; i < request.number() && replies.Write(Bulky(kNoteBytes, i));) ++i;
    return absl::OkStatus();
  };
  flow->upload = [](ServerCall&, const Reader<Note>& requests, Note& reply) {
    while (const std::optional<Note> note = requests.Read()) {
      if (note->number() == reply.number()) reply.set_number(reply.number() + 1);
    }
    return absl::OkStatus();
  };
  return flow;
}

class CoFlow final : public FlowCoProvider {
 public:
  Coroutine<absl::Status> Download(ServerCall& /*call*/, const Note& request,
                                   Writer<Note> replies) override {
    for (int i = 0; i < request.number(); ++i) {
      if (!co_await replies.Write(kAwait, Bulky(kNoteBytes, i))) break;
    }
    co_return absl::OkStatus();
  }
  Coroutine<absl::Status> Upload(ServerCall& /*call*/, Reader<Note> requests,
                                 Note& reply) override {
    while (const std::optional<Note> note = co_await requests.Read(kAwait)) {
      if (note->number() == reply.number()) reply.set_number(reply.number() + 1);
    }
    co_return absl::OkStatus();
  }
  Coroutine<absl::Status> Chat(ServerCall& /*call*/, Reader<Note> requests,
                               Writer<Note> replies) override {
    ++opened;
    while (const std::optional<Note> note = co_await requests.Read(kAwait)) {
      ++unguarded_notes;
      if (note->text() == "throw") throw std::runtime_error("out of cheese");
      co_await replies.Write(kAwait, *note);
    }
    ++closed;
    co_return absl::OkStatus();
  }

  std::atomic<int> opened{0};
  std::atomic<int> closed{0};
  // Only for one stream at a time, or under a mailbox.
  int unguarded_notes = 0;
};

// Serves each stream on a thread of its own.
class DeferredFlow final : public FlowDeferredProvider {
 public:
  void Download(ServerCall& call, const Note& request, Writer<Note> replies,
                Completion done) override {
    Start([&, replies, done = std::move(done)]() mutable {
      done(inner_->Download(call, request, replies));
    });
  }
  void Upload(ServerCall& call, Reader<Note> requests, Responder<Note> responder) override {
    Start([&, requests, responder = std::move(responder)]() mutable {
      Note reply;
      inner_->Upload(call, requests, reply).IgnoreError();
      responder.Send(reply);
    });
  }
  void Chat(ServerCall& call, Reader<Note> requests, Writer<Note> replies,
            Completion done) override {
    Start([&, requests, replies, done = std::move(done)]() mutable {
      done(inner_->Chat(call, requests, replies));
    });
  }

 private:
  void Start(auto work) {
    const std::lock_guard lock(mu_);
    threads_.emplace_back(std::move(work));
  }

  const std::shared_ptr<ScriptedFlow> inner_ = NewBlockingFlow();
  std::mutex mu_;
  std::vector<std::jthread> threads_;  // guarded by mu_
};

// What a consumer got from one call of each kind.
struct Tour {
  Numbers downloaded;
  int64_t uploaded = 0;
  Numbers echoed;
  absl::Status status;
};

Tour BlockingTour(const FlowConsumer& flow, int count) {
  Tour tour;
  const auto download = flow.Download(MakeNote("", count));
  while (const std::optional<Note> note = download.Read())
    tour.downloaded.push_back(note->number());
  tour.status.Update(download.Finish());

  const auto upload = flow.Upload();
  for (int i = 0; i < count; ++i) upload.Write(Bulky(kNoteBytes, i));
  const Outcome total = upload.Finish();
  tour.status.Update(total.status());
  tour.uploaded = total.value_or(Note()).number();

  const auto chat = flow.Chat();
  const std::jthread writer([&] {
    for (int i = 0; i < count; ++i) chat.Write(Bulky(kNoteBytes, i));
    chat.CloseWrites();
  });
  while (const std::optional<Note> note = chat.Read()) tour.echoed.push_back(note->number());
  tour.status.Update(chat.Finish());
  return tour;
}

Coroutine<Tour> AwaitingTour(FlowConsumer flow, int count) {
  Tour tour;
  const auto download = flow.Download(MakeNote("", count));
  while (const std::optional<Note> note = co_await download.Read(kAwait)) {
    tour.downloaded.push_back(note->number());
  }
  tour.status.Update(co_await download.Finish(kAwait));

  const auto upload = flow.Upload();
  for (int i = 0; i < count; ++i) co_await upload.Write(kAwait, Bulky(kNoteBytes, i));
  const Outcome total = co_await upload.Finish(kAwait);
  tour.status.Update(total.status());
  tour.uploaded = total.value_or(Note()).number();

  const auto chat = flow.Chat();
  for (int i = 0; i < count; ++i) {
    co_await chat.Write(kAwait, Bulky(kNoteBytes, i));
    const std::optional<Note> note = co_await chat.Read(kAwait);
    if (note) tour.echoed.push_back(note->number());
  }
  tour.status.Update(co_await chat.Finish(kAwait));
  co_return tour;
}

std::shared_ptr<Provider> NewFlow(std::string_view form) {
  if (form == "blocking") return NewBlockingFlow();
  if (form == "deferred") return std::make_shared<DeferredFlow>();
  return std::make_shared<CoFlow>();
}

TEST_CASE("each kind of stream keeps its order, with each form of provider and of consumer") {
  const std::string form = GENERATE("blocking", "deferred", "coroutine");
  const std::string query =
      GENERATE("dispatcher=all", "dispatcher=mailbox", "dispatcher=direct", "compressor=gzip");
  CAPTURE(form, query);
  const bool blocks_io = form == "blocking" && query == "dispatcher=direct";
  const std::shared_ptr<Provider> provider = NewFlow(form);
  TriplePeers peers;
  peers.Export(provider, blocks_io ? "dispatcher=message" : query);
  const auto flow = peers.Refer<FlowConsumer>(query);
  for (const int count : {0, 1, kNotes}) {
    for (const Tour& tour : {BlockingTour(flow, count), Wait(AwaitingTour(flow, count))}) {
      CHECK_OK(tour.status);
      CHECK(tour.downloaded == UpTo(count));
      CHECK(tour.uploaded == count);
      CHECK(tour.echoed == UpTo(count));
    }
  }
}

TEST_CASE("a handler that would block an I/O thread fails its stream and says what to do") {
  TriplePeers peers;
  peers.Export(NewBlockingFlow(), "dispatcher=direct");
  const auto chat = peers.Refer<FlowConsumer>().Chat();
  CHECK_FALSE(chat.Read());
  CHECK(CodeOf(chat.Finish()) == StatusCode::kFailedPrecondition);
  CHECK_THAT(MessageOf(chat.Finish()), Has("I/O thread") && Has("co_await"));
}

TEST_CASE("the coroutines of a mailbox's streams take turns") {
  constexpr int kStreams = 8;
  constexpr int kRounds = 100;
  const auto provider = std::make_shared<CoFlow>();
  TriplePeers peers;
  peers.Export(provider, "dispatcher=mailbox&threads=4");
  const auto flow = peers.Refer<FlowConsumer>("connections=4");
  std::vector<DuplexStream<Note, Note>> chats;
  chats.reserve(kStreams);
  for (int i = 0; i < kStreams; ++i) chats.push_back(flow.Chat());
  for (int round = 0; round < kRounds; ++round) {
    for (const auto& chat : chats) chat.Write(Note());
  }
  for (const auto& chat : chats) CHECK_OK(chat.Finish());
  CHECK(provider->unguarded_notes == kStreams * kRounds);
}

// The window, a queue on each side, and what is on its way between them.
constexpr int kMostAhead = 1'000'000 / kNoteBytes;
constexpr int kMany = 4 * kMostAhead;

TEST_CASE("a consumer that does not read holds back the handler, and no other call") {
  std::atomic<int> written{0};
  const auto provider = NewBlockingFlow();
  provider->download = [&](ServerCall&, const Note&, const Writer<Note>& replies) {
    while (written < kMany && replies.Write(Bulky(kNoteBytes, written))) ++written;
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(provider);
  const auto flow = peers.Refer<FlowConsumer>();
  const auto download = flow.Download(Note());
  REQUIRE(Eventually([&] { return written > 0; }));
  CHECK(Settled(written) < kMostAhead);
  CHECK_OK(flow.Say(Bulky(1'000'000)));

  int read = 0;
  int furthest = 0;
  while (download.Read()) furthest = std::max(furthest, written - ++read);
  CHECK(read == kMany);
  CHECK(furthest < kMostAhead);
  CHECK_OK(download.Finish());
}

TEST_CASE("a handler that does not read holds back the consumer, and no other call") {
  std::atomic<int> written{0};
  Barrier barrier;
  const auto provider = NewBlockingFlow();
  provider->upload = [&](ServerCall&, const Reader<Note>& requests, Note& furthest) {
    barrier.Hold();
    for (int read = 0; requests.Read(); ++read) {
      furthest.set_number(std::max<int64_t>(furthest.number(), written - read));
    }
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(provider);
  const auto flow = peers.Refer<FlowConsumer>();
  std::future<Outcome> furthest = std::async(std::launch::async, [&] {
    const auto upload = flow.Upload();
    while (written < kMany && upload.Write(Bulky(kNoteBytes))) ++written;
    return upload.Finish();
  });
  CHECK(barrier.AwaitArrivals(1));
  CHECK(Settled(written) < kMostAhead);
  CHECK_OK(flow.Say(Bulky(1'000'000)));
  barrier.Open();
  CHECK(Must(furthest.get()).number() < kMostAhead);
  CHECK(written == kMany);
}

TEST_CASE("messages larger than the window pass in both directions") {
  TriplePeers peers;
  peers.Export(NewBlockingFlow());
  const auto chat = peers.Refer<FlowConsumer>().Chat();
  for (const size_t size : {2'000'000, 0, 1, 700'000}) {
    REQUIRE(chat.Write(Bulky(size)));
    CHECK(chat.Read().value_or(Bulky(9)).data().size() == size);
  }
  CHECK_OK(chat.Finish());
}

// g++ 12.2 miscompiles this unless it declares a variable.
Coroutine<absl::Status> Listen(const DuplexStream<Note, Note>& chat) {
  while (const std::optional<Note> note = co_await chat.Read(kAwait)) continue;
  co_return co_await chat.Finish(kAwait);
}

TEST_CASE("idle streams of coroutines hold no thread on either side") {
  constexpr int kStreams = 500;
  const auto provider = std::make_shared<CoFlow>();
  std::atomic<int> ended_well{0};
  std::vector<DuplexStream<Note, Note>> chats;
  chats.reserve(kStreams);
  TriplePeers peers;
  // If a stream held one, there would be none for the next.
  peers.Export(provider, "threads=1&queues=-1");
  const auto flow = peers.Refer<FlowConsumer>("threadpool=fixed&threads=1");
  const size_t threads = ThreadsNamed().size();
  for (int i = 0; i < kStreams; ++i) {
    Spawn(Listen(chats.emplace_back(flow.Chat())),
          [&](const absl::Status& status) { ended_well += status.ok() ? 1 : 0; });
  }
  CHECK(Eventually([&] { return provider->opened == kStreams; }));
  CHECK(ThreadsNamed().size() <= threads + 4);
  for (const auto& chat : chats) chat.CloseWrites();
  CHECK(Eventually([&] { return ended_well == kStreams; }));
}

TEST_CASE("a stream that is dropped, cancelled or out of time ends its handler's wait") {
  std::atomic<int> started{0};
  std::atomic<int> told{0};
  const auto provider = NewBlockingFlow();
  const bool writing = GENERATE(false, true);
  provider->chat = [&](ServerCall& call, const Reader<Note>& requests,
                       const Writer<Note>& replies) {
    ++started;
    while (writing ? replies.Write(Bulky(kNoteBytes)) : requests.Read().has_value()) continue;
    const auto cancelled = [&] { return call.cancellation().stop_requested(); };
    // Only a reader is promised to find the token stopped by the time that it fails.
    if (writing ? Eventually(cancelled) : cancelled()) ++told;
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(provider);
  const auto flow = peers.Refer<FlowConsumer>("Chat.timeout=600000");
  const std::stop_source stop;
  std::optional chat = flow.Chat(CallOptions().SetCancellation(stop.get_token()));
  REQUIRE(Eventually([&] { return started == 1; }));
  SECTION("dropped") { chat.reset(); }
  SECTION("cancelled") {
    GENERATE(false, true) ? chat->Cancel() : void(stop.request_stop());
    CHECK_FALSE(chat->Write(Note()));
    CHECK_FALSE(chat->Read());
    CHECK(CodeOf(chat->Finish()) == StatusCode::kCancelled);
  }
  SECTION("out of time") {
    chat = flow.Chat(CallOptions().SetTimeout(absl::Milliseconds(50)));
    while (chat->Read()) continue;
    CHECK(CodeOf(chat->Finish()) == StatusCode::kDeadlineExceeded);
  }
  CHECK(Eventually([&] { return told == started; }));
  CHECK_OK(flow.Say(Note()));
}

TEST_CASE("a stream has a deadline only if its own method is given one") {
  const auto provider = NewBlockingFlow();
  provider->upload = [](ServerCall& call, const Reader<Note>&, Note& reply) {
    reply.set_text(call.TimeLeft() == absl::InfiniteDuration() ? "never" : "some day");
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(provider);
  CHECK(Must(peers.Refer<FlowConsumer>("timeout=1").Upload().Finish()).text() == "never");
  CHECK(Must(peers.Refer<FlowConsumer>("Upload.timeout=60000").Upload().Finish()).text() ==
        "some day");
}

TEST_CASE("a handler that returns early stops the writer, who gets its outcome") {
  const absl::Status outcome = GENERATE(absl::OkStatus(), absl::OutOfRangeError("enough"));
  const auto provider = NewBlockingFlow();
  provider->upload = [&](ServerCall&, const Reader<Note>& requests, Note& reply) {
    reply = requests.Read().value_or(Note());
    return absl::Status(outcome);
  };
  TriplePeers peers;
  peers.Export(provider);
  const auto upload = peers.Refer<FlowConsumer>().Upload();
  int written = 0;
  while (written < kMany && upload.Write(Bulky(kNoteBytes, written + 7))) ++written;
  CHECK(written < kMany);
  const Outcome reply = upload.Finish();
  CHECK(reply.status() == outcome);
  if (reply.ok()) CHECK(reply->number() == 7);
}

TEST_CASE("what a handler wrote before it failed is read first, between headers and trailers") {
  const auto provider = NewBlockingFlow();
  provider->download = [](ServerCall& call, const Note& request, const Writer<Note>& replies) {
    call.reply_headers().Set("First", call.attachments().Get("ask").value_or(""));
    for (int i = 0; i < request.number(); ++i) replies.Write(Bulky(kNoteBytes, i));
    call.reply_attachments().Set("Last", "z");
    return absl::DataLossError("torn");
  };
  TriplePeers peers;
  peers.Export(provider);
  const int count = GENERATE(0, 1, int{kNotes});
  Attachments headers;
  Attachments trailers;
  const auto download = peers.Refer<FlowConsumer>().Download(
      MakeNote("", count),
      CallOptions().Attach("ask", "a").KeepReplyHeaders(headers).KeepReplyAttachments(trailers));
  Numbers numbers;
  while (const std::optional<Note> note = download.Read()) numbers.push_back(note->number());
  CHECK(numbers == UpTo(count));
  for (int again = 0; again < 2; ++again) {
    CHECK(download.Finish() == absl::DataLossError("torn"));
    CHECK(headers.Get("First") == "a");
    CHECK(trailers.Get("Last") == "z");
  }
}

TEST_CASE("Finish() passes over replies that were not read") {
  TriplePeers peers;
  peers.Export(NewBlockingFlow());
  CHECK_OK(peers.Refer<FlowConsumer>().Download(MakeNote("", kMany)).Finish());
}

TEST_CASE("a handler that throws or is missing fails its stream alone") {
  TriplePeers peers;
  peers.Export(std::make_shared<CoFlow>(), "group=co");
  peers.Export(std::make_shared<FlowProvider>(), "group=none");
  const auto chat = peers.Refer<FlowConsumer>("group=co").Chat();
  CHECK(CodeOf(peers.Refer<FlowConsumer>("group=none").Upload().Finish()) ==
        StatusCode::kUnimplemented);
  CHECK(chat.Write(MakeNote("throw")));
  CHECK_THAT(MessageOf(chat.Finish()), Has("out of cheese"));
}

TEST_CASE("a message over either side's payload ends its stream with both sizes") {
  const bool provider_is_strict = GENERATE(false, true);
  const bool large_reply = GENERATE(false, true);
  CAPTURE(provider_is_strict, large_reply);
  TriplePeers peers;
  peers.Export(NewBlockingFlow(), provider_is_strict ? "payload=1000" : "");
  const auto flow = peers.Refer<FlowConsumer>(provider_is_strict ? "" : "payload=1000");
  const auto upload = flow.Upload();
  if (!large_reply) upload.Write(Bulky(kNoteBytes));
  const absl::Status status =
      large_reply ? flow.Download(MakeNote("", 1)).Finish() : upload.Finish().status();
  CHECK(status.code() == StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(status), Has("4003 bytes") && Has("payload=1000"));
  CHECK_OK(flow.Say(Note()));
}

TEST_CASE("compression can change from one message to the next") {
  const auto provider = NewBlockingFlow();
  provider->chat = [](ServerCall&, const Reader<Note>& requests, const Writer<Note>& replies) {
    while (const std::optional<Note> note = requests.Read()) {
      replies.SetCompression(requests.received_compressed());
      replies.Write(*note);
    }
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(provider);
  const auto chat = peers.Refer<FlowConsumer>().Chat(CallOptions().SetCompression(true));
  for (const bool compress : {false, true, false}) {
    chat.SetCompression(compress);
    chat.Write(Bulky(kNoteBytes));
    REQUIRE(chat.Read());
    CHECK(chat.received_compressed() == compress);
  }
  CHECK_OK(chat.Finish());
}

TEST_CASE("a filter sees a stream once, from its start to its outcome, and can turn it away") {
  const auto outgoing = std::make_shared<CountingFilter>();
  const auto incoming = std::make_shared<CountingFilter>();
  TriplePeers peers;
  REQUIRE_OK(peers.client.extensions().Register<Filter>("count", outgoing));
  REQUIRE_OK(peers.server.extensions().Register<Filter>("count", incoming));
  peers.Export(NewBlockingFlow(), "filter=count&token=sesame");
  CHECK_OK(BlockingTour(peers.Refer<FlowConsumer>("filter=count&token=sesame"), 5).status);
  for (const auto& filter : {outgoing, incoming}) {
    CHECK(filter->begun == 3);
    CHECK(filter->succeeded == 3);
  }
  const auto chat = peers.Refer<FlowConsumer>("filter=count").Chat();
  CHECK_FALSE(chat.Read());
  CHECK(CodeOf(chat.Finish()) == StatusCode::kPermissionDenied);
  CHECK(outgoing->failed == 1);
}

TEST_CASE("a full pool refuses a stream, which never ran") {
  TriplePeers peers;
  peers.Export(NewBlockingFlow(), "threads=1");
  const auto never_ran = NeverRanFilter::AddTo(peers.client);
  const auto flow = peers.Refer<FlowConsumer>("reference.filter=never-ran");
  const auto holder = flow.Chat();
  holder.Write(Note());
  REQUIRE(holder.Read());
  CHECK(BlockingTour(flow, kNotes).status.code() == StatusCode::kResourceExhausted);
  CHECK(never_ran->count == 3);
  CHECK_OK(holder.Finish());
  CHECK_OK(BlockingTour(flow, 1).status);
}

TEST_CASE("a stream that holds the only thread is still read behind a full backlog") {
  constexpr int kCalls = 60;
  TriplePeers peers;
  peers.Export(NewBlockingFlow(), "dispatcher=mailbox");
  const auto flow = peers.Refer<FlowConsumer>();
  const auto holder = flow.Chat();
  holder.Write(Note());
  REQUIRE(holder.Read());

  // 32 of these fill the backlog, and the stream's messages take turns with them on the wire.
  Outcomes outcomes;
  for (int i = 0; i < kCalls; ++i) flow.Say(Bulky(1 << 20), outcomes.Callback());
  for (int i = 0; i < 4; ++i) {
    holder.Write(Bulky(1 << 20));
    CHECK(holder.Read());
  }
  CHECK_OK(holder.Finish());
  CHECK(CountOf(outcomes.Await(kCalls), StatusCode::kOk) == kCalls);
}

TEST_CASE("a stop lets an open stream go on until it ends") {
  const std::shared_ptr<Provider> provider = NewFlow(GENERATE("blocking", "coroutine"));
  TriplePeers peers;
  peers.Export(provider, GENERATE("", "dispatcher=mailbox"));
  const auto flow = peers.Refer<FlowConsumer>();
  std::future<absl::Status> stopped;
  const auto chat = flow.Chat();
  chat.Write(Note());
  REQUIRE(chat.Read());

  stopped = std::async(std::launch::async, [&] { return peers.server.Shutdown(); });
  const auto absent = peers.Refer<FlowConsumer>("check=false", "Absent");
  REQUIRE(Eventually([&] { return CodeOf(absent.Say(Note())) == StatusCode::kUnavailable; }));
  chat.Write(MakeNote("still here"));
  CHECK(chat.Read().value_or(Note()).text() == "still here");
  CHECK_OK(chat.Finish());
  CHECK_OK(stopped.get());
}

TEST_CASE("a stream that outlasts either side's shutdown_wait is cut, and its handler ends") {
  const bool provider_stops = GENERATE(false, true);
  const auto provider = std::make_shared<CoFlow>();
  ApplicationOptions options = Quiet();
  options.shutdown_wait = absl::Milliseconds(50);
  Application server(options);
  Application client(options);
  const Exported exported = Must(server.Export(provider, "tri://127.0.0.1:0"));
  const auto chat = Must(client.Refer<FlowConsumer>(At(exported, kPatient))).Chat();
  chat.Write(Note());
  REQUIRE(chat.Read());
  const absl::Status stopped = (provider_stops ? server : client).Shutdown();
  if (!provider_stops) CHECK(CodeOf(stopped) == StatusCode::kDeadlineExceeded);
  CHECK_FALSE(chat.Read());
  CHECK(CodeOf(chat.Finish()) == StatusCode::kUnavailable);
  CHECK(Eventually([&] { return provider->closed == 1; }));
}

TEST_CASE("a stream to a port where nobody listens fails without having run") {
  TriplePeers peers;
  const RawListener nobody(/*listening=*/false);
  peers.port = nobody.port();
  const auto never_ran = NeverRanFilter::AddTo(peers.client);
  const auto flow = peers.Refer<FlowConsumer>("check=false&reference.filter=never-ran");
  CHECK(BlockingTour(flow, kNotes).status.code() == StatusCode::kUnavailable);
  CHECK(never_ran->count == 3);
}

TEST_CASE("on dubbo:// a stream says to use tri://, and unary rpcs work") {
  Application app(Quiet());
  const Exported exported = Must(app.Export(NewBlockingFlow(), "dubbo://127.0.0.1:0"));
  const auto flow = Must(app.Refer<FlowConsumer>(At(exported, kPatient)));
  const auto chat = flow.Chat();
  CHECK_FALSE(chat.Write(Note()));
  CHECK_FALSE(chat.Read());
  for (const absl::Status& status :
       {chat.Finish(), flow.Download(Note()).Finish(), flow.Upload().Finish().status()}) {
    CHECK(status.code() == StatusCode::kUnimplemented);
    CHECK_THAT(MessageOf(status), Has("use tri://"));
  }
  CHECK_OK(flow.Say(Note()));
}

}  // namespace
}  // namespace tandem::test
