#pragma once

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <istream>
#include <iterator>
#include <ostream>
#include <string>
#include <vector>

#include "spi/base/recycler.h"
#include "test/support/echo.h"

// Null without a sanitizer, which replaces malloc().
// NOLINTBEGIN(readability-identifier-naming): the names are the sanitizers'.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();
extern "C" [[gnu::weak]] void __sanitizer_symbolize_pc(void* pc, const char* format, char* text,
                                                       size_t size);
// NOLINTEND(readability-identifier-naming)

namespace tandem::test {

// What a process holds.
struct Usage {
  static Usage OfThisProcess();

  int threads = 0;
  int workers = 0;  // of those, the ones that run handlers or callbacks
  int standby = 0;  // of those, the ones that start at their first use and then stay
  int io_threads = 0;
  int descriptors = 0;
  int64_t heap = 0;  // bytes that are allocated
};

// The recycler may keep 22 MiB, which would hide a leak. Filled, it holds the same each time.
inline void FillRecycler() {
  for (size_t size = 64; size <= 1 << 20; size *= 2) {
    std::vector<void*> blocks(std::min<size_t>(2048, (8 << 20) / size));
    for (void*& block : blocks) block = AllocateRecycled(size);
    for (void* block : blocks) Recycle(block, size);
  }
}

// A sanitizer opens two pipes to its symbolizer when it first matches a suppression, which may be
// at any time. Opened before the first count, they are in every count.
inline void StartSymbolizer() {
  if (__sanitizer_symbolize_pc == nullptr) return;
  std::array<char, 256> name{};
  __sanitizer_symbolize_pc(__builtin_return_address(0), "%f", name.data(), name.size());
}

inline Usage Usage::OfThisProcess() {
  StartSymbolizer();
  Usage usage;
  const std::vector<std::string> names = ThreadsNamed();
  const auto named = [&](const char* prefix) -> int {
    return std::ranges::count_if(names, [&](const auto& name) { return name.starts_with(prefix); });
  };
  usage.threads = named("");
  usage.workers = named("pool") + named("consumer-");
  usage.standby =
      std::min(named("reservoir-"), 1) + std::min(named("cluster-"), 1) + named("spare-");
  usage.io_threads = named("io-");
  usage.descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  FillRecycler();
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    usage.heap = __sanitizer_get_current_allocated_bytes();
  } else {
    const struct mallinfo2 heap = mallinfo2();
    usage.heap = heap.uordblks + heap.hblkhd;
  }
  return usage;
}

// How a provider reports it.
inline std::ostream& operator<<(std::ostream& out, const Usage& usage) {
  return out << usage.threads << ' ' << usage.workers << ' ' << usage.standby << ' '
             << usage.io_threads << ' ' << usage.descriptors << ' ' << usage.heap;
}

inline std::istream& operator>>(std::istream& in, Usage& usage) {
  return in >> usage.threads >> usage.workers >> usage.standby >> usage.io_threads >>
         usage.descriptors >> usage.heap;
}

}  // namespace tandem::test
