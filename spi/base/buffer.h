#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "spi/base/recycler.h"

namespace tandem {

// Bytes in recycled memory. Unlike a string, it can be filled in place without being cleared first.
// Move-only. Threads: one at a time.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::string_view bytes) { Append(bytes); }
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).Swap(*this);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) Recycle(data_, capacity_);
  }

  std::string_view view() const { return {data_, size_}; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }

  void Reserve(size_t capacity) {
    if (capacity <= capacity_) return;
    Buffer larger;
    larger.data_ = static_cast<char*>(AllocateRecycled(capacity));
    larger.capacity_ = capacity;
    larger.size_ = view().copy(larger.data_, size_);
    Swap(larger);
  }

  // For a message of `whole` bytes by its sender's word: makes room for `more`, and for no more
  // than eight times what will then have come.
  void ReserveTowards(size_t whole, size_t more) {
    if (size_ + more > capacity_) Reserve(std::clamp(whole, size_ + more, 8 * (size_ + more)));
  }

  // What is written here is added by Commit(), or by Append() without a copy.
  std::span<char> room() { return {data_ + size_, capacity_ - size_}; }
  void Commit(size_t size) { size_ += size; }

  void Append(std::string_view bytes) {
    if (bytes.size() > capacity_ - size_) Reserve(std::max(size_ + bytes.size(), 2 * size_));
    if (bytes.data() != data_ + size_) bytes.copy(data_ + size_, bytes.size());
    size_ += bytes.size();
  }

  void Truncate(size_t size) { size_ = size; }

 private:
  void Swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace tandem
