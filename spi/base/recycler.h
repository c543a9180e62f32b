#pragma once

// Memory for the small objects that an I/O thread makes and a worker destroys. malloc() locks an
// arena for each such block; here they travel back in batches, without a lock. Threads: any.

#include <cstddef>
#include <string>

namespace tandem {

void* AllocateRecycled(size_t size);
// `size` is the one that the block was allocated with.
void Recycle(void* block, size_t size) noexcept;

// A base that puts a class's objects in that memory.
struct Recycled {
  static void* operator new(size_t size) { return AllocateRecycled(size); }
  static void operator delete(void* block, size_t size) noexcept { Recycle(block, size); }
};

template <class T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <class Other>
  explicit RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateRecycled(count * sizeof(T))); }
  void deallocate(T* block, size_t count) noexcept { Recycle(block, count * sizeof(T)); }
  bool operator==(const RecyclingAllocator&) const = default;
};

// What a peer sent, on its way to a worker.
using Bytes = std::basic_string<char, std::char_traits<char>, RecyclingAllocator<char>>;

}  // namespace tandem
