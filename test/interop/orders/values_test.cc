// Values that Java makes pass through C++ and are compared in Java. Recipes.java has the recipes.

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "spi/base/text.h"
#include "tandem/java_value.h"
#include "test/interop/orders/shops.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using google::protobuf::FieldDescriptor;
using shop::Specimen;

constexpr int kSeedsForEachField = 12;
constexpr int kSeedsForAllFields = 30;

// A field of Specimen that a release cannot carry even from Java to Java.
struct Exclusion {
  std::string_view release;
  std::string_view field;
};

constexpr Exclusion kExclusions[] = {
    // hessian-lite 4.0.4 stores a double's eight bytes in a primitive float field.
    {"3.3", "plainFloat"},
    // hessian-lite 3.2.13 makes an ArrayList of any short list in a Deque or Queue field.
    {"2.7", "deque"},
    {"3.2", "deque"},
};

bool IsExcluded(std::string_view field) {
  return std::ranges::any_of(kExclusions, [&](const Exclusion& exclusion) {
    return exclusion.release == Release() && exclusion.field == field;
  });
}

std::vector<std::string> CarriedFields() {
  std::vector<std::string> fields;
  for (int i = 0; i < Specimen::descriptor()->field_count(); ++i) {
    const std::string name(Specimen::descriptor()->field(i)->camelcase_name());
    if (name != "printed" && !IsExcluded(name)) fields.push_back(name);
  }
  return fields;
}

// Each test that has one runs twice: with C++ as the provider, and as the consumer.
struct Traveller : Customer {
  // Returns "same", Java's account of the difference, or an error's text. Sets `seen`.
  std::string Travel(const std::string& recipe) {
    seen.Clear();
    return cpp_provides ? ThroughProvider(recipe) : ThroughConsumer(recipe);
  }

  std::string ThroughProvider(const std::string& recipe) {
    std::string verdict = shops.java_consumer.Ask("echo " + shops.cpp_port + " " + recipe);
    seen = shops.book->TakeEchoed().value_or(Specimen());
    return verdict;
  }

  std::string ThroughConsumer(const std::string& recipe) {
    shop::MakeRequest make;
    make.set_recipe(recipe);
    const absl::StatusOr<shop::MakeResponse> made = java.Make(make);
    if (!made.ok()) return MessageOf(made);
    seen = made->value();
    shop::CompareRequest compare;
    compare.set_recipe(recipe);
    if (made->has_value()) *compare.mutable_specimen() = seen;
    const absl::StatusOr<shop::CompareResponse> verdict = java.Compare(compare);
    return verdict.ok() ? verdict->value() : MessageOf(verdict);
  }

  const bool cpp_provides = GENERATE(true, false);
  shop::OrderServiceConsumer java = Refer();
  Specimen seen;
};

// Year prints no sign and no leading zeros, and YearMonth no plus, though parse() needs them.
bool PrintsAsIso(std::string_view field, std::string_view printed) {
  if (field == "year") return printed.size() == 4 && !printed.starts_with('-');
  return field != "yearMonth" || printed.size() == 7 || printed.starts_with('-');
}

// Returns how many fields it compared.
int CheckTexts(const Specimen& specimen) {
  int compared = 0;
  for (const auto& [name, printed] : specimen.printed()) {
    const FieldDescriptor& field = *Specimen::descriptor()->FindFieldByCamelcaseName(name);
    if (field.type() != FieldDescriptor::TYPE_STRING || !PrintsAsIso(name, printed)) continue;
    CAPTURE(name);
    CHECK(Specimen::GetReflection()->GetString(specimen, &field) == printed);
    ++compared;
  }
  return compared;
}

TEST_CASE_METHOD(Traveller, "random values of each type come back equal") {
  for (const std::string& field : CarriedFields()) {
    std::string verdict = "same";
    int seed = 0;
    while (verdict == "same" && seed < kSeedsForEachField)
      verdict = Travel(Cat(++seed, ":", field));
    CAPTURE(cpp_provides, field, seed);
    CHECK(verdict == "same");
  }
}

TEST_CASE_METHOD(Traveller, "all types travel together, and C++ holds the text that Java prints") {
  const std::string fields = absl::StrJoin(CarriedFields(), ",");
  for (int seed = 1; seed <= kSeedsForAllFields; ++seed) {
    CAPTURE(cpp_provides, seed);
    REQUIRE(Travel(Cat(seed, ":", fields)) == "same");
    CHECK(CheckTexts(seen) >= 12);
  }
}

TEST_CASE_METHOD(Customer, "a type is left out only where Java cannot send it to Java") {
  REQUIRE(shops.java_consumer.Ask("echo " + shops.java_port + " 1:text") == "same");
  for (const auto& [release, field] : kExclusions) {
    if (release != Release()) continue;
    bool intact = true;
    for (int seed = 1; intact && seed <= kSeedsForEachField; ++seed) {
      intact =
          shops.java_consumer.Ask(Cat("echo ", shops.java_port, " ", seed, ":", field)) == "same";
    }
    CAPTURE(field);
    CHECK(!intact);
  }
}

