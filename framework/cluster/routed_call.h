#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/any_invocable.h"
#include "framework/cluster/roster.h"
#include "tandem/cluster.h"

namespace tandem {

class Directory;

// A call that stands in for another, so that what filters and protocols do to one attempt does not
// reach the next. It borrows the other's messages until it is told to own them.
class CallCopy final : public ClientCall {
 public:
  explicit CallCopy(ClientCall& original);

  void OwnRequest();
  void OwnReply();
  void SetTimeout(absl::Duration timeout, Deadline deadline);
  void SetCancellation(std::stop_token token) { cancellation_ = std::move(token); }
  void SetReplyExecutor(std::shared_ptr<Executor> executor) {
    reply_executor_ = std::move(executor);
  }

  // Gives `call` everything that came back.
  void HandTo(ClientCall& call);

 private:
  std::unique_ptr<google::protobuf::Message> own_request_;
  std::unique_ptr<google::protobuf::Message> own_reply_;
};

// The one ClusterCall, with what the built-in clusters need beyond that interface.
// Owner: shared by its cluster and its attempts. Threads: one at a time.
class RoutedCall final : public ClusterCall, public std::enable_shared_from_this<RoutedCall> {
 public:
  using ForkDone = absl::AnyInvocable<void(std::unique_ptr<CallCopy> attempt, absl::Status)>;

  // Routes the call and hands it to its cluster.
  static void Start(std::shared_ptr<Directory> directory, ClientCall& call, Completion done);

  RoutedCall(std::shared_ptr<Directory> directory, ClientCall& call, Completion done);

  const Url& url() const override { return policy_->url; }
  ClientCall& call() override { return *call_; }
  std::span<const Member* const> members() const override;
  const Member* Choose() override;
  void Send(const Member& member, Completion done) override;
  void End(absl::Status outcome) override { done_(std::move(outcome)); }

  const Policy& policy() const { return *policy_; }
  const MethodPolicy& method_policy() const { return policy_->methods[method_.index()]; }
  const google::protobuf::MethodDescriptor& method() const { return method_; }
  Directory& directory() const { return *directory_; }

  // Like Choose(), but by the order of the list.
  const Member* ChooseFirst();
  // Lets the members that have been tried be chosen again.
  void ForgetTried() { tried_.clear(); }
  // Why there is no member at all.
  absl::Status Nobody() const;

  // Makes call() a copy, which may be used after End().
  CallCopy& Detach();
  // After Detach(): an attempt with a reply of its own, which may run beside others. `done` runs on
  // any thread.
  void Fork(const Member& member, ForkDone done);
  void EndWith(CallCopy& attempt, absl::Status outcome);

 private:
  void Route();
  const Member* ChooseBy(absl::FunctionRef<const Member*(Picker::Usable)> pick);
  template <class Done>
  void Launch(const Member& member, std::unique_ptr<CallCopy> attempt, Done done);

  const std::shared_ptr<Directory> directory_;
  const google::protobuf::MethodDescriptor& method_;
  ClientCall& original_;
  std::unique_ptr<CallCopy> detached_;
  ClientCall* call_;
  std::shared_ptr<const Policy> policy_;
  std::shared_ptr<const Roster> roster_;
  absl::StatusOr<std::shared_ptr<const Group>> group_;
  std::vector<std::shared_ptr<const void>> former_;  // rosters and groups that a cluster has seen
  absl::InlinedVector<const Line*, 4> tried_;        // only compared
  bool sent_before_ = false;
  Completion done_;
};

}  // namespace tandem
