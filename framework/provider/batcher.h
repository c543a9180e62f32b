#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "spi/base/clock.h"
#include "tandem/batch.h"
#include "tandem/executor.h"
#include "tandem/invoker.h"

namespace tandem {

// Gathers the calls of one method into batches.
//
// The call that fills a batch runs it, on its own thread of the pool. So less than one batch ever
// waits here, and a backlog stays in the pool's queue, under its limits. A batch that is not full
// is a task of that pool, behind the requests that are waiting, which thereby join it.
//
// Such a batch waits for more calls only if there is reason to expect them: while another runs, or
// just after one, until as many have come as were here then. Callers that each wait for their reply
// thus stay in one batch, and a lone caller waits for nobody.
//
// Owner: shared by an export and the batch that is running. Threads: any.
class Batcher : public std::enable_shared_from_this<Batcher> {
 public:
  struct Settings {
    static absl::StatusOr<Settings> Read(const Url& url,
                                         const google::protobuf::MethodDescriptor& method);

    size_t size = 1;
    Clock::duration delay{0};
  };

  // Gives each call its outcome. It must not throw.
  using Handler = std::function<void(std::span<internal::BatchedCall>)>;

  Batcher(Settings settings, Handler handler)
      : configured_(settings), handler_(std::move(handler)) {}

  // `pool` is where the method runs.
  void Add(ServerCall& call, Completion done, std::shared_ptr<Executor> pool);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Member {
    ServerCall* call;
    Completion done;
    std::shared_ptr<Executor> pool;
  };
  class Flush;

  Deadline LatestStart(const ServerCall& call, Deadline now) const;
  Deadline Due() const;
  // These two release the lock. The second runs `before_replies` after the handler.
  void Schedule(Lock& lock);
  void RunBatch(Lock& lock, absl::FunctionRef<void()> before_replies);
  void RunHandler(std::span<internal::BatchedCall> calls) const;

  const Settings configured_;
  const Handler handler_;

  std::mutex mu_;      // guards the rest
  Settings settings_;  // with the live changes of its pool
  std::vector<Member> waiting_;
  Deadline latest_start_ = kNever;  // the earliest of theirs
  int running_ = 0;
  bool flush_posted_ = false;
  Deadline timer_due_ = kNever;

  // Of the batch that ended last.
  Deadline last_end_;
  Clock::duration last_run_{0};
  size_t expected_ = 0;  // its calls, and those that came before it ended
};

}  // namespace tandem
