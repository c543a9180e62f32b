// Runs the `tandem` binary against real applications.

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "orders.tandem.h"
#include "protocol/message/editions.h"
#include "spi/base/text.h"
#include "test/support/catch.h"
#include "test/support/echo.h"
#include "test/support/subprocess.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Value;
using Words = std::vector<std::string>;

constexpr const char* kPatient = "timeout=60000&connect.timeout=60000";
constexpr const char* kBom = "\xEF\xBB\xBF";
// ESC, the one-character form of "ESC [", and an override of the direction of text.
constexpr const char* kHostile = "a\x1b[2Jb\u009bc\u202ed\u202c";

std::string Setting(const char* name) {
  const char* value = secure_getenv(name);
  REQUIRE(value != nullptr);
  return value;
}

std::string EchoProto() { return Setting("SOURCE_ROOT") + "/test/support/echo.proto"; }

bool IsHarmless(const std::string& text) {
  return text.find('\x1b') == std::string::npos && text.find("\u009b") == std::string::npos &&
         text.find("\xE2\x80\xAE") == std::string::npos;
}

struct Result {
  // The value at `path` in the output, where a digit stands for an element of an array.
  Value At(const Words& path) const {
    Value value;
    INFO(out << err);
    REQUIRE(google::protobuf::util::JsonStringToMessage(out, &value).ok());
    for (const std::string& step : path) {
      INFO(step);
      REQUIRE((value.has_list_value() ? std::stoi(step) < value.list_value().values_size()
                                      : value.struct_value().fields().contains(step)));
      value = Value(value.has_list_value() ? value.list_value().values(std::stoi(step))
                                           : value.struct_value().fields().at(step));
    }
    return value;
  }
  double Number(const Words& path) const { return At(path).number_value(); }
  std::string Text(const Words& path) const { return At(path).string_value(); }

  int code = 0;
  std::string out;
  std::string err;
};

// Runs the tool in a temporary folder, which is also its home.
class Tool {
 public:
  Tool() {
    std::string path = fs::temp_directory_path() / "tandem-tool-XXXXXX";
    REQUIRE(mkdtemp(path.data()) != nullptr);
    folder_ = path;
  }
  ~Tool() { fs::remove_all(folder_); }

  std::string Write(const std::string& name, const std::string& text) const {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << text;
    return folder_ / name;
  }
  bool IsFolderClean() const { return !fs::exists(folder_ / "tandem"); }

  std::unique_ptr<Subprocess> Start(const Words& arguments, Words environment = {},
                                    const std::string& redirection = "2>errors") const {
    Words command = {"sh", "-c", R"(cd "$0" && exec "$@" )" + redirection, folder_,
                     Setting("TANDEM_TOOL")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    environment.push_back(Cat("XDG_CACHE_HOME=", folder_.native()));
    return Must(Subprocess::Start(command, environment));
  }

  Result Finish(Subprocess& child) const {
    Result result;
    result.out = Must(child.ReadToEnd());
    result.code = Must(child.Wait());
    result.err = (std::ostringstream() << std::ifstream(folder_ / "errors").rdbuf()).str();
    return result;
  }

  Result Run(const Words& arguments, const Words& environment = {}, const Words& input = {}) const {
    const std::unique_ptr<Subprocess> child = Start(arguments, environment);
    for (const std::string& line : input) REQUIRE_OK(child->WriteLine(line));
    child->CloseInput();
    return Finish(*child);
  }

  // The output of a run that must succeed.
  std::string Out(const Words& arguments, const Words& environment = {},
                  const Words& input = {}) const {
    const Result result = Run(arguments, environment, input);
    INFO(result.err);
    CHECK(result.code == 0);
    return result.out;
  }

  // The errors of a run that must end with `code` and no output.
  std::string Err(int code, const Words& arguments, const Words& environment = {}) const {
    const Result result = Run(arguments, environment);
    INFO(result.err);
    CHECK(result.code == code);
    CHECK(result.out.empty());
    return result.err;
  }

 private:
  fs::path folder_;
};

class Streams final : public FlowProvider {
 public:
  absl::Status Download(ServerCall& /*call*/, const Note& request, Writer<Note> replies) override {
    for (int i = 1; i <= request.number(); ++i) replies.Write(MakeNote("", i));
    return request.text().empty() ? absl::OkStatus() : absl::AbortedError(request.text());
  }
  absl::Status Upload(ServerCall& /*call*/, Reader<Note> requests, Note& reply) override {
    while (const auto note = requests.Read()) *reply.mutable_text() += note->text();
    return absl::OkStatus();
  }
  absl::Status Chat(ServerCall& /*call*/, Reader<Note> requests, Writer<Note> replies) override {
    for (auto note = requests.Read(); note && note->text() != "bye"; note = requests.Read()) {
      replies.Write(*note);
    }
    return absl::OkStatus();
  }
};

class Orders final : public com::shop::OrderServiceProvider {
 public:
  absl::Status FindOrder(ServerCall& /*call*/, const com::shop::FindOrderRequest& request,
                         com::shop::FindOrderResponse& reply) override {
    reply.mutable_value()->set_id(request.id());
    reply.mutable_value()->set_total("19.90");
    return absl::OkStatus();
  }
};

// Echoes, unless the note's text asks for something else.
absl::Status Obey(ServerCall& call, const Note& request, Note& reply) {
  if (request.text() == "fail") return absl::NotFoundError(kHostile);
  reply = request;
  if (request.text() == "hostile") reply.set_text(kHostile);
  if (request.text() == "who") {
    reply.set_text(Cat(call.peer_application(), " ", call.attachments().Get("user").value_or("")));
    call.reply_attachments().Set("served-by", "shop");
  }
  return absl::OkStatus();
}

// Echo on both protocols, and an admin port.
struct Shop {
  explicit Shop(ApplicationOptions options = Quiet("shop"), const std::string& query = "",
                TestProvider::Handler say = Obey)
      : provider(std::make_shared<TestProvider>(std::move(say))),
        app(WithAdmin(std::move(options))),
        on_dubbo(Must(app.Export(provider, AnyPort(query)))),
        on_tri(Must(app.Export(provider, "tri://127.0.0.1:0?" + query))) {}
  ~Shop() { provider->barrier.Open(); }

