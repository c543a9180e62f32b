#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "protocol/hessian/big_endian.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/big_numbers.h"
#include "protocol/java/collection_proxies.h"
#include "protocol/java/jsonb.h"
#include "protocol/java/jsonb_paths.h"
#include "protocol/java/time_zones.h"
#include "protocol/java/type_name.h"
#include "spi/base/text.h"
#include "utf8.h"

namespace tandem::java {
namespace {

using enum JsonbTag;

bool IsString(int tag) { return tag >= +kShortLatin1 && tag <= +kUtf16Big; }
bool IsInt(int tag) { return tag <= +kInt || tag >= 0xF0; }

// A unit at a time, as in Hessian, which leaves the pairing of surrogates to one place.
std::string UnitsToUtf8(std::string_view bytes, int tag) {
  const size_t width = tag <= +kLatin1 ? 1 : 2;
  const size_t high = tag == +kUtf16Big ? 0 : 1;
  std::string text(3 * (bytes.size() / width), '\0');
  char* end = text.data();
  bool has_surrogates = false;
  for (size_t i = 0; i + width <= bytes.size(); i += width) {
    const auto byte = [&](size_t offset) { return static_cast<uint8_t>(bytes[i + offset]); };
    const uint32_t unit = width == 1 ? byte(0) : byte(high) << 8 | byte(1 - high);
    has_surrogates |= unit >> 11 == 0x1B;
    end = utf8::unchecked::append(unit, end);
  }
  text.resize(end - text.data());
  return has_surrogates ? hessian::ToUtf8(text) : text;
}

struct Symbol {
  std::string_view text;
  std::optional<std::string_view> class_name = {};
  const JdkClass* jdk = nullptr;
  bool is_map = true;  // as far as the name of the class tells
};

constexpr Symbol kUntyped;

// Errors are sticky: after the first, the input is at its end.
class JsonbDecoder {
 public:
  JsonbDecoder(std::string_view item, Graph& graph) : item_(item), rest_(item), graph_(graph) {}

  Value ReadAll() {
    const Value root = Read();
    if (IsReference(root)) Fail("the value is only a reference");
    if (!rest_.empty()) Fail("bytes are left after the value");
    PathFinder paths(root, graph_);
    for (const bool keys : {true, false}) {  // A path may lead through a key that is a reference.
      for (const auto& [place, owner] : references_) {
        const bool is_key =
            owner.kind == Kind::kMap && (place - owner.container->items.data()) % 2 == 0;
        if (is_key != keys || !graph_.ok()) continue;
        *place = place->text() == ".." ? owner : paths.Find(place->text());
        if (IsReference(*place)) Fail("a reference leads to a later one");
      }
    }
    return graph_.ok() ? root : Value();
  }

 private:
  // Until the item is whole, a reference is a kEnclosing that has its path for text.
  static bool IsReference(Value value) { return value.kind == Kind::kEnclosing; }

  [[gnu::cold]] void Fail(std::string_view problem) {
    graph_.Fail(Cat("fastjson2: ", problem, ", at byte ", item_.size() - rest_.size()));
    rest_ = {};
  }

  std::string_view Take(size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      Fail("the item ends in the middle of a value");
      return {};
    }
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }
  int PeekTag() const { return rest_.empty() ? +kNull : static_cast<uint8_t>(rest_.front()); }
  int TakeTag() {
    const int tag = PeekTag();
    Take(1);
    return tag;
  }
  [[gnu::always_inline]] int64_t TakeSigned(size_t size) {
    const std::string_view bytes = Take(size);
    return bytes.empty() ? 0 : hessian::LoadBigEndian(bytes.data(), size);
  }
  // `high`, followed by the next `size` bytes.
  [[gnu::always_inline]] int64_t TakeNumber(int64_t high, size_t size) {
    return hessian::Join(high, TakeSigned(size), size);
  }

