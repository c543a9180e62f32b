#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "protocol/hessian/big_endian.h"
#include "protocol/hessian/kind.h"
#include "protocol/hessian/known_class.h"
#include "protocol/hessian/unicode.h"

namespace tandem::hessian {

// Pulls Hessian 2 values out of a body that a peer wrote. One reader serves one body, because the
// tables of classes, types and references span it. Time and memory are linear in the bytes read.
//
// Errors are sticky: after the first, every read gives an empty value and every loop ends, so a
// caller checks status() once, when it is done.
//
//   for (Container map = reader.OpenMap(); reader.Next(map);) {
//     std::string_view key = reader.ReadString();
//     reader.Skip();
//   }
//
// Owner: whoever decodes the body. Views are valid as long as both the reader and the body.
// Threads: one at a time.
class Reader {
 public:
  // Lists, maps and objects inside one another.
  static constexpr int kMaxDepth = 256;
  // Names of classes, fields and types in one body.
  static constexpr size_t kMaxNames = 65536;
  // The bytes of one name, which stands in the body once but is looked up for every object.
  static constexpr size_t kMaxNameSize = 1024;

  // The pieces of a binary, in order. None is empty.
  using Chunks = absl::InlinedVector<std::string_view, 1>;

  // A list, a map or an object that is being read.
  class Container {
   public:
    // The class of an object, or the type of a list or a map that has one.
    std::string_view type() const { return type_; }
    // The field of an object whose value is next.
    std::string_view field() const { return field_; }
    // How many items or fields are left. Null if an end tag closes it.
    std::optional<size_t> size() const {
      return items_left_ != kNone ? std::optional(items_left_) : std::nullopt;
    }
    // What a reference calls it, and what an object calls its class.
    size_t number() const { return number_; }
    size_t class_number() const { return class_number_; }

   private:
    friend class Reader;
    static constexpr size_t kNone = SIZE_MAX;

    std::string_view type_;
    std::string_view field_;
    size_t items_left_ = kNone;  // kNone if an end tag closes it
    size_t next_field_ = kNone;  // in `fields_`, or in those of `known_`
    const KnownClass* known_ = nullptr;
    size_t number_ = 0;
    size_t class_number_ = 0;
  };

  explicit Reader(std::string_view body) : body_(body) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // The kind of the next value, after taking in any class definitions before it. Where there is no
  // value it fails the reader and returns kInvalid.
  Kind Peek() {
    if (position_ < body_.size()) {
      const Kind kind = kKindOfTag[static_cast<uint8_t>(body_[position_])];
      if (kind != Kind::kInvalid) return kind;
    }
    return PeekPastDefinitions();
  }

  // A shortcut for OpenObject(), if the next bytes happen to be just this definition and an object
  // of it. The caller then reads a value for each field, without Next().
  bool TakeObjectOf(const KnownClass& known);

  // Each fails the reader if the next value is of another kind.
  void ReadNull() { TakeTag(Kind::kNull); }
  bool ReadBool() { return TakeTag(Kind::kBool) == 'T'; }
  int32_t ReadInt() { return FinishInt(TakeTag(Kind::kInt)); }
  int64_t ReadLong();
  double ReadDouble();
  // Milliseconds since the epoch.
  int64_t ReadDate();
  // Valid UTF-8. It is a view of the body unless it had to be joined or converted.
  std::string_view ReadString() {
    std::string_view text;
    return TakePlainString(text) ? text : FinishString(TakeTag(Kind::kString));
  }
  // Whether `text`, the last that was read, had a lone surrogate. Its WTF-8 then follows it in
  // memory.
  bool WasMended(std::string_view text) const { return text.data() == mended_ && !text.empty(); }
  Chunks ReadBinary();

  Container OpenList();
  Container OpenMap();
  Container OpenObject();
  // Whether another item, entry or field follows, which the caller must then read or skip. Call it
  // until it returns false, and no more.
  bool Next(Container& container);
  // In place of Next(), for a caller that has read as many values as the container's size().
  void Close(const Container& /*container*/) { --depth_; }
  // Of an object that has just been opened. Valid until the next read.
  std::span<const std::string_view> FieldsOf(const Container& object) const;

  // A shortcut inside a map that ends the body: passes its leading entries of short strings to
  // `visit`, for as long as that returns true, if all that is left is ASCII.
  void TakeAsciiEntries(const auto& visit) {
    std::string_view rest = body_.substr(position_);
    if (!IsAscii(rest)) return;
    std::string_view key;
    std::string_view value;
    while (TakeShortString(rest, key) && TakeShortString(rest, value) && visit(key, value)) {
      position_ = body_.size() - rest.size();
    }
  }

  // The number of the list, map or object that a reference names. It may be one that is still open,
  // so whoever follows references must expect cycles and bound how much it reads again.
  size_t ReadReferenceNumber();
  size_t PositionOf(size_t number) const { return references_[number]; }

  // Passes over one value, building nothing but the tables.
  void Skip() {
    if (std::string_view text; !TakePlainString(text)) SkipAny();
  }

  size_t position() const { return position_; }
  // Goes to a place that position() or PositionOf() gave.
  void Seek(size_t position) {
    if (ok()) position_ = position;
  }

  size_t size() const { return body_.size(); }

