#include "tandem/url.h"

#include <array>
#include <random>
#include <vector>

#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"
#include "spi/url/spelling.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

Url Parsed(std::string_view text) { return Must(Url::Parse(text)); }

std::string RandomText(std::mt19937& random, size_t max_pieces) {
  static constexpr auto kPieces = std::to_array<std::string_view>(
      {"#", "&", "=", "?", "%", "+", "@", " ", "/", ":", ",", "[", "]", "a", "25", "::1", "中文"});
  std::string text;
  for (size_t left = random() % (max_pieces + 1); left > 0; --left) {
    if (random() % 8 == 0) {
      text += static_cast<char>(random());
    } else {
      text += kPieces[random() % kPieces.size()];
    }
  }
  return text;
}

std::string PercentEncoded(std::string_view text) {
  std::string out;
  for (const char c : text) out += Cat("%", absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
  return out;
}

std::vector<std::string> Warnings(std::string_view key) {
  static constexpr auto kKnown = std::to_array<std::string_view>(
      {"threads", "threadpool", "corethreads", "iothreads", "queues", "alive", "timeout", "version",
       "connect.timeout", "share.threadpool", "port.retries", "group", "check", "height"});
  const std::vector<std::string> methods = {"SayHello", "SayHallo", "Get"};
  return FindMisspelledKeys(Parsed("dubbo://h").Set(key, "1"), kKnown, methods);
}

TEST_CASE("a URL is split into decoded parts") {
  const Url url = Parsed(" \tDUBBO://me:p%40ss@Host-1:20880/demo.Greeter?a=1&&flag&b=x=y&a=2\n");
  CHECK(url.scheme() == "dubbo");
  CHECK(url.username() == "me");
  CHECK(url.password() == "p@ss");
  CHECK(url.Address() == "Host-1:20880");
  CHECK(url.path() == "demo.Greeter");
  CHECK(url.parameters() == Url::Parameters{{"a", "2"}, {"b", "x=y"}, {"flag", ""}});
}

TEST_CASE("the host and the port may be left out") {
  CHECK(Parsed("inproc://name").host() == "name");
  CHECK(Parsed("inproc://").ToString() == "inproc://");
  CHECK(Parsed("inproc://?threads=2").Get("threads") == "2");
  CHECK_FALSE(Parsed("dubbo://h").has_port());
  CHECK(Parsed("dubbo://h:0").has_port());
  CHECK(Parsed("dubbo://h?a=1").SetPort(65535).Erase("a").ToString() == "dubbo://h:65535");
}

TEST_CASE("IPv6 is read with brackets, without them and with a zone") {
  const auto [address, host, port] = GENERATE(table<std::string, std::string, int>({
      {"[::1]:20880", "::1", 20880},
      {"[::]", "::", 0},
      {"[::ffff:10.0.0.1]:1", "::ffff:10.0.0.1", 1},
      {"[fe80::1%eth0]:1", "fe80::1%eth0", 1},
      {"[fe80::1%25eth0]:1", "fe80::1%eth0", 1},
      {"[fe80::1%25]:1", "fe80::1%25", 1},
      {"::1:20880", "::1", 20880},
      {"::1", "::1", 0},
      {"fe80::1:80", "fe80::1", 80},
      {"fe80::1:abcd", "fe80::1:abcd", 0},
      {"2001:db8:0:0:0:0:0:1", "2001:db8:0:0:0:0:0:1", 0},
      {"2001:db8:0:0:0:0:0:1:80", "2001:db8:0:0:0:0:0:1", 80},
      {"fe80::1%eth0:80", "fe80::1%eth0", 80},
      {"fe80::1%25eth0:80", "fe80::1%eth0", 80},
      {"fe80::1%251:80", "fe80::1%251", 80},
  }));
  INFO(address);
  const Url url = Parsed(Cat("dubbo://", address, "/a.B?k=v"));
  CHECK(url.host() == host);
  CHECK(url.port() == port);
  CHECK(url.Address() == Cat("[", host, "]:", port));
  CHECK(Parsed(url.ToString()) == url);
}

TEST_CASE("reserved characters in a value stand for themselves") {
  const std::string value =
      GENERATE("a#b", "a+b", "100%", "%zz%4", "me@x.org", "a b", "中文", "a?b=c");
  const Url url = Parsed(Cat("dubbo://h:1/p?k=", value, "&next=1"));
  CHECK(url.Address() == "h:1");
  CHECK(url.Get("k") == value);
  CHECK(Parsed(url.ToString()) == url);
}

TEST_CASE("a password may hold raw reserved characters") {
  const std::string password =
      GENERATE("p#w", "p@w", "p?w", "p/w", "p:w", "p,w", "a@b/c?d#e", "a=b?c");
  const std::string tail = GENERATE("", ":2181", ":2181/root?mail=me@x.org");
  const Url url = Parsed(Cat("zookeeper://me:", password, "@zk", tail));
  CHECK(url.password() == password);
  CHECK(url.host() == "zk");
}

TEST_CASE("an @ after the address does not begin another") {
  CHECK(Parsed("dubbo://h?mail=me@x.org").host() == "h");
  CHECK(Parsed("dubbo://me:pw@h?mail=me@x.org").host() == "h");
  CHECK(Parsed("dubbo://h/a@b").path() == "a@b");
  CHECK(Parsed("dubbo://me:pw@h:1/a@b").path() == "a@b");
}

TEST_CASE("a malformed URL is refused with the part that is wrong") {
  const auto [text, part] = GENERATE(table<std::string, std::string>({
      {"", "scheme"},
      {"h:1", "scheme"},
      {"://h", "scheme"},
      {"dubbo://h:65536", "\"h:65536\" has a bad port"},
      {"dubbo://h:-1", "bad port"},
      {"dubbo://h:", "bad port"},
      {"dubbo://h:x?mail=me@x.org", "bad port"},
      {"dubbo://[::1]80", "bad port"},
      {"dubbo://[::1", "bad host"},
      {"dubbo://[name]:1", "bad host"},
      {"dubbo://[::1%]:1", "bad host"},
      {"dubbo://a\nb", R"("a\nb" has a bad host)"},
      {"dubbo://a:1,b:2", "is a list"},
      {"dubbo://a:1,dubbo://b:2", "is a list"},
  }));
  INFO(text);
  CHECK_THAT(MessageOf(Url::Parse(text)), Has(part));
}

TEST_CASE("a URL may be as long as the limit and no longer") {
  std::string text = "dubbo://h?k=";
  text.resize(Url::kMaxLength, '@');
  CHECK_OK(Url::Parse(text));
  CHECK_THAT(MessageOf(Url::Parse(text + "@")), Has("65537 bytes; the limit is 65536"));
}

TEST_CASE("no error quotes a password") {
  const std::string text =
      GENERATE("me:hunter2@h", "me:hunter2@h://", "zk://me:hunter2@h:x", "zk://me:hunter2?a=b@h:1",
               "zk://me:a@hunter2!?a=b@h:1", "zk://h:1&password=hunter2",
               "zk://h:x?password=hunter2", "zk://me:hunter2@a:1,b:2");
  const absl::StatusOr<Url> url = Url::Parse(text);
  REQUIRE_FALSE(url.ok());
  CHECK_THAT(MessageOf(url), !Has("hunter2"));
}

TEST_CASE("the redacted form masks every secret and nothing else") {
  Url url = Parsed("zk://me:pw@h:1?ssl.keyPassword=a&token=b&secret-key=c&timeout=5");
  url.Set("export", "dubbo://me:pw@h").Set("refer", "a=1&password=pw");
  CHECK(url.ToRedactedString() ==
        "zk://"
        "me:***@h:1?export=***&refer=***&secret-key=***&ssl.keyPassword=***&timeout=5&token=***");
}

TEST_CASE("any bytes in any part survive printing and parsing") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string user = RandomText(random, 3);
    const std::string password = RandomText(random, 5);
    const std::string path = RandomText(random, 5);
    Url url = Parsed(Cat("x://", PercentEncoded(user), ":", PercentEncoded(password), "@",
                         round % 2 == 0 ? "h" : "[fe80::1%2525]:1", "/", PercentEncoded(path)));
    REQUIRE(std::tie(url.username(), url.password(), url.path()) == std::tie(user, password, path));
    for (int key = 0; key < round % 4; ++key) url.Set(RandomText(random, 3), RandomText(random, 8));
    INFO(url.ToString());
    REQUIRE(Parsed(url.ToString()) == url);
  }
}

