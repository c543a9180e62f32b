#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace tandem {

// Remembers the process that made it. A forked child has the objects of its parent but none of
// their threads, and shares their sockets, so it must neither use nor destroy them.
class ProcessMark {
 public:
  ProcessMark();

  // One relaxed load, so every call can afford it.
  bool inherited() const;

 private:
  uint32_t forks_;
};

// What a forked child is told when it uses its parent's application or consumers.
absl::Status InheritedAcrossFork();

}  // namespace tandem
