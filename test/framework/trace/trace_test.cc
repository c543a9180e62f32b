#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "framework/registry/public_url.h"
#include "framework/trace/log_files.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "protocol/call/tracer.h"
#include "spi/base/text.h"
#include "spi/log/output.h"
#include "spi/timer/clock_watch.h"
#include "test/support/catch.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kTrace = "0af7651916cd43dd8448eb211c80319c";
constexpr const char* kCaller = "b7ad6b7169203331";

std::string Header(std::string_view flags = "01") {
  return Cat("00-", kTrace, "-", kCaller, "-", flags);
}

// Gathers what several threads report.
template <class Item>
class Collected {
 public:
  void Add(Item item) {
    const std::lock_guard lock(mu_);
    items_.push_back(std::move(item));
  }
  std::vector<Item> All() {
    const std::lock_guard lock(mu_);
    return items_;
  }
  std::vector<Item> Take() {
    const std::lock_guard lock(mu_);
    return std::exchange(items_, {});
  }

 private:
  std::mutex mu_;
  std::vector<Item> items_;  // guarded by mu_
};

struct KeptSpan {
  std::string place;  // "front>" on a consumer, ">front" on a provider
  std::string method, peer, trace_id, span_id, parent_id;
  bool sampled;
  absl::Time start;
  absl::Duration duration;
  absl::StatusCode code;
  absl::Duration wait;
  std::vector<Span::Attribute> attributes;
  std::vector<Span::Attempt> attempts;
};
using Spans = Collected<KeptSpan>;

// Without `spans`, the application has no sink.
ApplicationOptions Traced(const std::string& name, Spans* spans) {
  ApplicationOptions options = Quiet(name);
  if (spans == nullptr) return options;
  options.span_sink = [name, spans](const Span& span) {
    spans->Add({span.call.side() == Side::kConsumer ? name + ">" : ">" + name,
                std::string(span.call.method().name()),
                std::string(span.peer),
                std::string(span.trace_id),
                std::string(span.span_id),
                std::string(span.parent_id),
                span.sampled,
                span.start,
                span.duration,
                span.status.code(),
                span.wait,
                {span.attributes.begin(), span.attributes.end()},
                {span.attempts.begin(), span.attempts.end()}});
  };
  return options;
}

// The places from `span` up to the first whose parent is unknown, then that parent.
std::string Ancestry(const std::vector<KeptSpan>& all, const KeptSpan& span) {
  const auto parent = std::ranges::find_if(all, [&](const KeptSpan& each) {
    return each.span_id == span.parent_id && each.trace_id == span.trace_id;
  });
  if (parent != all.end()) return Cat(span.place, " ", Ancestry(all, *parent));
  return Cat(span.place, " ", span.parent_id.empty() ? "root" : span.parent_id);
}

// Replies with the trace attachments that came, in every spelling and sorted by key.
std::shared_ptr<TestProvider> NewWitness() {
  return std::make_shared<TestProvider>([](ServerCall& call, const Note& /*request*/, Note& reply) {
    for (const std::string_view wanted : {"baggage", "traceparent", "tracestate"}) {
      for (const auto& [key, value] : call.attachments()) {
        if (absl::AsciiStrToLower(key) == wanted) *reply.mutable_text() += Cat("[", value, "]");
      }
    }
    return absl::OkStatus();
  });
}

// With `twice` it calls again from the callback, passing no options.
class DeferredRelay final : public EchoDeferredProvider {
 public:
  DeferredRelay(EchoConsumer next, bool twice) : next_(std::move(next)), twice_(twice) {}

  void Say(ServerCall& call, const Note& request, Responder<Note> responder) override {
    auto answer = [responder = std::move(responder)](Outcome outcome) mutable {
      responder.Send(std::move(outcome));
    };
    if (!twice_) return next_.Say(request, CallOptions(call), std::move(answer));
    next_.Say(request, CallOptions(call),
              [this, &request, answer = std::move(answer)](Outcome /*first*/) mutable {
                next_.Say(request, std::move(answer));
              });
  }

 private:
  const EchoConsumer next_;
  const bool twice_;
};

// With `twice` it calls again after the co_await, passing no options.
class CoRelay final : public EchoCoProvider {
 public:
  CoRelay(EchoConsumer next, bool twice) : next_(std::move(next)), twice_(twice) {}

