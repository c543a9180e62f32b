// JSONB as Java writes it, and as nobody should.

#include <array>
#include <random>
#include <string>

#include "absl/strings/escaping.h"
#include "spi/base/text.h"
#include "tandem/java_value.h"
#include "test/protocol/java/schema.h"
#include "test/protocol/serialization/bytes.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

std::string Item(const std::string& value) {
  std::string item;
  for (int shift = 24; shift >= 0; shift -= 8) item += static_cast<char>(value.size() >> shift);
  return item + value;
}

std::string Json(const std::string& layout) {
  const absl::StatusOr<std::string> json = ReadAsJson(Item(Bytes(layout)), Spelling::kFastjson2);
  return json.ok() ? *json : "error: " + MessageOf(json);
}

std::string Fields(const Schema& schema, const std::string& layout) {
  return schema.Read({Raw(Item(Bytes(layout)))}, Spelling::kFastjson2);
}

TEST_CASE("a fastjson2 string is read in each encoding") {
  CHECK(Json("49") == R"("")");
  CHECK(Json("4B 'a' E9") == R"("aé")");
  for (const char* layout : {"79 02 'hi'", "79 44 0002 'hi'", "79 48 00000002 'hi'"}) {
    CHECK(Json(layout) == R"("hi")");
  }
  CHECK(Json("79 39 00" + Repeat("78", 256)).size() == 258);
  CHECK(Json("7B 02 5553") == R"("单")");
  for (const char* layout :
       {"7A 07 E58D95 F09F9880", "7C 06 5553 3DD8 00DE", "7D 06 5355 D83D DE00"}) {
    CHECK(Json(layout) == "\"单\U0001F600\"");
  }
  CHECK(Json("7D 02 D83D") == "\"\uFFFD\"");
  for (const char* broken : {"", "4C 'a'", "79 30 00", "79 48 7FFFFFFF", "79 F0", "7E 00"}) {
    CHECK_THAT(Json(broken), Has("error: fastjson2: "));
  }
}

TEST_CASE("fastjson2's numbers and times keep their value") {
  CHECK(Json("9A F0 37FF 43FFFF D8 BF80000000 BE7FFFFFFFFFFFFFFF") ==
        "[-16,-1,-1,-8,-2147483648,9223372036854775807]");
  CHECK(Json("98 B3 B4E5 B602 B73DCCCCCD") == "[1.0,5.0,2.0,0.1]");
  CHECK(Json("99 B8E5 B9FD01 B9023F C6 B90A01 BB02FF00") ==
        R"(["5","1E+3","19.90","1E-10","-256"])");
  CHECK(Json("96 AC0000003C AA 07E80701 0C0000 00 55 'Europe/Paris'") ==
        R"([60000,"2024-07-01T12:00+02:00[Europe/Paris]"])");
  CHECK_THAT(Json("AA 07E80701 0C0000 00 54 '/etc/passwd'"), Has("has no zone"));
  CHECK_THAT(Json("A9 07E7021D"), Has("out of range"));
}

TEST_CASE("a reference is a path, and wins over the null that may follow it") {
  const std::string shared = "A6 4C 'a.b' 95 01 A5";
  CHECK(Json(Cat("97", shared, "93 52 '$[0].a\\.b' 93 4C '#-1'")) == R"([{"a.b":[1]},[1],[1]])");
  CHECK(Json("A6 7F 4A 'a' 00 94 7F 4A 'b' 01 93 4C '$.a' 7F 01 AF A5") == R"({"a":[],"b":[]})");
  CHECK_THAT(Json("95 93 4D '$[7]'"), Has("leads nowhere"));
  CHECK_THAT(Json("95 93 4D '$[0]'"), Has("leads to a later one"));
  CHECK_THAT(Json("95 93 4B '..'"), Has("contains itself"));
}

TEST_CASE("an enum in a field is its ordinal, which the file must give") {
  const std::string layout = "A6 7F 4A 'e' 00 01 A5";
  const auto schema = [](const char* ordinal) {
    return Schema::Taking("M v = 1;", Cat("message M { E e = 1; int32 n = 2; }",
                                          "enum E { E_UNSPECIFIED = 0; E_B = 1", ordinal, "; }"));
  };
  CHECK(Fields(schema(" [@ordinal = 1]"), layout) == "v { e: E_B }");
  CHECK(Fields(schema(" [@ordinal = 0]"), layout) == "v { e: -1 }");
  CHECK_THAT(Fields(schema(""), layout), Has("Call.v.e: ") && Has("need (tandem.java_ordinal)"));
}

