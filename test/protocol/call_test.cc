// What a call promises, whichever way it travels.

#include <atomic>
#include <future>
#include <map>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "test/support/sides.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

constexpr std::string_view kEmoji = "\U0001F600";

// Answers with `name`.
std::shared_ptr<TestProvider> Named(const std::string& name) {
  return std::make_shared<TestProvider>([name](ServerCall&, const Note&, Note& reply) {
    reply.set_text(name);
    return absl::OkStatus();
  });
}

// Sends the request's attachments back, and fails with the code in its number and its text.
std::shared_ptr<TestProvider> Mirror() {
  return std::make_shared<TestProvider>([](ServerCall& call, const Note& request, Note& reply) {
    call.reply_attachments() = call.attachments();
    reply = request;
    return absl::Status(static_cast<StatusCode>(request.number()), request.text());
  });
}

TEST_CASE("every status code survives with its text") {
  Sides sides(EVERY_WIRE());
  const EchoConsumer echo = sides.Join(Mirror());
  for (int code = 1; code <= static_cast<int>(StatusCode::kUnauthenticated); ++code) {
    for (const std::string& text :
         {std::string(), Cat("没有\n", kEmoji), std::string("a\0b", 3),
          std::string("Fail to decode request"), std::string(70'000, 'e')}) {
      CHECK(echo.Say(MakeNote(text, code)).status() ==
            absl::Status(static_cast<StatusCode>(code), text));
    }
  }
}

TEST_CASE("a change to attachments reaches none of their copies") {
  Attachments first;
  for (const char* key : {"a", "b", "c"}) first.Set(key, Cat(key, std::string(40, '.')));
  Attachments second = first;
  const Attachments third = first;
  second.Set("d", *second.Get("a"));
  first.Erase("A");
  first.Set("b", "changed");

  CHECK(first.size() == 2);
  CHECK(second.Get("d") == third.Get("a"));
  CHECK(second.Get("b") == third.Get("b"));
  CHECK(third.size() == 3);
}

TEST_CASE("a handler finds nothing of an earlier call in its messages") {
  struct Copier final : EchoProvider {
    absl::Status Say(ServerCall& /*call*/, const Note& request, Note& reply) override {
      reply.MergeFrom(request);
      return absl::OkStatus();
    }
  };
  Sides sides;
  sides.Export(std::make_shared<Copier>(), "threads=1");
  const EchoConsumer echo = Must(sides.Refer());
  Note note;
  note.set_text("the first caller's secret");
  CHECK(Must(echo.Say(note)).text() == note.text());
  CHECK(Must(echo.Say({})).text().empty());
}

TEST_CASE("attachments travel both ways, with errors too, and stay out of the next call") {
  Sides sides(EVERY_WIRE());
  const EchoConsumer echo = sides.Join(Mirror());
  for (const StatusCode code : {StatusCode::kOk, StatusCode::kAborted}) {
    Attachments back;
    const CallOptions options =
        CallOptions().Attach("Trace-Id", "7").Attach("empty", "").KeepReplyAttachments(back);
    CHECK(echo.Say(MakeNote("", static_cast<int>(code)), options).status().code() == code);
    CHECK(std::map(back.begin(), back.end()) ==
          std::map<std::string, std::string>{{"Trace-Id", "7"}, {"empty", ""}});

    Outcomes outcomes;
    echo.Say({}, CallOptions().KeepReplyAttachments(back), outcomes.Callback());
    CHECK_OK(outcomes.Await(1).at(0));
    CHECK(back.empty());
  }
}

TEST_CASE("an attachment that differs in case from one of the protocol's own is the user's") {
  Sides sides(EVERY_WIRE());
  Attachments back;
  CHECK_OK(sides.Join(Mirror()).Say(
      {}, CallOptions().Attach("Version", "9").Attach("GROUP", "g").KeepReplyAttachments(back)));
  CHECK(back.Get("Version").value_or("") == "9");
  CHECK(back.Get("GROUP").value_or("") == "g");
}

TEST_CASE("one attachment too many fails its call, in either direction") {
  Sides sides(EVERY_WIRE());
  const EchoConsumer echo =
      sides.Join(std::make_shared<TestProvider>([](ServerCall& call, const Note& request, Note&) {
        for (int i = 0; i < request.number(); ++i) call.reply_attachments().Set(Cat("key", i), "");
        return absl::OkStatus();
      }));
  CallOptions options;
  for (size_t i = 0; i < Attachments::kMaxEntries; ++i) options.Attach(Cat("key", i), "");
  CHECK_OK(echo.Say(MakeNote("", Attachments::kMaxEntries), options));

  const Outcome request = echo.Say({}, options.Attach("last", ""));
  CHECK(request.status().code() == StatusCode::kInvalidArgument);
  CHECK_THAT(MessageOf(request), Has("limit of 256"));
  const Outcome reply = echo.Say(MakeNote("", Attachments::kMaxEntries + 1));
  CHECK(reply.status().code() == StatusCode::kInternal);
  CHECK_THAT(MessageOf(reply), Has("limit of 256"));
}

TEST_CASE("an emoji survives at each offset around a chunk boundary") {
  Sides sides(EVERY_WIRE());
  const EchoConsumer echo = sides.Join(Mirror());
  for (const size_t offset : {0, 32'765, 32'766, 32'767, 32'768, 65'534, 65'535, 65'536}) {
    CAPTURE(offset);
    const std::string text = Cat(std::string(offset, 'a'), kEmoji, "中文", kEmoji);
    Attachments back;
    const CallOptions options = CallOptions().Attach(kEmoji, text).KeepReplyAttachments(back);
    CHECK((Must(echo.Say(MakeNote(text), options)).text() == text));
    CHECK((back.Get(kEmoji) == text));
    CHECK((MessageOf(echo.Say(MakeNote(text, 3))) == text));
  }
}

TEST_CASE("on dubbo:// a lone surrogate is replaced, and the text around it is kept") {
  Sides sides(GENERATE("hessian2", "protobuf"));
  Attachments back;
  CHECK_OK(sides.Join(Mirror()).Say(
      {}, CallOptions().Attach("key", "前\xED\xA0\xBD后").KeepReplyAttachments(back)));
  const std::string text(back.Get("key").value_or(""));
  CHECK(text.starts_with("前\uFFFD"));
  CHECK(text.ends_with("\uFFFD后"));
}

TEST_CASE("group, version and path choose among the implementations at one address") {
  Sides sides(EVERY_WIRE());
  // With a pool for each, the I/O thread has to tell them apart; with one, the worker does.
  const std::string pool = GENERATE("", "&share.threadpool=false");
  const std::vector<std::pair<std::string, std::string>> keys = {
      {"", ""},
      {"group=a", ""},
      {"group=b", ""},
      {"version=1", ""},
      {"", "elsewhere"},
      {"group=a&version=1", ""},
      {"interface=com.example.Renamed", ""}};
  for (const auto& [query, path] : keys) sides.Export(Named(query + path), query + pool, path);
  for (const auto& [query, path] : keys) {
    CHECK(Must(Must(sides.Refer(query, path)).Say({})).text() == query + path);
  }
  CHECK(Must(Must(sides.Refer("version=0.0.0")).Say({})).text().empty());

  const CallOptions redirect =
      CallOptions().Attach("group", "a").Attach("version", "1").Attach("path", "elsewhere");
  CHECK(Must(Must(sides.Refer()).Say({}, redirect)).text().empty());

  for (const std::string query : {"group=c", "version=2", "group=b&version=1"}) {
    const Outcome missed = Must(sides.Refer(query + "&check=false")).Say({});
    CHECK(missed.status().code() == StatusCode::kUnimplemented);
    CHECK_THAT(MessageOf(missed), Has("a/org.tandem.test.Echo:1"));
  }
  CHECK(Must(sides.Refer("check=false", "nowhere")).Say({}).status().code() ==
        StatusCode::kUnimplemented);
}

TEST_CASE("reserved characters in a URL's values reach the provider as they were meant") {
  Sides sides(EVERY_WIRE());
  const Exported exported =
      sides.Export(Named("found"), "group=a%23b%26c%3Dd%3Fe%25f%2Bg%40h%20%E4%B8%AD");
  CHECK(exported.url().Get("group").value_or("") == "a#b&c=d?e%f+g@h 中");
  CHECK(Must(Must(sides.Refer("group=a#b%26c%3Dd?e%25f+g@h%20中")).Say({})).text() == "found");
}

TEST_CASE("Refer checks that the service is there, unless it is told not to") {
  Sides sides(EVERY_WIRE());
  sides.Export(Named("other"), "group=other");
  const auto checked = sides.Refer();
  CHECK(checked.status().code() == StatusCode::kUnimplemented);
  CHECK_THAT(MessageOf(checked), Has("org.tandem.test.Echo") && Has("check=false"));

  const EchoConsumer early = Must(sides.Refer(GENERATE("check=false", "lazy=true")));
  CHECK(early.Say({}).status().code() == StatusCode::kUnimplemented);
  const Exported exported = sides.Export(Named("late"));
  CHECK(Must(early.Say({})).text() == "late");
  exported.Unexport();
  CHECK(early.Say({}).status().code() == StatusCode::kUnimplemented);
}

TEST_CASE("a handler knows who is calling and how long it has") {
  Sides sides(EVERY_WIRE());
  const EchoConsumer echo =
      sides.Join(std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
        reply = MakeNote(call.peer_application(), absl::ToInt64Seconds(call.TimeLeft()));
        return absl::OkStatus();
      }));
  const Note seen = Must(echo.Say({}, CallOptions().SetTimeout(absl::Seconds(1000))));
  CHECK(seen.text() == (sides.inproc() ? "provider" : "consumer"));
  CHECK(seen.number() > 900);
  CHECK(seen.number() <= 1000);
  CHECK(Must(echo.Say({}, CallOptions().SetTimeout(absl::InfiniteDuration()))).number() ==
        absl::ToInt64Seconds(absl::InfiniteDuration()));
}

TEST_CASE("a one-way call succeeds without waiting for its handler") {
  Sides sides(EVERY_WIRE());
  const auto provider = Named("two-way");
  const EchoConsumer echo =
      sides.Join(provider, GENERATE("hold.return=false&lazy=true", "Hold.return=false"));
  CHECK(Must(echo.Hold(MakeNote("unanswered"))).text().empty());
  CHECK(provider->barrier.AwaitArrivals(1));
  provider->barrier.Open();
  CHECK(Must(echo.Say({})).text() == "two-way");
}

TEST_CASE("a call ends at its timeout, and its late reply disturbs nothing") {
  Sides sides(EVERY_WIRE());
  const auto provider = std::make_shared<TestProvider>();
  // The short calls wait for the only thread, or the provider might be the first to find them late.
  sides.Export(provider, "threads=1&queues=10");
  const EchoConsumer echo = Must(sides.Refer("Hold.timeout=20"));

  // A longer call is waiting already, so the timer has to be brought forward.
  Outcomes patient;
  echo.Hold(MakeNote("in time"), CallOptions().SetTimeout(absl::Hours(1)), patient.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));

  const Outcome blocking = echo.Hold({});
  CHECK(blocking.status().code() == StatusCode::kDeadlineExceeded);
  CHECK_THAT(MessageOf(blocking), Has("tandem.test.Echo.Hold") && Has("timeout=20 ms"));
  Outcomes hasty;
  echo.Hold({}, CallOptions().SetTimeout(absl::Milliseconds(5)), hasty.Callback());
  CHECK_THAT(MessageOf(hasty.Await(1).at(0)), Has("timeout=5 ms"));

  // This one is still waiting when the two late replies come.
  Outcomes last;
  echo.Say(MakeNote("last"), last.Callback());
  provider->barrier.Open();
  CHECK(Must(patient.Await(1).at(0)).text() == "in time");
  CHECK(Must(last.Await(1).at(0)).text() == "last");
  CHECK_OK(sides.consumer().Shutdown());
  CHECK(hasty.Await(1).size() == 1);
}