  Coroutine<absl::Status> Say(ServerCall& call, const Note& request, Note& reply) override {
    Outcome outcome = co_await next_.Say(kAwait, request, CallOptions(call));
    if (twice_) outcome = co_await next_.Say(kAwait, request);
    if (outcome.ok()) reply = *outcome;
    co_return outcome.status();
  }

 private:
  const EchoConsumer next_;
  const bool twice_;
};

std::shared_ptr<Provider> NewRelay(std::string_view form, const EchoConsumer& next) {
  const bool twice = form.ends_with("twice");
  if (form.starts_with("deferred")) return std::make_shared<DeferredRelay>(next, twice);
  if (form.starts_with("coroutine")) return std::make_shared<CoRelay>(next, twice);
  return std::make_shared<TestProvider>([next](ServerCall&, const Note& request, Note& reply) {
    const Outcome outcome = next.Say(request);
    if (outcome.ok()) reply = *outcome;
    return outcome.status();
  });
}

template <class Consumer = EchoConsumer>
Consumer Connect(Application& app, const Exported& exported, std::string_view query = {}) {
  return Must(app.Refer<Consumer>(At(exported, Cat("timeout=60000&", query))));
}

TEST_CASE("a trace follows a call through three hops, and stays out of the next call") {
  const auto schemes = GENERATE(Lines{"dubbo", "dubbo", "dubbo"}, Lines{"tri", "tri", "tri"},
                                Lines{"dubbo", "tri", "dubbo"}, Lines{"tri", "dubbo", "tri"});
  const bool with_sink = GENERATE(false, true);
  Spans spans;
  Application back(Traced("back", with_sink ? &spans : nullptr));
  Application middle(Traced("middle", with_sink ? &spans : nullptr));
  Application front(Traced("front", with_sink ? &spans : nullptr));
  Application client(Traced("client", with_sink ? &spans : nullptr));
  const Exported witness = Must(back.Export(NewWitness(), schemes[2] + "://127.0.0.1:0"));

  for (const std::string_view form :
       {"blocking", "deferred", "coroutine", "deferred-twice", "coroutine-twice"}) {
    CAPTURE(schemes, with_sink, form);
    // Each pool has one thread, which the next call must use too. Only `front` has a cluster.
    const std::string one_thread = "threadpool=fixed&threads=1&queues=10";
    const std::string group = Cat("&group=", form);
    const std::string where = Cat("://127.0.0.1:0?", one_thread, group);
    const Exported second = Must(
        middle.Export(NewRelay(form, Connect(middle, witness, one_thread)), schemes[1] + where));
    const Exported first = Must(front.Export(
        NewRelay(form, Connect(front, second, Cat(one_thread, group, "&cluster=failover"))),
        schemes[0] + where));
    const EchoConsumer echo = Connect(client, first, group);
    const std::string_view path = ">back middle> >middle front> >front client> ";

    const std::string seen = Must(echo.Say({}, CallOptions()
                                                   .Attach("TraceParent", Header())
                                                   .Attach("TRACESTATE", "a=1,b=2")
                                                   .Attach("Baggage", "user=ada;p=1,x=%20")))
                                 .text();
    std::vector<KeptSpan> all = spans.Take();
    std::string last_span = kCaller;
    if (with_sink) {
      REQUIRE(all.size() == (form.ends_with("twice") ? 14 : 6));
      std::set<std::string> ids;
      for (const KeptSpan& span : all) {
        CHECK(span.trace_id == kTrace);
        CHECK(ids.insert(span.span_id).second);
        if (span.place != ">back") continue;
        CHECK(Ancestry(all, span) == Cat(path, kCaller));
        last_span = span.span_id;
      }
    }
    CHECK(seen == Cat("[user=ada;p=1,x=%20][00-", kTrace, "-", last_span, "-01][a=1,b=2]"));

    const std::string seen_next = Must(echo.Say({})).text();
    std::string expected;
    all = spans.Take();
    for (const KeptSpan& span : all) {
      CHECK(span.trace_id != kTrace);
      if (span.place != ">back") continue;
      CHECK(Ancestry(all, span) == Cat(path, "root"));
      expected = Cat("[00-", span.trace_id, "-", span.span_id, "-01]");
    }
    CHECK(seen_next == expected);
  }
}

