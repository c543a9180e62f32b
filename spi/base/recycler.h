#pragma once

// AddressSanitizer must see each block freed.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool kRecycling = false;
#elif defined(__clang__)
inline constexpr bool kRecycling = !__has_feature(address_sanitizer);
#else
inline constexpr bool kRecycling = true;
#endif

// Memory for what one thread makes and another destroys. malloc() locks an arena for each such
// block, and gives large ones back to the kernel only to fault them in again; here they travel
// back without a lock. At most 24 MiB wait to be used again, and 254 KiB for each thread.
// Threads: any.

#include <cstddef>
#include <string>

namespace tandem {

void* AllocateRecycled(size_t size);
// `size` is the one that the block was allocated with.
void Recycle(void* block, size_t size) noexcept;

// A thread that writes frame after frame keeps one's memory for the next. Both leave their argument
// with no text that is of use.
void ReuseSpareString(std::string& empty);
void KeepAsSpareString(std::string& used);

// Messages of this size are about to be allocated and freed, by protobuf and by users, call after
// call. Keeps glibc from giving their memory back to the kernel in between.
void ExpectMessagesOf(size_t size);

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

}  // namespace tandem
