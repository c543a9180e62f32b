#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tandem {

// Tells a peer that is slow from one that has stopped, by the bytes that it moves from one review
// to the next. Threads: one at a time reviews, and any may ask.
class Progress {
 public:
  // `awaited` is what is held until the peer does its part, and `moved` all that it has ever sent
  // and taken. When the port cannot go on without that memory, a trickle is not enough.
  void Review(uint32_t round, size_t awaited, uint64_t moved, bool urgent) {
    const size_t enough = std::max(kLeastBytes, urgent ? awaited / kUrgentShare : 0);
    if (awaited > 0 && moved < moved_ + enough && round == round_.load() + 1) {
      stalls_.fetch_add(1);
    } else {
      moved_ = moved;
      stalls_.store(0);
    }
    awaited_.store(awaited);
    round_.store(round);
  }

  // What it has held without progress for that many reviews, of which `round` was the last.
  size_t StalledBytes(uint32_t round, int reviews) const {
    return round_.load() == round && stalls_.load() >= reviews ? awaited_.load() : 0;
  }

 private:
  static constexpr size_t kLeastBytes = 16 * 1024;
  static constexpr size_t kUrgentShare = 64;

  uint64_t moved_ = 0;
  std::atomic<size_t> awaited_{0};
  std::atomic<uint32_t> round_{0};
  std::atomic<int> stalls_{0};
};

}  // namespace tandem
