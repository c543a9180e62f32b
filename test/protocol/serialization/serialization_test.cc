#include <map>
#include <random>

#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/wrappers.pb.h"
#include "protocol/java/attachments.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/serialization/common.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "test/protocol/serialization/bytes.h"
#include "test/support/catch.h"

namespace tandem {
namespace {

using google::protobuf::StringValue;
using test::Bytes;
using test::Has;
using test::MessageOf;
using test::Must;
using Chain = std::vector<JavaException>;
using Entries = std::map<std::string, std::string>;

constexpr const char* kEnvelope =
    "43 3037'com.google.protobuf.GeneratedMessageLite$SerializedForm'";
constexpr const char* kThrowable = "43 01'E' 92 05'cause' 0D'detailMessage'";

std::unique_ptr<ObjectReader> Hessian(const std::string& body) {
  return MakeHessian2Serialization()->NewReader(body);
}
std::unique_ptr<ObjectReader> Protobuf(const std::string& body) {
  return MakeProtobufSerialization()->NewReader(body);
}

std::shared_ptr<Serialization> EachSerialization() {
  auto serialization = GENERATE(MakeHessian2Serialization(), MakeProtobufSerialization());
  UNSCOPED_INFO("serialization " << int{serialization->id()});
  return serialization;
}

StringValue Text(const std::string& text) {
  StringValue message;
  message.set_value(text);
  return message;
}

absl::StatusOr<Entries> ReadEntries(ObjectReader& reader) {
  Entries entries;
  TANDEM_RETURN_IF_ERROR(reader.ReadAttachments(
      [&](std::string_view key, std::string_view value) { entries.emplace(key, value); }));
  return entries;
}

// A body with an item of each kind, and the reading of it.
std::string WriteEveryItem(const Serialization& serialization) {
  std::string body;
  const auto writer = serialization.NewWriter(body);
  writer->WriteInt(-5);
  writer->WriteString("汉😀\xFF");
  REQUIRE_OK(writer->WriteMessage(Text("hi"), "a.B"));
  writer->WriteException({"java.lang.Error", "😀 failed"});
  Attachments attachments;
  attachments.Set("empty", "");
  attachments.Set("😀", "\xFF!");
  writer->WriteAttachments(attachments);
  return body;
}

absl::StatusOr<std::string> ReadEveryItem(ObjectReader& reader) {
  TANDEM_ASSIGN_OR_RETURN(const int32_t number, reader.ReadInt());
  TANDEM_ASSIGN_OR_RETURN(const std::string_view text, reader.ReadString());
  StringValue message;
  TANDEM_RETURN_IF_ERROR(reader.ReadMessage(message));
  TANDEM_ASSIGN_OR_RETURN(const Chain chain, reader.ReadException());
  TANDEM_ASSIGN_OR_RETURN(const Entries entries, ReadEntries(reader));
  std::string all = Cat(number, "|", text, "|", message.value(), "|", chain.at(0).class_name, "|",
                        chain.at(0).message);
  for (const auto& [key, value] : entries) all += Cat("|", key, "=", value);
  return all;
}

TEST_CASE("attachments are found in any letter case, an exact match first") {
  Attachments attachments;
  attachments.Set("Trace", "1");
  attachments.Set("trace", "2");
  attachments.Set("trace", "3");
  CHECK(attachments.size() == 2);
  CHECK(attachments.Get("trace") == "3");
  CHECK(attachments.Get("TRACE") == "1");
  attachments.Erase(attachments.begin()->first);
  CHECK(!attachments.Get("trace").has_value());
}

TEST_CASE("every item comes back, can be skipped, and fails if it is cut short") {
  const auto serialization = EachSerialization();
  const std::string body = WriteEveryItem(*serialization);
  CHECK(Must(ReadEveryItem(*serialization->NewReader(body))) ==
        "-5|汉😀\uFFFD|hi|java.lang.Error|😀 failed|empty=|😀=\uFFFD!");

  const auto skipper = serialization->NewReader(body);
  for (int item = 0; item < 5; ++item) CHECK_OK(skipper->Skip());
  CHECK(skipper->position() == body.size());
  CHECK(!skipper->Skip().ok());

  for (size_t size = 0; size < body.size(); ++size) {
    const std::string part = body.substr(0, size);
    CHECK(absl::IsInvalidArgument(ReadEveryItem(*serialization->NewReader(part)).status()));
  }
}

TEST_CASE("a damaged body is read or refused, within its bounds") {
  const auto serialization = EachSerialization();
  const std::string intact = WriteEveryItem(*serialization);
  std::mt19937 random(3);
  for (int round = 0; round < 3000; ++round) {
    std::string body = intact;
    body[random() % body.size()] = static_cast<char>(random());
    const auto reader = serialization->NewReader(body);
    const absl::Status status = ReadEveryItem(*reader).status();
    REQUIRE((status.ok() || absl::IsInvalidArgument(status)));
    REQUIRE(reader->position() <= body.size());
  }
}

TEST_CASE("messages of every size around the chunk boundaries come back") {
  const auto serialization = EachSerialization();
  for (const size_t boundary : {20, 1024, 65535, 2 * 65535}) {
    for (size_t size = boundary - 20; size < boundary + 20; ++size) {
      // Ends in a small field, which protobuf writes differently from a long string.
      google::protobuf::FieldDescriptorProto sent;
      sent.set_name(std::string(size, 'x'));
      sent.set_number(1);
      std::string body;
      const auto writer = serialization->NewWriter(body);
      REQUIRE_OK(writer->WriteMessage(sent, "a.B"));
      REQUIRE_OK(writer->WriteMessage(Text(sent.name()), "a.C"));
      writer->WriteInt(7);

      const auto reader = serialization->NewReader(body);
      google::protobuf::FieldDescriptorProto first;
      StringValue second = Text("stale");
      REQUIRE_OK(reader->ReadMessage(first));
      REQUIRE_OK(reader->ReadMessage(second));
      REQUIRE((first.SerializeAsString() == sent.SerializeAsString()));
      REQUIRE((second.value() == sent.name()));
      REQUIRE(Must(reader->ReadInt()) == 7);
    }
  }
}

TEST_CASE("a message without its required fields is neither written nor read") {
  const auto serialization = EachSerialization();
  google::protobuf::UninterpretedOption::NamePart incomplete;
  std::string body;
  const auto writer = serialization->NewWriter(body);
  CHECK_THAT(MessageOf(writer->WriteMessage(incomplete, "a.B")), Has("name_part"));
  CHECK(body.empty());

  REQUIRE_OK(writer->WriteMessage(Text("only the first field"), "a.B"));
  CHECK_THAT(MessageOf(serialization->NewReader(body)->ReadMessage(incomplete)),
             Has("is_extension"));
}

TEST_CASE("attachments are read up to their limit and no further") {
  const auto serialization = EachSerialization();
  const auto round_trip = [&](size_t count) {
    Attachments attachments;
    for (size_t i = 0; i < count; ++i) attachments.Set(Cat(i), "x");
    std::string body;
    serialization->NewWriter(body)->WriteAttachments(attachments);
    return ReadEntries(*serialization->NewReader(body));
  };
  CHECK(Must(round_trip(kMaxAttachmentsInBody)).size() == kMaxAttachmentsInBody);
  CHECK_THAT(MessageOf(round_trip(kMaxAttachmentsInBody + 1)), Has("limit of 256"));
}

TEST_CASE("hessian2 writes a message and an exception in the form that Java reads") {
  std::string body;
  const auto writer = MakeHessian2Serialization()->NewWriter(body);
  REQUIRE_OK(writer->WriteMessage(Text("hi"), "demo.HelloRequest"));
  writer->WriteException({"java.lang.RuntimeException", "text"});
  writer->WriteNull();
  CHECK(body ==
        Bytes(Cat(kEnvelope, "93 07'asBytes' 10'messageClassName' 0C'messageClass'",
                  "60 24 0A026869 11'demo.HelloRequest'",
                  "43 0F'java.lang.Class' 91 04'name' 61 11'demo.HelloRequest'",
                  "43 1A'java.lang.RuntimeException' 91 0D'detailMessage' 62 04'text' 4E")));
}

TEST_CASE("hessian2 needs only the bytes of an envelope, in any place and any chunks") {
  const std::string body =
      Bytes(Cat(kEnvelope, "92 01'x' 07'asBytes' 60 4E  41 0001 0A  41 0000  41 0002 0268  21 69"));
  StringValue message;
  CHECK_OK(Hessian(body)->ReadMessage(message));
  CHECK(message.value() == "hi");
}

TEST_CASE("hessian2 says what stood where a message was expected") {
  const auto error = [](const std::string& layout) {
    StringValue message;
    return MessageOf(Hessian(Bytes(layout))->ReadMessage(message));
  };
  CHECK_THAT(error("4E"), Has("message google.protobuf.StringValue but found null"));
  CHECK_THAT(error("48 5A"), Has("but found a map"));
  CHECK_THAT(error("43 04'a.B' 0A 90 60"), Has("an object of class " + Quote("a.B\n")));
  CHECK_THAT(error(Cat(kEnvelope, "90 60")), Has("without asBytes"));
  CHECK_THAT(error(Cat(kEnvelope, "91 07'asBytes' 60 21 0A")), Has("are not a valid"));
}

TEST_CASE("hessian2 turns attachments into text, with a companion for each that was none") {
  const std::string body = Bytes(
      "4D 01't'  01'i' 8F  01'l' F810  01'd' 5F00002FDA  01'b' 54"
      "01'n' 4E  01'm' 48 91 78 5A  01's' 01'x' 5A  4E 4E");
  const auto reader = Hessian(body);
  Entries entries = Must(ReadEntries(*reader));
  CHECK(std::erase_if(entries, java::IsCompanion) == 5);
  CHECK(entries == Entries{{"i", "-1"},
                           {"l", "16"},
                           {"d", "12.25"},
                           {"b", "true"},
                           {"m", R"({"1":[]})"},
                           {"s", "x"}});
  CHECK(Must(ReadEntries(*reader)).empty());
  CHECK(Must(reader->ReadString()).empty());
}

TEST_CASE("hessian2 follows an exception's causes and stops at a cycle") {
  const auto read = [](const std::string& layout) {
    const std::string body = Bytes(layout + "97");
    const auto reader = Hessian(body);
    Chain chain = Must(reader->ReadException());
    CHECK(Must(reader->ReadInt()) == 7);
    return chain;
  };
  CHECK(read(Cat(kThrowable, "60 5190 4E")) == Chain{{"E", ""}});
  CHECK(read(Cat(kThrowable, "60 60 5191 01'b' 01'a'")) == Chain{{"E", "a"}, {"E", "b"}});
  CHECK(read(Cat(kThrowable, "60 60 5190 01'b' 01'a'")) == Chain{{"E", "a"}, {"E", "b"}});
  // The cause was first written as the value of another field.
  CHECK(read(Cat("43 01'W' 92 06'target' 05'cause' 60", kThrowable, "61 5191 01'b' 5191")) ==
        Chain{{"W", ""}, {"E", "b"}});
  CHECK(read(kThrowable + test::Repeat("60", 100) + test::Repeat("4E", 101)).size() ==
        java::kMaxExceptionChain);
}

TEST_CASE("protobuf writes each item as a length and a message") {
  std::string body;
  const auto writer = MakeProtobufSerialization()->NewWriter(body);
  writer->WriteNull();
  writer->WriteString("2.0.2");
  writer->WriteString("");
  writer->WriteInt(4);
  writer->WriteInt(0);
  Attachments attachments;
  attachments.Set("k", "v");
  writer->WriteAttachments(attachments);
  writer->WriteException({"E", "m"});
  CHECK(body ==
        Bytes("07 0A05'2.0.2'  00  02 0804  00  08 0A06 0A01'k' 1201'v'  06 0A01'E' 1201'm'"));
}

TEST_CASE("protobuf passes over stack frames and the second copy of the attachments") {
  const std::string body = Bytes(
      "12 0A01'E' 1201'a' 1A02 2007 2206 0A01'F' 1201'b'"
      "0F 0A06 0A01'k' 1201'v' 1205 0A01'k' 1200");
  const auto reader = Protobuf(body);
  CHECK(Must(reader->ReadException()) == Chain{{"E", "a"}, {"F", "b"}});
  CHECK(Must(ReadEntries(*reader)) == Entries{{"k", "v"}});
}

}  // namespace
}  // namespace tandem