  static ApplicationOptions WithAdmin(ApplicationOptions options) {
    options.admin_address = "127.0.0.1:0";
    return options;
  }
  std::string pool() const { return Cat("provider:", on_dubbo.url().port()); }

  const std::shared_ptr<TestProvider> provider;
  Application app;
  const Exported on_dubbo;
  const Exported on_tri;
  const std::string dubbo = At(on_dubbo, kPatient);
  const std::string tri = At(on_tri, kPatient);
  const std::string admin = app.admin_address();
};

// A port of our own that refuses connections.
class ClosedPort {
 public:
  ClosedPort() {
    sockaddr_in local{};
    local.sin_family = AF_INET;
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof(local);
    REQUIRE(bind(fd_, reinterpret_cast<sockaddr*>(&local), size) == 0);
    REQUIRE(getsockname(fd_, reinterpret_cast<sockaddr*>(&local), &size) == 0);
    address = Cat("127.0.0.1:", ntohs(local.sin_port));
  }
  ~ClosedPort() { close(fd_); }

  // From now on it takes connections, and never answers.
  void Listen() const { REQUIRE(listen(fd_, 8) == 0); }

  std::string address;

 private:
  const int fd_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

TEST_CASE_METHOD(Tool, "every command has help with an example and its exit codes") {
  const std::string overview = Out({"--help"});
  for (Words command : std::vector<Words>{{"call"},
                                          {"list"},
                                          {"bench"},
                                          {"top"},
                                          {"pool", "set"},
                                          {"online"},
                                          {"offline"},
                                          {"refresh"}}) {
    CHECK_THAT(overview, Has(command.front()));
    CHECK_THAT(Err(2, command), Has("required"));
    command.emplace_back("--help");
    CHECK_THAT(Out(command),
               Has("  tandem " + command.front()) && Has("Exit codes") && Has("--json"));
  }
}

TEST_CASE_METHOD(Tool, "a call takes its types from reflection, from a file, or goes without") {
  Shop shop;
  const std::string note = R"({"text":"é{\"x\":[1,2]}\\","number":"7"})";
  CHECK(Out({"call", shop.tri, "Say", note, "--json"}) == note + "\n");
  CHECK(Out({"call", shop.tri, "tandem.test.Echo/Say", R"({"text":"a,b","number":7})"}) ==
        "{\n  \"text\": \"a,b\",\n  \"number\": \"7\"\n}\n");
  CHECK(Out({"call", shop.tri, "org.tandem.test.Echo.say"}) == "{}\n");
  CHECK(Out({"call", shop.dubbo, "Echo/Say", note, "--proto", EchoProto(), "--json"}) ==
        note + "\n");
  CHECK(Run({"call", shop.dubbo, "org.tandem.test.Echo/say", R"({"text":"hi"})"}).Text({"text"}) ==
        "hi");

