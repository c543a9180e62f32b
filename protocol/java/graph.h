#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "protocol/java/jdk_classes.h"
#include "protocol/java/value.h"

namespace tandem::java {

// Lists, maps and objects inside one another, on the way in or out.
inline constexpr int kMaxDepth = 256;

// The memory of the values that one body decodes to, and the limits of reading them. All of it is
// charged to the thread's ParseBudget. Errors are sticky, so a caller checks status() when done.
// Owner: whoever decodes the body. Threads: one at a time.
class Graph {
 public:
  // A message holds a copy for each reference to a container. The copies of one body may weigh this
  // much, plus kAllowancePerByte for each of its bytes. A copy weighs its text, plus kValueWeight
  // for each value in it: one byte of the body can become a whole string or message.
  static constexpr size_t kAllowance = 16 << 20;
  static constexpr size_t kAllowancePerByte = 32;
  static constexpr size_t kValueWeight = 32;

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // For decoders. Each lives as long as the graph.
  template <class T>
  T& New() {
    return *std::construct_at(Allocate<T>(1).data());
  }
  template <class T>
  T& New(const T& value) {
    return *std::construct_at(Allocate<T>(1).data(), value);
  }
  template <class T>
  std::span<T> NewArray(size_t size) {
    const std::span<T> array = Allocate<T>(size);
    std::uninitialized_default_construct(array.begin(), array.end());
    return array;
  }
  template <class T>
  std::span<T> Copy(std::span<const T> from) {
    const std::span<T> array = Allocate<T>(from.size());
    std::uninitialized_copy_n(from.begin(), array.size(), array.begin());
    return array;
  }
  std::string_view Keep(std::string_view text) {
    const std::span<const char> kept = Copy<char>(text);
    return {kept.data(), kept.size()};
  }
  Value Keep(JdkValue value);

  // For a container whose size is not known ahead: push its items, then take those from `start` on.
  size_t pending() const { return pending_.size(); }
  void Push(Value item) {
    if (pending_.size() == pending_.capacity()) Spend(2 * pending_.size() * sizeof item);
    pending_.push_back(item);
  }
  std::span<Value> TakePending(size_t start);

  void NoteInput(size_t bytes) { allowance_ += kAllowancePerByte * bytes; }
  // For values that the program has built, which share nothing.
  void AllowAnyCopies() { allowance_ = SIZE_MAX / 2; }
  // For a graph that no ParseBudget may guard: bounds the values, and their copies.
  void LimitMemory(size_t bytes) { most_memory_ = bytes; }

  // For readers. A container that is not entered already is read between Enter(), if that returns
  // true, and Leave().
  bool Enter(Container& container) {
    if (container.visited || depth_ == kMaxDepth) [[unlikely]] {
      Reenter(container);
    }
    if (!ok()) return false;
    container.visited = true;
    container.depth = ++depth_;
    return true;
  }
  void Leave(Container& container) {
    container.depth = 0;
    --depth_;
  }
  // Whether `value` refers to a container that is being read, and then the same as a kEnclosing.
  static bool IsCycle(Value value) {
    return value.is_container() ? value.container->depth != 0 : value.kind == Kind::kEnclosing;
  }
  Value AsEnclosing(Value cycle);
  void SpendOnCopy(size_t weight);
  void SpendOnCopy(Value value);
  // Runs `read`, whose copies have a smaller allowance of their own, and whose failure is not the
  // graph's unless memory has run out. Returns whether it succeeded.
  bool TrySpeculatively(absl::FunctionRef<void()> read);

  [[gnu::cold]] void Fail(std::string_view problem);
  // For a value that stands where `wanted` should be.
  [[gnu::cold]] void Unexpected(std::string_view wanted, Value found);
  [[gnu::cold]] void FailOnDepth();
  void Update(const absl::Status& status) { status_.Update(status); }
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  // Empty if the graph has failed for want of memory, unless it is small.
  template <class T>
  std::span<T> Allocate(size_t size) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    const size_t bytes = ((size * sizeof(T)) + kAlignment - 1) & ~(kAlignment - 1);
    if (bytes > room_.size() && !Grow(bytes)) return {};
    void* const start = room_.data();
    room_ = room_.subspan(bytes);
    return {static_cast<T*>(start), size};
  }
  bool Grow(size_t bytes);
  void Spend(size_t bytes);
  void Reenter(const Container& container);

  static constexpr size_t kAlignment = 8;

  alignas(kAlignment) std::array<std::byte, 512> first_block_;
  std::span<std::byte> room_ = first_block_;
  std::vector<std::span<std::byte>> blocks_;
  std::vector<std::unique_ptr<JdkValue>> jdk_values_;
  std::vector<Value> pending_;
  size_t memory_ = 0;
  size_t most_memory_ = SIZE_MAX;
  size_t allowance_ = kAllowance;
  size_t copied_ = 0;
  size_t copied_speculatively_ = kAllowance - (1 << 20);
  uint16_t depth_ = 0;
  absl::Status status_;
};

// An object's field, or a map's value for that text. Null if it has none. What it passes over
// counts as a copy.
const Value* FindMember(Value container, std::string_view name, Graph& graph);

// The values of one body, in order. Threads: one at a time.
class ItemReader {
 public:
  // Null if the graph has failed.
  virtual Value Read() = 0;
  virtual Graph& graph() = 0;

 protected:
  ~ItemReader() = default;
};

}  // namespace tandem::java
