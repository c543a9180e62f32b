#pragma once

// What a port may spend on its peers, and how that is counted: each connection has accounts with
// the port's budgets, and whatever holds memory for a peer charges one of them.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <functional>
#include <utility>

namespace tandem {

// Owner: the port's ChannelContext. Threads: any.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit) : limit_(static_cast<ptrdiff_t>(limit)) {}

  // `alarm` runs whenever spending ends above the limit: on that thread, and maybe under a lock.
  // Set it before anything is spent.
  void OnExceeded(std::function<void()> alarm) { alarm_ = std::move(alarm); }

  size_t limit() const { return limit_; }
  ptrdiff_t left() const { return limit_ - spent_.load(); }
  bool exceeded() const { return left() < 0; }

  void Spend(ptrdiff_t change) {
    if (spent_.fetch_add(change) + change > limit_ && change > 0 && alarm_) alarm_();
  }

 private:
  const ptrdiff_t limit_;
  std::function<void()> alarm_;
  std::atomic<ptrdiff_t> spent_{0};
};

// A count of one connection's bytes. The budget sees it rounded up, to 8 KiB or by up to a quarter,
// so that most changes stay within the connection. Threads: any.
class MemoryAccount {
 public:
  // Without a budget it only counts.
  explicit MemoryAccount(MemoryBudget* budget) : budget_(budget) {}

  void Add(ptrdiff_t change) {
    const ptrdiff_t before = bytes_.fetch_add(change, std::memory_order_relaxed);
    if (budget_ == nullptr) return;
    if (const ptrdiff_t step = Rounded(before + change) - Rounded(before)) budget_->Spend(step);
  }

  // Gives everything back. From now on it stays at zero.
  void Close() {
    const ptrdiff_t before = bytes_.exchange(kClosed, std::memory_order_relaxed);
    if (budget_ != nullptr) budget_->Spend(-Rounded(before));
  }

  size_t bytes() const { return std::max<ptrdiff_t>(bytes_.load(std::memory_order_relaxed), 0); }
  ptrdiff_t spent() const { return Rounded(bytes_.load(std::memory_order_relaxed)); }
  MemoryBudget* budget() const { return budget_; }

 private:
  static constexpr ptrdiff_t kClosed = -(ptrdiff_t{1} << 62);
  static constexpr size_t kLeastStep = 8 * 1024;

  static ptrdiff_t Rounded(ptrdiff_t bytes) {
    if (bytes <= 0) return 0;
    const size_t step = std::max(kLeastStep, std::bit_floor(static_cast<size_t>(bytes)) / 4);
    return static_cast<ptrdiff_t>((bytes + step - 1) & ~(step - 1));
  }

  MemoryBudget* const budget_;
  std::atomic<ptrdiff_t> bytes_{0};
};

// One object's part of an account, until it is destroyed. A default one charges nothing.
// Threads: one at a time.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  // The account must outlive the last byte that is charged to it.
  explicit MemoryCharge(MemoryAccount& account, size_t bytes = 0) : account_(&account) {
    Set(bytes);
  }
  MemoryCharge(MemoryCharge&& other) noexcept
      : account_(other.account_), bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryCharge& operator=(MemoryCharge&& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryCharge() { Set(0); }

  void Set(size_t bytes) {
    if (bytes == bytes_ || account_ == nullptr) return;
    account_->Add(static_cast<ptrdiff_t>(bytes - bytes_));
    bytes_ = bytes;
  }
  size_t bytes() const { return bytes_; }

 private:
  MemoryAccount* account_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace tandem
