#pragma once

#include <memory>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "spi/base/clock.h"

namespace tandem {

// Starts the threads of one application and joins them, so that whatever a thread works for can be
// destroyed anywhere, even on that thread, without waiting.
// Owner: a handle; copies share one set. Threads: any.
class ThreadSet {
 public:
  ThreadSet();

  // Fails when the system has no thread to give.
  absl::Status Start(absl::AnyInvocable<void()> body) const;

  // Waits until every thread has ended, and returns how many were left at the deadline. Those
  // clean up after themselves.
  size_t Join(Deadline deadline) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Names the calling thread "<prefix>-<number>", cutting the prefix to fit the kernel's 15 bytes.
void NameThisThread(std::string_view prefix, int number);

}  // namespace tandem
