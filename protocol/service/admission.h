#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "tandem/url.h"

namespace tandem {

// Decides whether a call of one method is still worth running once it has a thread.
//
// Under overload a deep queue fills until every call reaches its thread just before its deadline,
// and all of them end too late. So when waiting has made calls late, the method learns how long
// those ran, and sheds the ones that have less time left. That costs the others nothing, keeps
// their order, and the estimate decays as calls end in time.
//
// Owner: the method's Route. Threads: any; nothing is written while calls end in time, unless
// `executes` is set.
class Admission {
 public:
  struct Settings {
    static absl::StatusOr<Settings> Read(const Url& url,
                                         const google::protobuf::MethodDescriptor& method);

    int executes = 0;                 // zero is no limit
    Clock::duration longest_wait{0};  // the same
  };

  // When a call arrived, got its thread, and is due.
  struct Times {
    Deadline arrival;
    Deadline began;
    Deadline deadline;
  };

  Admission(const google::protobuf::MethodDescriptor& method, Settings settings,
            std::shared_ptr<Logger> log)
      : method_(method), settings_(settings), log_(std::move(log)) {}

  // kDeadlineExceeded sheds the call, and kResourceExhausted refuses it. OK needs a Leave().
  absl::Status Enter(const Times& call);
  void Leave(const Times& call, Deadline now);

 private:
  absl::Status Shed(const Times& call) const;
  absl::Status Refuse(std::string_view why) const;

  const google::protobuf::MethodDescriptor& method_;
  const Settings settings_;
  const std::shared_ptr<Logger> log_;
  std::atomic<int> running_{0};
  std::atomic<Clock::duration> needed_{};  // zero while waiting makes no call late
};

}  // namespace tandem
