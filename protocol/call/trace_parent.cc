#include "protocol/call/trace_parent.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "spi/base/fork.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

// Where the digits and the dashes stand.
constexpr std::string_view kShape = "00-00000000000000000000000000000000-0000000000000000-01";

bool HasShape(std::string_view text) {
  return std::ranges::equal(text, kShape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
  });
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

// Never all zeros.
void FillWithRandomDigits(std::span<char> id) {
  thread_local RandomBits random;
  // A forked child would repeat its parent's ids.
  if (random.inherited()) random = RandomBits();
  uint64_t bits = 0;
  for (size_t i = 0; i < id.size(); ++i, bits >>= 4U) {
    while (i % 16 == 0 && bits == 0) bits = random.Next();
    id[i] = kHexDigits[bits & 0xFU];
  }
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

TraceParent TraceParent::NewRoot() {
  TraceParent root(kShape);
  FillWithRandomDigits({&root.text_[kTraceAt], root.trace_id().size()});
  return root.NewChild();
}

TraceParent TraceParent::NewChild() const {
  TraceParent child = *this;
  FillWithRandomDigits({&child.text_[kSpanAt], span_id().size()});
  return child;
}

}  // namespace tandem
