#include "protocol/java/type_name.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

// Each package with its simple names, which have a space on either side.
constexpr Pair kSimpleNames[] = {
    {"java.lang.",
     " Boolean Byte Short Integer Long Float Double Character String Object Iterable "},
    {"java.math.", " BigDecimal BigInteger "},
    {"java.time.",
     " Duration Instant LocalDate LocalDateTime LocalTime MonthDay OffsetDateTime OffsetTime"
     " Period Year YearMonth ZoneId ZoneOffset ZonedDateTime "},
    {"java.util.",
     " ArrayDeque ArrayList Collection Date Deque HashMap HashSet LinkedHashMap LinkedHashSet"
     " LinkedList List Map NavigableMap NavigableSet Queue Set SortedMap SortedSet TreeMap TreeSet"
     " UUID "},
};

constexpr Pair kPrimitives[] = {{"boolean", "Z"}, {"byte", "B"}, {"char", "C"},  {"short", "S"},
                                {"int", "I"},     {"long", "J"}, {"float", "F"}, {"double", "D"}};

constexpr Pair kHessianElements[] = {
    {"java.lang.String", "string"}, {"java.lang.Object", "object"}, {"java.util.Date", "date"}};

constexpr Pair kFastjson2Elements[] = {{"java.lang.Object", "O"},
                                       {"java.lang.String", "String"},
                                       {"java.lang.Boolean", "Boolean"},
                                       {"java.lang.Character", "Character"},
                                       {"java.lang.Byte", "Byte"},
                                       {"java.lang.Short", "Short"},
                                       {"java.lang.Integer", "Integer"},
                                       {"java.lang.Long", "Long"},
                                       {"java.lang.Float", "Float"},
                                       {"java.lang.Double", "Double"},
                                       {"java.math.BigDecimal", "BigDecimal"},
                                       {"java.math.BigInteger", "BigInteger"},
                                       {"java.util.UUID", "UUID"},
                                       {"java.util.Date", "Date"},
                                       {"java.lang.StackTraceElement", "StackTraceElement"}};

constexpr Pair kFastjson2Aliases[] = {{"M", ""},
                                      {"A", ""},
                                      {"List", ""},
                                      {"HashMap", ""},
                                      {"ArrayList", ""},
                                      {"LM", "java.util.LinkedHashMap"},
                                      {"TM", "java.util.TreeMap"},
                                      {"LA", "java.util.LinkedList"},
                                      {"Set", "java.util.HashSet"},
                                      {"EmptyMap", "java.util.Collections$EmptyMap"}};

// As kSimpleNames, for the classes that it writes without their package.
constexpr Pair kShortenedByFastjson2[] = {
    {"java.lang.",
     " Exception IllegalAccessError IllegalAccessException IllegalArgumentException"
     " IllegalMonitorStateException IllegalStateException IllegalThreadStateException"
     " IndexOutOfBoundsException InstantiationError InstantiationException InternalError"
     " InterruptedException LinkageError NegativeArraySizeException NoClassDefFoundError"
     " NoSuchFieldError NoSuchFieldException NoSuchMethodError NoSuchMethodException"
     " NullPointerException NumberFormatException Object OutOfMemoryError RuntimeException"
     " SecurityException StackOverflowError StackTraceElement StringIndexOutOfBoundsException"
     " TypeNotPresentException VerifyError "},
    {"java.util.",
     " BitSet Currency HashSet Hashtable IdentityHashMap LinkedHashMap LinkedHashSet LinkedList"
     " Locale TreeMap TreeSet UUID WeakHashMap "},
    {"java.util.concurrent.",
     " ConcurrentHashMap ConcurrentLinkedDeque ConcurrentLinkedQueue ConcurrentSkipListMap"
     " ConcurrentSkipListSet TimeUnit "},
    {"java.util.concurrent.atomic.", " AtomicInteger AtomicLong "},
};

// What stands in for an interface. Java makes an ArrayList or a HashMap of whatever is untyped.
constexpr Pair kImplementations[] = {
    {"com.google.common.collect.ImmutableCollection", "com.google.common.collect.ImmutableList"},
    {"java.lang.Iterable", ""},
    {"java.util.ArrayList", ""},
    {"java.util.Collection", ""},
    {"java.util.Deque", "java.util.LinkedList"},
    {"java.util.HashMap", ""},
    {"java.util.List", ""},
    {"java.util.Map", ""},
    {"java.util.NavigableMap", "java.util.TreeMap"},
    {"java.util.NavigableSet", "java.util.TreeSet"},
    {"java.util.Queue", "java.util.LinkedList"},
    {"java.util.Set", "java.util.LinkedHashSet"},
    {"java.util.SortedMap", "java.util.TreeMap"},
    {"java.util.SortedSet", "java.util.TreeSet"},
    {"java.util.concurrent.ConcurrentMap", "java.util.concurrent.ConcurrentHashMap"},
};