TEST_CASE("a call that is cancelled or out of time before it starts is never sent") {
  Sides sides(EVERY_WIRE());
  const auto provider = std::make_shared<TestProvider>();
  provider->barrier.Open();
  const EchoConsumer echo = sides.Join(provider, "reconnect=false");
  std::stop_source stop;
  stop.request_stop();
  CHECK(echo.Hold({}, CallOptions().SetCancellation(stop.get_token())).status().code() ==
        StatusCode::kCancelled);
  CHECK(echo.Hold({}, CallOptions().SetTimeout(absl::Seconds(-1))).status().code() ==
        StatusCode::kDeadlineExceeded);
  CHECK_OK(echo.Say({}));
  CHECK_OK(sides.provider().Shutdown());
  CHECK(provider->barrier.arrivals() == 0);
}

TEST_CASE("cancelling ends the calls that have the token, and no other") {
  Sides sides(EVERY_WIRE());
  const auto provider = std::make_shared<TestProvider>();
  const EchoConsumer echo = sides.Join(provider);
  std::stop_source stop;
  const CallOptions options = CallOptions().SetCancellation(stop.get_token());
  Outcomes cancelled;
  Outcomes spared;
  auto blocking = std::async(std::launch::async, [&] { return echo.Hold({}, options); });
  echo.Hold({}, options, cancelled.Callback());
  echo.Hold({}, spared.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(3));

  stop.request_stop();
  CHECK(blocking.get().status().code() == StatusCode::kCancelled);
  CHECK(CountOf(cancelled.Await(1), StatusCode::kCancelled) == 1);
  provider->barrier.Open();
  CHECK_OK(spared.Await(1).at(0));
}

