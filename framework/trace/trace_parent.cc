#include "framework/trace/trace_parent.h"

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
constexpr std::string_view kShape = "vv-tttttttttttttttttttttttttttttttt-ssssssssssssssss-ff";

std::string_view Field(std::string_view text, char letter) {
  const size_t first = kShape.find(letter);
  return text.substr(first, kShape.rfind(letter) + 1 - first);
}

bool HasShape(std::string_view text) {
  return std::ranges::equal(text, kShape, [](char found, char wanted) {
    return wanted == '-' ? found == '-' : kHexDigits.find(found) != std::string_view::npos;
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
  const std::string_view version = Field(text, 'v');
  const std::string_view rest = text.substr(kShape.size());
  if (version == "ff" || (!rest.empty() && (version == "00" || rest.front() != '-'))) {
    return std::nullopt;
  }
  TraceParent parent;
  std::ranges::copy(Field(text, 't'), parent.trace_id_.begin());
  std::ranges::copy(Field(text, 's'), parent.span_id_.begin());
  if (IsZero(parent.trace_id()) || IsZero(parent.span_id())) return std::nullopt;
  // Flags that we do not know must not be passed on.
  parent.flags_ = kHexDigits.find(Field(text, 'f').back()) & (kSampled | kRandomTraceId);
  return parent;
}

std::optional<TraceParent> TraceParent::Of(const Attachments& attachments) {
  return Parse(attachments.Get(kKey).value_or(""));
}

TraceParent TraceParent::NewRoot() {
  TraceParent root;
  FillWithRandomDigits(root.trace_id_);
  FillWithRandomDigits(root.span_id_);
  root.flags_ = kSampled;
  return root;
}

TraceParent TraceParent::NewChild() const {
  TraceParent child = *this;
  FillWithRandomDigits(child.span_id_);
  return child;
}

std::string TraceParent::ToString() const {
  return Cat("00-", trace_id(), "-", span_id(), "-0", kHexDigits.substr(flags_, 1));
}

}  // namespace tandem
