#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "protocol/hessian/reader.h"
#include "protocol/java/mapping.h"
#include "spi/base/recycler.h"

namespace tandem::java {

// Writes values in protobuf's own encoding, each into the field that its Item names. Parsing that
// with generated code takes a fraction of the time of setting each by reflection.
// Threads: one at a time.
class WireWriter {
 public:
  // What `in` has left is the size to expect. Its reading fails if there is no memory for more.
  explicit WireWriter(hessian::Reader& in) : in_(in) { Room(in.size() - in.position()); }

  // For booleans and enums too. `value` fits the field.
  void PutInteger(const Item& item, int64_t value) {
    switch (item.field_type) {
      case Field::TYPE_FIXED32:
      case Field::TYPE_SFIXED32:
        return End(Output::WriteLittleEndian32ToArray(value, Begin(item.number, kFixed32)));
      case Field::TYPE_FIXED64:
      case Field::TYPE_SFIXED64:
        return End(Output::WriteLittleEndian64ToArray(value, Begin(item.number, kFixed64)));
      case Field::TYPE_SINT32:
      case Field::TYPE_SINT64:
        value = static_cast<int64_t>(static_cast<uint64_t>(value) << 1) ^ (value >> 63);
        [[fallthrough]];
      default:
        return End(Output::WriteVarint64ToArray(value, Begin(item.number, kVarint)));
    }
  }
  void PutFloat(const Item& item, float value) {
    End(Output::WriteLittleEndian32ToArray(std::bit_cast<uint32_t>(value),
                                           Begin(item.number, kFixed32)));
  }
  void PutDouble(const Item& item, double value) {
    End(Output::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(value),
                                           Begin(item.number, kFixed64)));
  }
  void PutText(const Item& item, std::string_view text) {
    End(Output::WriteVarint64ToArray(text.size(), Begin(item.number, kSized)));
    Append(text);
  }

  // `fill` puts the fields of a message, or of a map's entry.
  template <class Fill>
  void PutMessage(int number, const Fill& fill) {
    End(Begin(number, kSized) + kSizeBytes);
    const size_t start = size_;
    fill();
    // The size was not known, so it takes the longest form.
    size_t size = size_ - start;
    for (size_t i = kSizeBytes; i > 0; --i, size >>= 7) {
      bytes_[start - i] = static_cast<char>((size & 0x7F) | (i > 1 ? 0x80 : 0));
    }
  }
  template <class Fill>
  void PutMessage(const Item& item, const Fill& fill) {
    if (item.field_type != Field::TYPE_GROUP) return PutMessage(item.number, fill);
    End(Begin(item.number, kGroup));
    fill();
    End(Begin(item.number, kGroupEnd));
  }

  // Bytes that are encoded already.
  void Append(std::string_view bytes) { size_ += bytes.copy(Room(bytes.size()), bytes.size()); }
  // Takes back whole fields of the message that is being put.
  void Erase(size_t from, size_t to) {
    std::memmove(&bytes_[from], &bytes_[to], size_ - to);
    size_ -= to - from;
  }

  size_t size() const { return size_; }
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  using Field = google::protobuf::FieldDescriptor;
  using Output = google::protobuf::io::CodedOutputStream;
  enum WireType : uint8_t { kVarint, kFixed64, kSized, kGroup, kGroupEnd, kFixed32 };

  static constexpr size_t kSizeBytes = 5;
  static constexpr size_t kLongestField = 15;  // a tag and a number

  char* Room(size_t bytes) {
    if (bytes > bytes_.size() - size_) [[unlikely]] {
      const size_t wanted = std::max(2 * bytes_.size(), size_ + bytes + kLongestField);
      in_.Spend(wanted - bytes_.size());
      bytes_.resize(in_.ok() ? wanted : size_ + bytes);
    }
    return &bytes_[size_];
  }
  uint8_t* Begin(uint32_t number, WireType type) {
    return Output::WriteVarint32ToArray(number << 3 | type,
                                        reinterpret_cast<uint8_t*>(Room(kLongestField)));
  }
  void End(const uint8_t* end) { size_ = reinterpret_cast<const char*>(end) - bytes_.data(); }

  hessian::Reader& in_;
  std::basic_string<char, std::char_traits<char>, RecyclingAllocator<char>> bytes_;
  size_t size_ = 0;
};

}  // namespace tandem::java