  // For a look ahead, which may leave containers open.
  struct Mark {
    size_t position;
    int depth;
  };
  Mark mark() const { return {position_, depth_}; }
  void Rewind(Mark mark) {
    Seek(mark.position);
    depth_ = mark.depth;
  }

  // Keeps `text` as long as the reader.
  std::string_view Keep(std::string text) {
    Spend(sizeof(std::string) + kNodeSize + text.capacity());
    return kept_.emplace_front(std::move(text));
  }
  // Counts memory against the thread's ParseBudget, and fails the reader if that is spent.
  void Spend(size_t bytes);

  // Fails the reader, unless it has failed already.
  [[gnu::cold]] void Fail(std::string_view problem);
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  static constexpr size_t kNodeSize = 32;
  static constexpr std::string_view kTruncated = "the body ends in the middle of a value";

  struct Class {
    std::string_view name;
    size_t first_field = 0;  // in `fields_`
    size_t field_count = 0;
    const KnownClass* known = nullptr;  // has the fields instead
  };

  Kind PeekPastDefinitions();
  void ReadClassDefinition();
  std::string_view ReadName();
  std::string_view ReadType();
  size_t ReadCount();
  // An index into a table of `size` entries, which is usable only if ok().
  size_t CheckIndex(int32_t index, size_t size, std::string_view table);

  // Returns 0 on failure, which asks for no further bytes.
  int TakeTag(Kind expected) {
    if (Peek() != expected) return FailOnKind(expected);
    return static_cast<uint8_t>(body_[position_++]);
  }
  [[gnu::cold]] int FailOnKind(Kind expected);
  [[gnu::cold]] void FailOnDepth();
  [[gnu::cold]] void FailOnIndex(int32_t index, size_t size, std::string_view table);
  int TakeContainerTag(Kind expected, Container& container);
  // A tag before which no class definition may stand: that of a later chunk, a name or a count.
  int TakeBareTag(Kind expected);
  bool Has(size_t size) {
    if (size <= body_.size() - position_) return true;
    Fail(kTruncated);
    return false;
  }
  std::string_view Take(size_t size);
  [[gnu::always_inline]] int64_t TakeSigned(size_t size) {
    return Has(size) ? LoadBigEndian(&body_[std::exchange(position_, position_ + size)], size) : 0;
  }
  // `high`, followed by the next `size` bytes.
  [[gnu::always_inline]] int64_t TakeNumber(int64_t high, size_t size) {
    return Join(high, TakeSigned(size), size);
  }
  // Takes a string of under 1,024 units from `bytes`, as if each unit were a byte.
  static bool TakeShortString(std::string_view& bytes, std::string_view& text) {
    if (bytes.size() < 2) return false;
    size_t size = static_cast<uint8_t>(bytes[0]);
    size_t start = 1;
    if (size >= 0x20) {
      if (size < 0x30 || size > 0x33) return false;
      size = (size - 0x30) << 8 | static_cast<uint8_t>(bytes[start++]);
    }
    if (size > bytes.size() - start) return false;
    text = {bytes.data() + start, size};
    bytes.remove_prefix(start + size);
    return true;
  }
  // Most strings are short and ASCII.
  bool TakePlainString(std::string_view& text) {
    std::string_view rest(body_.data() + position_, body_.size() - position_);
    if (!TakeShortString(rest, text) || !IsAscii(text)) return false;
    position_ = body_.size() - rest.size();
    return true;
  }
  // Clears `verbatim` if the chunk needs converting.
  std::string_view TakeStringChunk(int tag, bool& verbatim);
  std::string_view TakeBinaryChunk(int tag);

  int32_t FinishInt(int tag);
  std::string_view FinishString(int tag);
  void SkipAny();
  void SkipString();
  void SkipBinary();

  std::string_view body_;
  size_t position_ = 0;
  int depth_ = 0;
  absl::Status status_;

  // The inline sizes hold a call with a protobuf message and attachments.
  absl::InlinedVector<Class, 2> classes_;
  std::vector<std::string_view> fields_;
  absl::InlinedVector<std::string_view, 1> types_;
  absl::InlinedVector<uint32_t, 4> references_;  // where each container begins, ascending
  // Where the last new class or type ended. Those before it are being read again after a Seek().
  size_t names_end_ = 0;
  std::forward_list<std::string> kept_;
  const char* mended_ = nullptr;
};

[[gnu::always_inline]] inline int64_t Reader::ReadLong() {
  const int tag = TakeTag(Kind::kLong);
  if (tag >= 0xF0) return TakeNumber(tag - 0xF8, 1);
  if (tag >= 0xD8) return tag - 0xE0;
  if (tag >= 0x38 && tag <= 0x3F) return TakeNumber(tag - 0x3C, 2);
  return tag == 'L' ? TakeSigned(8) : TakeSigned(4);
}

[[gnu::always_inline]] inline double Reader::ReadDouble() {
  switch (TakeTag(Kind::kDouble)) {
    case 0x5B:
      return 0;
    case 0x5C:
      return 1;
    case 0x5D:
      return static_cast<double>(TakeSigned(1));
    case 0x5E:
      return static_cast<double>(TakeSigned(2));
    case 0x5F:
      return static_cast<double>(TakeSigned(4)) * 0.001;
    default:
      return std::bit_cast<double>(TakeSigned(8));
  }
}

}  // namespace tandem::hessian
