#pragma once

// What a port, or an application's consumers, may hold for their peers, and how that is counted:
// each peer has accounts with the budget, and whatever holds memory for it charges one of them.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

namespace tandem {

enum class MemoryUse : uint8_t {
  kInput,   // what has come from a peer, and has yet to be dealt with
  kOutput,  // what a peer has yet to take
};

// Peers share half of the limit freely. The rest is for what cannot wait or cannot be foreseen:
// messages that must finish before anything is freed, and the replies of running calls.
// Owner: shared by the ChannelContexts that spend it. Threads: any.
class MemoryBudget {
 public:
  // Counts a request that has grown by being decoded, for as long as it lives.
  struct EndExpansion {
    void operator()(MemoryBudget* budget) const { budget->expansions_.fetch_sub(1); }
    bool alone;  // whether it began when there was no other
  };
  using Expansion = std::unique_ptr<MemoryBudget, EndExpansion>;

  explicit MemoryBudget(size_t limit) : limit_(static_cast<ptrdiff_t>(limit)) {}

  // `alarm` runs whenever spending leaves it heavily_used(): on that thread, and maybe under a
  // lock. Set it before anything is spent.
  void OnHeavyUse(std::function<void()> alarm) { alarm_ = std::move(alarm); }

  ptrdiff_t limit() const { return limit_; }
  ptrdiff_t spent(MemoryUse use) const { return spent_[static_cast<size_t>(use)].load(); }
  ptrdiff_t spent() const { return spent(MemoryUse::kInput) + spent(MemoryUse::kOutput); }
  // What is left of the shared half.
  ptrdiff_t free() const { return (limit_ / 2) - spent(); }

  bool heavily_used() const { return spent() >= MostCounted(MemoryUse::kOutput); }
  // More than one peer's unread output can make it.
  bool is_short() const { return spent() > limit_ / 8 * 3; }
  // As much as two peers' unread output can make it. Then only those who have asked for little may
  // add to it, and once it is overdrawn, nobody.
  bool exhausted() const { return AwaitsPeers() && spent() >= 2 * MostCounted(MemoryUse::kOutput); }
  bool overdrawn() const { return AwaitsPeers() && spent() > limit_; }

  // An account counts for no more than this, so that one peer cannot stop the rest.
  ptrdiff_t MostCounted(MemoryUse use) const {
    return use == MemoryUse::kOutput ? limit_ / 3 : limit_ / 4 * 3;
  }

  void Spend(MemoryUse use, ptrdiff_t change) {
    spent_[static_cast<size_t>(use)].fetch_add(change);
    if (change > 0 && heavily_used() && alarm_) alarm_();
  }

  // What connections held when they closed, for as long as their calls keep them.
  void AddOrphaned(ptrdiff_t change) { orphaned_.fetch_add(change); }
  // No pause can slow peers that leave their calls behind and connect again.
  bool full_of_orphans() const { return orphaned_.load() > limit_ / 2 && spent() > limit_; }

  Expansion BeginExpansion() { return {this, {.alone = expansions_.fetch_add(1) == 0}}; }
  bool has_expansions() const { return expansions_.load() > 0; }

  // For the record: how many connections are waiting for memory, and the calls that found none.
  void SetWaiting(size_t connections) { waiting_.store(static_cast<int>(connections)); }
  int waiting() const { return waiting_.load(); }
  void NoteRefusal() { refusals_.fetch_add(1); }
  uint64_t refusals() const { return refusals_.load(); }

 private:
  // Otherwise it is running calls that frees memory.
  bool AwaitsPeers() const { return spent(MemoryUse::kOutput) > limit_ / 4; }

  const ptrdiff_t limit_;
  std::function<void()> alarm_;
  std::array<std::atomic<ptrdiff_t>, 2> spent_{};
  std::atomic<ptrdiff_t> orphaned_{0};
  std::atomic<int> expansions_{0};
  std::atomic<int> waiting_{0};
  std::atomic<uint64_t> refusals_{0};
};

// A count of one peer's bytes. The budget sees it rounded up, to 8 KiB or by up to a quarter, so
// that most changes stay within the account. Threads: any.
class MemoryAccount {
 public:
  // An account of no more than this always has room, so small calls pass whatever else goes on.
  static constexpr size_t kAssured = 32 * 1024;

  // Without a budget it only counts.
  MemoryAccount(MemoryBudget* budget, MemoryUse use) : budget_(budget), use_(use) {}

  void Add(ptrdiff_t change) {
    const ptrdiff_t before = bytes_.fetch_add(change, std::memory_order_relaxed);
    if (budget_ == nullptr) return;
    const ptrdiff_t from = Rounded(before);
    const ptrdiff_t to = Rounded(before + change);
    if (from == to) return;
    const ptrdiff_t most = budget_->MostCounted(use_);
    budget_->Spend(use_, std::min(to, most) - std::min(from, most));
  }

  // Gives everything back, once. From now on it stays at zero.
  void Close() { Add(kClosed); }

  // Whether it holds no more than is free. So the more peers want memory, the less each may have.
  bool HasRoom() const { return bytes() <= kAssured || HasShare(); }
  bool HasAmpleRoom() const {
    return budget_ == nullptr || std::cmp_less_equal(2 * bytes(), budget_->free());
  }
  bool HasShare() const {
    return budget_ == nullptr || std::cmp_less_equal(bytes(), budget_->free());
  }

  size_t bytes() const { return std::max<ptrdiff_t>(bytes_.load(std::memory_order_relaxed), 0); }

 private:
  static constexpr ptrdiff_t kClosed = -(ptrdiff_t{1} << 62);
  static constexpr size_t kLeastStep = 8 * 1024;

  static ptrdiff_t Rounded(ptrdiff_t bytes) {
    if (bytes <= 0) return 0;
    const size_t step = std::max(kLeastStep, std::bit_floor(static_cast<size_t>(bytes)) / 4);
    return static_cast<ptrdiff_t>((bytes + step - 1) & ~(step - 1));
  }

  MemoryBudget* const budget_;
  const MemoryUse use_;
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
