// What a request costs once it is decoded: bounded by `memory`, in each encoding.

#include <malloc.h>

#include <array>
#include <atomic>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "google/protobuf/io/gzip_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "protocol/hessian/writer.h"
#include "protocol/message/message_layout.h"
#include "test/protocol/expansion/cargo.tandem.h"
#include "test/protocol/http/web.h"
#include "test/support/dubbo_peer.h"
#include "test/support/raw_http2.h"

namespace tandem::test {
namespace {

constexpr size_t kMiB = 1 << 20;
// So that one request may take 16 MiB, and all together 32.
const std::string kSmallPort = Cat("payload=", 2 * kMiB, "&memory=", 64 * kMiB);
constexpr size_t kMostForOne = 16 * kMiB;
// Each attack below would take a hundred or more. This leaves room for the test's own copies.
constexpr size_t kMostGrowth = 48 * kMiB;
const std::string kTooLarge = "once decoded; raise the provider's memory=";

std::string Repeated(std::string_view piece, size_t bytes) {
  std::string text;
  text.reserve(bytes);
  while (text.size() + piece.size() <= bytes) text += piece;
  return text;
}

size_t StatusKiB(std::string_view key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) continue;
  size_t size = 0;
  REQUIRE(status >> size);
  return size;
}

// How far the resident memory rises while `work` runs.
size_t PeakGrowth(const std::function<void()>& work) {
  malloc_trim(0);
  REQUIRE(std::ofstream("/proc/self/clear_refs") << "5" << std::flush);
  // Not VmRSS, which another thread may have lowered since the peak was reset.
  const size_t before = StatusKiB("VmHWM:");
  work();
  return 1024 * (std::max(StatusKiB("VmHWM:"), before) - before);
}

std::string Gzip(const std::string& plain) {
  std::string packed;
  {
    google::protobuf::io::StringOutputStream sink(&packed);
    google::protobuf::io::GzipOutputStream gzip(&sink);
    google::protobuf::io::CodedOutputStream(&gzip).WriteString(plain);
  }
  return packed;
}

std::optional<size_t> Estimate(const std::string& bytes) {
  MessageLayouts layouts;
  return layouts.Of(Cargo::default_instance()).ParsedSize(std::array{std::string_view(bytes)});
}

Cargo Crates(int count) {
  Cargo cargo;
  for (int i = 0; i < count; ++i) {
    Crate& crate = *cargo.add_crates();
    crate.set_id(i);
    crate.set_owner(Cat("owner of crate ", i));
    crate.add_tags("fragile");
    crate.set_length(1.5);
  }
  return cargo;
}

// Messages of about `bytes`, each the dearest of its kind.
std::vector<std::string> Attacks(size_t bytes) {
  using namespace std::string_view_literals;
  Cargo named;
  for (size_t i = 0; i < bytes / 11; ++i) (*named.mutable_by_name())[Cat(absl::Hex(i))];
  Cargo values;
  auto& list = *values.mutable_anything()->mutable_list_value();
  for (size_t i = 0; i < (bytes / 4) - 4; ++i) list.add_values()->mutable_struct_value();
  return {
      Repeated("\x0A\x00"sv, bytes),  // crates
      Repeated("\x12\x00"sv, bytes),  // labels
      Repeated("\x7A\x00"sv, bytes),  // unknown strings
      Repeated("\x78\x00"sv, bytes),  // unknown numbers
      Repeated("\x7B\x7C"sv, bytes),  // unknown groups
      Repeated("\x0A\x02\x78\x00"sv, bytes), named.SerializeAsString(), values.SerializeAsString()};
}

template <class Base>
class Counting : public Base {
 public:
  absl::Status Load(ServerCall& /*call*/, const Cargo& /*request*/, Receipt& /*reply*/) override {
    ++runs;
    return absl::OkStatus();
  }

