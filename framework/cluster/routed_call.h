#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "framework/cluster/cluster_context.h"
#include "protocol/message/outgoing_message.h"
#include "spi/base/recycler.h"
#include "tandem/cluster.h"

namespace tandem {

// A ClientCall as the cluster may change it.
class ConsumerCall : public ClientCall, public Recycled {
 public:
  // One with the request and the settings of `original` and a reply of its own, for an attempt that
  // runs beside others or after the call has ended.
  static std::unique_ptr<ConsumerCall> CopyOf(ConsumerCall& original);

  virtual ~ConsumerCall() = default;

  void SetTimeout(absl::Duration timeout, Deadline deadline) {
    timeout_ = timeout;
    deadline_ = deadline;
  }
  void SetCancellation(std::stop_token token) { cancellation_ = std::move(token); }

 protected:
  ConsumerCall() = default;

  // That of its latest attempt, or null. Any thread may ask.
  const ProviderState* provider() const { return provider_.load(std::memory_order_acquire); }

 private:
  friend class RoutedCall;

  void set_provider(const ProviderState* state) {
    provider_.store(state, std::memory_order_release);
  }

  std::unique_ptr<google::protobuf::Message> own_reply_;
  std::atomic<const ProviderState*> provider_{nullptr};
};

// The consumer's one object for a call: what filters and protocols see, and the ClusterCall that
// its cluster steers. Attempts that follow one another use it in turn.
// Owner: its caller until OnEnded(), the thread that is sending it, and its cluster's handle.
// Threads: one at a time.
class RoutedCall : public ConsumerCall, public ClusterCall {
 public:
  using ForkDone = absl::AnyInvocable<void(std::unique_ptr<ConsumerCall> attempt, absl::Status)>;

  struct Releaser {
    void operator()(RoutedCall* call) const {
      if (call->owners_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete call;
    }
  };

  using Hold = std::unique_ptr<RoutedCall, Releaser>;

  const Url& url() const final { return policy_.url; }
  ClientCall& call() final { return *call_; }
  std::span<const Member* const> members() const final;
  const Member* Choose() final;
  void Send(const Member& member, Completion done) final;
  void End(absl::Status outcome) final;

  // The rest is for the built-in clusters.
  const Policy& policy() const { return policy_; }
  const MethodPolicy& method_policy() const { return policy_.methods[method().index()]; }
  ClusterContext& context() const { return context_; }

  // What a Cluster is given. When its last copy goes, it ends a call that has not ended.
  std::shared_ptr<RoutedCall> Handle();

  // Send(), and End() with that attempt's outcome unless `retry` names another member for it.
  using Retry = const Member* (*)(RoutedCall & call, const absl::Status& outcome);
  void SendAndEnd(const Member& member, Retry retry);

  // Like Choose(), but by the order of the list.
  const Member* ChooseFirst();
  // Lets the members that have been tried be chosen again.
  void ForgetTried() { tried_.clear(); }
  // An attempt may follow End(), so the caller must not be told that the call never ran.
  void MayRunLater() { attempts_.fetch_add(1); }
  // Why there is no member at all.
  absl::Status NoProviderError() const;

  // Makes call() a copy, which may be used after End().
  ConsumerCall& Detach();
  // After Detach(): an attempt with a reply of its own, which may run beside others. `done` runs on
  // any thread.
  void Fork(const Member& member, ForkDone done);
  void EndWith(ConsumerCall& attempt, absl::Status outcome);

  // The later attempts that it has had, as retry_rule.h counts them.
  struct {
    int moves = 0;
    int retries = 0;
  } resent;

 protected:
  // `context` must outlive it. `prototype` is as for EncodedRequest.
  RoutedCall(ClusterContext& context, std::shared_ptr<const Snapshot> snapshot,
             const google::protobuf::MethodDescriptor& method,
             const google::protobuf::Message& request, const google::protobuf::Message* prototype);

  // Hands the call to its cluster. Unless the `caller_waits`, its request may go when this returns.
  // With `keep_request`, request() lasts even so.
  void Start(Deadline now, bool caller_waits, bool keep_request = false);
  void EncodeRequest();

  // Runs once, on any thread, and passes on the caller's hold.
  virtual void OnEnded(Hold self, absl::Status outcome) = 0;

  // Once it has ended.
  Deadline ended() const { return ended_; }
  bool no_attempt_ran() const { return attempts_never_ran_.load() == attempts_.load(); }

 private:
  struct Attempt {
    ProviderState* provider = nullptr;
    Deadline began;
  };

  bool sent_before() const { return attempts_.load(std::memory_order_relaxed) > 0; }
  Hold NewHold();
  void EndAt(Deadline now, absl::Status outcome);
  void RunCluster(absl::FunctionRef<void()> step);
  void Route();
  bool HasOtherGroups() const;
  const Member* ChooseBy(const auto& pick);
  void BeginAttempt(Attempt& attempt, const Member& member, ConsumerCall& sent);
  Deadline EndAttempt(Attempt& attempt, ConsumerCall& sent, const absl::Status& outcome);
  void Launch(const Member& member);
  void OnAttemptEnded(absl::Status outcome);

  ClusterContext& context_;
  std::shared_ptr<const Snapshot> snapshot_;
  const Policy& policy_;
  const google::protobuf::Message* const prototype_;
  std::optional<internal::EncodedRequest> encoded_;
  std::unique_ptr<ConsumerCall> detached_;
  ConsumerCall* call_ = this;

  absl::StatusOr<std::shared_ptr<const Group>> group_{nullptr};
  std::vector<std::shared_ptr<const void>> kept_;       // what a cluster or an attempt has seen
  absl::InlinedVector<const ProviderState*, 2> tried_;  // only compared

  // Of the attempt that is using call().
  Attempt attempt_;
  std::optional<Completion> attempt_done_;
  std::shared_ptr<RoutedCall> attempt_handle_;
  Retry retry_ = nullptr;
  Attachments attachments_before_;
  absl::Duration timeout_before_;

  Deadline started_;
  Deadline ended_ = kNever;
  std::weak_ptr<RoutedCall> handle_;
  bool had_handle_ = false;
  std::atomic<int> owners_{1};
  std::atomic<int> attempts_{0};  // written by one thread at a time
  std::atomic<int> attempts_never_ran_{0};
};

}  // namespace tandem
