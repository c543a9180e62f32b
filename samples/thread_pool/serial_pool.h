#pragma once

#include <memory>
#include <string_view>

#include "tandem/tandem.h"

// A ThreadPool whose executors run one task at a time, in order, on a thread named "serial".
// Owner: the application's ExtensionRegistry. Threads: any.
class SerialPool final : public tandem::ThreadPool {
 public:
  absl::StatusOr<std::unique_ptr<tandem::Executor>> CreateExecutor(std::string_view name,
                                                                   const tandem::Url& url) override;
};
