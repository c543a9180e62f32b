#include "protocol/hessian/writer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "protocol/hessian/unicode.h"

namespace tandem::hessian {

void Writer::WriteInt(int32_t value) {
  if (value >= -16 && value <= 47) {
    Put(0x90 + value);
  } else if (Fits(value, 12)) {
    Put(0xC8 + (value >> 8), value, 1);
  } else if (Fits(value, 19)) {
    Put(0xD4 + (value >> 16), value, 2);
  } else {
    Put('I', value, 4);
  }
}

void Writer::WriteLong(int64_t value) {
  if (value >= -8 && value <= 15) {
    Put(0xE0 + value);
  } else if (Fits(value, 12)) {
    Put(0xF8 + (value >> 8), value, 1);
  } else if (Fits(value, 19)) {
    Put(0x3C + (value >> 16), value, 2);
  } else if (Fits(value, 32)) {
    Put(0x59, value, 4);
  } else {
    Put('L', value, 8);
  }
}

void Writer::WriteDouble(double value) {
  const auto bits = std::bit_cast<int64_t>(value);
  // A short form is taken only if it gives back the very same bits, so -0.0 keeps its sign.
  const auto same = [bits](double decoded) { return std::bit_cast<int64_t>(decoded) == bits; };
  const bool small = std::abs(value) * 1000 <= std::numeric_limits<int32_t>::max();
  const int32_t whole = small ? static_cast<int32_t>(value) : 0;
  const int32_t thousandths = small ? static_cast<int32_t>(value * 1000) : 0;

  if (same(0.0)) {
    Put(0x5B);
  } else if (same(1.0)) {
    Put(0x5C);
  } else if (same(whole) && Fits(whole, 8)) {
    Put(0x5D, whole, 1);
  } else if (same(whole) && Fits(whole, 16)) {
    Put(0x5E, whole, 2);
  } else if (same(thousandths * 0.001)) {
    Put(0x5F, thousandths, 4);
  } else {
    Put('D', bits, 8);
  }
}

void Writer::WriteDate(int64_t millis_since_epoch) {
  const int64_t minutes = millis_since_epoch / 60'000;
  if (millis_since_epoch % 60'000 == 0 && Fits(minutes, 32)) {
    Put(0x4B, minutes, 4);
  } else {
    Put(0x4A, millis_since_epoch, 8);
  }
}

void Writer::PutStringHeader(size_t units, bool last) {
  const auto length = static_cast<int64_t>(units);
  if (!last) {
    Put('R', length, 2);
  } else if (length < 32) {
    Put(length);
  } else if (length < 1024) {
    Put(0x30 + (length >> 8), length, 1);
  } else {
    Put('S', length, 2);
  }
}

void Writer::WriteAnyString(std::string_view utf8, Surrogates surrogates) {
  if (utf8.size() <= kMaxStringChunk && IsAscii(utf8)) {
    PutStringHeader(utf8.size(), /*last=*/true);
    body_.append(utf8);
    return;
  }
  for (bool last = false; !last;) {
    const Extent chunk = MeasureUtf8(utf8, kMaxStringChunk);
    last = chunk.bytes == utf8.size();
    PutStringHeader(chunk.units, last);
    if (chunk.verbatim) {
      body_.append(utf8.substr(0, chunk.bytes));
    } else {
      AppendJavaText(utf8.substr(0, chunk.bytes), surrogates, body_);
    }
    utf8.remove_prefix(chunk.bytes);
  }
}

std::span<char> Writer::AppendBinaryChunk(size_t bytes_left) {
  const size_t size = std::min(bytes_left, kMaxBinaryChunk);
  const auto length = static_cast<int64_t>(size);
  if (size < bytes_left) {
    Put('A', length, 2);
  } else if (length < 16) {
    Put(0x20 + length);
  } else if (length < 1024) {
    Put(0x34 + (length >> 8), length, 1);
  } else {
    Put('B', length, 2);
  }
  body_.append(size, '\0');
  return std::span(body_).last(size);
}

void Writer::WriteBinary(std::string_view bytes) {
  for (bool last = false; !last; last = bytes.empty()) {
    const std::span<char> room = AppendBinaryChunk(bytes.size());
    bytes.remove_prefix(bytes.copy(room.data(), room.size()));
  }
}

void Writer::PutType(std::string_view type) {
  const auto known = std::ranges::find(types_, type);
  if (known == types_.end()) {
    types_.emplace_back(type);
    WriteString(type);
  } else {
    WriteInt(static_cast<int32_t>(known - types_.begin()));
  }
}

int32_t Writer::BeginList(int32_t size, std::string_view type) {
  const bool is_short = size < 8;
  if (type.empty()) {
    Put(is_short ? 0x78 + size : 'X');
  } else {
    Put(is_short ? 0x70 + size : 'V');
    PutType(type);
  }
  if (!is_short) WriteInt(size);
  return references_++;
}

int32_t Writer::BeginMap(std::string_view type) {
  Put(type.empty() ? 'H' : 'M');
  if (!type.empty()) PutType(type);
  return references_++;
}

int32_t Writer::BeginObject(int32_t class_number) {
  if (class_number < 16) {
    Put(0x60 + class_number);
  } else {
    Put('O');
    WriteInt(class_number);
  }
  return references_++;
}

void Writer::WriteReference(int32_t number) {
  Put('Q');
  WriteInt(number);
}

int32_t Writer::DefineClass(std::string_view name, std::span<const std::string_view> fields) {
  Put('C');
  WriteString(name);
  WriteInt(static_cast<int32_t>(fields.size()));
  for (const std::string_view field : fields) WriteString(field);
  return classes_++;
}

KnownClass::KnownClass(std::string_view class_name, std::vector<std::string_view> field_names)
    : name(class_name), fields(std::move(field_names)) {
  Writer(definition).DefineClass(name, fields);
}

}  // namespace tandem::hessian