TEST_CASE("a provider joins a valid traceparent, and begins a new trace for any other") {
  Spans spans;
  Application server(Traced("server", &spans));
  Application client(Quiet());
  const EchoConsumer echo = Connect(client, Must(server.Export(NewWitness(), AnyPort())));
  const auto send = [&](const std::string& header) {
    const CallOptions options = CallOptions()
                                    .Attach("traceparent", header)
                                    .Attach("TraceState", "a=1")
                                    .Attach("baggage", "b");
    const std::string seen = Must(echo.Say({}, options)).text();
    return std::pair(seen, spans.Take().at(0));
  };
  const std::string ids = Cat("-", kTrace, "-", kCaller, "-");

  for (const auto& [header, flags] :
       std::vector<std::pair<std::string, std::string>>{{Header("00"), "00"},
                                                        {Header("ff"), "03"},
                                                        {Header("08"), "00"},
                                                        {" " + Header() + "\t", "01"},
                                                        {"cc" + ids + "01", "01"},
                                                        {"cc" + ids + "01-and-more", "01"}}) {
    CAPTURE(header);
    const auto [seen, span] = send(header);
    CHECK(seen == Cat("[b][00-", kTrace, "-", span.span_id, "-", flags, "][a=1]"));
    CHECK(span.parent_id == kCaller);
    CHECK(span.sampled == (flags != "00"));
  }

  for (const std::string& header :
       Lines{"", "00", Header("1"), Header("011"), Header("0g"), Header("0A"), Header("01-"),
             Header() + "," + Header(), "ff" + ids + "01", "0x" + ids + "01", "0" + ids + "011",
             "cc" + ids + "01.more", absl::AsciiStrToUpper(Header()),
             Cat("00_", kTrace, "_", kCaller, "_01"), Cat("00-", kCaller, "-", kTrace, "-01"),
             Cat("00-", std::string(32, '0'), "-", kCaller, "-01"),
             Cat("00-", kTrace, "-", std::string(16, '0'), "-01")}) {
    CAPTURE(header);
    const auto [seen, span] = send(header);
    CHECK(seen == Cat("[b][00-", span.trace_id, "-", span.span_id, "-01]"));
    CHECK(TraceParent::Parse(seen.substr(4, Header().size())).has_value());
    CHECK(span.trace_id != kTrace);
    CHECK(span.parent_id.empty());
    CHECK(span.sampled);
  }
}

TEST_CASE("a retried call has one span, over attempts with their own peers and statuses") {
  Spans spans;
  Application server(Quiet());
  Application other_server(Quiet());
  Application client(Traced("client", &spans));
  const auto down = std::make_shared<TestProvider>(
      [](ServerCall&, const Note&, Note&) { return absl::UnavailableError("not now"); });
  const std::string one = Must(server.Export(down, AnyPort())).url().Address();
  const std::string two = Must(other_server.Export(down, AnyPort())).url().Address();
  const auto echo = Must(client.Refer<EchoConsumer>(
      Cat("dubbo://", one, ",", two, "?timeout=60000&retries=1&idempotent=true")));

  CHECK(absl::IsUnavailable(echo.Say({}, CallOptions().Attach("traceparent", Header())).status()));
  const std::vector<KeptSpan> all = spans.Take();
  REQUIRE(all.size() == 1);
  const KeptSpan& span = all[0];
  CHECK((span.parent_id == kCaller && span.code == absl::StatusCode::kUnavailable));
  REQUIRE(span.attempts.size() == 2);
  CHECK(std::set{span.attempts[0].peer, span.attempts[1].peer} == std::set{one, two});
  CHECK(span.peer == span.attempts[1].peer);
  for (const Span::Attempt& attempt : span.attempts) {
    CHECK(absl::IsUnavailable(attempt.status));
    CHECK(attempt.start >= span.start);
    CHECK(attempt.start + attempt.duration <= span.start + span.duration);
  }

  CHECK(absl::IsUnavailable(
      Must(client.Refer<EchoConsumer>(Cat("dubbo://", one, "?timeout=60000"))).Say({}).status()));
  CHECK(spans.Take().at(0).attempts.empty());
}

