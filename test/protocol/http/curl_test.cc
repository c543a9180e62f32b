// JSON as curl sends it, over both versions of HTTP.

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "test/protocol/http/web.h"
#include "test/support/subprocess.h"

namespace tandem::test {
namespace {

using Words = std::vector<std::string>;

// No proxy of the environment's may take the call off this machine.
std::string OutputOf(const Words& command) {
  const auto child = Must(Subprocess::Start(command, {"no_proxy=*", "NO_PROXY=*"}));
  std::string output = Must(child->ReadToEnd());
  CHECK(Must(child->Wait()) == 0);
  return output;
}

// A provider, and curl for each version in turn.
struct CurlSite : Site {
  HttpReply Curl(std::string_view path, const Words& arguments) const {
    Words command = {"curl", "-qsSi", http2 ? "--http2-prior-knowledge" : "--http1.1",
                     Cat("http://127.0.0.1:", port, path)};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const std::string output = OutputOf(command);
    REQUIRE(output.starts_with(http2 ? "HTTP/2 " : "HTTP/1.1 "));
    const size_t body = output.find("\r\n\r\n") + 4;
    HttpReply reply(output.substr(0, body));
    reply.body = output.substr(body);
    return reply;
  }

  HttpReply Json(std::string_view path, const std::string& body, const Words& headers = {}) const {
    Words arguments = {"-H", "content-type: application/json; charset=utf-8", "-d", body};
    for (const std::string& header : headers) arguments.insert(arguments.end(), {"-H", header});
    return Curl(path, arguments);
  }

  const bool http2 = GENERATE(false, true);
};

std::shared_ptr<TestProvider> Saying(const std::string& text) {
  return std::make_shared<TestProvider>([text](ServerCall&, const Note&, Note& reply) {
    reply.set_text(text);
    return absl::OkStatus();
  });
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  REQUIRE(value != nullptr);
  return value;
}

bool CatchesSigterm(const Subprocess& child) {
  constexpr std::string_view kCaught = "SigCgt:";
  std::ifstream status(Cat("/proc/", child.pid(), "/status"));
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with(kCaught)) continue;
    return ((std::stoull(line.substr(kCaught.size()), nullptr, 16) >> (SIGTERM - 1)) & 1) != 0;
  }
  return false;
}

TEST_CASE("the manual's curl line greets") {
  std::ifstream manual(Environment("HTTP_MANUAL"));
  std::string line;
  while (std::getline(manual, line) && !line.starts_with("$ curl ")) continue;
  std::string expected;
  REQUIRE(std::getline(manual, expected));

  const auto greeter =
      Must(Subprocess::Start({Environment("GREETER_PROVIDER"), "tri://127.0.0.1:0"}));
  const std::string address = Must(Url::Parse(Must(greeter->ReadLine()))).Address();
  std::string command = line.substr(2);
  REQUIRE(absl::StrReplaceAll({{"127.0.0.1:50051", address}}, &command) == 1);
  // With --http2, curl asks for an upgrade.
  for (const char* flag : {"", "--http1.0", "--http2", "--http2-prior-knowledge"}) {
    CHECK(OutputOf({"sh", "-c", Cat(command, " -sS ", flag)}) == expected);
  }
  // It serves before it has reached Run().
  REQUIRE(Eventually([&] { return CatchesSigterm(*greeter); }));
  greeter->Signal(SIGTERM);
  CHECK(Must(greeter->Wait()) == 0);
}

TEST_CASE("JSON reaches a method by each of Dubbo's routes") {
  CurlSite site;
  site.Export(std::make_shared<TestProvider>());
  const std::string note = R"({"text":"héllo","number":"9007199254740993","data":"AAE="})";
  for (const char* path :
       {"/tandem.test.Echo/Say", "/org.tandem.test.Echo/say", "/tandem.test.Echo/say?x=/y"}) {
    const HttpReply reply = site.Json(path, note);
    CHECK(reply.status == 200);
    CHECK_THAT(reply.head, Has("content-type: application/json"));
    CHECK(reply.body == note);
  }
  CHECK(site.Json(kSay, R"([{"number":1,"unknown":2}])").body == R"({"number":"1"})");
  CHECK(site.Json(kSay, "").body == "{}");
  CHECK(site.Json("/grpc.health.v1.Health/Check", R"({"service":"tandem.test.Echo"})").body ==
        R"({"status":"SERVING"})");
}

