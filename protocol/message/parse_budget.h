#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "protocol/message/message_layout.h"
#include "remoting/transport/memory_budget.h"

namespace tandem {

class Connection;

// Charges a port's `memory` for what a request expands to, before it is allocated. While one lives,
// the decoders on its thread spend from it: they are reached through the public Serialization,
// which has no place for it. Without one, as on a consumer, spending always succeeds.
// Owner: the stack of the thread that parses.
class ParseBudget {
 public:
  // Adds to `charge`, which is one of the connection's input. Up to `assured` bytes are granted
  // even if the port has no room. `expansion` is null for a stream's message, which cannot wait.
  ParseBudget(Connection& connection, MemoryCharge& charge, size_t assured,
              MemoryBudget::Expansion* expansion);
  ParseBudget(const ParseBudget&) = delete;
  ParseBudget& operator=(const ParseBudget&) = delete;
  // Leaves charged what the parsed message holds.
  ~ParseBudget();

  // The type that is about to be parsed.
  void Expect(const MessageLayout& layout) { layout_ = &layout; }

  // For memory that is freed before the parse ends.
  static absl::Status Spend(size_t bytes);
  // For memory that the parsed message keeps.
  static absl::Status Hold(size_t bytes);
  // For the message in `chunks`. An error unless protobuf may go ahead.
  static absl::Status SpendOnMessage(std::span<const std::string_view> chunks);
  static bool active();

  // Whether the request is large enough to be charged, and so to be worth freeing early.
  bool significant() const { return spent_ > kIncluded; }
  // The encoded request has been freed, and the parsed one takes over its charge.
  void NoteInputFreed(size_t bytes) { freed_ = bytes; }

  // Why spending failed, if it did: the request is too large ever to pass, or `out_of_room()`.
  const absl::Status& status() const { return status_; }
  bool out_of_room() const { return out_of_room_; }

 private:
  // Every call is charged for this much anyway.
  static constexpr size_t kIncluded = 1024;

  absl::Status Take(size_t bytes) {
    spent_ += bytes;
    return spent_ <= granted_ ? absl::OkStatus() : Grow();
  }
  absl::Status Grow();

  Connection& connection_;
  MemoryCharge& charge_;
  MemoryBudget::Expansion* const expansion_;
  ParseBudget* const outer_;
  const size_t before_;
  const size_t assured_;
  const MessageLayout* layout_ = nullptr;
  size_t spent_ = 0;
  size_t granted_ = kIncluded;
  size_t message_ = 0;
  size_t freed_ = 0;
  absl::Status status_;
  bool out_of_room_ = false;
};

}  // namespace tandem