TEST_CASE("a callback runs once when its reply, its timeout and its cancellation race") {
  constexpr int kCalls = 600;
  std::vector<std::atomic<int>> runs(kCalls);
  Sides sides(EVERY_WIRE());
  sides.Export(std::make_shared<TestProvider>(), "threads=2&queues=-1");
  const EchoConsumer echo = Must(sides.Refer());
  for (int i = 0; i < kCalls; ++i) {
    std::stop_source stop;
    const CallOptions options = CallOptions()
                                    .SetTimeout(absl::Microseconds(i % 20 * 100))
                                    .SetCancellation(stop.get_token());
    echo.Say({}, options, [&runs, i](const Outcome&) { ++runs[i]; });
    if (i % 3 == 0) std::this_thread::yield();
    if (i % 2 == 0) stop.request_stop();
  }
  REQUIRE_OK(sides.consumer().Shutdown());
  CHECK(std::ranges::count_if(runs, [](const auto& count) { return count == 1; }) == kCalls);
}

TEST_CASE("a callback never runs inside the call that registered it") {
  Sides sides(EVERY_WIRE());
  const std::string dispatcher = GENERATE("dispatcher=all", "dispatcher=direct");
  sides.Export(Mirror(), dispatcher);
  const EchoConsumer echo =
      Must(sides.Refer(dispatcher + "&Hold.return=false&check=false&group=none"));
  const EchoConsumer good = Must(sides.Refer(dispatcher + "&payload=2000"));
  const auto runs_elsewhere = [](const auto& call) {
    const auto thread = std::make_shared<std::promise<std::thread::id>>();
    call([thread](const Outcome&) { thread->set_value(std::this_thread::get_id()); });
    return thread->get_future().get() != std::this_thread::get_id();
  };
  using Callback = std::function<void(const Outcome&)>;
  const auto say = [](const EchoConsumer& consumer, Note note, CallOptions options = {}) {
    return [=](Callback callback) { consumer.Say(note, options, std::move(callback)); };
  };
  std::stop_source stop;
  stop.request_stop();

  CHECK(runs_elsewhere(say(good, {})));
  CHECK(runs_elsewhere(say(good, Bulky(3000))));
  CHECK(runs_elsewhere(say(good, {}, CallOptions().SetTimeout(absl::ZeroDuration()))));
  CHECK(runs_elsewhere(say(good, {}, CallOptions().SetCancellation(stop.get_token()))));
  CHECK(runs_elsewhere(say(echo, {})));
  CHECK(runs_elsewhere([&](Callback callback) { echo.Hold({}, std::move(callback)); }));
  REQUIRE_OK(sides.consumer().Shutdown());
  CHECK(runs_elsewhere(say(good, {})));
}

