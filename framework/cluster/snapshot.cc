#include "framework/cluster/snapshot.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "framework/cluster/arguments/java_arguments.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

// What a remembered group weighs besides its members and its key.
constexpr size_t kGroupOverhead = 32;

bool CannotStream(const Member* member) { return member->url().scheme() == "dubbo"; }

// Null unless `call` is a generic one, of a method with balancing of its own.
const GenericBalance* GenericBalanceOf(const Policy& policy, const ClientCall& call) {
  if (policy.generic_balances.empty()) return nullptr;
  const auto found = policy.generic_balances.find(GenericMethodName(call));
  return found != policy.generic_balances.end() ? &found->second : nullptr;
}

}  // namespace

Snapshot::Snapshot(std::shared_ptr<const Policy> policy,
                   std::vector<std::shared_ptr<const Upstream>> members, absl::Status nobody)
    : policy_(std::move(policy)),
      members_(std::move(members)),
      nobody_(std::move(nobody)),
      groups_(policy_->methods.size()) {}

std::string Snapshot::KeyOf(const ClientCall& call) const {
  std::string key;
  for (size_t i = 0; i < policy_->routers.size(); ++i) {
    const std::string part = policy_->routers[i]->Key(policy_->url, call);
    if (!part.empty()) absl::StrAppend(&key, i, ":", part.size(), ":", part);
  }
  if (GenericBalanceOf(*policy_, call) != nullptr) {
    absl::StrAppend(&key, ".", GenericMethodName(call));
  }
  return key;
}

absl::StatusOr<std::shared_ptr<const Group>> Snapshot::GroupFor(const ClientCall& call) const {
  MethodGroups& groups = groups_[call.method().index()];
  std::string key = KeyOf(call);
  if (key.empty()) {
    if (const Group* usual = groups.usual.load(std::memory_order_acquire)) {
      return std::shared_ptr<const Group>(std::shared_ptr<void>(), usual);  // the snapshot keeps it
    }
  } else {
    const std::lock_guard lock(mu_);
    if (const auto found = groups.others.find(key); found != groups.others.end()) {
      return found->second;
    }
  }

  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<const Group> group, Route(call));
  std::vector<decltype(groups.others)> forgotten;  // a user's pickers are destroyed after the lock
  const std::lock_guard lock(mu_);
  if (key.empty()) {
    if (groups.usual_owner == nullptr) groups.usual_owner = group;
    groups.usual.store(groups.usual_owner.get(), std::memory_order_release);
    return groups.usual_owner;
  }
  if (remembered_ > kMostRemembered) {
    for (MethodGroups& each : groups_) forgotten.push_back(std::exchange(each.others, {}));
    remembered_ = 0;
  }
  remembered_ += group->members.size() + key.size() / sizeof(Member*) + kGroupOverhead;
  return groups.others.try_emplace(std::move(key), group).first->second;
}

absl::StatusOr<std::shared_ptr<const Group>> Snapshot::Route(const ClientCall& call) const {
  auto group = std::make_shared<Group>();
  std::vector<const Member*>& members = group->members;
  members.reserve(members_.size());
  for (const auto& member : members_) members.push_back(member.get());
  // If none can stream, any of them will say so.
  if (call.stream() != nullptr && !std::ranges::all_of(members, CannotStream)) {
    std::erase_if(members, CannotStream);
  }
  for (const auto& router : policy_->routers) router->Route(policy_->url, call, members);
  const GenericBalance* generic = GenericBalanceOf(*policy_, call);
  LoadBalance& balance =
      generic != nullptr ? *generic->balance : *policy_->methods[call.method().index()].balance;
  const Url& url = generic != nullptr ? generic->url : policy_->url;
  TANDEM_ASSIGN_OR_RETURN(group->picker, balance.NewPicker(url, call.method(), members));
  return group;
}

}  // namespace tandem