  const ClosedPort closed;
  const std::string both = Cat("tri://", closed.address, ";", shop.tri);
  CHECK(Out({"call", both, "Say", note, "--json"}) == note + "\n");
}

TEST_CASE_METHOD(Tool, "a Java interface is called generically, or by a file with options") {
  Application app(Quiet());
  const std::string url = At(Must(app.Export(std::make_shared<Orders>(), AnyPort())), kPatient);
  const std::string method = "com.shop.OrderService/findOrder";
  CHECK(Run({"call", url, method, "[7]"}).Number({"id"}) == 7);
  CHECK(Run({"call", url, method, "8", "--type", "long"}).Text({"total"}) == "19.90");
  const std::string proto = Setting("SOURCE_ROOT") + "/samples/java_orders/orders.proto";
  CHECK(Out({"call", url, "findOrder", R"({"id":9})", "--proto", proto, "--json"}) ==
        "{\"value\":{\"id\":\"9\",\"total\":\"19.90\"}}\n");

  CHECK_THAT(Err(2, {"call", url, "findOrder", "[7]"}), Has("interface"));
  CHECK_THAT(Err(2, {"call", url, method, "[7"}), Has("not valid JSON"));
  CHECK_THAT(Err(2, {"call", url, method, "[7,8]", "--type", "long"}), Has("--type"));
  CHECK_THAT(Err(5, {"call", url, "com.shop.Other/find"}), Has("not exported") && !Has("check="));
}

TEST_CASE_METHOD(Tool, "an argument of no declared type is sent from plain JSON") {
  Application app(Quiet());
  const std::string url = At(Must(app.Export(std::make_shared<Orders>(), AnyPort())), kPatient);
  const std::string type = GENERATE("tandem.JavaValue", "google.protobuf.Value");
  Write("put.proto", Cat(R"(syntax = "proto3";
    import "google/protobuf/empty.proto";
    import "google/protobuf/struct.proto";
    import "tandem/java_value.proto";
    import "tandem/options.proto";
    service Store {
      option (tandem.java_interface) = "com.shop.OrderService";
      rpc Put(Arguments) returns (google.protobuf.Empty);
    }
    message Arguments {
      option (tandem.java_form) = ARGUMENTS;
      map<string, )",
                         type, "> values = 1; }"));
  // Only the provider knows that it lacks the method.
  CHECK_THAT(Err(5, {"call", url, "Put", R"([{"a":1,"b":[true,null]}])", "--proto", "put.proto"}),
             Has("put(Ljava/util/Map;)"));
  CHECK_THAT(Err(2, {"call", url, "Put", R"({"a":1})", "--proto", "put.proto"}), Has("array"));
}

TEST_CASE_METHOD(Tool, "a file that was imported in format 1 maps to the same signatures") {
  Application app(Quiet());
  const std::string url = At(Must(app.Export(std::make_shared<Orders>(),
                                             "dubbo://127.0.0.1:0?interface=shop.OrderService")),
                             kPatient);
  const std::string file = Setting("SOURCE_ROOT") + "/test/framework/cli/order_service.format1";
  CHECK_THAT(Err(5, {"call", url, "FindByStringAndIntArray", R"(["a",[1]])", "--proto", file}),
             Has("find(Ljava/lang/String;[I)"));
}

TEST_CASE_METHOD(Tool, "files and standard input are read as people save them") {
  Shop shop;
  Write("types/shared/note.proto",
        Cat(kBom, "syntax = \"proto3\";\r\npackage tandem.test;\r\n",
            "import \"google/protobuf/timestamp.proto\";\r\n",
            "message Note { string text = 1; google.protobuf.Timestamp at = 9; }\r\n"));
  Write("api/echo.proto",
        Cat(kBom, "// Echo\r\nsyntax = \"proto3\";\r\npackage tandem.test;\r\n",
            "import \"shared/note.proto\";\r\nservice Echo { rpc Say(Note) returns (Note); }\r\n"));
  const std::string note = R"({"text":"hi","at":"2024-01-02T03:04:05Z"})";
  Write("note.json", Cat(kBom, "\r\n", note, "\r\n"));
  CHECK(Out({"call", shop.tri, "Say", "@note.json", "--proto", "api/echo.proto", "-I", "types/",
             "--json"}) == note + "\n");
  CHECK(Out({"call", shop.tri, "Say", "-", "--proto", "echo.proto", "-Iapi", "-Itypes", "--json"},
            {}, {Cat(kBom, note, "\r")}) == note + "\n");

  CHECK_THAT(Err(2, {"call", shop.tri, "Say", "--proto", "api/echo.proto"}),
             Has("shared/note.proto") && Has("-I"));
  Write("bad.proto", "syntax = \"proto3\";\nmessage A { Missing b = 1; }\n");
  CHECK_THAT(Err(2, {"call", shop.tri, "Say", "--proto", "bad.proto"}), Has("bad.proto:2: "));
  Write("wide.json", std::string("\xFF\xFE{\0}\0", 6));
  CHECK_THAT(Err(2, {"call", shop.tri, "Say", "@wide.json"}), Has("UTF-16"));
  CHECK_THAT(Err(1, {"call", shop.tri, "Say", "@absent.json"}), Has("absent.json"));
  CHECK_THAT(Err(1, {"call", shop.tri, "Say", "--proto", "api"}), Has("directory"));
}

TEST_CASE_METHOD(Tool,
                 "an edition is read where protobuf has them, and refused by name elsewhere") {
  Shop shop;
  Write("note.proto", Cat(kBom, R"(// A note.
    edition = "2023"; package tandem.test; message Note { string text = 1; })"));
  Write("echo.proto", R"(syntax = "proto3"; package tandem.test; import "note.proto";
    service Echo { rpc Say(Note) returns (Note); })");
  const Words call = {"call", shop.tri, "Say", R"({"text":"hi"})", "--proto", "echo.proto"};
#if TANDEM_HAS_EDITIONS
  CHECK(Run(call).Text({"text"}) == "hi");
#else
  CHECK_THAT(Err(2, call), Has("note.proto: it uses editions") && !Has("proto2"));
#endif
}

TEST_CASE_METHOD(Tool, "exit codes tell wrong usage, an absent peer and a failed call apart") {
  Shop shop;
  CHECK_THAT(Err(2, {"call", shop.tri, "Shout"}), Has("tandem.test.Echo/Say"));
  CHECK_THAT(Err(2, {"call", shop.tri, "Say", R"({"txet":1})"}), Has("text, number, data"));
  CHECK_THAT(Err(2, {"call", shop.tri, "Say", "-t", "5"}), Has("500ms"));
  CHECK_THAT(Err(2, {"call", shop.tri, "Say", "-a", "user"}), Has("KEY=VALUE"));
  CHECK_THAT(Err(2, {"call", shop.tri + "&retries=many", "Say"}), Has("retries=many"));
  CHECK_THAT(Err(2, {"call", "trii://" + shop.admin, "a.B/c"}), Has("dubbo"));
  CHECK_THAT(Err(2, {"call", shop.dubbo, "Say", "--proto", EchoProto()}), Has("any of"));
  CHECK_THAT(Err(5, {"call", shop.tri, "Hold", "-t", "20ms"}), Has("DEADLINE_EXCEEDED"));

  const ClosedPort closed;
  CHECK_THAT(Err(4, {"call", "tri://" + closed.address, "Say"}), Has("cannot connect"));
  CHECK_THAT(Err(4, {"bench", "dubbo://" + closed.address, "a.B/c"}), Has("cannot connect"));
  CHECK_THAT(Err(4, {"top", closed.address}), Has("cannot connect"));
  CHECK_THAT(Err(4, {"online", shop.on_dubbo.url().Address()}), Has("admin port"));
  closed.Listen();
  CHECK_THAT(Err(4, {"offline", closed.address, "-t", "100ms"}), Has(closed.address));
}

TEST_CASE_METHOD(Tool, "a peer's text cannot steer the terminal") {
  Shop shop(Quiet(kHostile));
  const Result reply = Run({"call", shop.tri, "Say", R"({"text":"hostile"})"});
  CHECK(reply.Text({"text"}) == kHostile);
  const Result error = Run({"call", shop.tri, "Say", R"({"text":"fail"})", "--json"});
  CHECK(error.code == 5);
  CHECK(error.Text({"error", "code"}) == "NOT_FOUND");
  CHECK_THAT(error.err, Has("NOT_FOUND: a\\x1b[2Jb"));
  const Result bench = Run({"bench", shop.tri, "Say", R"({"text":"fail"})", "-n", "1"});
  const Result top = Run({"top", shop.admin, "-i", "1ms"});
  for (const Result& result : {bench, top}) CHECK_THAT(result.out, Has("[2Jb"));
  for (const Result& result : {reply, error, bench, top})
    CHECK(IsHarmless(result.out + result.err));
}

TEST_CASE_METHOD(Tool, "a call carries attachments, and nothing of a service's environment") {
  Shop shop;
  const Result result = Run({"call", shop.dubbo, "Echo/Say", R"({"text":"who"})", "--proto",
                             EchoProto(), "-a", "user=a=b", "-v"},
                            {"TANDEM_CONFIG=absent.yaml", "DUBBO_APPLICATION_NAME=shop",
                             "dubbo.consumer.retries=x", "DUBBO_APPLICATION_QOS_PORT=wrong",
                             "DUBBO_CONSUMER_GROUP=other", "DUBBO_REGISTRY_ADDRESS=wrong"});
  CHECK(result.Text({"text"}) == "tandem-cli a=b");
  CHECK_THAT(result.err, Has("served-by=shop"));
}

TEST_CASE_METHOD(Tool, "streams have a message on each line") {
  Application app(Quiet());
  const std::string url =
      At(Must(app.Export(std::make_shared<Streams>(), "tri://127.0.0.1:0")), kPatient);
  const Result download = Run({"call", url, "Download", R"({"number":2,"text":"dry"})"});
  CHECK(download.out == "{\"number\":\"1\"}\n{\"number\":\"2\"}\n");
  CHECK(download.code == 5);
  CHECK_THAT(download.err, Has("ABORTED: dry"));

  Write("notes", Cat(kBom, "{\"text\":\"a\"}\r\n\r\n{\"text\":\"b\"}"));
  CHECK(Out({"call", url, "Upload", "@notes", "--json"}) == "{\"text\":\"ab\"}\n");
  CHECK_THAT(Err(2, {"call", url, "Upload", "{}\n{"}), Has("line 2"));
  CHECK_THAT(Err(2, {"bench", url, "Upload"}), Has("streams"));

  // It answers as it reads, and leaves when the provider does although its input is open.
  const std::unique_ptr<Subprocess> chat = Start({"call", url, "Chat"});
  REQUIRE_OK(chat->WriteLine(R"({"text":"one"})"));
  CHECK(Must(chat->ReadLine()) == R"({"text":"one"})");
  REQUIRE_OK(chat->WriteLine(R"({"text":"bye"})"));
  CHECK(Finish(*chat).code == 0);
}

TEST_CASE_METHOD(Tool, "list shows methods, fields and exports") {
  Shop shop;
  const std::string port = "tri://" + shop.on_tri.url().Address();
  REQUIRE_OK(shop.app.Export(std::make_shared<Streams>(), port));
  CHECK_THAT(Out({"list", shop.tri}),
             Has("tandem.test.Echo  Hold") && Has("Upload    stream tandem.test.Note"));
  const Result flow = Run({"list", shop.tri, "Flow", "--json"});
  CHECK(flow.Text({"methods", "1", "method"}) == "Download");
  CHECK(flow.At({"methods", "1", "streams_replies"}).bool_value());
  CHECK(flow.Text({"fields", "1", "type"}) == "int64");
  CHECK_THAT(Err(5, {"list", shop.tri, "Absent"}), Has("Absent"));
  CHECK_THAT(Err(2, {"list", shop.dubbo}), Has("admin port"));

  CHECK_THAT(Out({"list", shop.admin}),
             Has("dubbo://" + shop.on_dubbo.url().Address()) && Has("Flow"));
  CHECK_THAT(Out({"list", "http://" + shop.admin + "/", "org.tandem.test.Echo"}),
             Has("Echo") && !Has("Flow"));
}

TEST_CASE_METHOD(Tool, "a registry leads to providers, which can be taken offline") {
  ZooKeeperServer zookeeper;
  ApplicationOptions options = Quiet("shop");
  options.registry = zookeeper.url() + "?timeout=60000";
  Shop shop(options, "version=2&token=hush");
  REQUIRE_OK(shop.app.Export(std::make_shared<Orders>(), AnyPort()));
  const std::string url = Cat(zookeeper.url(), "?registry.timeout=60000&", kPatient);
  const std::string echo = "org.tandem.test.Echo";
  CHECK(Out({"list", url, echo}) == "No providers\n");
  CHECK(Out({"online", shop.admin, "-t", "60s"}) == "Online\n");
  CHECK_THAT(Out({"list", url, echo}), Has("dubbo://" + shop.on_dubbo.url().Address()) &&
                                           Has("tri://" + shop.on_tri.url().Address()) &&
                                           Has("shop") && !Has("hush"));

  const std::string note = R"({"text":"hi"})";
  const Result reflected = Run({"call", url + "&version=2", echo + "/say", note, "-v"});
  CHECK(reflected.Text({"text"}) == "hi");
  CHECK_THAT(reflected.err, Has("from reflection"));
  const Result generic =
      Run({"call", url + "&version=2&protocol=dubbo", echo + "/say", note, "-v"});
  CHECK(generic.Text({"text"}) == "hi");
  CHECK_THAT(generic.err, Has("generic"));
  CHECK(Run({"bench", url + "&version=2", "Echo/Say", "--proto", EchoProto(), "-n", "20", "--json"})
            .Number({"latency", "0", "calls"}) == 20);
  CHECK(Run({"call", Cat("registry://?", kPatient), "com.shop.OrderService/findOrder", "3"},
            {"DUBBO_REGISTRY_ADDRESS=" + options.registry})
            .Number({"id"}) == 3);
  CHECK_THAT(Err(4, {"call", url, echo + "/say"}), Has("version="));
  CHECK_THAT(Err(2, {"list", url}), Has("interface"));
  CHECK_THAT(Err(2, {"list", "registry://", echo}, {"DUBBO_REGISTRY_ADDRESS="}),
             Has("DUBBO_REGISTRY_ADDRESS"));

  CHECK(Out({"offline", shop.admin, "--json", "-t", "60s"}) == "{\"ok\":true}\n");
  CHECK(Out({"list", url, echo, "--json"}) == "{\"providers\":[]}\n");
  CHECK(IsFolderClean());
  const ClosedPort closed;
  CHECK_THAT(Err(4, {"list", Cat("zookeeper://", closed.address, "?registry.timeout=100"), echo}),
             Has(closed.address));
}

TEST_CASE_METHOD(Tool, "offline says what has happened while the registry is away") {
  ZooKeeperServer zookeeper;
  ApplicationOptions options = Quiet("shop");
  options.registry = zookeeper.url() + "?timeout=2000";
  Shop shop(options);
  REQUIRE(Eventually([&] { return shop.app.Online().ok(); }));
  zookeeper.Stop();
  CHECK_THAT(Err(5, {"offline", shop.admin, "-t", "60s"}), Has("offline, not yet withdrawn: "));
  CHECK(Run({"top", shop.admin, "--json", "-i", "1ms"}).Text({"state"}) ==
        "offline, not yet withdrawn");
}

TEST_CASE_METHOD(Tool, "top names the method that holds the threads, and pool set makes room") {
  Shop shop(Quiet("shop"), "threads=2");
  Application caller(Quiet());
  const auto echo = Must(caller.Refer<EchoConsumer>(shop.dubbo));
  Outcomes held;
  for (int i = 0; i < 2; ++i) echo.Hold(Note(), held.Callback());
  REQUIRE(shop.provider->barrier.AwaitArrivals(2));
  CHECK(absl::IsResourceExhausted(echo.Say(Note()).status()));

  const Result top = Run({"top", shop.admin, "--json", "-i", "10ms"});
  CHECK(top.Text({"pools", "0", "name"}) == shop.pool());
  CHECK(top.Number({"pools", "0", "busy"}) == 2);
  CHECK(top.Number({"pools", "0", "refused"}) == 1);
  CHECK(top.Number({"pools", "0", "refused_rate"}) == 0);
  CHECK(top.Number({"methods", "0", "in_progress"}) == 2);
  CHECK(top.Text({"holders", "0", "method"}) == "hold");
  CHECK(top.Number({"holders", "0", "threads"}) == 2);
  CHECK(top.Number({"running", "0", "thread"}) > 0);
  CHECK(top.At({"pools", "0", "queues"}).has_null_value());
  const Words json = {"top", shop.admin, "--json", "-i", "1ms"};
  REQUIRE(Eventually([&] { return Run(json).Text({"health", "level"}) == "critical"; }));
  CHECK(Run(json).Text({"incidents", "0", "blame", "0", "method"}) == "hold");
  const std::string frame = Out({"top", shop.admin, "-i", "10ms"}, {"TZ=Asia/Tokyo"});
  CHECK_THAT(frame, Has("\nCRITICAL  " + shop.pool()) && Has("\nINCIDENTS\n") && Has(" JST, for "));
  CHECK_THAT(frame, Has("HOLDING THREADS") && Has("RUNS ON") && Has(shop.pool()));
  CHECK(IsHarmless(frame));

  CHECK_THAT(Err(2, {"pool", "set", shop.admin, shop.pool(), "threads", "4"}), Has("KEY=VALUE"));
  CHECK_THAT(Err(5, {"pool", "set", shop.admin, shop.pool(), "threads=4&queues=1"}),
             Has("threads"));
  CHECK_THAT(Err(5, {"pool", "set", shop.admin, "provider:1", "threads=4"}), Has("NOT_FOUND"));
  CHECK_THAT(Out({"pool", "set", shop.admin, shop.pool(), "threads=4", "queues=9"}),
             Has("threads=4 outranks the configured 2; a restart loses it"));
  CHECK_OK(echo.Say(Note()));
  CHECK_THAT(Out({"pool", "set", shop.admin, shop.pool(), "threads="}),
             Has("queues=9 outranks the default") && !Has("threads=4"));
  const Result after = Run(json);
  CHECK(after.Text({"live_changes", "0", "key"}) == "queues");
  CHECK(after.Number({"pools", "0", "threads"}) == 2);
  CHECK(after.Number({"pools", "0", "queues"}) == 9);
  shop.provider->barrier.Open();
  CHECK(CountOf(held.Await(2), absl::StatusCode::kOk) == 2);

  REQUIRE(Eventually([&] { return !Run(json).At({"incidents", "0", "ongoing"}).bool_value(); }));
  CHECK_THAT(Out({"top", shop.admin, "-i", "1ms"}),
             Has(Run(json).Text({"incidents", "0", "summary"})) && !Has("CRITICAL") &&
                 Has("LIVE  " + shop.pool() + ": queues=9"));
}

TEST_CASE_METHOD(Tool, "top's percentiles are bounds, and none exceeds the longest run") {
  Shop shop(Quiet("shop"), "", [](ServerCall& /*call*/, const Note& /*request*/, Note& /*reply*/) {
    absl::SleepFor(absl::Milliseconds(101));  // just into a wide bucket
    return absl::OkStatus();
  });
  Application caller(Quiet());
  const auto echo = Must(caller.Refer<EchoConsumer>(shop.dubbo));
  std::atomic<double> longest_ms = 0;  // as the caller saw it, so at least the provider's
  const std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const absl::Time start = absl::Now();
      echo.Say(Note()).IgnoreError();
      longest_ms = std::max<double>(longest_ms, absl::ToDoubleMilliseconds(absl::Now() - start));
    }
  });
  REQUIRE(Eventually([&] { return longest_ms > 0; }));
  Result top;
  REQUIRE(Eventually([&] {
    top = Run({"top", shop.admin, "--json", "-i", "250ms"});
    return top.At({"methods", "0", "run_p50_ms"}).has_number_value();
  }));
  CHECK(top.Number({"methods", "0", "run_p50_ms"}) >= 101);
  CHECK(Eventually([&] { return top.Number({"methods", "0", "run_p99_ms"}) <= longest_ms; }));
}