TEST_CASE("a nested call inherits the deadline and the trace attachments, and no others") {
  Sides sides(EVERY_WIRE());
  sides.Export(std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
                 call.reply_attachments() = call.attachments();
                 reply.set_number(absl::ToInt64Seconds(call.TimeLeft()));
                 return absl::OkStatus();
               }),
               "group=inner");
  const EchoConsumer inner = Must(sides.Refer("group=inner&timeout=9000000"));
  const EchoConsumer outer = sides.Join(
      std::make_shared<TestProvider>([inner](ServerCall& call, const Note&, Note& reply) {
        const Outcome nested = inner.Say(
            {},
            CallOptions().Attach("baggage", "mine").KeepReplyAttachments(call.reply_attachments()));
        reply = nested.value_or(Note());
        return nested.status();
      }));

  Attachments seen;
  const Note left = Must(outer.Say({}, CallOptions()
                                           .SetTimeout(absl::Seconds(1000))
                                           .Attach("traceparent", "00-1-2-01")
                                           .Attach("tracestate", "a=b")
                                           .Attach("baggage", "theirs")
                                           .Attach("password", "private")
                                           .KeepReplyAttachments(seen)));
  CHECK(left.number() > 900);
  CHECK(left.number() <= 1000);
  CHECK(std::map(seen.begin(), seen.end()) ==
        std::map<std::string, std::string>{
            {"baggage", "mine"}, {"traceparent", "00-1-2-01"}, {"tracestate", "a=b"}});
}