TEST_CASE("refused and expired calls have spans, and a span includes its wait") {
  const std::string scheme = GENERATE("dubbo", "tri");
  Spans spans;
  const auto provider = std::make_shared<TestProvider>();
  Application server(Traced("server", &spans));
  Application client(Quiet());
  const EchoConsumer echo =
      Connect(client, Must(server.Export(provider, scheme + "://127.0.0.1:0?threads=1&queues=2")));
  const CallOptions traced = CallOptions().Attach("traceparent", Header());
  Outcomes outcomes;
  echo.Hold({}, CallOptions(traced).SetTimeout(absl::Hours(1)), outcomes.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  echo.Say({}, CallOptions(traced).SetTimeout(absl::Hours(1)), outcomes.Callback());
  echo.Say({}, traced, outcomes.Callback());
  CHECK(absl::IsResourceExhausted(echo.Say({}, traced).status()));
  AdvanceClock(absl::Seconds(61));
  provider->barrier.Open();
  outcomes.Await(3);
  REQUIRE(Eventually([&] { return spans.All().size() == 4; }));

  const std::vector<KeptSpan> all = spans.Take();
  for (const KeptSpan& span : all) CHECK((span.trace_id == kTrace && span.parent_id == kCaller));
  CHECK((all[0].method == "Say" && all[0].code == absl::StatusCode::kResourceExhausted));
  CHECK((all[1].method == "Hold" && all[1].wait < absl::Seconds(61)));
  CHECK(all[2].code == absl::StatusCode::kOk);
  // On tri:// the caller has cancelled it by now.
  CHECK((all[3].code == absl::StatusCode::kDeadlineExceeded ||
         all[3].code == absl::StatusCode::kCancelled));
  for (const KeptSpan& waited : {all[2], all[3]}) {
    CHECK((waited.wait >= absl::Seconds(61) && waited.duration >= waited.wait));
  }
}

TEST_CASE("a handler gives its span attributes, within limits") {
  Spans spans;
  Application server(Traced("server", &spans));
  Application client(Quiet());
  const auto provider = std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note&) {
    call.SetSpanAttribute("order", "first");
    call.SetSpanAttribute("order", "A-17");
    call.SetSpanAttribute("items", size_t{3});
    call.SetSpanAttribute("gift", true);
    call.SetSpanAttribute("price", 9.5F);
    for (int i = 0; i < 200; ++i) call.SetSpanAttribute(Cat(i), std::string(5000, 'x'));
    return absl::OkStatus();
  });
  CHECK_OK(Connect(client, Must(server.Export(provider, AnyPort()))).Say({}));
  std::vector<Span::Attribute> attributes = spans.Take().at(0).attributes;
  CHECK(attributes.size() == 128);
  attributes.resize(5);
  CHECK((attributes == std::vector<Span::Attribute>{{"order", "A-17"},
                                                    {"items", int64_t{3}},
                                                    {"gift", true},
                                                    {"price", 9.5},
                                                    {"0", std::string(4096, 'x')}}));
  // Without a span, they cost nothing and break nothing.
  CHECK_OK(Connect(client, Must(client.Export(provider, AnyPort()))).Say({}));
}

// The attachments that `given` become at a new span, and whether that is recorded.
std::pair<Attachments, bool> Hop(TracePolicy policy,
                                 std::initializer_list<Attachments::Entry> given = {}) {
  Attachments attachments;
  for (const auto& [key, value] : given) attachments.Set(key, value);
  const bool recorded =
      Tracer(policy, nullptr, nullptr).Start(attachments, Clock::now()) != nullptr;
  return {attachments, recorded};
}

TEST_CASE("a sampler takes its share, and its decision is passed on") {
  int recorded = 0;
  for (int i = 0; i < 20'000; ++i) {
    const auto [attachments, sampled] = Hop({.ratio = 0.1});
    const TraceParent place = *TraceParent::Of(attachments);
    if (place.sampled() != sampled || place.SampledAt(0.1) != sampled) FAIL(place.text());
    recorded += sampled ? 1 : 0;
  }
  CHECK((recorded > 1700 && recorded < 2300));  // seven standard deviations

  CHECK(Hop({.ratio = 0}, {{"traceparent", Header("01")}}).second);
  CHECK_FALSE(Hop({.ratio = 1}, {{"traceparent", Header("00")}}).second);
  const auto [forced, on] = Hop({.parent_based = false}, {{"traceparent", Header("00")}});
  CHECK((on && TraceParent::Of(forced)->sampled()));
  const auto [muted, off] = Hop({.parent_based = false, .ratio = 0}, {{"traceparent", Header()}});
  CHECK((!off && !TraceParent::Of(muted)->sampled()));
  // 0x8448eb211c80319c is 0.9665 of the way from zero.
  CHECK(TraceParent::Parse(Header())->SampledAt(0.967));
  CHECK_FALSE(TraceParent::Parse(Header())->SampledAt(0.966));
}