TEST_CASE("a handler's error has Dubbo's status and body") {
  CurlSite site;
  site.Export(std::make_shared<TestProvider>([](ServerCall&, const Note& request, Note&) {
    return absl::Status(static_cast<absl::StatusCode>(request.number()), "a \"b\"\n");
  }));
  int code = 0;
  for (const int status :
       {499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401}) {
    const HttpReply reply = site.Json(kSay, Cat(R"({"number":)", ++code, "}"));
    CHECK(reply.status == status);
    CHECK(reply.body == Cat(R"({"message":"a \"b\"\n","status":")", status, R"("})"));
  }
}

TEST_CASE("a request that cannot be served is told why") {
  CurlSite site;
  site.Export(std::make_shared<TestProvider>(), "payload=1000");
  site.Export(std::make_shared<FlowProvider>(), "payload=1000");
  const auto check = [](const HttpReply& reply, int status, const std::string& cause) {
    CHECK(reply.status == status);
    CHECK_THAT(reply.body, Has(cause));
    CHECK_THAT(reply.body, Has(Cat(R"("status":")", status, R"("})")));
  };
  for (const char* bad : {"{", R"({"number":"many"})", "[{},{}]", "7"}) {
    check(site.Json(kSay, bad), 400, "not a tandem.test.Note in JSON");
  }
  check(site.Json("/no.Such/Say", "{}"), 404, "is not exported here");
  check(site.Json("/tandem.test.Echo/Shout", "{}"), 404, "Shout");
  check(site.Json("/", "{}"), 404, "is not /");
  check(site.Json("/grpc.health.v1.Health/Check", R"({"service":"x"})"), 404, "is not exported");
  check(site.Curl(kSay, {}), 405, "POST");
  check(site.Json(kSay, std::string(1001, ' ')), 413, "payload=1000");
  check(site.Json(kSay, std::string(120'000, ' ')), 413, "payload=1000");
  check(site.Curl(kSay, {"-d", "{}"}), 415, "x-www-form-urlencoded");
  check(site.Json(kSay, "{}", {"content-encoding: br"}), 415, "encoding");
  check(site.Json(kSay, "{}", {"big: " + std::string(33'000, 'x')}), 431, "headers");
  check(site.Json("/tandem.test.Flow/Download", "{}"), 501, "needs gRPC");
  check(site.Json("/grpc.health.v1.Health/Watch", "{}"), 501, "needs gRPC");
  const HttpReply head = site.Curl(kSay, {"--head"});
  CHECK(head.status == 405);
  CHECK(head.body.empty());
}

TEST_CASE("headers choose the group and the version") {
  CurlSite site;
  site.Export(Saying("blue"), "group=blue&version=1.0");
  CHECK(site.Json(kSay, "{}").body == R"({"text":"blue"})");
  site.Export(Saying("green"), "group=green&version=2.0");
  CHECK(site.Json(kSay, "{}", {"Tri-Service-Group: blue", "tri-service-version: 1.0"}).body ==
        R"({"text":"blue"})");
  CHECK(site.Json(kSay, "{}", {"rest-service-group: green", "rest-service-version: 2.0"}).body ==
        R"({"text":"green"})");
  const HttpReply neither = site.Json(kSay, "{}");
  CHECK(neither.status == 404);
  CHECK_THAT(neither.body, Has("green/tandem.test.Echo:2.0"));
}

TEST_CASE("attachments travel as headers") {
  CurlSite site;
  site.Export(std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
    reply.set_text(Cat(call.attachments().Get("trace-id").value_or("none"), " ",
                       call.attachments().Get("key-bin").value_or("none"), " ",
                       call.attachments().Get("content-length").value_or("none")));
    call.reply_headers().Set("early", "one");
    call.reply_attachments().Set("late-bin", "two");
    return absl::OkStatus();
  }));
  const HttpReply reply = site.Json(kSay, "{}", {"Trace-Id: 42", "key-bin: cmF3"});
  CHECK(reply.body == R"({"text":"42 raw none"})");
  CHECK_THAT(reply.head, Has("early: one\r\n"));
  CHECK_THAT(reply.head, Has("late-bin: dHdv\r\n"));
}

TEST_CASE("a slow call gets 504, and a full pool 429") {
  const auto provider = std::make_shared<TestProvider>();
  CurlSite site;
  site.Export(provider, "Hold.threads=1&Say.threads=2");
  const HttpPeer holder(site.port);
  holder.Write(Post(kHold, "{}"));
  CHECK(provider->barrier.AwaitArrivals(1));
  const HttpReply refused = site.Json(kHold, "{}");
  CHECK(refused.status == 429);
  CHECK_THAT(refused.head, Has("tandem-refused: 1"));

  site.Export(provider, "group=roomy");
  CHECK(site.Json(kHold, "{}", {"tri-service-group: roomy", "tri-service-timeout: 50"}).status ==
        504);
  provider->barrier.Open();
}

}  // namespace
}  // namespace tandem::test
