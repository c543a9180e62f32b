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

ParseBudget::ParseBudget(Connection& connection, MemoryCharge& charge, size_t assured,
                         MemoryBudget::Expansion* expansion)
    : connection_(connection),
      charge_(charge),
      expansion_(expansion),
      outer_(std::exchange(current, this)),
      before_(charge.bytes()),
      assured_(assured) {}

ParseBudget::~ParseBudget() {
  current = outer_;
  if (significant() && !out_of_room_) charge_.Set(before_ + message_ - std::min(message_, freed_));
}

bool ParseBudget::active() { return current != nullptr; }

absl::Status ParseBudget::Spend(size_t bytes) {
  return current != nullptr ? current->Take(bytes) : absl::OkStatus();
}

absl::Status ParseBudget::SpendOnMessage(std::span<const std::string_view> chunks) {
  if (current == nullptr) return absl::OkStatus();
  const std::optional<size_t> size = current->layout_->ParsedSize(chunks);
  if (!size) return absl::InvalidArgumentError("it is not in protobuf's encoding");
  return Hold(*size);
}

absl::Status ParseBudget::Hold(size_t bytes) {
  if (current == nullptr) return absl::OkStatus();
  absl::Status taken = current->Take(bytes);
  if (taken.ok()) current->message_ += bytes;
  return taken;
}

absl::Status ParseBudget::Grow() {
  if (!status_.ok()) return status_;
  // A quarter of the budget is kept for it, but never too little for a request of the largest size.
  const ChannelSettings& settings = connection_.settings();
  const size_t most = std::max(settings.memory / 4, 4 * settings.payload);
  if (spent_ > most) {
    return status_ = absl::ResourceExhaustedError(
               Cat("the request would take over ", most,
                   " bytes once decoded; raise the provider's memory=", settings.memory));
  }
  granted_ = std::min(most, granted_ == kIncluded ? spent_ : spent_ + (spent_ / 8));
  charge_.Set(before_ + granted_);
  if (spent_ <= assured_) return absl::OkStatus();
  BackPressure& pressure = connection_.back_pressure();
  if (expansion_ != nullptr ? pressure.MayExpand(charge_.bytes(), *expansion_)
                            : pressure.MayExpandMessage()) {
    return absl::OkStatus();
  }
  charge_.Set(before_);
  granted_ = 0;
  out_of_room_ = true;
  if (expansion_ == nullptr || connection_.closed()) return status_ = connection_.NoteNoRoom();
  return status_ = absl::ResourceExhaustedError("the request has to wait for memory");
}

}  // namespace tandem
