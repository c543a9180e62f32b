#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/hessian/big_endian.h"
#include "protocol/hessian/known_class.h"
#include "protocol/hessian/unicode.h"

namespace tandem::hessian {

// Appends Hessian 2 values to a string, each in its shortest form. One writer serves one body,
// because the tables of classes, types and references span it.
// Owner: whoever encodes the body, which must outlive the writer.
// Threads: one at a time.
class Writer {
 public:
  static constexpr size_t kMaxBinaryChunk = 65535;
  // In UTF-16 units, as Java cuts them.
  static constexpr size_t kMaxStringChunk = 32768;

  explicit Writer(std::string& body) : body_(body) {}

  void WriteNull() { Put('N'); }
  void WriteBool(bool value) { Put(value ? 'T' : 'F'); }
  void WriteInt(int32_t value);
  void WriteLong(int64_t value);
  void WriteDouble(double value);
  void WriteDate(int64_t millis_since_epoch);
  // Invalid UTF-8 is written as U+FFFD.
  void WriteString(std::string_view utf8) {
    if (utf8.size() >= 32 || !IsAscii(utf8)) return WriteAnyString(utf8);
    Put(std::ssize(utf8));
    body_.append(utf8);
  }
  void WriteAnyString(std::string_view utf8, Surrogates surrogates = Surrogates::kReplace);
  void WriteBinary(std::string_view bytes);

  // For writing a binary in place: appends the next chunk of one that has `bytes_left` to go, and
  // returns the room for its content. The room is valid until the next write.
  std::span<char> AppendBinaryChunk(size_t bytes_left);

  // Each Begin returns the number that WriteReference() takes. An empty `type` means untyped.
  // Exactly `size` values follow a list; it needs no end.
  int32_t BeginList(int32_t size, std::string_view type = {});
  // Keys and values follow in turn, then End().
  int32_t BeginMap(std::string_view type = {});
  void End() { Put('Z'); }
  // One value for each field of the class follows; it needs no end.
  int32_t BeginObject(int32_t class_number);
  void WriteReference(int32_t number);

  // Returns the number that BeginObject() takes. A value must follow.
  int32_t DefineClass(std::string_view name, std::span<const std::string_view> fields);
  int32_t DefineClass(const KnownClass& known) {
    body_ += known.definition;
    return classes_++;
  }

  // For what another writer has written after as many classes as this one has: it defines
  // `classes` more, and begins an object of each.
  int32_t classes() const { return classes_; }
  void AppendObjects(std::string_view encoded, int32_t classes) {
    body_ += encoded;
    classes_ += classes;
    references_ += classes;
  }

 private:
  void Put(int64_t byte) { body_.push_back(static_cast<char>(byte)); }
  void Put(int64_t tag, int64_t value, size_t size) { AppendTagged(tag, value, size, body_); }
  void PutStringHeader(size_t units, bool last);
  void PutType(std::string_view type);

  std::string& body_;
  std::vector<std::string> types_;
  int32_t classes_ = 0;
  int32_t references_ = 0;
};

}  // namespace tandem::hessian
