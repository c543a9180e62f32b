#pragma once

#include <sys/resource.h>

namespace tandem::test {

// Lowers the process's soft limit on descriptors while it lives. A process cannot undo a lower hard
// limit, so with `hard` the program's setrlimit() fails instead. Link descriptor_limit.cc for that.
class DescriptorLimit {
 public:
  DescriptorLimit(rlim_t descriptors, bool hard);
  DescriptorLimit(const DescriptorLimit&) = delete;
  DescriptorLimit& operator=(const DescriptorLimit&) = delete;
  ~DescriptorLimit();

 private:
  rlimit usual_{};
};

}  // namespace tandem::test