TEST_CASE_METHOD(Tool, "top's errors include calls that never began") {
  Shop shop;
  Application caller(Quiet());
  const auto stray = Must(caller.Refer<EchoConsumer>(shop.dubbo + "&version=9&check=false"));
  CHECK(absl::IsUnimplemented(stray.Say(Note()).status()));
  const std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) stray.Say(Note()).IgnoreError();
  });
  CHECK(Eventually([&] {
    const Result top = Run({"top", shop.admin, "--json", "-i", "50ms"});
    return top.Text({"methods", "0", "service"}) == "(unknown)" &&
           top.Number({"methods", "0", "failed_rate"}) > 0;
  }));
}

TEST_CASE_METHOD(Tool, "on a terminal top redraws, outlasts the application and cleans up") {
  auto shop = std::make_unique<Shop>();
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  std::array<char, 64> name{};
  REQUIRE((unlockpt(terminal) == 0 && ptsname_r(terminal, name.data(), name.size()) == 0));
  const auto top = Start({"top", shop->admin, "-i", "20ms"}, {"TERM=xterm"},
                         Cat("2>errors <", name.data(), " >", name.data()));
  std::string seen;
  const auto shows = [&](const std::string& text) {
    return Eventually([&] {
      std::array<char, 4096> buffer{};
      pollfd readable{.fd = terminal, .events = POLLIN, .revents = 0};
      const ssize_t size =
          poll(&readable, 1, 0) > 0 ? read(terminal, buffer.data(), buffer.size()) : 0;
      if (size > 0) seen.append(buffer.data(), size);
      return seen.find(text) != std::string::npos;
    });
  };
  REQUIRE(shows(shop->pool()));
  REQUIRE_OK(shop->app.SetPool(shop->pool(), "threadpool=eager"));
  CHECK(shows("eager"));
  shop.reset();
  CHECK(shows("Stale: "));
  REQUIRE(write(terminal, "q", 1) == 1);
  CHECK(shows("\x1b[?1049l"));
  CHECK(Finish(*top).code == 0);
  close(terminal);
}

