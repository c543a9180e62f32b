#include "spi/base/recycler.h"

#include <array>
#include <atomic>
#include <bit>
#include <new>
#include <utility>

namespace tandem {
namespace {

// Blocks come in sizes from 128 bytes to 1 KiB. AddressSanitizer must see each one freed.
constexpr size_t kSmallest = 128;
constexpr size_t kSizes = 4;
#if defined(__SANITIZE_ADDRESS__)
constexpr size_t kLargest = 0;
#else
constexpr size_t kLargest = kSmallest << (kSizes - 1);
#endif
constexpr int kBatch = 16;
constexpr size_t kBatchesInDepot = 48;

struct Block {
  Block* next;
};

size_t SizeClass(size_t size) { return std::bit_width((size - 1) / kSmallest); }

void Free(Block* list) {
  while (list != nullptr) ::operator delete(std::exchange(list, list->next));
}

// Full batches, between the thread that freed them and the one that will use them.
class Depot {
 public:
  void Put(Block* batch) {
    for (std::atomic<Block*>& slot : slots_) {
      Block* empty = nullptr;
      if (slot.load(std::memory_order_relaxed) == nullptr &&
          slot.compare_exchange_strong(empty, batch, std::memory_order_release)) {
        return;
      }
    }
    Free(batch);
  }

  Block* Take() {
    for (std::atomic<Block*>& slot : slots_) {
      if (slot.load(std::memory_order_relaxed) == nullptr) continue;
      if (Block* batch = slot.exchange(nullptr, std::memory_order_acquire)) return batch;
    }
    return nullptr;
  }

 private:
  std::array<std::atomic<Block*>, kBatchesInDepot> slots_{};
};

constinit std::array<Depot, kSizes> depots;

// One thread's blocks. It has no destructor, so it still works while the thread's other objects are
// being destroyed.
struct Cache {
  struct List {
    Block* first = nullptr;
    int count = 0;
  };
  enum class State : uint8_t { kUnused, kOpen, kClosed };

  bool Open();

  std::array<List, kSizes> lists;
  State state = State::kUnused;
};

constinit thread_local Cache cache;

bool Cache::Open() {
  struct Closer {
    ~Closer() {
      cache.state = State::kClosed;
      for (List& list : cache.lists) Free(std::exchange(list, {}).first);
    }
  };
  if (state == State::kUnused) {
    thread_local const Closer closer;
    state = State::kOpen;
  }
  return state == State::kOpen;
}

}  // namespace

void* AllocateRecycled(size_t size) {
  if (size - 1 >= kLargest) return ::operator new(size);
  const size_t size_class = SizeClass(size);
  Cache::List& list = cache.lists[size_class];
  if (list.first == nullptr) {
    Block* const batch = cache.Open() ? depots[size_class].Take() : nullptr;
    if (batch == nullptr) return ::operator new(kSmallest << size_class);
    list = {batch, kBatch};
  }
  --list.count;
  return std::exchange(list.first, list.first->next);
}

void Recycle(void* block, size_t size) noexcept {
  if (size - 1 >= kLargest || !cache.Open()) return ::operator delete(block);
  const size_t size_class = SizeClass(size);
  Cache::List& list = cache.lists[size_class];
  if (list.count == kBatch) depots[size_class].Put(std::exchange(list, {}).first);
  list = {new (block) Block{list.first}, list.count + 1};
}

}  // namespace tandem
