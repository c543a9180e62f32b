#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "framework/cluster/policy.h"
#include "framework/cluster/upstream.h"
#include "spi/base/short_mutex.h"

namespace tandem {

// The members that the routers leave for some calls, and their balancer.
struct Group {
  bool IsUp() const;

  std::vector<const Member*> members;
  std::unique_ptr<Picker> picker;
  // If the same calls have other groups: of those that are up and have the lowest rank, one is
  // drawn by weight.
  bool has_siblings = false;
  size_t rank = 0;
  double weight = 1;
};

// A consumer's providers and policy at one moment. It routes each kind of call once, and remembers
// the result; a change makes a new snapshot.
// Owner: shared by the consumer and the calls that were routed by it. Threads: any.
class Snapshot {
 public:
  // The remembered groups are dropped when they hold this many members between them.
  static constexpr size_t kMostRemembered = size_t{1} << 18;

  // `no_provider_error` is what a call fails with if `members` is empty.
  Snapshot(std::shared_ptr<const Policy> policy,
           std::vector<std::shared_ptr<const Upstream>> members, absl::Status no_provider_error);

  const std::shared_ptr<const Policy>& policy() const { return policy_; }
  const std::vector<std::shared_ptr<const Upstream>>& members() const { return members_; }
  const absl::Status& no_provider_error() const { return no_provider_error_; }

  // Whether a call may need its request after the caller has let go of it.
  bool keeps_requests() const {
    return !policy_->single_attempt || members_[0]->state()->may_wait();
  }

  // The members of the result live as long as the snapshot.
  absl::StatusOr<std::shared_ptr<const Group>> GroupFor(const ClientCall& call) const;

 private:
  using Groups = std::vector<Group>;  // at least one, by rank

  struct MethodGroups {
    // That of the calls from which no router takes anything, found without the lock.
    std::atomic<const Groups*> usual{nullptr};
    std::shared_ptr<const Groups> usual_owner;
    absl::flat_hash_map<std::string, std::shared_ptr<const Groups>> others;
  };

  std::string KeyOf(const ClientCall& call) const;
  absl::StatusOr<std::shared_ptr<const Groups>> Remembered(const ClientCall& call,
                                                           std::string key) const;
  absl::StatusOr<std::shared_ptr<const Groups>> Route(const ClientCall& call) const;

  const std::shared_ptr<const Policy> policy_;
  const std::vector<std::shared_ptr<const Upstream>> members_;
  const absl::Status no_provider_error_;

  mutable ShortMutex mu_;                     // guards the rest
  mutable std::vector<MethodGroups> groups_;  // by method index
  mutable size_t remembered_ = 0;
};

}  // namespace tandem
