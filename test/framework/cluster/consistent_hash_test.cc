// The expected providers and texts are those of Dubbo 3.3.6, protobuf-java 3.25 and Java 17.

#include "framework/cluster/consistent_hash.h"

#include <cmath>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "framework/cluster/arguments/java_arguments.h"
#include "framework/cluster/arguments/java_text.h"
#include "framework/cluster/hash_ring.h"
#include "spi/base/text.h"
#include "tandem/generic.pb.h"
#include "test/protocol/java/schema.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

namespace pb = google::protobuf;

class FakeMember final : public Member {
 public:
  FakeMember(int number, int weight)
      : url_(Must(Url::Parse(Cat("dubbo://10.0.0.", number, ":20880")))), weight_(weight) {}

  const Url& url() const override { return url_; }
  int Weight(const pb::MethodDescriptor& /*method*/) const override { return weight_; }
  int Active(const pb::MethodDescriptor& /*method*/) const override { return 0; }
  absl::Duration Latency(const pb::MethodDescriptor& /*method*/) const override { return {}; }

 private:
  Url url_;
  int weight_;
};

// A call of the first method in the request's file.
class Call final : public ClientCall {
 public:
  explicit Call(std::unique_ptr<pb::Message> request) : message_(std::move(request)) {
    method_ = message_->GetDescriptor()->file()->service(0)->method(0);
    request_ = message_.get();
  }

  std::string Argument(size_t index = 0) const {
    return Must(JavaArguments::Of(*method().service())).Text(*this, index).value_or("none");
  }

 private:
  std::unique_ptr<pb::Message> message_;
};

std::string Interface(const std::string& fields, const std::string& definitions = "") {
  return Cat("service Shop { option @interface = 'x.Shop';",
             "rpc Take(Call) returns (google.protobuf.Empty); }",
             "message Call { option @form = ARGUMENTS; ", fields, "}", definitions);
}

// Providers 1 to 5.
struct Ring {
  // The provider for each of 24 requests, in which `field` is "user0" and so on.
  std::string Picks(const Schema& schema, const std::string& field, const std::string& query = "",
                    char down = '0') {
    std::deque<FakeMember> members;
    std::vector<const Member*> listed;
    for (const int n : {3, 1, 5, 2, 4}) {
      listed.push_back(&members.emplace_back(n, n == 5 ? fifth_weight : 100 * n));
    }
    const auto picker = Must(balance->NewPicker(Must(Url::Parse("consumer://here?" + query)),
                                                Call(schema.Request()).method(), listed));
    std::string picks;
    for (int i = 0; i < 24; ++i) {
      Call call(schema.Request(Cat(field, ": 'user", attach ? 0 : i, "' ", rest)));
      if (attach) call.attachments().Set("hash.key", Cat("user", i));
      const Member* picked =
          picker->Pick(call, [&](const Member& each) { return each.url().host().back() != down; });
      REQUIRE(picked != nullptr);
      picks += picked->url().host().back();
    }
    return picks;
  }

  std::shared_ptr<LoadBalance> balance = MakeConsistentHash();
  std::string rest;  // of each request
  int fifth_weight = 100;
  bool attach = false;  // the user goes in `hash.key` instead
};

constexpr char kOfFive[] = "514552244451534251553242";
constexpr char kOfFour[] = "214432244411134211433242";

TEST_CASE_METHOD(Ring, "a call goes to the provider that Java picks") {
  const Schema two(Interface("string user = 1; int64 id = 2;"));
  rest = "id: 8";
  CHECK(Picks(two, "user") == kOfFive);
  rest = "id: 7";
  CHECK(Picks(two, "user") == kOfFive);
  CHECK(Picks(two, "user", "hash.arguments=-1,0,2") == kOfFive);
  CHECK(Picks(two, "user", "hash.nodes=10") == "514324241413124224144142");
  CHECK(Picks(two, "user", "take.hash.arguments=1,0") == "433112552444212535442413");
  CHECK(Picks(two, "user", "hash.arguments=1") == std::string(24, '5'));
  CHECK(Picks(two, "user", "", /*down=*/'5') == kOfFour);
  fifth_weight = 0;
  CHECK(Picks(two, "user") == kOfFive);

  rest = "";
  const Schema plain(
      "service Shop { rpc Take(Call) returns (Call); } message Call {string s = 1;}");
  CHECK(Picks(plain, "s") == "334514211325211223133451");
}