TEST_CASE_METHOD(Tool, "changes need the token, from a file or the environment") {
  ApplicationOptions options = Quiet("shop");
  options.admin_token = "open-sesame-0123456789";
  options.config_file = Write("shop.properties", "dubbo.provider.threads=3\n");
  Shop shop(options);
  const Words with_token = {"TANDEM_ADMIN_TOKEN=" + options.admin_token};
  CHECK_THAT(Err(5, {"refresh", shop.admin}, {"TANDEM_ADMIN_TOKEN="}), Has("--token-file"));
  CHECK_THAT(Err(5, {"refresh", shop.admin}, {"TANDEM_ADMIN_TOKEN=guess"}),
             Has("UNAUTHENTICATED") && !Has("guess"));
  Write("token", options.admin_token + "\nX-More: 1\n");
  CHECK_THAT(Err(2, {"refresh", shop.admin, "--token-file", "token"}), !Has("sesame"));
  CHECK_THAT(Err(1, {"refresh", shop.admin, "--token-file", "absent"}), Has("absent"));

  Write("token", Cat(kBom, options.admin_token, "\r\n"));
  Write("shop.properties", "dubbo.provider.threads=5\n");
  CHECK(Out({"refresh", shop.admin, "--token-file", "token"}, {"TANDEM_ADMIN_TOKEN=guess"}) ==
        "Refreshed\n");
  CHECK(Run({"top", shop.admin, "--json", "-i", "1ms"}).Number({"pools", "0", "threads"}) == 5);

  Out({"pool", "set", shop.admin, shop.pool(), "threads=8"}, with_token);
  Write("shop.properties", "dubbo.provider.threads=6\ndubbo.provider.version=2\n");
  CHECK_THAT(Out({"refresh", shop.admin}, with_token),
             Has("threads=8 outranks the configured 6") && Has("needs a restart"));
  CHECK_THAT(Run({"refresh", shop.admin, "--json"}, with_token).Text({"notes", "0"}),
             Has("needs a restart"));
  Write("shop.properties", "dubbo.provider.threads=many\n");
  CHECK_THAT(Err(5, {"refresh", shop.admin}, with_token), Has("shop.properties:1"));
}