  std::atomic<int> runs = 0;
};

class CountingDock final : public Counting<DockProvider> {
  absl::Status LoadAll(ServerCall& /*call*/, Reader<Cargo> requests, Receipt& /*reply*/) override {
    while (requests.Read()) ++runs;
    return absl::OkStatus();
  }
};

struct Port : Site {
  explicit Port(const std::string& query = kSmallPort) {
    Export(dock, query);
    Export(dock, query, "dubbo");
    Export(java_dock, query, "dubbo");
  }

  int runs() const { return dock->runs + java_dock->runs; }

  // Each returns what the reply says.
  std::string Grpc(const std::string& path, const std::string& content, bool gzip = false) const {
    RawHttp2 peer = RawHttp2::Dial(port);
    peer.Write(HeadersBytes(1, {{":method", "POST"},
                                {":scheme", "http"},
                                {":authority", "localhost"},
                                {":path", path},
                                {"content-type", "application/grpc"},
                                {"grpc-encoding", "gzip"}}) +
               DataBytes(1, MessagePrefix(content.size(), gzip) + content, /*last=*/true));
    Http2Frame end = peer.AwaitEnd(1);
    return Cat(end.fields["grpc-status"], " ", end.fields["grpc-message"]);
  }
  std::string Json(const std::string& method, const std::string& body) const {
    const HttpReply reply = HttpPeer(port).Ask(Post("/tandem.test.Dock/" + method, body));
    return Cat(reply.status, " ", reply.body);
  }
  // `arguments` are in Hessian.
  std::string Dubbo(const char* service, const char* method, const char* types,
                    const std::string& arguments, const char* generic = "true") const {
    std::string body;
    hessian::Writer out(body);
    for (const char* text : {"2.0.2", service, "0.0.0", method, types}) out.WriteString(text);
    body += arguments;
    out.BeginMap();
    out.WriteString("generic");
    out.WriteString(generic);
    out.End();
    return DubboPeer(port).Ask({.flags = Frame::kCall, .id = 1, .body = body}).body;
  }