TEST_CASE_METHOD(Ring, "hash.field and hash.key stand for Java's key, and heed a weight of 0") {
  const Schema two(Interface("int64 id = 1; string user = 2;"));
  attach = GENERATE(false, true);
  CHECK(Picks(two, "user", "hash.field=user&hash.arguments=0") == kOfFive);
  fifth_weight = 0;
  CHECK(Picks(two, "user", "hash.field=user") == kOfFour);
}

TEST_CASE_METHOD(Ring, "calls that stream their requests are spread, as they have no key") {
  const Schema upload(
      "service Shop { rpc Take(stream Call) returns (Call); } message Call { string s = 1; }");
  CHECK(Picks(upload, "s") != Picks(upload, "s"));  // equal once in 10^16
}

TEST_CASE("numbers are spelt as Java spells them") {
  std::string text;
  for (const double value : {0.0, -0.0, 100.0, 0.001, 0.00099, 9999999.0, 1e7, 123456789.125, 1e21,
                             4.9e-324, 0.1 + 0.2, -HUGE_VAL, std::nan("")}) {
    text += JavaText::Double(value).text + " ";
  }
  for (const float value : {0.1F, 0.001F, 1e10F}) text += JavaText::Float(value).text + " ";
  CHECK(text ==
        "0.0 -0.0 100.0 0.001 9.9E-4 9999999.0 1.0E7 1.23456789125E8 1.0E21 4.9E-324 "
        "0.30000000000000004 -Infinity NaN 0.1 0.001 1.0E10 ");
  text.clear();
  for (const char* value :
       {"19.90", "1e3", "0.00000001", "-.50", "+007", "-0.0", "12.5E-7", "0e2", "0.000001"}) {
    text += JavaText::Decimal(value).text + " ";
  }
  CHECK(text == "19.90 1E+3 1E-8 -0.50 7 0.0 0.00000125 0E+2 0.000001 ");
}

TEST_CASE("an argument of a Java interface is spelt as Java spells it") {
  struct Row {
    std::string field, request, text;
  };
  for (const Row& row : std::vector<Row>{
           {"bool a = 1", "", "false"},
           {"optional string a = 1", "", "null"},
           {"google.protobuf.Int64Value a = 1", "a { value: -5 }", "-5"},
           {"double a = 1 [@type = 'float']", "a: 0.1", "0.1"},
           {"State a = 1", "a: STATE_PAID", "PAID"},
           {"State a = 1", "", "null"},
           {"string a = 1 [@type = 'BigDecimal']", "a: '1e3'", "1E+3"},
           {"string a = 1 [@type = 'BigDecimal']", "", "null"},
           {"string a = 1 [@type = 'LocalTime']", "a: '12:00:00'", "12:00"},
           {"google.protobuf.Timestamp a = 1", "a { seconds: 1 nanos: 500000000 }",
            "1970-01-01T00:00:01.500Z"},
           {"repeated string a = 1", "a: ['b', 'a']", "[b, a]"},
           {"repeated int64 a = 1 [@type = 'Set<Long>']", "a: [17, 2, -1, 5000000003]",
            "[-1, 17, 2, 5000000003]"},
           {"repeated int32 a = 1 [@type = 'Set<Integer>']",
            "a: [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60]",
            "[0, 35, 5, 40, 10, 45, 15, 50, 20, 55, 25, 60, 30]"},
           {"repeated int32 a = 1 [@type = 'TreeSet<Integer>']", "a: [17, 2, -1]", "[-1, 2, 17]"},
           {"map<string, int32> a = 1", "a: [{key: 'sugar'}, {key: '茶🍵'}, {key: 'tea' value: 1}]",
            "{tea=1, 茶🍵=0, sugar=0}"},
           {"google.protobuf.Value a = 1",
            "a { list_value { values: [{number_value: 2}, {number_value: 0.5}, {}] } }",
            "[2, 0.5, null]"},
           // Java's text for these two cannot be known, so they only have to stay as they are.
           {"Item a = 1", "a { unit_count: 2 }", "Item(unitCount=2, note=null)"},
           {"bytes a = 1", "a: 'hi'", "6869"},
       }) {
    INFO(row.field);
    const Schema schema(
        Interface(row.field + ";",
                  "enum State { STATE_UNSPECIFIED = 0; STATE_PAID = 1; }"
                  "message Item { int32 unit_count = 1; optional string note = 2; }"));
    const Call call(schema.Request(row.request));
    CHECK(call.Argument() == row.text);
    CHECK(call.Argument(1) == "none");
  }
}

