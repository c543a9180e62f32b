#include "remoting/transport/back_pressure.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include "remoting/transport/connection.h"

namespace tandem {
namespace {

// A connection that has only what is assured to all takes it in small steps.
constexpr size_t kAssuredRead = 8 * 1024;

}  // namespace

BackPressure::BackPressure(Connection& connection, MemoryBudget* budget)
    : connection_(connection),
      budget_(budget),
      input_(budget, MemoryUse::kInput),
      output_(budget, MemoryUse::kOutput) {}

BackPressure::~BackPressure() {
  if (orphaned_ > 0) budget_->AddOrphaned(-orphaned_);
}

size_t BackPressure::unread_bytes() const { return connection_.unsent_bytes() + output_.bytes(); }

void BackPressure::WaitFor(Need need) {
  if (needs_.fetch_or(need) == 0) connection_.AwaitMemory();
}

// Reading

bool BackPressure::IsAtLoanLimit() const {
  return input_.bytes() > loan_level_.load() + (2 * connection_.settings().payload);
}

bool BackPressure::HasLoanLeft() const {
  return loan_level_.load() > 0 && (has_priority_.load() || !IsAtLoanLimit());
}

bool BackPressure::MayFinishMessage() const {
  return HasLoanLeft() &&
         input_.bytes() <= loan_level_.load() + unfinished_.load(std::memory_order_relaxed);
}

// What frees such a connection's memory comes behind whatever else its peer has sent.
bool BackPressure::MayReadToDrain() const { return must_read_.load() && HasLoanLeft(); }

size_t BackPressure::ReadAllowance() {
  if (input_.HasShare()) return kAny;
  Codec& codec = connection_.codec();
  // A buffer that has been paid for may as well be filled.
  const size_t paid_for = codec.MessageRoom().size();
  if (paid_for > 0 && budget_->spent() <= budget_->limit()) return paid_for;
  if (input_.HasRoom()) return kAssuredRead;
  if (MayFinishMessage()) return paid_for > 0 ? paid_for : kAny;
  must_read_.store(!codec.MayPauseReading());
  if (MayReadToDrain()) return kAny;
  WaitFor(kReading);
  return 0;
}

BackPressure::Credit BackPressure::AskForCredit() {
  if (input_.HasRoom()) return Credit::kAll;
  WaitFor(kCredit);
  return MayFinishMessage() ? Credit::kOneMessage : Credit::kNone;
}

// Starting calls

bool BackPressure::HasRoomForReplies() const {
  const size_t owed = connection_.owed_bytes();
  if (owed > connection_.settings().outbox) return false;
  if (!budget_->heavily_used()) return true;
  return HasRoomForOutput() && (owed <= MemoryAccount::kAssured || !budget_->is_short());
}

bool BackPressure::MayStartRequest() const {
  return (!holding_.load(std::memory_order_relaxed) && HasRoomForReplies()) || connection_.closed();
}

void BackPressure::HoldRequest(MessagePtr request) {
  std::unique_lock lock(mu_);
  if (connection_.closed()) {
    lock.unlock();
    return request->RefuseForMemory(
        absl::UnavailableError("the connection closed while the call waited"));
  }
  // `disconnected` has to wait for them as for any other event.
  if (!holding_.exchange(true) && connection_.handler().observer() != nullptr) {
    connection_.event_order().Hold();
  }
  if (request->postponed) holding_expansion_.store(true);
  held_.push_back(std::move(request));
  lock.unlock();
  WaitFor(kStarting);
}

bool BackPressure::HoldBehindEarlier(std::span<MessagePtr> requests) {
  if (!holding_.load()) return false;
  const std::lock_guard lock(mu_);
  std::ranges::move(requests, std::back_inserter(later_));
  return true;
}

// A mailbox promises the order of arrival, so those that are still on their way to it come back
// first.
bool BackPressure::MayRelease() const {
  return HasRoomForReplies() &&
         (!holding_expansion_.load() || !budget_->has_expansions() || HasRoomToExpand(0)) &&
         (!connection_.settings().plan.mailbox || !connection_.has_backlog());
}

void BackPressure::Release() {
  std::unique_lock lock(mu_);
  if (!holding_.exchange(false)) return;
  holding_expansion_.store(false);
  std::vector<MessagePtr> requests = std::exchange(held_, {});
  std::ranges::move(std::exchange(later_, {}), std::back_inserter(requests));
  lock.unlock();
  connection_.handler().Received(connection_, requests);
  connection_.handler().EventEnded(connection_);
}

// Decoding. The last quarter of the budget is for the request itself.

bool BackPressure::HasRoomToExpand(size_t own) const {
  return std::cmp_less_equal(budget_->spent(), own + (budget_->limit() / 4 * 3)) &&
         input_.bytes() <= own + (budget_->limit() / 8 * 3);
}

bool BackPressure::MayExpand(size_t own, MemoryBudget::Expansion& expansion) {
  if (expansion == nullptr) expansion = budget_->BeginExpansion();
  return expansion.get_deleter().alone || input_.bytes() <= MemoryAccount::kAssured ||
         HasRoomToExpand(own);
}

bool BackPressure::MayExpandMessage() const {
  return budget_->spent() <= budget_->limit() &&
         std::cmp_less_equal(input_.bytes(), budget_->MostCounted(MemoryUse::kInput));
}

// Streams

bool BackPressure::HasRoomForOutput() const {
  const size_t unread = unread_bytes();
  if (has_priority_.load() && unread <= MemoryAccount::kAssured) return true;
  const bool modest = input_.bytes() + unread <= MemoryAccount::kAssured;
  return std::cmp_less_equal(unread, budget_->limit() / 2) &&
         !(modest ? budget_->overdrawn() : budget_->exhausted());
}

bool BackPressure::MayRunStreams() {
  if (HasRoomForOutput()) return true;
  WaitFor(kStreaming);
  return false;
}

// Going on

bool BackPressure::WantsLoan() const {
  return (needs_.load() & (kReading | kCredit)) != 0 && loan_level_.load() == 0 &&
         !input_.HasRoom();
}

bool BackPressure::OwesOutput() const {
  return budget_->exhausted() && unread_bytes() > MemoryAccount::kAssured;
}

bool BackPressure::WantsPriority() const {
  return IsAtLoanLimit() ||
         (budget_->exhausted() && (needs_.load() & (kStarting | kStreaming)) != 0);
}

bool BackPressure::RepayLoan() {
  const bool owes_input = !input_.HasRoom() && input_.bytes() > loan_level_.load();
  if ((owes_input || OwesOutput()) && !connection_.closed()) return false;
  loan_level_.store(0);
  has_priority_.store(false);
  return true;
}

bool BackPressure::MayGoOn() const {
  const uint8_t needs = needs_.load();
  const bool may_take_input = input_.HasRoom() || MayFinishMessage();
  // Replies that have come since it paused may need reading too.
  const bool may_need_reading = HasLoanLeft() && !must_read_.load() && output_.bytes() > 0;
  return ((needs & kReading) != 0 && (may_take_input || MayReadToDrain() || may_need_reading)) ||
         ((needs & kCredit) != 0 && may_take_input) || ((needs & kStarting) != 0 && MayRelease()) ||
         ((needs & kStreaming) != 0 && HasRoomForOutput());
}

void BackPressure::Resume() {
  needs_.store(0);
  if (holding_.load()) MayRelease() ? Release() : WaitFor(kStarting);
}

void BackPressure::Close() {
  if (budget_ == nullptr) return;
  orphaned_ = static_cast<ptrdiff_t>(input_.bytes());
  budget_->AddOrphaned(orphaned_);
  Release();
}

}  // namespace tandem