  const std::shared_ptr<CountingDock> dock = std::make_shared<CountingDock>();
  const std::shared_ptr<Counting<JavaDockProvider>> java_dock =
      std::make_shared<Counting<JavaDockProvider>>();
};

void CheckRefusedCheaply(const std::function<std::string()>& call) {
  std::string answer;
  CHECK(PeakGrowth([&] { answer = call(); }) < kMostGrowth);
  CHECK_THAT(answer, Has(kTooLarge));
}

TEST_CASE("the estimate of a message is near the memory that it takes") {
  std::vector<std::string> messages = Attacks(kMiB / 2);
  messages.push_back(Crates(20'000).SerializeAsString());
  Cargo numbers;
  for (int i = 0; i < 200'000; ++i) numbers.add_numbers(i);
  messages.push_back(numbers.SerializeAsString());
  Cargo blob;
  blob.mutable_blob()->assign(kMiB, 'x');
  messages.push_back(blob.SerializeAsString());

  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  for (size_t i = 0; i < messages.size(); ++i) {
    CAPTURE(i);
    const size_t before = heap();
    google::protobuf::Arena arena;
    REQUIRE(Cargo::default_instance().New(&arena)->ParseFromString(messages[i]));
    const size_t taken = heap() - before;
    CHECK(Estimate(messages[i]).value() > taken * 9 / 10);
    CHECK(Estimate(messages[i]).value() < taken * 4);
  }
}

TEST_CASE_METHOD(Port, "a message that expands too far is refused before it is parsed") {
  for (const std::string& attack : Attacks((2 * kMiB) - 1024)) {
    CAPTURE(attack.substr(0, 8));
    const std::string packed = Gzip(attack);
    for (const char* path : {"/tandem.test.Dock/Load", "/tandem.test.Dock/LoadAll"}) {
      CheckRefusedCheaply([&] { return Grpc(path, packed, /*gzip=*/true); });
    }
  }
  CHECK(runs() == 0);
}

TEST_CASE_METHOD(Port, "a message just under the limit is served, and one just over it is not") {
  const std::string wire = GENERATE("tri", "hessian2", "protobuf");
  Application client(Quiet());
  const auto consumer = Must(
      client.Refer<DockConsumer>(wire == "tri" ? Address() : Local(port, "serialization=" + wire)));
  const size_t most = kMostForOne / Estimate(std::string("\x0A\x00", 2)).value();
  Cargo cargo;
  for (size_t i = 0; i < most - 10; ++i) cargo.add_crates();
  CHECK_OK(consumer.Load(cargo));

  for (int i = 0; i < 11; ++i) cargo.add_crates();
  const absl::Status refused = StatusOf(consumer.Load(cargo));
  CHECK(absl::IsResourceExhausted(refused));
  CHECK_THAT(MessageOf(refused), Has(kTooLarge));
  CHECK(runs() == 1);
}

TEST_CASE_METHOD(Port, "JSON that expands too far is refused") {
  const size_t size = (2 * kMiB) - 1024;
  const std::string crates = Cat(R"({"crates":[)", Repeated("{},", size), "{}]}");
  CheckRefusedCheaply([&] { return Json("Load", crates); });
  // This has few enough values to be converted.
  CheckRefusedCheaply(
      [&] { return Json("Load", Cat(R"({"crates":[)", Repeated("{},", 3 * 150'000), "{}]}")); });
  // An Any keeps what comes before its type.
  for (const char* start : {R"({"content":)", R"({'"':0,content :)", R"({"\u0063ontent":)"}) {
    CheckRefusedCheaply([&] {
      return Json("Inspect", Cat(start, R"({"numbers":[)", Repeated("0,", 400'000), "0]}}"));
    });
  }
  const std::string type = R"(,"@type":"type.googleapis.com/tandem.test.Sealed"})";
  CheckRefusedCheaply([&] {
    return Json("Inspect",
                Cat(R"({"content":)", Repeated(R"({"content":)", 11 * 60), R"({"a":")",
                    std::string(kMiB, 'x'), R"("})", Repeated(type, 60 * type.size()), "}"));
  });
  CheckRefusedCheaply([&] {
    std::string arguments;
    hessian::Writer out(arguments);
    out.WriteString("load");
    out.WriteNull();
    out.BeginList(1, "[object");
    out.WriteString(crates);
    return Dubbo("com.port.Dock", "$invoke",
                 "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;", arguments,
                 "protobuf-json");
  });
  CHECK(runs() == 0);
}

// A Cargo in Hessian, as a map with one field.
std::string JavaCargo(const std::string& field, const std::string& elements) {
  return Cat("H", std::string(1, static_cast<char>(field.size())), field, "W", elements, "ZZ");
}

TEST_CASE_METHOD(Port, "Java's objects that expand too far are refused") {
  const size_t size = (2 * kMiB) - 1024;
  const std::string long_text = "\x33\xFF" + std::string(1023, 'x');
  const std::string copies = Cat("\x79", long_text, Repeated("Q\x92", 40'000));
  for (const std::string& cargo :
       {JavaCargo("crates", Repeated("HZ", size)), JavaCargo("labels", Repeated({"\0", 1}, size)),
        JavaCargo("anything", Repeated("x", size)), JavaCargo("anything", copies)}) {
    CAPTURE(cargo.substr(0, 16));
    CheckRefusedCheaply(
        [&] { return Dubbo("com.port.JavaDock", "load", "Lcom/port/Cargo;", cargo); });
  }
  CHECK(runs() == 0);
}

TEST_CASE("a caller without its token costs no parse") {
  const Port guarded("token=sesame");
  const std::string attack = Gzip(Repeated({"\x7A\0", 2}, 8 * kMiB));
  CHECK(PeakGrowth([&] {
          CHECK_THAT(guarded.Grpc("/tandem.test.Dock/Load", attack, /*gzip=*/true), Has("7 "));
        }) < 4 * kMiB);

  // Had these been parsed, the error would be another.
  CHECK_THAT(guarded.Json("Load", "not JSON"), Has("403 "));
  CHECK_THAT(guarded.Dubbo("com.port.JavaDock", "load", "Lcom/port/Cargo;", "T"), Has("no token"));
  CHECK_THAT(guarded.Dubbo("com.port.Dock", "load", "Lcom/port/Cargo;", "T"), Has("no token"));
  CHECK(guarded.runs() == 0);
}

TEST_CASE_METHOD(Port, "health and reflection, which need no token, expand nothing") {
  const std::string attack = Gzip(Repeated({"\x7A\0", 2}, kMiB / 2));
  REQUIRE(attack.size() < 1024);
  for (const char* path : {"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch",
                           "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"}) {
    CHECK_THAT(Grpc(path, attack, /*gzip=*/true), Has("8 a compressed message"));
  }
}

TEST_CASE_METHOD(Port, "gzip that understates its size is not expanded") {
  std::string packed = Gzip(std::string(kMiB, '\0'));
  packed.replace(packed.size() - 4, 4, std::string("\x10\0\0\0", 4));
  CHECK_THAT(Grpc("/tandem.test.Dock/Load", packed, /*gzip=*/true), Has("not valid gzip"));
}

TEST_CASE("parsed requests are charged until they are answered, and others wait to be parsed") {
  class Warehouse final : public DockDeferredProvider {
   public:
    void Load(ServerCall& /*call*/, const Cargo& /*request*/,
              Responder<Receipt> responder) override {
      const std::lock_guard lock(mu);
      held.push_back(std::move(responder));
    }

    std::mutex mu;
    std::vector<Responder<Receipt>> held;
  };
  std::atomic<int> served = 0;
  const auto warehouse = std::make_shared<Warehouse>();
  const char* const scheme = GENERATE("tri", "dubbo");
  Site site;
  site.Export(warehouse, kSmallPort, scheme);
  Cargo cargo;  // 60 KB, and about 5 MiB once parsed
  for (int i = 0; i < 30'000; ++i) cargo.add_crates();

  Application client(Quiet());
  const auto dock =
      Must(client.Refer<DockConsumer>(Cat(scheme, "://127.0.0.1:", site.port, "?", kPatient)));
  constexpr int kCalls = 20;
  for (int i = 0; i < kCalls; ++i) {
    dock.Load(cargo,
              [&](const absl::StatusOr<Receipt>& receipt) { served += receipt.ok() ? 1 : 0; });
  }
  size_t most_held = 0;
  CHECK(Eventually([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const std::lock_guard lock(warehouse->mu);
    most_held = std::max(most_held, warehouse->held.size());
    for (auto& responder : std::exchange(warehouse->held, {})) responder.Send(Receipt());
    return served == kCalls;
  }));
  CHECK(most_held <= 7);
}

TEST_CASE("ordinary large messages pass with default settings") {
  const Port usual("");
  Application client(Quiet());
  std::vector<Cargo> cargoes = {Crates(160'000), {}, {}};
  for (int i = 0; i < 2'000'000; ++i) cargoes[1].add_weights(0.5F);
  for (int i = 0; i < 8'000'000; ++i) cargoes[2].add_numbers(1);
  for (const std::string& url : {usual.Address("compressor=gzip"), Local(usual.port)}) {
    const auto dock = Must(client.Refer<DockConsumer>(url));
    for (const Cargo& cargo : cargoes) {
      REQUIRE(cargo.ByteSizeLong() > 7 * kMiB);
      CHECK_OK(dock.Load(cargo));
    }
  }
  CHECK_OK(Must(client.Refer<JavaDockConsumer>(Local(usual.port))).Load(Crates(120'000)));
  CHECK(usual.Json("Load", Cat(R"({"labels":["@type"],"weights":[)",
                               Repeated("0.123456,", 7 * kMiB), "0]}")) == "200 {}");
}

}  // namespace
}  // namespace tandem::test