TEST_CASE_METHOD(Traveller, "the collections from the JDK's factories come back equal") {
  for (const char* recipe :
       {"Arrays.asList", "Collections.empty", "Collections.singleton", "Collections.unmodifiable",
        "Collections.synchronized", "EnumSet", "EnumMap"}) {
    CAPTURE(cpp_provides, recipe);
    CHECK(Travel(recipe) == "same");
  }
}

// hessian-lite 3.2.13 writes these as an object that lacks the elements, and which Dubbo 3.2 does
// not allow itself to send.
TEST_CASE_METHOD(Traveller, "List.of and its kin come back equal, or are refused with the reason") {
  CAPTURE(cpp_provides);
  if (Release() == "3.3") {
    CHECK(Travel("List.of") == "same");
  } else {
    CHECK(shops.java_consumer.Ask("echo " + shops.java_port + " List.of") != "same");
    CHECK_THAT(Travel("List.of"),
               Has(Release() == "2.7" ? "without their contents" : "[Serialization Security]"));
  }
}

TEST_CASE_METHOD(Traveller, "emoji survive at every offset around the end of a chunk") {
  CAPTURE(cpp_provides);
  REQUIRE(Travel("emoji") == "same");
  CHECK(seen.text() == "你好, wörld 😀😀!");
  REQUIRE(seen.text_list_size() == 7);
  size_t before = 32763;
  for (const std::string& text : seen.text_list()) {
    CHECK((text == std::string(before++, 'x') + "😀汉😀"));
  }
}

TEST_CASE_METHOD(Traveller,
                 "a lone surrogate reads as U+FFFD, spares its neighbours and goes back") {
  CAPTURE(cpp_provides);
  CHECK(Travel("lone-surrogates") == "same");
  CHECK(seen.text() == "a\uFFFDb\uFFFD汉\uFFFD😀");
}

TEST_CASE_METHOD(Traveller, "null fields stay unset, and go back as null") {
  CAPTURE(cpp_provides);
  CHECK(Travel("null") == "same");
  REQUIRE(Travel("null-fields") == "same");
  seen.clear_plain_char();  // It is the character zero.
  seen.DiscardUnknownFields();
  CHECK(seen.ShortDebugString().empty());

  REQUIRE(Travel("null-enum-and-subclass") == "same");
  CHECK(seen.state_list(0) == shop::ORDER_STATE_UNSPECIFIED);
  CHECK(seen.payment_list(0).kind_case() == shop::AnyPayment::KIND_NOT_SET);
}

TEST_CASE_METHOD(Traveller, "a null in a collection can be told, and goes back") {
  CAPTURE(cpp_provides);
  CHECK(Travel("null-element") == "same");
  CHECK(IsJavaNull(seen, shop::Specimen::kLongListFieldNumber, 1));
  CHECK(Travel("null-entry") == "same");
  CHECK(IsJavaNull(seen, shop::Specimen::kTextMapFieldNumber, "colour"));
}

TEST_CASE_METHOD(Traveller, "shared values are copied, even out of fields that C++ does not know") {
  CAPTURE(cpp_provides);
  REQUIRE(Travel("shared") == "same");
  REQUIRE(seen.nodes_size() == 3);
  CHECK(seen.nodes(2).right().name() == "shared");
  CHECK(seen.nodes(2).priority() == shop::PRIORITY_EXPRESS);
  CHECK(absl::StrJoin(seen.nodes(2).tags(), " ") == "red green");
}

TEST_CASE_METHOD(Traveller, "a runaway expansion fails only its own call") {
  CAPTURE(cpp_provides);
  CHECK_THAT(Travel("doubling"), Has("references"));
  CHECK(Travel("shared") == "same");
}

TEST_CASE_METHOD(Traveller, "a new enum constant reads as unrecognized, and goes back") {
  CAPTURE(cpp_provides);
  CHECK(Travel("new-constant") == "same");
  REQUIRE(seen.nodes_size() == 1);
  CHECK(!shop::Priority_IsValid(seen.nodes(0).priority()));
  CHECK(seen.nodes(0).name() == "parcel");
  CHECK(seen.text() == "kept");
}

TEST_CASE_METHOD(Traveller, "decimals keep their value and scale") {
  CAPTURE(cpp_provides);
  REQUIRE(Travel("decimals") == "same");
  CHECK(!seen.has_decimal());
  CHECK(absl::StrJoin(seen.decimal_list(), " ") ==
        "0.10 1E+3 -12345678901234567890.12345678901234567890");
}

}  // namespace
}  // namespace tandem::test