std::string_view Find(std::span<const Pair> table, std::string_view key,
                      std::string_view otherwise) {
  const auto found = std::ranges::find(table, key, &Pair::first);
  return found == table.end() ? otherwise : found->second;
}

std::string_view FindKey(std::span<const Pair> table, std::string_view value,
                         std::string_view otherwise) {
  const auto found = std::ranges::find(table, value, &Pair::second);
  return found == table.end() ? otherwise : found->first;
}

std::string Qualified(std::span<const Pair> packages, std::string_view name) {
  if (name.find_first_of(". ") != std::string_view::npos) return std::string(name);
  for (const auto& [package, names] : packages) {
    if (absl::StrContains(AbslView(names), Cat(" ", name, " "))) return Cat(package, name);
  }
  return std::string(name);
}

// Takes any '[' off the front, and returns a "[]" for each.
std::string TakeBrackets(std::string_view& type) {
  std::string brackets;
  for (; type.starts_with('['); type.remove_prefix(1)) brackets += "[]";
  return brackets;
}

// Takes any "[]" off the end, and returns a '[' for each.
std::string TakeDimensions(std::string_view& erased) {
  std::string brackets;
  for (; erased.ends_with("[]"); erased.remove_suffix(2)) brackets += '[';
  return brackets;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  bool ParseAll(TypeName& type) { return Parse(type, 0) && Take("") && rest_.empty(); }

 private:
  static constexpr int kMaxDepth = 32;

  bool Parse(TypeName& type, int depth) {
    type.name = TakeName();
    type.is_enum = type.name == "enum";
    if (type.is_enum) type.name = TakeName();
    if (type.name.empty() || depth > kMaxDepth) return false;
    if (Take("<")) {
      do {
        if (!Parse(type.arguments.emplace_back(), depth + 1)) return false;
      } while (Take(","));
      if (!Take(">")) return false;
    }
    for (; Take("["); ++type.dimensions) {
      if (!Take("]")) return false;
    }
    return true;
  }

  bool Take(std::string_view token) {
    rest_ = StdView(absl::StripLeadingAsciiWhitespace(AbslView(rest_)));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string TakeName() {
    Take("");
    const std::string_view name = rest_.substr(0, rest_.find_first_of("<>,[]?;/ \t\r\n"));
    rest_.remove_prefix(name.size());
    return Qualified(kSimpleNames, name);
  }

  std::string_view rest_;
};

}  // namespace

absl::StatusOr<TypeName> TypeName::Parse(std::string_view text) {
  TypeName type;
  if (Parser(text).ParseAll(type)) return type;
  return absl::InvalidArgumentError(
      Cat(Quote(text), " is not a Java type such as long, List<String> or com.shop.Item[]"));
}

std::string TypeName::Erased() const {
  std::string erased = name;
  for (int i = 0; i < dimensions; ++i) erased += "[]";
  return erased;
}

std::string Descriptor(std::string_view erased) {
  std::string descriptor = TakeDimensions(erased);
  descriptor += erased.starts_with('[') ? erased : Find(kPrimitives, erased, Cat("L", erased, ";"));
  std::ranges::replace(descriptor, '.', '/');
  return descriptor;
}

std::string BinaryName(std::string_view erased) {
  if (!erased.ends_with("[]")) return std::string(erased);
  std::string name = Descriptor(erased);
  std::ranges::replace(name, '/', '.');
  return name;
}

std::string_view ImplementationOf(std::string_view erased) {
  return Find(kImplementations, erased, erased);
}

std::string HessianArrayType(std::string_view erased) {
  std::string type = TakeDimensions(erased);
  return type += Find(kHessianElements, erased, erased);
}

std::string ArrayClassOfHessian(std::string_view type) {
  const std::string brackets = TakeBrackets(type);
  return std::string(FindKey(kHessianElements, type, type)) += brackets;
}

std::string Fastjson2ArrayType(std::string_view erased) {
  std::string type = TakeDimensions(erased);
  return type += Find(kPrimitives, erased, Find(kFastjson2Elements, erased, erased));
}

std::string ArrayClassOfFastjson2(std::string_view type) {
  const std::string brackets = TakeBrackets(type);
  return std::string(FindKey(kPrimitives, type, FindKey(kFastjson2Elements, type, type))) +=
         brackets;
}

std::string ClassOfFastjson2(std::string_view type) {
  return Qualified(kShortenedByFastjson2, Find(kFastjson2Aliases, type, type));
}

}  // namespace tandem::java
