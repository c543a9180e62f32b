#include "protocol/dubbo/fastjson2.h"

#include <algorithm>
#include <iterator>

#include "protocol/hessian/unicode.h"
#include "utf8.h"

namespace tandem::dubbo {
namespace {

enum Tag : uint8_t {
  kShortLatin1 = 0x49,  // plus the length
  kLatin1 = 0x79,
  kUtf8 = 0x7A,
  kUtf16 = 0x7B,
  kUtf16Little = 0x7C,
  kUtf16Big = 0x7D,
};

// Bytes past the end read as zeros.
int64_t TakeNumber(std::string_view& bytes, int64_t high, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    high = high << 8 | (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0);
  }
  bytes.remove_prefix(std::min(size, bytes.size()));
  return high;
}

// Negative if it is no length.
int64_t TakeLength(std::string_view& bytes) {
  const int64_t tag = TakeNumber(bytes, 0, 1);
  if (tag <= 0x2F) return tag;
  if (tag <= 0x3F) return TakeNumber(bytes, tag - 0x38, 1);
  if (tag <= 0x47) return TakeNumber(bytes, tag - 0x44, 2);
  return tag == 0x48 ? TakeNumber(bytes, 0, 4) : -1;
}

}  // namespace

std::optional<std::string> ReadFastjson2String(std::string_view body) {
  TakeNumber(body, 0, 4);  // the length of what follows
  const int64_t tag = TakeNumber(body, 0, 1);
  if (tag < kShortLatin1 || tag > kUtf16Big) return std::nullopt;
  const int64_t size = tag < kLatin1 ? tag - kShortLatin1 : TakeLength(body);
  if (size < 0 || static_cast<size_t>(size) > body.size()) return std::nullopt;
  body = body.substr(0, size);

  std::string java_text(tag == kUtf8 ? body : "");
  while (tag != kUtf8 && !body.empty()) {
    auto unit = static_cast<unsigned>(TakeNumber(body, 0, tag <= kLatin1 ? 1 : 2));
    if (tag == kUtf16 || tag == kUtf16Little) unit = (unit >> 8 | unit << 8) & 0xFFFF;
    // A unit at a time, as in Hessian, which leaves the pairing of surrogates to one place.
    utf8::unchecked::append(unit, std::back_inserter(java_text));
  }
  std::string text;
  hessian::AppendUtf8(java_text, text);
  return text;
}

}  // namespace tandem::dubbo
