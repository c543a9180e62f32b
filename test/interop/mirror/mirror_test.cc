// Java sends the same values to a Java echo and to ours, and the outcomes must be the same.

#include "test/interop/mirror/mirror.h"

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"
#include "tandem/generic.tandem.h"
#include "test/interop/java_peer.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

struct Way {
  std::string protocol;
  std::string serialization;
};

// Those that the release has.
std::vector<Way> Ways() {
  const char* const release = std::getenv("INTEROP_RELEASE");
  REQUIRE(release != nullptr);
  if (std::string_view(release) == "2.7") return {{"dubbo", "hessian2"}};
  return {{"dubbo", "hessian2"}, {"dubbo", "fastjson2"}, {"tri", "hessian2"}, {"tri", "fastjson2"}};
}

JavaPeer& Java() {
  static JavaPeer peer("mirror.MirrorProgram");
  return peer;
}

// Only a generic consumer needs to be told the interface.
std::string JavaUrl(const Way& way, const std::string& path = "") {
  return Cat(way.protocol, "://127.0.0.1:", Java().AskForNumber("export " + way.protocol), path,
             "?timeout=30000&serialization=", way.serialization);
}

// Java keeps its connections, so the providers stay too.
std::string Serve(const std::string& protocol, const std::optional<Way>& next = std::nullopt) {
  static Application app("cpp-mirror");
  const auto service =
      next ? std::make_shared<Mirror>(Must(app.Refer<mirror::MirrorConsumer>(JavaUrl(*next))))
           : std::make_shared<Mirror>();
  std::string port = Cat(Must(app.Export(service, protocol + "://127.0.0.1:0")).url().port());
  Must(app.Export(std::make_shared<Flow>(), Cat(protocol, "://127.0.0.1:", port)));
  return port;
}

// The answer is "same N carried M". Few values that Java carries would make the test an empty one.
void CheckSame(const std::string& command) {
  const std::string answer = Java().Ask(command);
  INFO(command << ": " << answer);
  const std::vector<std::string> words = absl::StrSplit(answer, ' ');
  int sent = 0;
  int carried = 0;
  CHECK((words.size() == 4 && words[0] == "same" && absl::SimpleAtoi(words[1], &sent) &&
         absl::SimpleAtoi(words[3], &carried) && sent > 20 && carried > sent * 3 / 4));
}

void Compare(const Way& way, const std::string& port, const std::vector<std::string>& suites) {
  const char* const seed = std::getenv("MIRROR_SEED");
  for (const std::string& suite : suites) {
    CheckSame(Cat("compare ", way.protocol, " ", way.serialization, " ", port, " ", suite, " ",
                  seed != nullptr ? seed : "20880", " ", seed != nullptr ? 5000 : 200));
  }
}

TEST_CASE("a Java consumer cannot tell our echo from Java's") {
  for (const Way& way : Ways()) {
    Compare(way, Serve(way.protocol), {"listed", "random", "exceptions", "calls", "generic"});
  }
}

TEST_CASE("nor can it tell that our consumer stands between it and Java's echo") {
  for (const Way& way : Ways()) {
    Compare(way, Serve(way.protocol, way), {"listed", "random", "exceptions"});
  }
}

TEST_CASE("a caller in JSON is answered as Java answers it", "[http]") {
  CheckSame("compare-http " + Serve("tri"));
}

TEST_CASE("our consumer reads the fields of Java's exception, and calls generically") {
  Application app("cpp-customer");
  for (const Way& way : Ways()) {
    CAPTURE(way.protocol, way.serialization);
    mirror::RefuseRequest request;
    request.set_code(4001);
    request.set_text("out of stock");
    const absl::Status error =
        Must(app.Refer<mirror::MirrorConsumer>(JavaUrl(way))).Refuse(request).status();
    CHECK(MessageOf(error) == "com.example.mirror.ShopException: out of stock");
    CHECK(CatchJava<mirror::ShopException>(error).value_or(mirror::ShopException()).code() == 4001);
    CHECK_FALSE(CatchJava<mirror::RefusedException>(error).has_value());

    const auto generic =
        Must(app.Refer<GenericConsumer>(JavaUrl(way, "/com.example.mirror.Mirror")));
    GenericRequest add;
    add.set_method("add");
    add.add_parameter_types("long");
    add.add_parameter_types("int");
    add.set_arguments("[9223372036854775800, 7]");
    CHECK(Must(generic.Invoke(add)).result() == "9223372036854775807");

    // What it prints can be sent again.
    GenericRequest form;
    form.set_method("form");
    form.add_parameter_types("com.example.mirror.Form");
    form.set_arguments(R"([{"born": 1700000000123}])");
    form.set_arguments(Cat("[", Must(generic.Invoke(form)).result(), "]"));
    CHECK_THAT(Must(generic.Invoke(form)).result(), Has(R"("born":1700000000123)"));
  }
}

TEST_CASE("our consumer reads and writes Java's StreamObservers", "[tri]") {
  Application app("cpp-customer");
  const Way way{"tri", GENERATE("hessian2", "fastjson2")};
  const auto flow = Must(app.Refer<mirror::FlowConsumer>(JavaUrl(way)));

  mirror::RepeatRequest request;
  request.mutable_value()->set_name("Ada");
  auto replies = flow.Repeat(request);
  int count = 0;
  while (const auto reply = replies.Read()) {
    ++count;
    CHECK(reply->value().name() == "Ada");
    CHECK(reply->value().page_size() == 20);
  }
  CHECK_OK(replies.Finish());
  CHECK(count == 3);

  auto chat = flow.Chat();
  for (const int64_t number : {int64_t{5}, INT64_MAX}) {
    mirror::ChatRequest said;
    *said.mutable_value() = MakeJava(number);
    REQUIRE(chat.Write(said));
    CHECK(chat.Read().value_or(mirror::ChatResponse()).value().long_value() == number);
  }
  CHECK_OK(chat.Finish());
}

}  // namespace
}  // namespace tandem::test