TEST_CASE("whatever parses prints as an equal URL") {
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 10000; ++round) {
    const std::string text = Cat("x://", RandomText(random, 10));
    const absl::StatusOr<Url> url = Url::Parse(text);
    if (!url.ok()) continue;
    ++accepted;
    INFO(Quote(text));
    REQUIRE(Parsed(url->ToString()) == *url);
  }
  CHECK(accepted > 1000);
}

TEST_CASE("a method's parameter comes before the service's, in either spelling") {
  const Url url = Parsed("dubbo://h?timeout=1&sayHello.timeout=2&Get.timeout=3");
  CHECK(url.Get("timeout", "SayHello") == "2");
  CHECK(url.Get("timeout", "get") == "3");
  CHECK(url.Get("timeout", "Other") == "1");
  CHECK_FALSE(url.Get("threads", "Get").has_value());
}

TEST_CASE("parameters are read as typed values") {
  const Url url = Parsed("dubbo://h?threads=8&timeout=250&check=FALSE&compressor=GZip&name=n");
  ParameterReader reader(url);
  CHECK(reader.Int("threads", 1, 8, 8) == 8);
  CHECK(reader.Int("queues", 7, 0, 9) == 7);
  CHECK(reader.Millis("timeout", absl::Seconds(1)) == absl::Milliseconds(250));
  CHECK_FALSE(reader.Bool("check", true));
  CHECK(reader.Choice("compressor") == "gzip");
  CHECK(reader.Int("retries") == 2);
  CHECK(reader.Millis("heartbeat") == absl::Minutes(1));
  CHECK(reader.Text("name") == "n");
  CHECK_OK(reader.status());
}