TEST_CASE("B3 is read in both forms, and written in those that are asked for") {
  const TracePolicy single{.ratio = 0, .w3c = false, .b3_single = true};
  const std::string ids = Cat(kTrace, "-", kCaller);
  const auto b3_of = [](const auto& hop) { return std::string(hop.first.Get("b3").value_or("")); };
  for (const auto& hop :
       {Hop(single, {{"b3", ids + "-1"}}), Hop(single, {{"B3", Cat(ids, "-d-", kCaller)}}),
        Hop(single, {{"x-b3-traceid", kTrace}, {"X-B3-SpanId", kCaller}, {"X-B3-Sampled", "1"}})}) {
    CHECK((hop.second && hop.first.size() == 1));
    CHECK_THAT(b3_of(hop), Has(Cat(kTrace, "-")) && !Has(kCaller));
    CHECK(b3_of(hop).ends_with("-1"));
  }
  CHECK(b3_of(Hop(single, {{"b3", Cat(kCaller, "-", kCaller, "-1")}}))
            .starts_with(Cat("0000000000000000", kCaller)));
  CHECK_FALSE(Hop(single, {{"b3", ids}}).second);  // left to the sampler
  CHECK_FALSE(Hop({.b3_single = true}, {{"b3", "0"}}).second);
  CHECK_THAT(b3_of(Hop(single, {{"b3", ids + "0-1"}})), !Has(kTrace));

  const Attachments all = Hop({.b3_multi = true}, {{"b3", ids + "-1"}}).first;
  CHECK((all.Get("X-B3-TraceId") == kTrace && all.Get("X-B3-Sampled") == "1" && !all.Get("b3")));
  CHECK(all.Get("X-B3-SpanId") == TraceParent::Of(all)->span_id());
  // A form that nobody asked for is an attachment like any other.
  CHECK(b3_of(Hop({}, {{"b3", ids + "-1"}})) == ids + "-1");
}

class Parrot final : public FlowProvider {
 public:
  absl::Status Chat(ServerCall& /*call*/, Reader<Note> requests, Writer<Note> replies) override {
    while (const auto note = requests.Read()) replies.Write(*note);
    return absl::AbortedError("enough");
  }
};

TEST_CASE("a stream is one span on each side, which ends with it") {
  Spans spans;
  Application server(Traced("server", &spans));
  Application client(Traced("client", &spans));
  const Exported exported = Must(server.Export(std::make_shared<Parrot>(), "tri://127.0.0.1:0"));
  const auto flow = Connect<FlowConsumer>(client, exported);
  const absl::Time before = absl::Now();
  const auto chat = flow.Chat();
  for (int i = 0; i < 3; ++i) {
    REQUIRE(chat.Write(MakeNote("hello")));
    REQUIRE(chat.Read().has_value());
  }
  CHECK(spans.All().empty());
  CHECK(absl::IsAborted(chat.Finish()));

  const std::vector<KeptSpan> all = spans.Take();
  REQUIRE(all.size() == 2);
  CHECK(Ancestry(all, all[0]) == ">server client> root");
  CHECK_THAT(all[0].peer, Has("127.0.0.1:"));
  CHECK(all[1].peer == exported.url().Address());
  CHECK(all[0].duration > absl::ZeroDuration());
  CHECK(all[1].duration >= all[0].duration);
  for (const KeptSpan& span : all) {
    CHECK(span.method == "Chat");
    CHECK(span.code == absl::StatusCode::kAborted);
    CHECK(absl::AbsDuration(span.start - before) < absl::FromChrono(kHang));
  }
}

TEST_CASE("a sink that throws fails no call") {
  Collected<std::string> peers;
  ApplicationOptions options = Quiet();
  options.span_sink = [&](const Span& span) {
    peers.Add(std::string(span.peer));
    throw std::runtime_error("no collector");
  };
  Application app(options);
  const Exported exported = Must(app.Export(std::make_shared<TestProvider>(), "inproc://echo"));
  CHECK(Must(Connect(app, exported).Say(MakeNote("hello"))).text() == "hello");
  CHECK(peers.All() == Lines{"inproc", "echo"});
}

TEST_CASE("a consumer cannot name a provider's filter") {
  const std::string name = GENERATE("accesslog", "provider-span");
  Spans spans;
  Application app(Traced("app", &spans));
  const Exported exported = Must(app.Export(NewWitness(), "inproc://echo?filter=" + name));
  CHECK_THAT(MessageOf(app.Refer<EchoConsumer>(At(exported, "filter=default, " + name))),
             Has(name + " is for providers only"));
}

