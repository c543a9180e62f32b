#include <array>
#include <bit>
#include <limits>
#include <random>
#include <vector>

#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"
#include "spi/base/text.h"
#include "test/protocol/serialization/bytes.h"
#include "test/support/catch.h"

namespace tandem::hessian {
namespace {

using test::Bytes;
using test::Has;
using test::MessageOf;
using test::Repeat;

template <class Value>
using Layouts = std::vector<std::pair<Value, std::string>>;

template <class Value, class Write, class Read>
void CheckBothWays(const Layouts<Value>& layouts, Write write, Read read) {
  for (const auto& [value, layout] : layouts) {
    INFO(layout);
    std::string body;
    Writer writer(body);
    (writer.*write)(value);
    CHECK(body == Bytes(layout));
    Reader reader(body);
    CHECK((reader.*read)() == value);
    CHECK_OK(reader.status());
    CHECK(reader.position() == body.size());
  }
}

// Reads one value of any kind and gives it a text form.
std::string Describe(Reader& reader) {
  std::string text;
  const auto items = [&](Reader::Container container, int values_in_each) {
    text = Cat(container.type(), "(");
    while (reader.Next(container)) {
      text += container.field();
      for (int i = 0; i < values_in_each; ++i) text += Describe(reader) + ",";
    }
    return text + ")";
  };
  switch (reader.Peek()) {
    case Kind::kBool:
      return reader.ReadBool() ? "true" : "false";
    case Kind::kInt:
      return Cat(reader.ReadInt());
    case Kind::kLong:
      return Cat(reader.ReadLong(), "L");
    case Kind::kDouble:
      return Cat(std::bit_cast<uint64_t>(reader.ReadDouble()), "D");
    case Kind::kDate:
      return Cat(reader.ReadDate(), "ms");
    case Kind::kString:
      return std::string(reader.ReadString());
    case Kind::kBinary:
      for (const std::string_view chunk : reader.ReadBinary()) text += chunk;
      return text;
    case Kind::kList:
      return items(reader.OpenList(), 1);
    case Kind::kMap:
      return items(reader.OpenMap(), 2);
    case Kind::kObject:
      return items(reader.OpenObject(), 1);
    case Kind::kReference: {
      const size_t number = reader.ReadReferenceNumber();
      return Cat("@", reader.ok() ? reader.PositionOf(number) : 0);
    }
    default:
      reader.Skip();
      return "null";
  }
}

std::string Describe(const std::string& body) {
  Reader reader(body);
  std::string text = Describe(reader);
  REQUIRE_OK(reader.status());
  REQUIRE(reader.position() == body.size());
  return text;
}

absl::Status SkipOne(std::string_view body) {
  Reader reader(body);
  reader.Skip();
  return reader.status();
}

// Writes a random value and returns what Describe() must make of it.
std::string WriteRandom(Writer& writer, std::mt19937_64& random, int depth) {
  static constexpr std::array<std::string_view, 5> kCharacters = {"a", "é", "汉", "😀", {"\0", 1}};
  static constexpr std::array<std::string_view, 3> kTypes = {"", "[int", "java.util.HashSet"};
  static constexpr std::array<std::string_view, 2> kFields = {"x", "y"};
  const auto bits = static_cast<int64_t>(random());
  const int64_t number = bits >> (random() % 64);
  const auto size = static_cast<int32_t>(random() % 10);
  const std::string_view type = kTypes[random() % kTypes.size()];
  std::string text;
  const auto add_item = [&] { text += WriteRandom(writer, random, depth - 1) + ","; };
  switch (random() % (depth > 0 ? 11 : 8)) {
    case 0:
      writer.WriteNull();
      return "null";
    case 1:
      writer.WriteBool(number < 0);
      return number < 0 ? "true" : "false";
    case 2:
      writer.WriteInt(static_cast<int32_t>(number));
      return Cat(static_cast<int32_t>(number));
    case 3:
      writer.WriteLong(number);
      return Cat(number, "L");
    case 4:
      writer.WriteDouble(static_cast<double>(number) / 8);
      return Cat(std::bit_cast<uint64_t>(static_cast<double>(number) / 8), "D");
    case 5:
      writer.WriteDate(number);
      return Cat(number, "ms");
    case 6:
      for (int i = 0; i < size * 5; ++i) text += kCharacters[random() % kCharacters.size()];
      writer.WriteString(text);
      return text;
    case 7:
      for (int i = 0; i < size * 3; ++i) text += static_cast<char>(random());
      writer.WriteBinary(text);
      return text;
    case 8:
      writer.BeginList(size, type);
      for (int i = 0; i < size; ++i) add_item();
      return Cat(type, "(", text, ")");
    case 9:
      writer.BeginMap(type);
      for (int i = 0; i < size / 2 * 2; ++i) add_item();
      writer.End();
      return Cat(type, "(", text, ")");
    default:
      writer.BeginObject(writer.DefineClass(Cat("C", size), kFields));
      for (const std::string_view field : kFields) {
        text += field;
        add_item();
      }
      return Cat("C", size, "(", text, ")");
  }
}

TEST_CASE("numbers change form exactly at Hessian's boundaries") {
  CheckBothWays<int32_t>({{0, "90"},
                          {-16, "80"},
                          {47, "BF"},
                          {48, "C830"},
                          {-17, "C7EF"},
                          {-2048, "C000"},
                          {2047, "CFFF"},
                          {2048, "D40800"},
                          {-262144, "D00000"},
                          {262143, "D7FFFF"},
                          {262144, "49 00040000"},
                          {INT32_MIN, "49 80000000"}},
                         &Writer::WriteInt, &Reader::ReadInt);
  CheckBothWays<int64_t>({{0, "E0"},
                          {-8, "D8"},
                          {15, "EF"},
                          {16, "F810"},
                          {-2048, "F000"},
                          {2047, "FFFF"},
                          {-262144, "380000"},
                          {262143, "3FFFFF"},
                          {-262145, "59 FFFBFFFF"},
                          {INT32_MAX, "59 7FFFFFFF"},
                          {int64_t{1} << 31, "4C 0000000080000000"},
                          {INT64_MIN, "4C 8000000000000000"}},
                         &Writer::WriteLong, &Reader::ReadLong);
  CheckBothWays<double>({{0.0, "5B"},
                         {1.0, "5C"},
                         {-128.0, "5D80"},
                         {128.0, "5E0080"},
                         {-32768.0, "5E8000"},
                         {12.25, "5F 00002FDA"},
                         {0.0625, "44 3FB0000000000000"},
                         {-0.0, "44 8000000000000000"},
                         {std::numeric_limits<double>::infinity(), "44 7FF0000000000000"}},
                        &Writer::WriteDouble, &Reader::ReadDouble);
  CheckBothWays<int64_t>(
      {{60'000, "4B 00000001"}, {-60'000, "4B FFFFFFFF"}, {1, "4A 0000000000000001"}},
      &Writer::WriteDate, &Reader::ReadDate);
}

TEST_CASE("strings are measured in UTF-16 units, with surrogates written apart") {
  const auto run = [](size_t size) { return std::string(size, 'x'); };
  CheckBothWays<std::string>({{"", "00"},
                              {std::string(1, '\0'), "01 00"},
                              {"é汉", "02 C3A9 E6B189"},
                              {"😀", "02 EDA0BD EDB880"},
                              {run(31), "1F'" + run(31)},
                              {run(32), "3020'" + run(32)},
                              {run(1023), "33FF'" + run(1023)},
                              {run(1024), "530400'" + run(1024)},
                              {run(32768), "538000'" + run(32768)},
                              {run(32769), "528000'" + run(32768) + "'01'x"},
                              {run(32767) + "😀", "527FFF'" + run(32767) + "'02 EDA0BD EDB880"}},
                             &Writer::WriteString, &Reader::ReadString);
}

TEST_CASE("text survives at every offset around a chunk boundary") {
  for (size_t before = 32760; before < 32772; ++before) {
    const std::string text = std::string(before, 'x') + "😀汉😀é";
    std::string body;
    Writer(body).WriteString(text);
    CHECK((Describe(body) == text));
  }
  CHECK(Describe(Bytes("52 0001 EDA0BD  52 0000  02 EDB880 'x'")) == "😀x");
}

TEST_CASE("broken text becomes U+FFFD and damages nothing after it") {
  CHECK(Describe(Bytes("03 'a' EDA0BD 'b'")) == "a\uFFFDb");
  CHECK(Describe(Bytes("02 EDB880 EDA0BD")) == "\uFFFD\uFFFD");
  CHECK(Describe(Bytes("03 EDA0BD EDA0BD EDB880")) == "\uFFFD😀");
  CHECK(Describe(Bytes("7A 02 E6 'b' 91")) == "(\uFFFDb,1,)");
  CHECK(Describe(Bytes("02 C080 'b'")) == "\uFFFDb");
  CHECK(Describe(Bytes("03 F09F9880 'b'")) == "😀b");
  CHECK(Describe(Bytes("01 F09F9880")) == "😀");

  std::string body;
  Writer(body).WriteString(Bytes("'a' FF 'b' EDA0BD 'c' F4908080 'd' E6"));
  CHECK(Describe(body) == "a\uFFFDb\uFFFDc\uFFFDd\uFFFD");
}

TEST_CASE("long text is measured and converted as its pieces are, wherever a broken one stands") {
  const std::array<std::string, 7> plain = {"a", "é", "汉", "\u0800", "\uD7FF", "\uFFFF", "\x7F"};
  const std::array<std::string, 10> odd = {"😀",
                                           Bytes("EDA0BD EDB880"),
                                           Bytes("EDA0BD 'b'"),
                                           Bytes("'a' 80"),
                                           Bytes("C1BF"),
                                           Bytes("E09FBF"),
                                           Bytes("E6B1 'b'"),
                                           Bytes("C3 'b'"),
                                           Bytes("FF"),
                                           "x"};
  std::mt19937 random(14);  // NOLINT(cert-msc51-cpp): a failure must repeat.
  for (size_t round = 0; round < 2000; ++round) {
    std::string text;
    std::string utf8;
    std::string java;
    size_t units = 0;
    size_t java_units = 0;
    const std::string& broken = odd[round % odd.size()];
    for (size_t i = 0; i < 260; ++i) {
      const std::string& piece = i == round / odd.size() ? broken : plain[random() % plain.size()];
      text += piece;
      utf8 += ToUtf8(piece);
      AppendJavaText(piece, Surrogates::kReplace, java);
      units += MeasureUtf8(piece, SIZE_MAX).units;
      java_units += MeasureJavaText(piece, SIZE_MAX).units;
    }
    INFO("round " << round);
    std::string converted;
    AppendJavaText(text, Surrogates::kReplace, converted);
    REQUIRE(converted == java);
    REQUIRE(ToUtf8(text) == utf8);
    REQUIRE(IsValidUtf8(text) == IsValidUtf8(broken));
    REQUIRE(MeasureUtf8(text, SIZE_MAX).units == units);
    REQUIRE(MeasureJavaText(text + utf8, java_units).bytes == text.size());
  }
}

TEST_CASE("binaries change form at their boundaries") {
  const Layouts<size_t> headers = {{0, "20"},        {15, "2F"},       {16, "3410"},
                                   {1023, "37FF"},   {1024, "420400"}, {65535, "42FFFF"},
                                   {65536, "41FFFF"}};
  for (const auto& [size, header] : headers) {
    const std::string bytes(size, '\xFE');
    std::string body;
    Writer(body).WriteBinary(bytes);
    CHECK(body.starts_with(Bytes(header)));
    CHECK((Describe(body) == bytes));
  }
}

TEST_CASE("strings and binaries of one chunk are views of the body") {
  const std::string body = Bytes("02 'hi'  02 E6B189 'x'  22 0102");
  Reader reader(body);
  CHECK(test::IsViewOf(reader.ReadString(), body));
  CHECK(test::IsViewOf(reader.ReadString(), body));
  CHECK(test::IsViewOf(reader.ReadBinary().at(0), body));
}

TEST_CASE("every form of list, map and object is read") {
  CHECK(Describe(Bytes("57 91 92 5A")) == "(1,2,)");
  CHECK(Describe(Bytes("58 92 91 92")) == "(1,2,)");
  CHECK(Describe(Bytes("55 01't' 71 90 91 56 90 91 92 5A")) == "t(t(1,),t(2,),)");
  CHECK(Describe(Bytes("4D 01'm' 91 48 5A 5A")) == "m(1,(),)");
  CHECK(Describe(Bytes("43 01'A' 90 43 01'B' 91 01'f' 4F 91 60")) == "B(fA(),)");
}

TEST_CASE("a reference is followed by reading again, which adds nothing to the tables") {
  std::string body;
  Writer writer(body);
  const int32_t list = writer.BeginList(1, "first");
  writer.BeginObject(writer.DefineClass("A", {}));
  writer.WriteReference(list);
  const size_t second_start = body.size();
  const int32_t second = writer.BeginList(3, "second");
  writer.BeginObject(writer.DefineClass("B", {}));
  writer.BeginList(0, "second");
  writer.WriteReference(second);

  Reader reader(body);
  reader.Skip();
  reader.Seek(reader.PositionOf(reader.ReadReferenceNumber()));
  CHECK(Describe(reader) == "first(A(),)");
  reader.Seek(second_start);
  CHECK(Describe(reader) == Cat("second(B(),second(),@", second_start, ",)"));
}

TEST_CASE("random values come back the same, and no part of one passes for the whole") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string body;
    Writer writer(body);
    const std::string expected = WriteRandom(writer, random, 3);
    REQUIRE(Describe(body) == expected);
    REQUIRE_OK(SkipOne(body));
    size_t accepted = 0;
    for (size_t size = 0; size < body.size(); ++size) {
      if (SkipOne(body.substr(0, size)).ok()) ++accepted;
    }
    REQUIRE(accepted == 0);
  }
}