TEST_CASE_METHOD(Tool, "bench makes the calls that it is asked to, and sorts their errors") {
  std::atomic<int> calls = 0;
  Shop shop(Quiet(), "", [&](ServerCall& /*call*/, const Note& /*request*/, Note& /*reply*/) {
    return ++calls % 4 == 0 ? absl::AbortedError("every fourth") : absl::OkStatus();
  });
  const Result counted = Run({"bench", shop.tri, "Say", "-n", "200", "-c", "7", "--json"});
  CHECK(counted.code == 5);
  CHECK(calls == 200);
  CHECK(counted.Number({"latency", "0", "calls"}) == 150);
  CHECK(counted.Number({"latency", "0", "p50_ms"}) > 0);
  CHECK(counted.Number({"latency", "0", "p50_ms"}) <= counted.Number({"latency", "0", "max_ms"}));
  CHECK(counted.Text({"errors", "0", "code"}) == "ABORTED");
  CHECK(counted.Number({"errors", "0", "calls"}) == 50);

  CHECK_THAT(Out({"bench", shop.dubbo, "org.tandem.test.Echo/say", "{}", "-n", "3"}),
             Has("3 calls in") && Has("P99"));
  calls = 0;
  const Result timed = Run({"bench", shop.tri, "Say", "-d", "100ms", "--json"});
  CHECK(timed.Number({"calls"}) == calls);
  CHECK(timed.Number({"elapsed_ms"}) >= 100);
  const Result paced = Run({"bench", shop.tri, "Say", "-d", "200ms", "-r", "100", "--json"});
  CHECK(paced.Number({"calls"}) + paced.Number({"unsent"}) == 20);
  CHECK_THAT(Err(2, {"bench", shop.tri, "Say", "-d", "inf"}), Has("--duration"));
  CHECK_THAT(Err(2, {"bench", shop.tri, "Say", "-c", "0"}), Has("--concurrency"));
}