TEST_CASE("a protobuf request is spelt as protobuf-java prints it") {
  const Schema schema(R"(
      service Shop { rpc Take(Call) returns (Call); }
      enum Tier { PLAIN = 0; GOLD = 1; }
      message Call {
        fixed32 u = 6; string s = 1; Tier tier = 2; repeated double d = 3; map<uint32, Call> m = 4;
        optional bool b = 5;
      })");
  const Call call(schema.Request(R"(s: "茶'\a" tier: 9 d: [1, 1e-5] b: false u: 4294967295
      m: [{key: 1}, {key: 4294967295 value {tier: GOLD}}, {key: 0}])"));
  CHECK(call.Argument() == R"(s: "\350\214\266\'\a"
tier: UNKNOWN_ENUM_VALUE_Tier_9
d: 1.0
d: 1.0E-5
m {
  key: 4294967295
  value {
    tier: GOLD
  }
}
m {
  key: 0
  value {
  }
}
m {
  key: 1
  value {
  }
}
b: false
u: 4294967295
)");
  CHECK(call.Argument(1) == "none");
}

TEST_CASE("a generic call's arguments are spelt as those of a typed call") {
  auto request = std::make_unique<GenericRequest>();
  request->add_parameter_types("double");
  request->set_arguments(
      R"([2, 2, "a", 9007199254740993, [true, null], {"sugar": 1.5, "tea": {}}])");
  const Call call(std::move(request));
  std::string text;
  for (size_t i = 0; i < 7; ++i) text += call.Argument(i) + " ";
  CHECK(text == "2.0 2 a 9007199254740993 [true, null] {tea={}, sugar=1.5} none ");
}

std::vector<std::string> Addresses(int first, int last, int step = 1) {
  std::set<std::string> sorted;
  for (int i = first; i <= last; i += step) sorted.insert(Cat("10.0.0.1:", i));
  return {sorted.begin(), sorted.end()};
}

std::vector<size_t> Owners(const HashRing& ring) {
  std::vector<size_t> owners;
  for (uint64_t position = UINT32_MAX % 100'003; position <= UINT32_MAX; position += 100'003) {
    owners.push_back(ring.Find(position, [](size_t /*index*/) { return true; }).value_or(SIZE_MAX));
  }
  return owners;
}

TEST_CASE("a ring that is derived from another equals one that is built anew") {
  HashRingCache cache;
  std::vector<std::string> twice = Addresses(1, 50);
  twice.insert(twice.begin(), twice.front());
  for (const auto& addresses : {Addresses(1, 50), Addresses(5, 120), Addresses(1, 120, 3), twice}) {
    CHECK((Owners(*cache.Get(addresses, 160)) == Owners(*HashRingCache().Get(addresses, 160))));
  }
}

TEST_CASE("those who want the same ring share it, and a search asks of each address once") {
  HashRingCache cache;
  std::vector<std::shared_ptr<const HashRing>> rings(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(rings.size());
    for (auto& ring : rings)
      threads.emplace_back([&] { ring = cache.Get(Addresses(1, 200), 160); });
  }
  CHECK(std::set(rings.begin(), rings.end()).size() == 1);
  CHECK(cache.Get(Addresses(1, 200), 80) != rings[0]);
  int asked = 0;
  CHECK_FALSE(rings[0]->Find(0, [&](size_t /*index*/) { return ++asked < 0; }));
  CHECK(asked == 200);
}

}  // namespace
}  // namespace tandem::test