  int64_t FinishInt(int tag) {
    if (tag >= 0xF0 || tag < 0x30) return static_cast<int8_t>(tag);
    if (tag < 0x40) return TakeNumber(tag - +kInt12, 1);
    return tag < +kInt ? TakeNumber(tag - +kInt20, 2) : TakeSigned(4);
  }
  int64_t FinishLong(int tag) {
    if (tag >= 0xD8) return tag - +kSmallLong;
    if (tag >= 0xC8) return TakeNumber(tag - +kLong12, 1);
    if (tag >= 0xC0) return TakeNumber(tag - +kLong20, 2);
    return tag == +kLong ? TakeSigned(8) : TakeSigned(4);
  }
  int64_t ReadInteger() {
    const int tag = TakeTag();
    if (IsInt(tag)) return FinishInt(tag);
    if (tag >= +kLong) return FinishLong(tag);
    Fail("expected an integer");
    return 0;
  }
  size_t ReadCount() {
    const int64_t count = ReadInteger();
    if (count >= 0 && std::cmp_less_equal(count, rest_.size())) return count;
    Fail(Cat(count, " items are declared but ", rest_.size(), " bytes are left"));
    return 0;
  }

  std::string_view FinishString(int tag) {
    const std::string_view bytes = Take(tag < +kLatin1 ? tag - +kShortLatin1 : ReadCount());
    if (tag <= +kLatin1 && hessian::IsAscii(bytes)) return bytes;
    if (tag != +kUtf8) return graph_.Keep(UnitsToUtf8(bytes, tag));
    return hessian::IsValidUtf8(bytes) ? bytes : graph_.Keep(hessian::ToUtf8(bytes));
  }
  std::string_view ReadString() {
    const int tag = TakeTag();
    if (IsString(tag)) return FinishString(tag);
    Fail("expected a string");
    return {};
  }

  // Its first use has its text, and then its number.
  [[gnu::always_inline]] Symbol& ReadSymbol() {
    const auto small = static_cast<size_t>(PeekTag());
    if (small >= std::min<size_t>(symbols_.size(), 0x30) || symbols_[small] == nullptr) {
      return ReadAnySymbol();
    }
    TakeTag();
    return *symbols_[small];
  }
  Symbol& ReadAnySymbol() {
    std::optional<std::string_view> text;
    if (IsString(PeekTag())) text = ReadString();
    const int64_t number = ReadInteger();
    if (text && text->size() > hessian::Reader::kMaxNameSize) {
      Fail(Cat("a name is longer than ", hessian::Reader::kMaxNameSize, " bytes"));
    } else if (number < 0 || std::cmp_greater_equal(number, hessian::Reader::kMaxNames)) {
      Fail(Cat("the symbol ", number, " is out of range"));
    } else if (text) {
      if (std::cmp_greater_equal(number, symbols_.size())) symbols_.resize(number + 1);
      return *(symbols_[number] = &graph_.New<Symbol>({*text}));
    } else if (std::cmp_less(number, symbols_.size()) && symbols_[number] != nullptr) {
      return *symbols_[number];
    } else {
      Fail(Cat("the symbol ", number, " is not defined"));
    }
    return graph_.New<Symbol>();
  }

