#include "protocol/hessian/reader.h"

#include <algorithm>
#include <cstring>

#include "protocol/hessian/unicode.h"
#include "protocol/message/parse_budget.h"
#include "spi/base/text.h"

namespace tandem::hessian {

void Reader::Fail(std::string_view problem) {
  if (!ok()) return;
  status_ = absl::InvalidArgumentError(Cat("hessian2: ", problem, ", at byte ", position_));
  position_ = body_.size();
}

int Reader::FailOnKind(Kind expected) {
  Fail(Cat("expected ", NameOf(expected), " but found ", NameOf(Peek())));
  return 0;
}

void Reader::FailOnDepth() { Fail(Cat("values are nested more than ", kMaxDepth, " deep")); }

void Reader::FailOnIndex(int32_t index, size_t size, std::string_view table) {
  Fail(Cat(table, " ", index, " is not among the ", size, " defined so far"));
}

Kind Reader::PeekPastDefinitions() {
  while (position_ < body_.size() && body_[position_] == 'C') ReadClassDefinition();
  if (position_ == body_.size()) {
    Fail("the body ends where a value should begin");
    return Kind::kInvalid;
  }
  const auto tag = static_cast<uint8_t>(body_[position_]);
  if (kKindOfTag[tag] == Kind::kInvalid) Fail(Cat("no value begins with 0x", absl::Hex(tag)));
  return kKindOfTag[tag];
}

int Reader::TakeBareTag(Kind expected) {
  const auto tag = static_cast<int>(TakeNumber(0, 1));
  if (kKindOfTag[tag] == expected) return tag;
  Fail(Cat("expected ", NameOf(expected), " but found the tag 0x", absl::Hex(tag)));
  return 0;
}

std::string_view Reader::Take(size_t size) {
  if (!Has(size)) return {};
  position_ += size;
  return {body_.data() + position_ - size, size};
}

int32_t Reader::FinishInt(int tag) {
  if (tag >= 0xD0) return static_cast<int32_t>(TakeNumber(tag - 0xD4, 2));
  if (tag >= 0xC0) return static_cast<int32_t>(TakeNumber(tag - 0xC8, 1));
  if (tag >= 0x80) return tag - 0x90;
  return static_cast<int32_t>(TakeSigned(4));
}

int64_t Reader::ReadDate() {
  return TakeTag(Kind::kDate) == 0x4A ? TakeSigned(8) : TakeSigned(4) * 60'000;
}

std::string_view Reader::TakeStringChunk(int tag, bool& verbatim) {
  auto units = static_cast<size_t>(tag);
  if (tag >= 0x30) units = tag <= 0x33 ? TakeNumber(tag - 0x30, 1) : TakeNumber(0, 2);

  const std::string_view rest = body_.substr(position_);
  if (IsAscii(rest.substr(0, units))) return Take(units);
  const Extent extent = MeasureJavaText(rest, units);
  if (extent.units < units) Fail(kTruncated);
  verbatim = verbatim && extent.verbatim;
  return Take(extent.bytes);
}

std::string_view Reader::FinishString(int tag) {
  bool verbatim = true;
  std::string_view text = TakeStringChunk(tag, verbatim);
  if (tag != 'R' && verbatim) return text;

  // Chunks are joined before they are converted, since a surrogate pair may straddle two.
  std::string joined;
  if (tag == 'R') {
    joined = text;
    while (tag == 'R') {
      tag = TakeBareTag(Kind::kString);
      joined += TakeStringChunk(tag, verbatim);
    }
    if (verbatim) return ok() ? Keep(std::move(joined)) : std::string_view();
    text = joined;
  }
  if (!ok()) return {};
  std::string converted = ToUtf8(text);
  if (converted.find("\uFFFD") == std::string::npos) return Keep(std::move(converted));
  const std::string original = ToUtf8(text, Surrogates::kKeep);
  if (original == converted) return Keep(std::move(converted));
  mended_ = Keep(converted + original).data();
  return {mended_, converted.size()};
}

void Reader::SkipString() {
  int tag = TakeTag(Kind::kString);
  for (bool verbatim = true;; tag = TakeBareTag(Kind::kString)) {
    TakeStringChunk(tag, verbatim);
    if (tag != 'R') return;
  }
}

std::string_view Reader::TakeBinaryChunk(int tag) {
  if (tag >= 'A') return Take(TakeNumber(0, 2));
  if (tag >= 0x34) return Take(TakeNumber(tag - 0x34, 1));
  return Take(tag & 0x0F);
}

Reader::Chunks Reader::ReadBinary() {
  Chunks chunks;
  for (int tag = TakeTag(Kind::kBinary);; tag = TakeBareTag(Kind::kBinary)) {
    if (const std::string_view chunk = TakeBinaryChunk(tag); !chunk.empty()) {
      if (chunks.size() == chunks.capacity()) Spend(2 * chunks.size() * sizeof(std::string_view));
      chunks.push_back(chunk);
    }
    if (tag != 'A') break;
  }
  if (!ok()) chunks.clear();
  return chunks;
}

void Reader::SkipBinary() {
  for (int tag = TakeTag(Kind::kBinary);; tag = TakeBareTag(Kind::kBinary)) {
    TakeBinaryChunk(tag);
    if (tag != 'A') return;
  }
}

// Like ReadCount(), this does not Peek(): a definition inside a definition would recurse unchecked.
std::string_view Reader::ReadName() {
  if (classes_.size() + fields_.size() + types_.size() >= kMaxNames && position_ >= names_end_) {
    Fail(Cat("more than ", kMaxNames, " names of classes, fields and types"));
  }
  const std::string_view name = FinishString(TakeBareTag(Kind::kString));
  if (name.size() > kMaxNameSize) Fail(Cat("a name is longer than ", kMaxNameSize, " bytes"));
  return name;
}

size_t Reader::ReadCount() {
  const int32_t count = FinishInt(TakeBareTag(Kind::kInt));
  const size_t bytes_left = body_.size() - position_;
  if (count < 0 || static_cast<size_t>(count) > bytes_left) {
    Fail(Cat(count, " items are declared but ", bytes_left, " bytes are left"));
    return 0;
  }
  return static_cast<size_t>(count);
}

size_t Reader::CheckIndex(int32_t index, size_t size, std::string_view table) {
  if (index < 0 || static_cast<size_t>(index) >= size) FailOnIndex(index, size, table);
  return static_cast<size_t>(index);
}

void Reader::ReadClassDefinition() {
  const bool is_new = position_++ >= names_end_;
  Class definition{.name = ReadName(), .first_field = fields_.size()};
  definition.field_count = ReadCount();
  if (is_new) classes_.push_back(definition);
  for (size_t i = 0; i < definition.field_count && ok(); ++i) {
    const std::string_view field = ReadName();
    if (is_new) fields_.push_back(field);
  }
  if (is_new) names_end_ = position_;
}

bool Reader::TakeObjectOf(const KnownClass& known) {
  const std::string_view definition = known.definition;
  const size_t object = position_ + definition.size();
  if (position_ < names_end_ || object >= body_.size() || classes_.size() >= 16 ||
      static_cast<size_t>(body_[object]) != 0x60 + classes_.size() ||
      std::memcmp(body_.data() + position_, definition.data(), definition.size()) != 0) {
    return false;
  }
  classes_.push_back({known.name, 0, known.fields.size(), &known});
  references_.push_back(object);
  names_end_ = object;
  position_ = object + 1;
  return true;
}

std::string_view Reader::ReadType() {
  if (Peek() == Kind::kInt) {
    const size_t index = CheckIndex(ReadInt(), types_.size(), "type");
    return ok() ? types_[index] : std::string_view();
  }
  const std::string_view type = ReadName();
  if (position_ > names_end_) {
    types_.push_back(type);
    names_end_ = position_;
  }
  return type;
}

[[gnu::always_inline]] inline int Reader::TakeContainerTag(Kind expected, Container& container) {
  const int tag = TakeTag(expected);
  if (++depth_ > kMaxDepth) FailOnDepth();
  if (!ok()) return 0;
  const size_t start = position_ - 1;
  if (references_.empty() || references_.back() < start) {
    if (references_.size() == references_.capacity()) {
      Spend(2 * references_.size() * sizeof references_[0]);
    }
    container.number_ = references_.size();
    references_.push_back(start);
  } else {
    container.number_ = std::ranges::lower_bound(references_, start) - references_.begin();
  }
  return ok() ? tag : 0;
}

void Reader::Spend(size_t bytes) {
  if (const absl::Status spent = ParseBudget::Spend(bytes); !spent.ok()) {
    Fail(StdView(spent.message()));
  }
}

Reader::Container Reader::OpenList() {
  Container list;
  const int tag = TakeContainerTag(Kind::kList, list);
  if (tag == 'U' || tag == 'V' || (tag >= 0x70 && tag <= 0x77)) list.type_ = ReadType();
  if (tag == 'V' || tag == 'X') list.items_left_ = ReadCount();
  if (tag >= 0x70) list.items_left_ = tag & 0x07;
  return list;
}

Reader::Container Reader::OpenMap() {
  Container map;
  if (TakeContainerTag(Kind::kMap, map) == 'M') map.type_ = ReadType();
  return map;
}

Reader::Container Reader::OpenObject() {
  Container object;
  const int tag = TakeContainerTag(Kind::kObject, object);
  const size_t index = CheckIndex(tag == 'O' ? ReadInt() : tag - 0x60, classes_.size(), "class");
  if (ok()) {
    object.class_number_ = index;
    object.type_ = classes_[index].name;
    object.items_left_ = classes_[index].field_count;
    object.next_field_ = classes_[index].first_field;
    object.known_ = classes_[index].known;
  }
  return object;
}

std::span<const std::string_view> Reader::FieldsOf(const Container& object) const {
  const auto& names = object.known_ != nullptr ? object.known_->fields : fields_;
  return std::span(names).subspan(object.next_field_, object.items_left_);
}

bool Reader::Next(Container& container) {
  if (container.items_left_ == Container::kNone) {
    if (position_ == body_.size()) Fail(kTruncated);
    if (!ok()) return false;
    if (body_[position_] != 'Z') return true;
    ++position_;
  } else if (container.items_left_ > 0 && ok()) {
    --container.items_left_;
    if (container.next_field_ != Container::kNone) {
      const auto& names = container.known_ != nullptr ? container.known_->fields : fields_;
      container.field_ = names[container.next_field_++];
    }
    return true;
  }
  --depth_;
  return false;
}

size_t Reader::ReadReferenceNumber() {
  TakeTag(Kind::kReference);
  return CheckIndex(ReadInt(), references_.size(), "reference");
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxDepth bounds it.
void Reader::SkipAny() {
  switch (Peek()) {
    case Kind::kInvalid:
      break;
    case Kind::kNull:
    case Kind::kBool:
      ++position_;
      break;
    case Kind::kInt:
      ReadInt();
      break;
    case Kind::kLong:
      ReadLong();
      break;
    case Kind::kDouble:
      ReadDouble();
      break;
    case Kind::kDate:
      ReadDate();
      break;
    case Kind::kString:
      SkipString();
      break;
    case Kind::kBinary:
      SkipBinary();
      break;
    case Kind::kList:
      for (Container list = OpenList(); Next(list);) Skip();
      break;
    case Kind::kMap:
      for (Container map = OpenMap(); Next(map);) {
        Skip();
        Skip();
      }
      break;
    case Kind::kObject:
      for (Container object = OpenObject(); Next(object);) Skip();
      break;
    case Kind::kReference:
      ReadReferenceNumber();
      break;
  }
}

}  // namespace tandem::hessian
