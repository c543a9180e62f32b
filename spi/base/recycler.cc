#include "spi/base/recycler.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <new>
#include <span>
#include <utility>

namespace tandem {
namespace {

// Blocks come in powers of two. Small ones, up to 2 KiB, pass between threads in batches, and large
// ones, from 16 KiB to 1 MiB, singly.
constexpr size_t kSmallest = 64;
constexpr size_t kSmallClasses = 6;
constexpr size_t kFirstLargeClass = 8;
constexpr size_t kClasses = 15;
constexpr int kBatch = 32;
constexpr size_t kSlotsInDepot = 32;
constexpr size_t kBytesInDepot = 4 << 20;
constexpr size_t kLargestSpare = 128 * 1024;

struct Block {
  Block* next;
};

size_t ClassOf(size_t size) {
  return kRecycling ? std::bit_width((size - 1) / kSmallest) : kClasses;
}

bool IsLarge(size_t size_class) { return size_class >= kFirstLargeClass && size_class < kClasses; }

void Free(Block* list) {
  while (list != nullptr) ::operator delete(std::exchange(list, list->next));
}

// Blocks between the thread that freed them and the one that will use them.
std::span<std::atomic<Block*>> Depot(size_t size_class) {
  static constinit std::array<std::array<std::atomic<Block*>, kSlotsInDepot>, kClasses> depots{};
  return std::span(depots[size_class])
      .first(std::min(kSlotsInDepot, kBytesInDepot / (kSmallest << size_class)));
}

void Deposit(size_t size_class, Block* blocks) {
  for (std::atomic<Block*>& slot : Depot(size_class)) {
    Block* empty = nullptr;
    if (slot.load(std::memory_order_relaxed) == nullptr &&
        slot.compare_exchange_strong(empty, blocks, std::memory_order_release)) {
      return;
    }
  }
  Free(blocks);
}

Block* Withdraw(size_t size_class) {
  for (std::atomic<Block*>& slot : Depot(size_class)) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (Block* blocks = slot.exchange(nullptr, std::memory_order_acquire)) return blocks;
  }
  return nullptr;
}

// One thread's small blocks. It has no destructor, so it still works while the thread's other
// objects are being destroyed.
struct Cache {
  struct List {
    Block* first = nullptr;
    int room = 0;  // for more blocks; none unless the cache is open
  };
  enum class State : uint8_t { kUnused, kOpen, kClosed };

  bool Open();

  std::array<List, kSmallClasses> lists;
  std::string* spare = nullptr;  // null unless it is open
  State state = State::kUnused;
};

constinit thread_local Cache cache;

bool Cache::Open() {
  struct Closer {
    ~Closer() {
      cache.state = State::kClosed;
      cache.spare = nullptr;
      for (List& list : cache.lists) Free(std::exchange(list, {}).first);
    }
    std::string spare;
  };
  if (state == State::kUnused) {
    thread_local Closer closer;
    spare = &closer.spare;
    state = State::kOpen;
  }
  return state == State::kOpen;
}

[[gnu::noinline]] void* AllocatePastCache(size_t size, size_t size_class) {
  const bool small = size_class < kSmallClasses;
  if (!small && !IsLarge(size_class)) return ::operator new(size);
  Block* const blocks = !small || cache.Open() ? Withdraw(size_class) : nullptr;
  if (blocks == nullptr) return ::operator new(kSmallest << size_class);
  if (small) cache.lists[size_class] = {.first = blocks->next, .room = 1};
  return blocks;
}

[[gnu::noinline]] void RecyclePastCache(void* block, size_t size_class) {
  if (IsLarge(size_class)) return Deposit(size_class, new (block) Block{nullptr});
  if (size_class >= kSmallClasses || !cache.Open()) return ::operator delete(block);
  Cache::List& list = cache.lists[size_class];
  if (list.first != nullptr) Deposit(size_class, list.first);
  list = {.first = new (block) Block{nullptr}, .room = kBatch - 1};
}

}  // namespace

void* AllocateRecycled(size_t size) {
  const size_t size_class = ClassOf(size);
  if (size_class >= kSmallClasses || cache.lists[size_class].first == nullptr) {
    return AllocatePastCache(size, size_class);
  }
  Cache::List& list = cache.lists[size_class];
  ++list.room;
  return std::exchange(list.first, list.first->next);
}

void Recycle(void* block, size_t size) noexcept {
  const size_t size_class = ClassOf(size);
  if (size_class >= kSmallClasses || cache.lists[size_class].room == 0) {
    return RecyclePastCache(block, size_class);
  }
  Cache::List& list = cache.lists[size_class];
  list.first = new (block) Block{list.first};
  --list.room;
}

// glibc maps a large block by itself, and when that is freed it raises the size up to which it
// keeps blocks to that one's, unless the program has set that size. See M_MMAP_THRESHOLD.
void ExpectMessagesOf(size_t size) {
  constexpr size_t kSmall = 16 << 10;
  constexpr size_t kMessagesKept = 16;
  constexpr size_t kMostThatGlibcKeeps = 31 << 20;
  static constinit std::atomic<size_t> largest{kSmall};
  if (size <= largest.load(std::memory_order_relaxed)) return;
  largest.store(std::bit_ceil(size), std::memory_order_relaxed);
  void* volatile const block = ::operator new(
      std::min(kMessagesKept * std::bit_ceil(size), kMostThatGlibcKeeps), std::nothrow);
  ::operator delete(block);
}

void ReuseSpareString(std::string& empty) {
  if (cache.spare != nullptr) empty.swap(*cache.spare);
}

void KeepAsSpareString(std::string& used) {
  if (cache.spare == nullptr || used.capacity() > kLargestSpare ||
      used.capacity() <= cache.spare->capacity()) {
    return;
  }
  used.clear();
  used.swap(*cache.spare);
}

}  // namespace tandem