TEST_CASE("a list of filters turns spans off by name") {
  const auto [list, places] = GENERATE(std::pair<std::string, Lines>{"-provider-span", {"app>"}},
                                       std::pair<std::string, Lines>{"-consumer-span", {">app"}},
                                       std::pair<std::string, Lines>{"-default", {}});
  Spans spans;
  Application app(Traced("app", &spans));
  const Exported exported = Must(app.Export(NewWitness(), "inproc://echo?filter=" + list));
  CHECK_OK(Connect(app, exported, "filter=" + list).Say({}));
  Lines seen;
  for (const KeptSpan& span : spans.All()) seen.push_back(span.place);
  CHECK(seen == places);
}

// Runs the next filter without having configured it.
class Forward final : public Filter {
 public:
  explicit Forward(std::shared_ptr<Filter> inner) : inner_(std::move(inner)) {}
  void Invoke(const Url& url, Invocation& call, Invoker& next, Completion done) override {
    inner_->Invoke(url, call, next, std::move(done));
  }

 private:
  const std::shared_ptr<Filter> inner_;
};

TEST_CASE("spans and the token outlast a wrapper of every filter") {
  Spans spans;
  Application app(Traced("app", &spans));
  app.extensions().Wrap<Filter>([](std::string_view /*name*/, std::shared_ptr<Filter> inner) {
    return std::make_shared<Forward>(std::move(inner));
  });
  const Exported exported = Must(app.Export(NewWitness(), "inproc://echo?token=abc"));
  CHECK_OK(Connect(app, exported, "token=abc").Say({}));
  CHECK(absl::IsPermissionDenied(Connect(app, exported).Say({}).status()));
  CHECK(spans.All().size() == 4);
}

TEST_CASE("another thread and a forked child make other ids") {
  std::set<std::string> ids = {TraceParent::NewRoot(1).ToString()};
  ids.insert(std::async(std::launch::async, TraceParent::NewRoot, 1).get().ToString());
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  std::string id = TraceParent::NewRoot(1).ToString();
  if (child == 0) _exit(write(ends[1], id.data(), id.size()) > 0 ? 0 : 1);
  close(ends[1]);
  ids.insert(id);
  CHECK(read(ends[0], id.data(), id.size()) == std::ssize(id));
  ids.insert(id);
  close(ends[0]);
  CHECK(waitpid(child, nullptr, 0) == child);
  CHECK(ids.size() == 4);
}

