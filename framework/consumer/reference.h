#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/cluster/directory.h"
#include "protocol/call/call_observer.h"
#include "spi/base/clock.h"
#include "spi/base/fork.h"
#include "tandem/stub.h"

namespace tandem {

class CallStream;
struct ReferenceSpec;

// What a consumer refers to. It puts the blocking and the callback form on one path, and keeps
// their promises whatever the filters and the protocol behind it do.
// Owner: shared by the consumer's copies and its unfinished calls. Threads: any.
class Reference : public std::enable_shared_from_this<Reference> {
 public:
  // A new asynchronous call waits while this many have not finished their callback.
  static constexpr int kMostUnfinished = 65'536;

  struct Parts {
    const google::protobuf::ServiceDescriptor* service;
    std::shared_ptr<ClusterContext> context;
    // Both are empty for the framework's own calls.
    std::vector<CallObserver> observers = {};  // by method index
    std::shared_ptr<ReferenceSpec> spec = nullptr;
  };

  static std::shared_ptr<Reference> Create(Parts parts, std::shared_ptr<Directory> directory);

  const google::protobuf::ServiceDescriptor& service() const { return *parts_.service; }
  ReferenceSpec* spec() const { return parts_.spec.get(); }
  const std::shared_ptr<ClusterContext>& context() const { return parts_.context; }

  // A refresh replaces it. Each call keeps the snapshot that it began on.
  std::shared_ptr<Directory> directory() const;
  void SetDirectory(std::shared_ptr<Directory> directory);

  absl::Status CallAndWait(int method, const google::protobuf::Message& request,
                           const CallOptions& options, google::protobuf::Message& reply);
  void Start(int method, const google::protobuf::Message& request, const CallOptions& options,
             std::unique_ptr<internal::Stub::Receiver> receiver, internal::AwaitedCall* awaited,
             const std::shared_ptr<CallStream>& stream = nullptr);

  // Fails new calls from now on.
  void Close() { closed_.store(true); }
  // After Close(): returns how many calls were unfinished at the deadline.
  int AwaitFinished(Deadline deadline);

 private:
  class Call;

  explicit Reference(Parts parts);

  absl::Status Enter();
  absl::Status AwaitRoom(Deadline deadline, Deadline& now);
  void Leave();

  const Parts parts_;
  std::vector<const google::protobuf::Message*> request_prototypes_;  // by method index
  const ProcessMark process_;
  std::atomic<bool> traced_{false};  // as its directory's list of filters says
  std::atomic<bool> closed_{false};
  std::atomic<int> unfinished_{0};

  mutable std::mutex mu_;                 // also for waiting on `unfinished_`
  std::shared_ptr<Directory> directory_;  // guarded by mu_
  std::condition_variable fewer_unfinished_;
};

}  // namespace tandem
