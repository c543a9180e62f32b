#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "remoting/dispatch/message.h"
#include "remoting/transport/memory_budget.h"
#include "spi/base/short_mutex.h"

namespace tandem {

class Connection;

// Decides what one connection of a port has to wait with while memory is short: reading, starting
// calls, or its streams' writing. Whatever is told to wait is woken by the port's MemoryScheduler.
//
// Input and output are judged apart, so that neither waits for the other. Output is freed by the
// peer alone. Input may need more input before any is freed, since half a message is of no use; for
// that the connection gets a loan, with which it may finish one message after another for as long
// as the whole ones take no more than all that it had before.
//
// Owner: the connection. On a consumer it only counts. Threads: as each group says.
class BackPressure {
 public:
  static constexpr size_t kAny = std::numeric_limits<size_t>::max();

  BackPressure(Connection& connection, MemoryBudget* budget);
  ~BackPressure();

  // Any thread.

  // Requests from their first byte until they are answered, each weighing kTaskWeight more.
  MemoryAccount& input() { return input_; }
  // Replies and streams' messages that have yet to reach the outbox.
  MemoryAccount& output() { return output_; }
  // Those and the outbox.
  size_t unread_bytes() const;

  // False unless the peer has read enough of its replies, and no earlier request is being held.
  bool MayStartRequest() const;
  void HoldRequest(MessagePtr request);
  // Whether a request that holds `own` bytes by now may grow by being decoded. `expansion` is kept
  // for as long as it does. One may always go ahead, so that requests cannot wait for each other.
  bool MayExpand(size_t own, MemoryBudget::Expansion& expansion);
  // The same for a stream's message, which cannot wait and so gets all there is.
  bool MayExpandMessage() const;
  // Whether its streams' handlers may take another step. If not, Codec::OnRoom() follows.
  bool MayRunStreams();

  // The loop.

  // The part of input() that waits for the rest of a message.
  void SetUnfinished(size_t bytes) { unfinished_.store(bytes, std::memory_order_relaxed); }
  // How much may be read now. After 0, Connection::Resume() follows.
  size_t ReadAllowance();
  // For a codec with flow control: whether the peer may send more of all its messages, of one, or
  // of none. Unless it is of all, Codec::OnRoom() follows.
  enum class Credit : uint8_t { kAll, kOneMessage, kNone };
  Credit AskForCredit();
  // Takes new requests if earlier ones are being held.
  bool HoldBehindEarlier(std::span<MessagePtr> requests);
  // Dispatches the requests that may go on, and waits again for the rest.
  void Resume();
  void Close();

  // The scheduler, on any thread.

  bool WantsLoan() const;
  bool MayGoOn() const;
  void Lend() { loan_level_.store(input_.bytes()); }
  // HTTP/2 may need more than a loan to finish a message, since the others that it has begun come
  // in between. And the output that exhausts a port may drain only once its connection has a loan.
  // So one borrower at a time has priority: only its protocol bounds its input, and it may finish
  // its calls at an exhausted port. It is one privilege, since two holders could wait for each
  // other.
  bool WantsPriority() const;
  bool UsesPriority() const { return IsAtLoanLimit() || OwesOutput(); }
  void SetPriority(bool priority) { has_priority_.store(priority); }
  // Ends the loan if the connection is back to what it held before.
  bool RepayLoan();

 private:
  enum Need : uint8_t { kReading = 1, kCredit = 2, kStarting = 4, kStreaming = 8 };

  void WaitFor(Need need);
  bool MayFinishMessage() const;
  bool IsAtLoanLimit() const;
  bool OwesOutput() const;
  bool HasLoanLeft() const;
  bool MayReadToDrain() const;
  bool HasRoomForReplies() const;
  bool HasRoomToExpand(size_t own) const;
  bool HasRoomForOutput() const;
  bool MayRelease() const;
  void Release();

  Connection& connection_;
  MemoryBudget* const budget_;
  MemoryAccount input_;
  MemoryAccount output_;
  ptrdiff_t orphaned_ = 0;  // its input when it closed
  std::atomic<size_t> unfinished_{0};
  std::atomic<size_t> loan_level_{0};  // its input when it got a loan, or 0
  std::atomic<bool> has_priority_{false};
  std::atomic<bool> must_read_{false};  // whether the codec, when last asked, could not pause
  std::atomic<uint8_t> needs_{0};       // not 0 while the scheduler has it, or is about to
  std::atomic<bool> holding_{false};
  std::atomic<bool> holding_expansion_{false};

  ShortMutex mu_;                  // guards the rest
  std::vector<MessagePtr> held_;   // that have come back from a thread
  std::vector<MessagePtr> later_;  // that have arrived since
};

}  // namespace tandem
