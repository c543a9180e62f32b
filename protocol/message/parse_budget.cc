#include "protocol/message/parse_budget.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "remoting/transport/connection.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

thread_local ParseBudget* current = nullptr;

}  // namespace

ParseBudget::ParseBudget(Connection& connection, MemoryCharge& charge, size_t assured)
    : connection_(connection),
      charge_(charge),
      outer_(std::exchange(current, this)),
      before_(charge.bytes()),
      assured_(assured) {}

ParseBudget::~ParseBudget() {
  current = outer_;
  if (significant()) charge_.Set(before_ + message_ - std::min(message_, freed_));
}

bool ParseBudget::active() { return current != nullptr; }

absl::Status ParseBudget::Spend(size_t bytes) {
  return current != nullptr ? current->Take(bytes) : absl::OkStatus();
}

absl::Status ParseBudget::SpendOnMessage(std::span<const std::string_view> chunks, int max_depth) {
  if (current == nullptr) return absl::OkStatus();
  const std::optional<size_t> size = current->layout_->ParsedSize(chunks, max_depth);
  if (!size) return absl::InvalidArgumentError("it is not in protobuf's encoding");
  absl::Status taken = current->Take(*size);
  if (taken.ok()) current->message_ += *size;
  return taken;
}

absl::Status ParseBudget::Grow(size_t step) {
  if (!status_.ok()) return status_;
  // What one connection may hold, but never too little for a request of the largest size.
  const ChannelSettings& settings = connection_.settings();
  const size_t most = std::max(settings.memory / 4, 4 * settings.payload);
  if (spent_ > most) {
    return status_ = absl::ResourceExhaustedError(
               Cat("the request would take over ", most,
                   " bytes once decoded; raise the provider's memory=", settings.memory));
  }
  // Against its connection's share a request counts once, in the largest of its forms. Against the
  // port's room it counts in all that it has at the moment.
  charge_.Set(std::max(before_, step));
  const bool within_share = step <= before_ + kIncluded || connection_.HasRoomForCalls();
  granted_ = std::min(most, granted_ == kIncluded ? spent_ : spent_ + (spent_ / 8));
  charge_.Set(before_ + granted_);

  // A request that has the port almost to itself goes ahead, or it never could.
  const MemoryBudget& budget = *connection_.call_memory().budget();
  const auto own = static_cast<ptrdiff_t>(charge_.bytes() + (charge_.bytes() / 4));
  const bool alone = budget.left() + own >= static_cast<ptrdiff_t>(budget.limit() / 8 * 7);
  if ((within_share && !budget.exceeded()) || alone || spent_ <= assured_) return absl::OkStatus();
  charge_.Set(before_);
  granted_ = 0;
  out_of_room_ = true;
  return status_ = connection_.NoteNoRoom();
}

}  // namespace tandem
