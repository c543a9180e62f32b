// A file in an edition behaves as the same file would in proto2 or proto3. Built only where
// protobuf has editions.

#include "protocol/message/editions.h"

// The linter reads this file on any protobuf.
#if TANDEM_HAS_EDITIONS

#include <memory>
#include <string>
#include <vector>

#include "framework/cluster/arguments/protobuf_text.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "protocol/java/class_name.h"
#include "protocol/java/fields.h"
#include "protocol/message/message_layout.h"
#include "protocol/message/parse.h"
#include "protocol/serialization/protobuf_json.h"
#include "spi/base/text.h"
#include "test/framework/codegen/edition2023.tandem.h"
#include "test/framework/codegen/fixture.h"
#include "test/protocol/java/bodies.h"
#include "test/support/echo.h"
#include "test/support/subprocess.h"

#if GOOGLE_PROTOBUF_VERSION >= 6032000
#include "test/framework/codegen/edition2024.tandem.h"
#endif

namespace tandem::test {
namespace {

namespace pb = google::protobuf;
using editions::Freight;
using editions::Parcel;

constexpr const char* kFull = R"(
  id: 7 boxed: 0 plain: 3 view: "v" views: ["a", ""] unchecked: "u" packed: [1, 300]
  expanded: [2, 400] open: OPEN_A closed: CLOSED_B label { text: "l" } stickers { text: "s" }
  stickers {} by_name { key: "k" value { text: "m" } } legacy: OPEN_A hidden { text: "h" })";

template <class Message>
Message FromText(const std::string& text) {
  Message message;
  REQUIRE(pb::TextFormat::ParseFromString(text, &message));
  return message;
}

void CheckSame(const pb::Message& actual, const pb::Message& expected) {
  INFO(actual.ShortDebugString());
  CHECK(pb::util::MessageDifferencer::Equals(actual, expected));
}

std::string JsonOf(const pb::Message& message) {
  std::string json;
  REQUIRE_OK(pb::util::MessageToJsonString(message, &json));
  return json;
}

// What Java gets for it.
std::string JavaJsonOf(const pb::Message& message) {
  const auto signature = Must(java::ServiceMapping::Of(*message.GetDescriptor()));
  return Must(ReadAsJson(Must(WriteBody(*signature, message, Spelling::kHessian))));
}

template <class Base, class Message>
class Mirror : public Base {
 public:
  absl::Status Send(ServerCall& /*call*/, const Message& request, Message& reply) override {
    reply = request;
    return absl::OkStatus();
  }
};

class Post final : public Mirror<editions::PostProvider, Parcel> {
 public:
  absl::Status Ship(ServerCall& /*call*/, const Freight& request, Freight& reply) override {
    reply = request;
    return absl::OkStatus();
  }
};

TEST_CASE("every feature crosses each protocol and serialization") {
  const std::string url =
      GENERATE("dubbo://127.0.0.1:0?serialization=hessian2",
               "dubbo://127.0.0.1:0?serialization=protobuf", "tri://127.0.0.1:0");
  CAPTURE(url);
  Application app(Quiet());
  const auto post = Connect<editions::PostConsumer>(app, std::make_shared<Post>(), url);
  for (const char* text : {kFull, "id: 0", R"(id: 1 unchecked: "\xff" open: 9)"}) {
    const auto parcel = FromText<Parcel>(text);
    CheckSame(Must(post.Send(parcel)), parcel);
  }
  // Protobuf hands a long Cord to the stream by itself, which it may find in the middle of a chunk.
  for (const size_t size : {10, 65'530, 65'536, 200'000}) {
    Freight freight;
    freight.set_before(std::string(1000, 'b'));
    std::string bytes;
    while (bytes.size() < size) bytes += Cat(bytes.size(), " ");
    freight.set_cord(bytes.substr(0, size));
    freight.set_after("a");
    CHECK(pb::util::MessageDifferencer::Equals(Must(post.Ship(freight)), freight));
  }
  CHECK_THAT(post.Send(Parcel()).status().ToString(), Has("lacks required fields"));
}

TEST_CASE("a peer's bytes are measured and checked by the field's features") {
  const auto parse = [](std::string_view bytes) {
    Parcel parcel;
    return ParseMessage({&bytes, 1}, parcel).ok();
  };
  CHECK(parse("\x08\x01\x32\x01\xff"));        // unchecked
  CHECK_FALSE(parse("\x08\x01\x22\x01\xff"));  // view
  CHECK_FALSE(parse("\x10\x01"));              // no id

  Parcel parcel = FromText<Parcel>("id: 1");
  for (int i = 0; i < 1000; ++i) parcel.add_stickers();
  const std::string bytes = parcel.SerializeAsString();
  const std::string_view chunk = bytes;
  MessageLayouts layouts;
  CHECK(layouts.Of(parcel).ParsedSize({&chunk, 1}).value_or(0) >= 1000 * sizeof(Parcel::Label));
}

TEST_CASE("JSON is read as protobuf reads it") {
  const std::string json = GENERATE_COPY(
      JsonOf(FromText<Parcel>(kFull)), R"({"id":0,"boxed":0,"plain":0,"view":"","open":0})",
      R"({"id":1,"boxed":null,"label":{},"stickers":[{},{"text":"a"}]})", R"({"id":1,"open":9})",
      R"({"id":1,"closed":9})", R"({"id":1,"closed":"CLOSED_C"})", R"({"boxed":1})");
  CAPTURE(json);
  Parcel expected;
  Parcel actual;
  const bool valid =
      pb::util::JsonStringToMessage(json, &expected).ok() && expected.IsInitialized();
  REQUIRE(ParseProtobufJson(json, actual, /*strict=*/true).ok() == valid);
  if (valid) CheckSame(actual, expected);
}

TEST_CASE("explicit presence is Java's null, and a closed enum has no other constants") {
  Application app(Quiet());
  const auto post = Connect<editions::JavaPostConsumer>(
      app, std::make_shared<Mirror<editions::JavaPostProvider, Parcel>>(),
      GENERATE(kLoopbackUrl, "tri://127.0.0.1:0"));
  CHECK(java::FindFieldAccess(*Parcel::descriptor()).put != nullptr);
  for (const char* text : {kFull, "id: 0"}) {
    const auto parcel = FromText<Parcel>(text);
    CheckSame(Must(post.Send(parcel)), parcel);
  }
  CHECK_THAT(JavaJsonOf(FromText<Parcel>("id: 0")), Has(R"("plain":0)") && !Has(R"("boxed":0)"));
  CHECK_THAT(JavaJsonOf(FromText<Parcel>("id: 0 boxed: 0")), Has(R"("boxed":0)"));

  const auto signature = Must(java::ServiceMapping::Of(*Parcel::descriptor()));
  const auto& fields = signature->whole.message->by_name;
  CHECK(fields.at("id")->erased == "java.lang.Integer");
  CHECK(fields.at("boxed")->erased == "java.lang.Integer");
  CHECK(fields.at("plain")->erased == "int");
  CHECK(fields.at("open")->item.enumeration->open);
  CHECK_FALSE(fields.at("closed")->item.enumeration->open);
  CHECK_FALSE(fields.at("legacy")->item.enumeration->open);
  CHECK_THAT(java::ServiceMapping::Of(*Freight::descriptor()).status().ToString(), Has("Cord"));
}

TEST_CASE("only what proto2 could call a group has its type's name in Java's text") {
  CHECK(JavaProtobufText(FromText<Parcel>("id: 1 label {} stickers {}")) ==
        "id: 1\nLabel {\n}\nstickers {\n}\n");
}

#ifdef TOOL

// Calls Send() of `provider` with the tool, which learns the schema from the file or by reflection.
void CheckTool(const std::shared_ptr<Provider>& provider, const pb::Message& request,
               bool from_file) {
  Application app(Quiet());
  const std::string url =
      At(Must(app.Export(provider, "tri://127.0.0.1:0")), "timeout=60000&connect.timeout=60000");
  const pb::FileDescriptor& file = *request.GetDescriptor()->file();
  std::vector<std::string> command = {
      TOOL, "call", url, Cat(file.service(0)->full_name(), "/Send"), JsonOf(request), "--json"};
  if (from_file) {
    // The tool holds what protobuf does, which leaves out java_features.proto.
    command.insert(command.end(),
                   {"--proto", Cat(PROTO_FOLDER, "/", file.name()), "-I", PROTOBUF_FOLDER});
  }
  const auto tool = Must(Subprocess::Start(command));
  CHECK(Must(tool->ReadToEnd()) == JsonOf(request) + "\n");
  CHECK(Must(tool->Wait()) == 0);
}

TEST_CASE("the tool takes an edition from a file and from reflection") {
  const bool from_file = GENERATE(true, false);
  CAPTURE(from_file);
  CheckTool(std::make_shared<Post>(), FromText<Parcel>(kFull), from_file);
#if GOOGLE_PROTOBUF_VERSION >= 6032000
  CheckTool(std::make_shared<Mirror<editions::MailProvider, editions::Letter>>(),
            FromText<editions::Letter>(R"(text: "" rate: RATE_FIRST)"), from_file);
#endif
}

#endif

#if GOOGLE_PROTOBUF_VERSION >= 6032000

TEST_CASE("edition 2024 has views by default, and may import options only") {
  using editions::Letter;
  Application app(Quiet());
  const auto mirror = std::make_shared<Mirror<editions::MailProvider, Letter>>();
  const auto letter = FromText<Letter>(
      R"(text: "t" lines: ["a", "b"] parts { key: "k" value: "v" } rate: RATE_FIRST name: ""
         sent { seconds: 5 } enclosed { key: 1 value { box: 0 sent {} } })");
  Letter read;
  CHECK_OK(ParseProtobufJson(JsonOf(letter), read, /*strict=*/true));
  CheckSame(read, letter);
  CheckSame(Must(Connect<editions::MailConsumer>(app, mirror).Send(letter)), letter);
  CHECK(java::FindFieldAccess(*Letter::descriptor()).put != nullptr);
  CHECK_THAT(JavaJsonOf(letter), Has(R"("body":"t")") && Has(R"("name":"FIRST")"));
}

TEST_CASE("Java's classes are named as protoc names them in each edition") {
  CHECK(JavaClassName(*Parcel::descriptor()) == "com.post.Edition2023$Parcel");
  CHECK(JavaClassName(*editions::Letter::descriptor()) == "com.post.Letter");
  CHECK(JavaClassName(*editions::Stamp::Price::descriptor()) ==
        "com.post.Edition2024Proto$Stamp$Price");
}

#endif

}  // namespace
}  // namespace tandem::test

#endif
