#include "protocol/call/trace_parent.h"

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "spi/base/fork.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

// Where the digits and the dashes stand.
constexpr std::string_view kShape = "00-00000000000000000000000000000000-0000000000000000-01";

// Without a branch, so that it becomes a few vector instructions.
bool HasShape(std::string_view text) {
  if (text.size() != kShape.size()) return false;
  uint8_t wrong = 0;
  for (size_t i = 0; i < kShape.size(); ++i) {
    const auto c = static_cast<uint8_t>(text[i]);
    const bool digit = static_cast<uint8_t>(c - '0') < 10 || static_cast<uint8_t>(c - 'a') < 6;
    wrong |= static_cast<uint8_t>(kShape[i] == '-' ? c != '-' : !digit);
  }
  return wrong == 0;
}

bool IsZero(std::string_view id) { return id.find_first_not_of('0') == std::string_view::npos; }

// The xoshiro256** generator. Ids have to be unique, not secret.
class RandomBits {
 public:
  RandomBits() {
    if (getentropy(state_.data(), sizeof(state_)) == 0) return;
    // A sandbox may forbid that. These still differ between threads and between processes.
    state_ = {static_cast<uint64_t>(absl::GetCurrentTimeNanos()), static_cast<uint64_t>(getpid()),
              static_cast<uint64_t>(gettid()), reinterpret_cast<uintptr_t>(this)};
    for (int i = 0; i < 32; ++i) Next();
  }

  bool inherited() const { return process_.inherited(); }

  uint64_t Next() {
    auto& [a, b, c, d] = state_;
    const uint64_t bits = std::rotl(b * 5, 7) * 9;
    const uint64_t shifted = b << 17U;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return bits;
  }

 private:
  std::array<uint64_t, 4> state_{};
  ProcessMark process_;
};

RandomBits& ThisThreadsBits() {
  thread_local RandomBits random;
  // A forked child would repeat its parent's ids.
  if (random.inherited()) random = RandomBits();
  return random;
}

// Never zero.
uint64_t RandomId(RandomBits& random) {
  uint64_t bits = 0;
  while (bits == 0) bits = random.Next();
  return bits;
}

// Spreads eight nibbles over eight bytes, and makes a digit of each at once.
void WriteEightDigits(uint32_t half, char* digits) {
  constexpr uint64_t kEach = 0x0101'0101'0101'0101;
  uint64_t bytes = half;
  bytes = (bytes | (bytes << 16U)) & 0x0000'FFFF'0000'FFFF;
  bytes = (bytes | (bytes << 8U)) & 0x00FF'00FF'00FF'00FF;
  bytes = (bytes | (bytes << 4U)) & (kEach * 0xF);
  const uint64_t letters = ((bytes + (kEach * 6)) >> 4U) & kEach;
  bytes = htobe64(bytes + (kEach * '0') + (letters * ('a' - '0' - 10)));
  std::memcpy(digits, &bytes, sizeof bytes);
}

void WriteDigits(uint64_t id, char* digits) {
  WriteEightDigits(id >> 32U, digits);
  WriteEightDigits(static_cast<uint32_t>(id), digits + 8);
}

template <size_t kSize>
std::array<uint8_t, kSize> BytesOf(std::string_view digits) {
  const auto value = [](uint8_t digit) { return (digit & 0xFU) + (9 * (digit >> 6U)); };
  std::array<uint8_t, kSize> bytes{};
  for (size_t i = 0; i < kSize; ++i) {
    bytes[i] = (16 * value(digits[2 * i])) + value(digits[(2 * i) + 1]);
  }
  return bytes;
}

// `low` is the second half of a trace id, whose distance from zero as a signed number decides.
bool IsWithin(double ratio, uint64_t low) {
  return ratio >= 1 || static_cast<double>(std::min(low, -low)) < ratio * 0x1p63;
}

}  // namespace

std::optional<TraceParent> TraceParent::Parse(std::string_view text) {
  text = StdView(absl::StripAsciiWhitespace(AbslView(text)));
  if (!HasShape(text.substr(0, kShape.size()))) return std::nullopt;
  const std::string_view version = text.substr(0, 2);
  const std::string_view rest = text.substr(kShape.size());
  if (version == "ff" || (!rest.empty() && (version == "00" || rest.front() != '-'))) {
    return std::nullopt;
  }
  TraceParent parent(text);
  if (IsZero(parent.trace_id()) || IsZero(parent.span_id())) return std::nullopt;
  parent.text_[0] = parent.text_[1] = parent.text_[kShape.size() - 2] = '0';
  // Only the flags "sampled" and "random" may be passed on.
  parent.text_.back() = kHexDigits[kHexDigits.find(parent.text_.back()) & 3U];
  return parent;
}

std::optional<TraceParent> TraceParent::Of(const Attachments& attachments) {
  return Parse(attachments.Get(kKey).value_or(""));
}

TraceParent TraceParent::NewRoot(double ratio) {
  TraceParent root(kShape);
  RandomBits& random = ThisThreadsBits();
  const uint64_t low = RandomId(random);
  WriteDigits(random.Next(), &root.text_[kTraceAt]);
  WriteDigits(low, &root.text_[kTraceAt + 16]);
  WriteDigits(RandomId(random), &root.text_[kSpanAt]);
  root.set_sampled(IsWithin(ratio, low));
  return root;
}

TraceParent TraceParent::NewChild() const {
  TraceParent child = *this;
  WriteDigits(RandomId(ThisThreadsBits()), &child.text_[kSpanAt]);
  return child;
}

bool TraceParent::SampledAt(double ratio) const {
  uint64_t low = 0;
  for (const uint8_t byte : BytesOf<8>(trace_id().substr(16))) low = (low << 8U) | byte;
  return IsWithin(ratio, low);
}

std::array<uint8_t, 16> TraceParent::TraceIdBytes() const { return BytesOf<16>(trace_id()); }

std::array<uint8_t, 8> TraceParent::SpanIdBytes() const { return BytesOf<8>(span_id()); }

}  // namespace tandem