  Value Read(const Symbol& type = kUntyped) {
    const int tag = TakeTag();
    if (IsInt(tag)) return Value::Of(Kind::kInt, FinishInt(tag));
    if (IsString(tag)) return Value::Text(FinishString(tag));
    if (tag >= +kLong) return Value::Of(Kind::kLong, FinishLong(tag));
    if (tag >= +kShortList && tag <= +kList) return ReadList(type, tag);
    switch (static_cast<JsonbTag>(tag)) {
      case kObject:
        return ReadObjectOrMap(type);
      case kTyped:
        return ReadTyped();
      case kReference:
        return ReadReference();
      case kNull:
        return {};
      case kFalse:
      case kTrue:
        return Value::Of(Kind::kBool, tag - +kFalse);
      case kByte:
        return Value::Of(Kind::kByte, TakeSigned(1));
      case kShort:
        return Value::Of(Kind::kShort, TakeSigned(2));
      case kDoubleZero:
      case kDoubleOne:
        return Value::Real(Kind::kDouble, tag - +kDoubleZero);
      case kWholeDouble:
        return Value::Real(Kind::kDouble, static_cast<double>(ReadInteger()));
      case kDouble:
        return Value::Real(Kind::kDouble, std::bit_cast<double>(TakeSigned(8)));
      case kWholeFloat:
        return Value::Real(Kind::kFloat, static_cast<float>(ReadInteger()));
      case kFloat:
        return Value::Real(Kind::kFloat, std::bit_cast<float>(static_cast<int32_t>(TakeSigned(4))));
      case kBinary:
        return Value::Text(Take(ReadCount()), Kind::kBytes);
      case kMillis:
        return Value::Of(Kind::kDate, TakeSigned(8));
      case kSeconds:
      case kMinutes:
        return Value::Of(Kind::kDate, TakeSigned(4) * (tag == +kSeconds ? 1000 : 60'000));
      default:
        return ReadRare(static_cast<JsonbTag>(tag));
    }
  }

  [[gnu::noinline]] Value ReadRare(JsonbTag tag) {
    JdkFields fields;
    switch (tag) {
      case kChar: {
        const auto unit = static_cast<uint16_t>(ReadInteger());
        const std::array<char, 2> bytes = {static_cast<char>(unit >> 8), static_cast<char>(unit)};
        return Value::Text(graph_.Keep(UnitsToUtf8({bytes.data(), 2}, +kUtf16Big)), Kind::kChar);
      }
      case kInstant:
        fields.seconds = ReadInteger();
        fields.nanos = ReadInteger();
        return Keep("java.time.Instant", std::move(fields));
      case kLocalDate:
        ReadDate(fields);
        return Keep("java.time.LocalDate", std::move(fields));
      case kLocalTime:
        ReadTime(fields);
        return Keep("java.time.LocalTime", std::move(fields));
      case kLocalDateTime:
      case kZonedDateTime:
        ReadDate(fields);
        ReadTime(fields);
        if (tag == kLocalDateTime) return Keep("java.time.LocalDateTime", std::move(fields));
        ReadZone(fields);
        return Keep("java.time.ZonedDateTime", std::move(fields));
      case kSmallBigInteger:
        return Keep("java.math.BigInteger", Parse("B", std::to_string(ReadInteger())).value());
      case kBigInteger:
        return Keep("java.math.BigInteger", ReadBigInteger());
      case kWholeDecimal:
      case kDecimal: {
        const auto scale = static_cast<int32_t>(tag == kDecimal ? ReadInteger() : 0);
        fields.text = DecimalText(ReadUnscaled(), scale);
        return Keep("java.math.BigDecimal", std::move(fields));
      }
      default:
        Fail(Cat("no value begins with 0x", absl::Hex(+tag)));
        return {};
    }
  }

  void ReadDate(JdkFields& fields) {
    fields.year = TakeSigned(2);
    fields.month = TakeSigned(1);
    fields.day = TakeSigned(1);
  }
  void ReadTime(JdkFields& fields) {
    for (int64_t* part : {&fields.hour, &fields.minute, &fields.second}) *part = TakeSigned(1);
    fields.nano = ReadInteger();
  }
  void ReadZone(JdkFields& fields) {
    fields.text = ReadString();
    const std::optional<int64_t> offset = OffsetOf(fields);
    if (!offset) Fail(Cat("this host's tzdata has no zone ", Quote(fields.text)));
    fields.seconds = offset.value_or(0);
  }
  JdkFields ReadBigInteger() {
    std::optional<JdkFields> integer = FromTwosComplement(Take(ReadCount()));
    if (!integer) Fail(Cat("a BigInteger has more than ", 32 * kMaxBigIntegerWords, " bits"));
    return std::move(integer).value_or(JdkFields());
  }
  std::string ReadUnscaled() {
    if (PeekTag() == +kSmallBigInteger) TakeTag();
    if (PeekTag() != +kBigInteger) return std::to_string(ReadInteger());
    TakeTag();
    return Format("B", ReadBigInteger());
  }
  Value Keep(std::string_view class_name, JdkFields fields) {
    const JdkClass* const type = JdkClass::Named(class_name);
    if (!type->Holds(fields)) Fail(Cat("the ", class_name, " is out of range"));
    return graph_.Keep(JdkValue{type, std::move(fields)});
  }

  [[gnu::noinline]] Value ReadReference() {
    const std::string_view path = ReadString();
    if (path != "#-1") last_path_ = path;
    graph_.SpendOnCopy(last_path_.size());
    return Value::Text(last_path_, Kind::kEnclosing);
  }

  [[gnu::noinline]] Value ReadTyped() {
    Symbol& type = ReadSymbol();
    if (!type.class_name) {
      type.class_name = graph_.Keep(type.text.starts_with('[') ? ArrayClassOfFastjson2(type.text)
                                                               : ClassOfFastjson2(type.text));
      type.jdk = JdkClass::Named(*type.class_name);
      const absl::string_view name = AbslView(*type.class_name);
      type.is_map = name.empty() || absl::StrContains(name, "Map") ||
                    absl::EndsWith(name, ".Hashtable") || absl::EndsWith(name, ".Properties");
    }
    if (PeekTag() == +kTyped) Fail("a value has two types");
    const Value value = Read(type);
    return value.is_container() || value.is_null() || IsReference(value) ? value : As(type, value);
  }

  // A scalar that came with the name of its class.
  Value As(const Symbol& type, Value scalar) {
    const std::string_view class_name = *type.class_name;
    if (type.jdk != nullptr) return graph_.Keep(type.jdk->Read(scalar, graph_));
    if (scalar.kind == Kind::kString) {
      if (class_name == "char[]") return Value::Text(scalar.text(), Kind::kChars);
      return Value::Of(graph_.New<Constant>({class_name, scalar.text()}));
    }
    if (!class_name.starts_with("java.util.concurrent.atomic.")) return scalar;
    static constexpr std::string_view kField = "value";
    return Value::Of(Kind::kObject, graph_.New<Container>(
                                        {class_name, graph_.Copy<Value>({&scalar, 1}), &kField}));
  }

  Container& Open(const Symbol& type) {
    if (++depth_ > kMaxDepth) Fail(Cat("values are nested more than ", kMaxDepth, " deep"));
    auto& container = graph_.New<Container>();
    container.class_name = type.class_name.value_or("");
    container.sparse = true;
    return container;
  }
  Value Close(Kind kind, Container& container, bool has_references) {
    --depth_;
    const Value value = Value::Of(kind, container);
    if (!has_references) return value;
    for (Value& item : container.items) {
      if (IsReference(item)) references_.push_back({&item, value});
    }
    return value;
  }

  [[gnu::noinline]] Value ReadList(const Symbol& type, int tag) {
    Container& list = Open(type);
    const size_t size = tag == +kList ? ReadCount() : tag - +kShortList;
    promised_ += size;
    if (promised_ > item_.size()) Fail("more items are declared than the item has bytes");
    if (graph_.ok()) list.items = graph_.NewArray<Value>(size);
    bool has_references = false;
    for (Value& item : list.items) {
      if (!graph_.ok()) break;
      item = Read();
      has_references |= IsReference(item);
    }
    if (list.class_name.ends_with("EnumSet") && size > 0 && graph_.ok()) NameEnumSet(list);
    return Close(Kind::kList, list, has_references);
  }

  void NameEnumSet(Container& set) {
    const Value first = set.items.front();
    if (first.kind != Kind::kEnum || !set.class_name.starts_with("java.util.")) return;
    graph_.SpendOnCopy(first.constant->class_name.size());
    set.class_name = graph_.Keep(Cat(kEnumSet, "<", first.constant->class_name, ">"));
  }

  bool TakeEnd() {
    if (PeekTag() != +kEnd) return !graph_.ok();
    TakeTag();
    return true;
  }

  // Only an object's names are symbols. With none, its class has to tell.
  [[gnu::noinline]] Value ReadObjectOrMap(const Symbol& type) {
    Container& container = Open(type);
    if (PeekTag() == +kSymbol || (PeekTag() == +kEnd && !type.is_map)) {
      container.jdk = type.jdk;
      return ReadFields(container);
    }
    const size_t start = graph_.pending();
    bool has_references = false;
    while (!TakeEnd()) {
      for (int half = 0; half < 2; ++half) {
        const Value item = Read();
        has_references |= IsReference(item);
        graph_.Push(item);
      }
    }
    container.items = graph_.TakePending(start);
    return Close(Kind::kMap, container, has_references);
  }

  Value ReadFields(Container& object) {
    const size_t start = graph_.pending();
    const size_t first_name = names_.size();
    bool has_references = false;
    bool after_reference = false;
    while (!TakeEnd()) {
      if (PeekTag() != +kSymbol) Fail("expected the name of a field");
      TakeTag();
      const std::string_view name = ReadSymbol().text;
      const Value value = Read();
      // A field that is a reference may come again as null.
      if (after_reference && value.is_null() && name == names_.back()) continue;
      after_reference = IsReference(value);
      has_references |= after_reference;
      if (name == "stackTrace" && value.kind == Kind::kList) NameFrames(*value.container);
      names_.push_back(name);
      graph_.Push(value);
    }
    object.items = graph_.TakePending(start);
    object.fields = graph_.Copy<std::string_view>(std::span(names_).subspan(first_name)).data();
    names_.resize(first_name);
    return Close(Kind::kObject, object, has_references);
  }

  // Gives a stack trace the names that Hessian has for it, so that it can go on in either.
  void NameFrames(Container& trace) {
    for (const Value frame : trace.items) {
      if (frame.kind != Kind::kObject || !graph_.ok()) continue;
      Container& fields = *frame.container;
      const Value* const owner = fields.Field("className");
      if (owner == nullptr || fields.Field("methodName") == nullptr) continue;
      const std::span names = graph_.Copy<std::string_view>({fields.fields, fields.items.size()});
      if (names.empty()) return;
      names[owner - fields.items.data()] = "declaringClass";
      fields.fields = names.data();
      fields.class_name = kStackFrameClass;
    }
  }

  struct Reference {
    Value* place;
    Value owner;
  };

  const std::string_view item_;
  std::string_view rest_;
  Graph& graph_;
  std::vector<Symbol*> symbols_;
  std::vector<std::string_view> names_;  // of the fields that are pending
  std::vector<Reference> references_;
  std::string_view last_path_;
  size_t promised_ = 0;  // the elements of all lists so far
  int depth_ = 0;
};

}  // namespace

std::string_view TakeJsonbItem(std::string_view& body, Graph& graph) {
  constexpr size_t kLengthSize = 4;
  size_t size = 0;
  for (const char byte : body.substr(0, kLengthSize)) size = size << 8 | static_cast<uint8_t>(byte);
  if (body.size() < kLengthSize + size) {
    graph.Fail("fastjson2: the body ends in the middle of an item");
    return body = {};
  }
  const std::string_view item = body.substr(kLengthSize, size);
  body.remove_prefix(kLengthSize + size);
  return item;
}

Value DecodeJsonb(std::string_view item, Graph& graph) {
  graph.NoteInput(item.size());
  return JsonbDecoder(item, graph).ReadAll();
}

}  // namespace tandem::java