TEST_CASE("fastjson2's depth, lengths, symbols and copies have limits") {
  CHECK_THAT(Json(Repeat("95", 256) + "AF"), !Has("error"));
  CHECK_THAT(Json(Repeat("95", 100'000)), Has("nested more than 256 deep"));
  CHECK_THAT(Json("A4 48 7FFFFFFF"), Has("items are declared"));
  CHECK_THAT(Json(Repeat("A4 3B E8", 200) + Repeat("00", 1000)), Has("more items are declared"));
  CHECK_THAT(Json("92 4A 'a' 48 7FFFFFFF AF"), Has("out of range"));
  CHECK_THAT(Json("92 05 AF"), Has("is not defined"));
  CHECK_THAT(Json("BB 3A 08" + Repeat("01", 520)), Has("more than 4096 bits"));
  std::string doubling = "A4 38 3C 94";
  for (int i = 10; i < 69; ++i) {
    const std::string path = Cat("$[", i - 10, "]");
    doubling += Cat(" 96", Repeat(Cat(" 93 ", absl::Hex(0x49 + path.size()), " '", path, "'"), 2));
  }
  CHECK_THAT(Json(doubling), Has("references repeat more than"));
  const std::string constant = "92 4A 'E' 00 79 47 0000" + Repeat("78", 3 << 16);
  CHECK_THAT(Json(Cat("A4 3B E9", constant, "93 4D '$[0]'", Repeat("93 4C '#-1'", 999))),
             Has("references repeat more than"));
}

// Seeded, and of what both serializations keep under Object.
class RandomValues {
 public:
  JavaValue Next(int depth = 0) {
    const auto number = static_cast<int64_t>(random_()) >> Below(64);
    switch (Below(depth < 4 ? 12 : 9)) {
      case 0:
        return {};
      case 1:
        return MakeJava(number % 2 == 0);
      case 2:
        return MakeJava(static_cast<int32_t>(number));
      case 3:
        return MakeJava(number);
      case 4:
        return MakeJava(static_cast<double>(number) / 1000);
      case 5:
        return MakeJava(Repeat(Below(2) == 0 ? "ab" : "é单\U0001F600", Below(40)));
      case 6:
        return MakeJava(Cat(number | 1, Repeat("9", Below(30))), "java.math.BigInteger");
      case 7:
        return MakeJava(Cat(number, ".", Below(90) + 10), "java.math.BigDecimal");
      case 8:
        return MakeJava(Cat(1000 + Below(9000), "-02-28T23:59:01.500"), "java.time.LocalDateTime");
      default:
        return Container(depth);
    }
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  JavaValue Container(int depth) {
    JavaValue value;
    const int kind = Below(3);
    value.set_class_name(std::array{"java.util.LinkedList", "java.util.TreeMap", "a.Pojo"}[kind]);
    for (int i = 0, size = 2 + Below(depth == 0 ? 20 : 3); i < size; ++i) {
      JavaValue item = Next(depth + 1);
      if (Below(10) == 0) {
        item = {};
        item.set_enclosing(1);
        if (kind == 2) item.set_class_name(value.class_name());
      }
      if (kind == 0) {
        *value.mutable_list_value()->add_values() = item;
      } else if (kind == 1) {
        JavaValue::Entry& entry = *value.mutable_map_value()->add_entries();
        *entry.mutable_key() = MakeJava(Cat("k.[", i));
        *entry.mutable_value() = item;
      } else {
        JavaValue::Field& field = *value.mutable_object_value()->add_fields();
        field.set_name(Cat("f", i));
        *field.mutable_value() = item;
      }
    }
    return value;
  }

  std::mt19937_64 random_{20880};
};

TEST_CASE("a random value comes back equal from either serialization") {
  const Spelling spelling = GENERATE(Spelling::kHessian, Spelling::kFastjson2);
  RandomValues values;
  for (int round = 0; round < 1000; ++round) {
    const JavaValue value = values.Next();
    const JavaValue again = Must(ReadUntyped(Must(WriteBody(value, spelling)), spelling));
    if (again.SerializeAsString() != value.SerializeAsString()) {
      REQUIRE(again.DebugString() == value.DebugString());
    }
  }
}

}  // namespace
}  // namespace tandem::test