TEST_CASE("the first bad value is reported with its key and what is allowed") {
  const std::string value = GENERATE("0", "10", "ten", "1.5", "99999999999999999999");
  const Url url = Parsed(Cat("dubbo://h?check=maybe&sayHello.threads=", value));
  ParameterReader reader(url, "SayHello");
  CHECK(reader.Int("threads", 4, 1, 9) == 4);
  CHECK(reader.Bool("check", true));
  CHECK(MessageOf(reader.status()) ==
        Cat("sayHello.threads=", value, " is not allowed; it must be a whole number from 1 to 9"));
}

TEST_CASE("a time must be a number of milliseconds that fits 31 bits") {
  const std::string value = GENERATE("", "0", "5s", "2147483648");
  const Url url = Parsed(Cat("dubbo://h?timeout=", value));
  ParameterReader reader(url);
  CHECK(reader.Millis("timeout", absl::Seconds(1)) == absl::Seconds(1));
  CHECK_THAT(MessageOf(reader.status()), Has("milliseconds from 1 to 2147483647"));
}

TEST_CASE("a slip in a key gets a warning that names the intended one") {
  const auto [key, intended] = GENERATE(table<std::string, std::string>({
      {"Threads", "threads"},
      {"thread", "threads"},
      {"thraeds", "threads"},
      {"thread-pool", "threadpool"},
      {"thredpol", "threadpool"},
      {"connect_timeout", "connect.timeout"},
      {"connectTimeout", "connect.timeout"},
      {"sayHello.timout", "sayHello.timeout"},
      {"SayHelo.timeout", "SayHello.timeout"},
      {"Get_share_threadpool", "Get.share.threadpool"},
  }));
  CHECK(Warnings(key) == std::vector{Cat("the URL parameter \"", key,
                                         "\" is not known; did you mean \"", intended, "\"?")});
}

TEST_CASE("right keys, Java's keys and unrelated keys pass in silence") {
  const std::string key =
      GENERATE("threads", "iothreads", "sayHello.timeout", "SayHallo.timeout", "Get.port.retries",
               "get.weight", "side", "pid", "methods", "release", "application", "timestamp",
               "dubbo", "anyhost", "dynamic", "deprecated", "generic", "revision", "retries",
               "weight", "token", "mypool.threads", "Set.timeout", "");
  CHECK(Warnings(key) == std::vector<std::string>{});
}

}  // namespace
}  // namespace tandem::test