TEST_CASE("a bad URL value is refused with its key, the value and what is allowed") {
  struct Case {
    bool on_provider;
    bool on_consumer;
    std::string setting;
    std::string allowed;
  };
  Sides sides;
  sides.Export(Mirror());
  for (const Case& bad :
       std::vector<Case>{{true, true, "payload=big", "whole number"},
                         {true, true, "outbox=0", "from 1 to"},
                         {true, true, "iothreads=1025", "from 1 to 1024"},
                         {true, true, "heartbeat=-1", "milliseconds"},
                         {true, true, "heartbeat.timeout=60001", "at least twice heartbeat=60000"},
                         {true, true, "serialization=json", "hessian2, protobuf"},
                         {true, true, "dispatcher=none", "direct"},
                         {true, false, "accepts=-1", "from 0 to"},
                         {true, false, "port.retries=65536", "from 0 to 65535"},
                         {false, true, "timeout=1s", "milliseconds"},
                         {false, true, "say.timeout=-5", "milliseconds"},
                         {false, true, "connect.timeout=0", "from 1 to"},
                         {false, true, "connections=1025", "from 0 to 1024"},
                         {false, true, "shareconnections=0", "from 1 to 1024"},
                         {false, true, "check=yes", "true, false"},
                         {false, true, "lazy=1", "true, false"},
                         {false, true, "return=never", "true, false"},
                         {false, true, "reconnect=never", "true, false"}}) {
    CAPTURE(bad.setting);
    std::vector<absl::Status> errors;
    if (bad.on_provider) {
      errors.push_back(sides.provider().Export(Mirror(), AnyPort(bad.setting)).status());
    }
    if (bad.on_consumer) errors.push_back(sides.Refer(bad.setting).status());
    for (const absl::Status& error : errors) {
      CHECK(error.code() == StatusCode::kInvalidArgument);
      CHECK_THAT(MessageOf(error), Has(bad.setting) && Has(bad.allowed));
    }
  }
}

TEST_CASE("a password in a URL appears in no log line and no error") {
  std::string said;
  {
    Application app({.log_level = LogLevel::kDebug,
                     .log_sink = [&](LogLevel, std::string_view line) { said += line; }});
    const Exported exported = Must(app.Export(Mirror(), "dubbo://ada:hun#ter2@127.0.0.1:0"));
    const std::string url = Cat("dubbo://ada:hun#ter2@", exported.url().Address(), "?", kPatient);
    CHECK_OK(Must(app.Refer<EchoConsumer>(url)).Say({}));
    for (const absl::Status& error :
         {app.Refer<EchoConsumer>(url + "group=none").status(),
          app.Refer<EchoConsumer>(url + "timeout=x").status(),
          app.Refer<EchoConsumer>("dubbo://ada:hun#ter2@127.0.0.1:0").status(),
          app.Export(Mirror(), url).status()}) {
      CHECK_FALSE(error.ok());
      CHECK_THAT(MessageOf(error), !Has("ter2"));
    }
  }
  CHECK_THAT(said, Has("serving") && !Has("ter2"));
}

}  // namespace
}  // namespace tandem::test
