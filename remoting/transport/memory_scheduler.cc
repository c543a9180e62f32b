#include "remoting/transport/memory_scheduler.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "spi/base/text.h"

namespace tandem {
namespace {

// Polls slow down while they change nothing.
constexpr absl::Duration kShortestPause = absl::Milliseconds(1);
constexpr absl::Duration kLongestPause = absl::Milliseconds(16);
// Time for a borrower's loop to use its loan.
constexpr std::chrono::milliseconds kShortestLoan(10);
// Longer than a poll's pause, and than most handlers take to make their first output.
constexpr std::chrono::milliseconds kShortestTurn(50);

// A stall is counted in reviews, so a stall of this process closes no connection. The shorter
// patience is for when most callers of the port are waiting.
constexpr absl::Duration kReviewPeriod = absl::Milliseconds(125);
constexpr int kPatience = 24;
constexpr int kPatienceWhenExhausted = 4;

}  // namespace

MemoryScheduler::MemoryScheduler(EventLoop& loop, ChannelContext& context,
                                 std::function<Connections()> all)
    : context_(context),
      all_(std::move(all)),
      most_loans_(context.settings().memory / 8 / context.settings().payload),
      poll_timer_(loop, [this] { Poll(); }),
      review_timer_(loop, [this] { Review(); }) {}

void MemoryScheduler::Add(std::shared_ptr<Connection> connection) {
  if (context_.memory().is_short()) {
    context_.log().WarnNoisy("memory is short at ", connection->local_address(), " (",
                             context_.memory().spent(), " of memory=", context_.memory().limit(),
                             " bytes); calls from ", connection->remote_address(), " wait");
  }
  waiting_.push_back(std::move(connection));
  context_.memory().SetWaiting(waiting_.size());
  if (std::exchange(pause_, kShortestPause) != kShortestPause) poll_timer_.Start(pause_);
}

void MemoryScheduler::Poll() {
  const Deadline now = Clock::now();
  size_t changes = std::erase_if(loans_, [&](const Loan& loan) {
    return now >= loan.granted + kShortestLoan && loan.borrower->back_pressure().RepayLoan();
  });
  changes += std::erase_if(waiting_, [&](const std::shared_ptr<Connection>& connection) {
    if (connection->closed()) return true;
    BackPressure& pressure = connection->back_pressure();
    if (loans_.size() < most_loans_ && pressure.WantsLoan()) {
      pressure.Lend();
      loans_.push_back({connection, now});
    }
    if (!pressure.MayGoOn()) return false;
    connection->loop().Post([connection] { connection->Resume(); });
    return true;
  });
  context_.memory().SetWaiting(waiting_.size());
  PassPriorityOn(now);

  pause_ = changes > 0 ? kShortestPause : std::min(2 * pause_, kLongestPause);
  if (waiting_.empty() && loans_.empty()) {
    pause_ = absl::ZeroDuration();
  } else {
    poll_timer_.Start(pause_);
  }
}

void MemoryScheduler::PassPriorityOn(Deadline now) {
  const auto holder = std::ranges::find_if(
      loans_, [](const Loan& loan) { return loan.priority_until != Deadline(); });
  if (holder != loans_.end()) {
    BackPressure& pressure = holder->borrower->back_pressure();
    if (now < holder->priority_until || pressure.UsesPriority()) return;
    pressure.SetPriority(false);
    holder->priority_until = {};
    std::rotate(holder, holder + 1, loans_.end());
  }
  const auto next = std::ranges::find_if(
      loans_, [](const Loan& loan) { return loan.borrower->back_pressure().WantsPriority(); });
  if (next == loans_.end()) return;
  next->priority_until = now + kShortestTurn;
  next->borrower->back_pressure().SetPriority(true);
}

void MemoryScheduler::BeginReviews(std::function<void()> done) {
  reviews_done_ = std::move(done);
  ++round_;  // What earlier reviews found no longer holds.
  review_timer_.Repeat(kReviewPeriod);
}

void MemoryScheduler::Review() {
  if (!context_.memory().heavily_used()) {
    review_timer_.Stop();
    return reviews_done_();
  }
  Connections holders = all_();
  std::erase_if(holders, [](const std::shared_ptr<Connection>& connection) {
    BackPressure& pressure = connection->back_pressure();
    return pressure.input().bytes() + pressure.unread_bytes() <= MemoryAccount::kAssured;
  });
  CloseStalled(holders);
  ++round_;
  for (const std::shared_ptr<Connection>& connection : holders) {
    connection->loop().Post([connection, round = round_] { connection->ReviewProgress(round); });
  }
}

// Stalled peers may keep half of the memory between them, but only a little once others wait for
// it. Those that hold the most go first.
void MemoryScheduler::CloseStalled(const Connections& connections) {
  const MemoryBudget& budget = context_.memory();
  const bool exhausted = budget.exhausted();
  const bool wanted = exhausted || (budget.is_short() && !waiting_.empty());
  const auto stalled_bytes = [&](const Connection& connection) {
    return connection.progress().StalledBytes(round_,
                                              exhausted ? kPatienceWhenExhausted : kPatience);
  };

  std::vector<std::pair<size_t, Connection*>> stalled;
  for (const std::shared_ptr<Connection>& connection : connections) {
    if (const size_t bytes = stalled_bytes(*connection))
      stalled.emplace_back(bytes, connection.get());
  }
  std::ranges::sort(stalled);
  const bool loans_wanted = std::ranges::any_of(
      waiting_, [](const auto& connection) { return connection->back_pressure().WantsLoan(); });
  size_t total = 0;
  for (const auto& [bytes, connection] : stalled) {
    total += bytes;
    const auto is_borrower = [borrower = connection](const Loan& loan) {
      return loan.borrower.get() == borrower;
    };
    if (std::cmp_greater(total, budget.limit() / (wanted ? 16 : 2)) ||
        (loans_wanted && std::ranges::any_of(loans_, is_borrower))) {
      Close(*connection, bytes);
    }
  }
}

void MemoryScheduler::Close(Connection& connection, size_t bytes) const {
  connection.FailSoon(absl::ResourceExhaustedError(
      Cat("closed for making no progress with ", bytes,
          " bytes of unfinished requests and unread replies, while ", connection.local_address(),
          " was short of memory=", context_.memory().limit())));
}

}  // namespace tandem