TEST_CASE("reading and skipping agree on damaged bodies") {
  std::mt19937_64 random(2);
  for (int round = 0; round < 5000; ++round) {
    std::string body;
    Writer writer(body);
    WriteRandom(writer, random, 2);
    for (int i = 0; i < 3; ++i) body[random() % body.size()] = static_cast<char>(random());
    Reader reader(body);
    Describe(reader);
    REQUIRE(reader.status() == SkipOne(body));
  }
}

TEST_CASE("a malformed body is refused with the reason") {
  const Layouts<std::string> reasons = {
      {"no value begins with 0x40", "40"},      {"no value begins with 0x5a", "48 91 5A"},
      {"ends in the middle", "42 FFFF 00"},     {"expected a string", "52 0001 'a' 21 00"},
      {"expected a string", "43 43 43 43"},     {"2147483647 items are declared", "58 49 7FFFFFFF"},
      {"-1 items are declared", "43 01'A' 8F"}, {"class 0 is not among the 0", "60"},
      {"type 1 is not among the 0", "70 91"},   {"reference 1 is not among the 1", "79 51 91"}};
  for (const auto& [reason, layout] : reasons) {
    CHECK_THAT(MessageOf(SkipOne(Bytes(layout))), Has(reason));
  }
}

TEST_CASE("the first error sticks") {
  const std::string body = Bytes("01'a' 91");
  Reader reader(body);
  CHECK(reader.ReadInt() == 0);
  reader.Seek(0);
  CHECK(reader.ReadString().empty());
  CHECK(MessageOf(reader.status()) == "hessian2: expected an int but found a string, at byte 0");
}

TEST_CASE("nesting and names are accepted up to their limits and no further") {
  const auto nested = [](size_t depth) { return std::string(depth, '\x79') + "N"; };
  CHECK_OK(SkipOne(nested(Reader::kMaxDepth)));
  CHECK_THAT(MessageOf(SkipOne(nested(Reader::kMaxDepth + 1))), Has("more than 256 deep"));
  CHECK_THAT(MessageOf(SkipOne(nested(1'000'000))), Has("more than 256 deep"));
  CHECK_OK(SkipOne("W" + std::string(1000, '\x78') + "Z"));

  const auto classes = [](size_t count) { return Repeat(Bytes("43 01'A' 90"), count) + "N"; };
  CHECK_OK(SkipOne(classes(Reader::kMaxNames)));
  CHECK_THAT(MessageOf(SkipOne(classes(Reader::kMaxNames + 1))), Has("more than 65536 names"));
}

}  // namespace
}  // namespace tandem::hessian