class TemporaryFolder {
 public:
  TemporaryFolder() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(std::string_view name) const { return Cat(path_, "/", name); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "tandem-trace-XXXXXX";
};

Lines LinesOf(const std::string& path) {
  std::ifstream file(path);
  Lines lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// One field of a line that must be JSON.
google::protobuf::Value FieldOf(const std::string& line, const std::string& name) {
  CAPTURE(line, name);
  google::protobuf::Struct object;
  REQUIRE(google::protobuf::util::JsonStringToMessage(line, &object).ok());
  REQUIRE(object.fields().contains(name));
  return object.fields().at(name);
}

std::string TextOf(const std::string& line, const std::string& name) {
  return FieldOf(line, name).string_value();
}

TEST_CASE("the access log has a line for each call, and neither contents nor tokens") {
  const std::string scheme = GENERATE("dubbo", "tri");
  const TemporaryFolder folder;
  const std::string path = folder / "access.log";
  std::ofstream(path) << "earlier\n";
  Application server(Quiet());
  Application client(Quiet("shop"));
  const Exported exported = Must(
      server.Export(std::make_shared<TestProvider>(),
                    Cat(scheme, "://127.0.0.1:0?group=g&version=2&token=hunter2&accesslog=", path,
                        "&hold.accesslog=", folder / "hold.log")));
  const EchoConsumer trusted = Connect(client, exported, "group=g&version=2&token=hunter2");
  const EchoConsumer stranger = Connect(client, exported, "group=g&version=2&token=hunter3");
  CHECK_OK(trusted.Say(MakeNote("hunter4"), CallOptions().Attach("traceparent", Header())));
  CHECK_FALSE(stranger.Say({}, CallOptions().Attach("traceparent", "hunter5")).ok());
  CHECK_FALSE(stranger.Hold({}).ok());
  CHECK_OK(client.Shutdown());
  CHECK_OK(server.Shutdown());

  const Lines lines = LinesOf(path);
  REQUIRE(lines.size() == 3);
  CHECK(lines[0] == "earlier");
  CHECK(FieldOf(lines[1], "v").number_value() == 1);
  absl::Time time;
  CHECK(absl::ParseTime(absl::RFC3339_full, TextOf(lines[1], "time"), &time, nullptr));
  CHECK(absl::AbsDuration(absl::Now() - time) < absl::FromChrono(kHang));
  CHECK_THAT(TextOf(lines[1], "peer"), Has("127.0.0.1:"));
  CHECK(TextOf(lines[1], "application") == "shop");
  CHECK(TextOf(lines[1], "service") ==
        (scheme == "tri" ? "g/tandem.test.Echo:2" : "g/org.tandem.test.Echo:2"));
  CHECK(TextOf(lines[1], "method") == "Say");
  CHECK(TextOf(lines[1], "status") == "OK");
  CHECK(FieldOf(lines[1], "duration_us").has_number_value());
  CHECK(TextOf(lines[1], "trace_id") == kTrace);
  CHECK(TextOf(lines[2], "status") == "PERMISSION_DENIED");
  CHECK(TextOf(lines[2], "trace_id").empty());
  CHECK_THAT(lines[1] + lines[2], !Has("hunter"));
  CHECK(TextOf(LinesOf(folder / "hold.log").at(0), "method") == "Hold");
  CHECK_THAT(PublicUrl(exported.url()).ToString(), !Has("accesslog"));
}

TEST_CASE("accesslog=true writes to the application's log, where a peer's text stays text") {
  const std::string value = GENERATE("true", "Default", "false", "true&Say.accesslog=FALSE");
  Collected<std::string> logged;
  Spans spans;
  ApplicationOptions options = Traced("server", &spans);
  options.log_level = LogLevel::kInfo;
  options.log_sink = [&](LogLevel /*level*/, std::string_view line) {
    if (line.starts_with('{')) logged.Add(std::string(line));
  };
  {
    Application server(options);
    Application client(Quiet("\",\"status\":\"\\\né" + std::string(5000, '"')));
    const Exported exported = Must(server.Export(NewWitness(), AnyPort("accesslog=" + value)));
    CHECK_OK(Connect(client, exported).Say({}));
    CHECK(ThreadsNamed("accesslog").empty());
  }
  const Lines lines = logged.All();
  REQUIRE(lines.size() == (value == "true" || value == "Default" ? 1 : 0));
  for (const std::string& line : lines) {
    CHECK_THAT(TextOf(line, "application"), Has(R"(","status":"\\né""")") && Has("\"..."));
    CHECK(TextOf(line, "status") == "OK");
    CHECK(TextOf(line, "trace_id") == spans.All().at(0).trace_id);
  }
}

TEST_CASE("an access log that cannot be opened fails the export") {
  const TemporaryFolder folder;
  REQUIRE(mkfifo((folder / "unread").c_str(), 0600) == 0);
  Application app(Quiet());
  const auto failure = [&](std::string_view name) {
    return MessageOf(app.Export(NewWitness(), AnyPort("accesslog=" + folder / name)));
  };
  CHECK_THAT(failure("no/log"),
             Has(Cat("accesslog=\"", folder / "no/log", "\" cannot be opened: No such file")));
  CHECK_THAT(failure(""), Has("Is a directory"));
  CHECK_THAT(failure("unread"), Has("cannot be opened"));
  CHECK_THAT(failure("a%00b"), Has("NUL"));
}

struct FilesFixture {
  ~FilesFixture() { Finish(); }

  // All that was logged.
  Lines Finish() {
    files->Close();
    files->AwaitClosed();
    log->Close();
    return logged.All();
  }

  const TemporaryFolder folder;
  const std::string path = folder / "access.log";
  Collected<std::string> logged;
  const std::shared_ptr<Logger> log = std::make_shared<Logger>(
      "test", LogLevel::kInfo,
      [this](LogLevel /*level*/, std::string_view line) { logged.Add(std::string(line)); });
  const std::shared_ptr<LogFiles> files = std::make_shared<LogFiles>(log);
  std::vector<LogFiles::Lease> leases;
};

// The descriptors of this process that lead to `path`.
std::vector<int> DescriptorsOf(const std::string& path) {
  std::vector<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    if (std::filesystem::equivalent(entry, path, gone)) {
      found.push_back(std::stoi(entry.path().filename()));
    }
  }
  return found;
}