TEST_CASE_METHOD(Tool, "at a fixed rate, a stall counts against every call that it delays") {
  Shop shop;
  const auto bench =
      Start({"bench", shop.tri, "Hold", "-r", "1000", "-n", "21", "-c", "1", "--json"});
  REQUIRE(shop.provider->barrier.AwaitArrivals(1));
  absl::SleepFor(absl::Milliseconds(300));  // the stall
  CHECK(shop.provider->barrier.arrivals() == 1);
  shop.provider->barrier.Open();
  CHECK(Finish(*bench).Number({"latency", "0", "p50_ms"}) >= 280);
}

TEST_CASE_METHOD(Tool, "bench shows progress, and its summary at Ctrl-C") {
  Shop shop;
  const auto bench = Start({"bench", shop.tri, "Hold", "-c", "3", "-d", "50s"}, {}, "2>&1");
  REQUIRE(shop.provider->barrier.AwaitArrivals(3));
  CHECK_THAT(Must(bench->ReadLine()), Has("0 calls, 0 failed"));
  bench->Signal(SIGINT);
  const Result result = Finish(*bench);
  CHECK(result.code == 130);
  CHECK_THAT(result.out, Has("Interrupted, with 3 calls in flight"));
}

}  // namespace
}  // namespace tandem::test