TEST_CASE_METHOD(FilesFixture, "a file that was moved away is opened anew") {
  leases.push_back(Must(files->Open(path)));
  CHECK(fcntl(DescriptorsOf(path).at(0), F_GETFD) == FD_CLOEXEC);
  std::filesystem::rename(path, path + ".1");
  files->Append(path, "old");
  REQUIRE(Eventually([&] { return LinesOf(path + ".1") == Lines{"old"}; }));
  leases.push_back(Must(files->Open(path)));
  leases.push_back(Must(files->Open(path)));
  CHECK(Eventually([&] { return DescriptorsOf(path + ".1").empty(); }));
  files->Append(path, "new");
  CHECK(Finish().empty());
  CHECK(LinesOf(path) == Lines{"new"});
  CHECK(DescriptorsOf(path).empty());
}

TEST_CASE_METHOD(FilesFixture, "a file that was truncated is written from its start") {
  leases.push_back(Must(files->Open(path)));
  files->Append(path, "old {}");
  REQUIRE(Eventually([&] { return LinesOf(path) == Lines{"old {}"}; }));
  std::filesystem::resize_file(path, 0);
  files->Append(path, "new");
  CHECK(Finish().empty());
  CHECK(LinesOf(path) == Lines{"new"});
}

TEST_CASE_METHOD(FilesFixture, "a file without room is reported, and written when it has") {
  leases.push_back(Must(files->Open(path)));
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const rlimit tight = {.rlim_cur = 10, .rlim_max = limit.rlim_max};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &tight) == 0);
  files->Append(path, "whole");
  files->Append(path, "cut short");
  const bool reported = Eventually([&] { return !logged.All().empty(); });
  REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  CHECK(reported);
  files->Append(path, "again");

  const Lines said = Finish();
  CHECK(LinesOf(path) == Lines{"whole", "cut ", "again"});
  REQUIRE(said.size() == 2);
  CHECK_THAT(said[0], Has(path) && Has("cannot be written: File too large"));
  CHECK_THAT(said[1], Has("has dropped 1 lines"));
}

TEST_CASE_METHOD(FilesFixture, "a file that takes nothing holds up neither calls nor the stop") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  leases.push_back(Must(files->Open(path)));
  const std::string line(999, 'x');
  const size_t sent = 3 * LogFiles::kMaxWaitingBytes / line.size();
  for (size_t i = 0; i < sent; ++i) files->Append(path, line);
  const Lines said = Finish();

  std::string taken(LogFiles::kMaxWaitingBytes, '\0');
  const ssize_t size = read(reader, taken.data(), taken.size());
  close(reader);
  REQUIRE(size > 0);
  CHECK(size % 1000 == 0);
  size_t dropped = 0;
  for (const std::string& each : said) {
    const Lines parts = absl::StrSplit(each, "has dropped ");
    if (parts.size() == 2) dropped += std::stoul(parts[1]);
  }
  CHECK(dropped + size / 1000 == sent);
}

TEST_CASE_METHOD(FilesFixture,
                 "a full pipe holds up no other file, and a slow reader loses nothing") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const int capacity = fcntl(reader, F_SETPIPE_SZ, 4096);
  const std::string other = folder / "other.log";
  leases = {Must(files->Open(path)), Must(files->Open(other))};
  const size_t sent = 3 * capacity / 1000;
  for (size_t i = 0; i < sent; ++i) files->Append(path, std::string(999, 'x'));
  files->Append(other, "beside");
  CHECK(Eventually([&] { return LinesOf(other) == Lines{"beside"}; }));

  // For longer than the timeout, too little is read for the pipe to take another write.
  files->Close();
  const Deadline slow_until = After(1.25 * kLogStallTimeout);
  size_t taken = 0;
  std::array<char, 1000> buffer{};
  for (ssize_t size = -1; size != 0;) {
    size = read(reader, buffer.data(), Clock::now() < slow_until ? 1 : buffer.size());
    taken += std::max<ssize_t>(size, 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  close(reader);
  CHECK(taken == sent * 1000);
  CHECK(Finish().empty());
}

TEST_CASE_METHOD(FilesFixture, "a pipe whose reader has left does not end the process") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  leases.push_back(Must(files->Open(path)));
  close(reader);
  // Enough for several writes, of which only the first is reported.
  for (int i = 0; i < 500; ++i) files->Append(path, std::string(999, 'x'));
  const Lines said = Finish();
  REQUIRE(said.size() == 2);
  CHECK_THAT(said[0], Has("Broken pipe"));
  CHECK_THAT(said[1], Has("has dropped 500 lines"));
}

}  // namespace
}  // namespace tandem::test
