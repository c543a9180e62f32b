#include "framework/cluster/snapshot.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>

#include "framework/cluster/arguments/java_arguments.h"
#include "framework/cluster/arguments/java_text.h"
#include "framework/cluster/random.h"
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

// By their `group=`, in the order in which Java tries them: that of a HashMap.
std::vector<std::vector<const Member*>> ByServiceGroup(std::span<const Member* const> members) {
  std::map<std::string_view, std::vector<const Member*>> by_name;
  for (const Member* member : members) {
    by_name[member->url().Get("group").value_or("")].push_back(member);
  }
  std::vector<JavaText> names;
  names.reserve(by_name.size());
  for (const auto& [name, unused] : by_name) names.push_back(JavaText::String(name));
  JavaText::Sort(names, JavaText::Order::kHashed);
  std::vector<std::vector<const Member*>> ordered;
  ordered.reserve(names.size());
  for (const JavaText& name : names) ordered.push_back(std::move(by_name[name.text]));
  return ordered;
}

const Group& Draw(const std::vector<Group>& groups) {
  if (groups.size() == 1) return groups.front();
  constexpr uint64_t kPoints = uint64_t{1} << 53;
  const Group* drawn = nullptr;
  double total = 0;
  for (const Group& group : groups) {
    if (drawn != nullptr && group.rank > drawn->rank) break;
    if (!group.IsUp()) continue;
    total += group.weight;
    const double point = static_cast<double>(RandomBelow(kPoints)) / kPoints;
    if (point * total <= group.weight) drawn = &group;
  }
  return drawn != nullptr ? *drawn : groups.front();
}

}  // namespace

bool Group::IsUp() const {
  return std::ranges::any_of(members, [](const Member* member) {
    return Upstream::Of(*member).state()->invoker().available();
  });
}

Snapshot::Snapshot(std::shared_ptr<const Policy> policy,
                   std::vector<std::shared_ptr<const Upstream>> members,
                   absl::Status no_provider_error)
    : policy_(std::move(policy)),
      members_(std::move(members)),
      no_provider_error_(std::move(no_provider_error)),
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
  std::string key = KeyOf(call);
  if (key.empty()) {
    const Groups* usual = groups_[call.method().index()].usual.load(std::memory_order_acquire);
    // The snapshot keeps it.
    if (usual != nullptr)
      return std::shared_ptr<const Group>(std::shared_ptr<void>(), &Draw(*usual));
  }
  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<const Groups> groups,
                          Remembered(call, std::move(key)));
  return std::shared_ptr<const Group>(groups, &Draw(*groups));
}

absl::StatusOr<std::shared_ptr<const Snapshot::Groups>> Snapshot::Remembered(
    const ClientCall& call, std::string key) const {
  MethodGroups& groups = groups_[call.method().index()];
  if (!key.empty()) {
    const std::lock_guard lock(mu_);
    if (const auto found = groups.others.find(key); found != groups.others.end()) {
      return found->second;
    }
  }

  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<const Groups> routed, Route(call));
  std::vector<decltype(groups.others)> forgotten;  // a user's pickers are destroyed after the lock
  const std::lock_guard lock(mu_);
  if (key.empty()) {
    if (groups.usual_owner == nullptr) groups.usual_owner = routed;
    groups.usual.store(groups.usual_owner.get(), std::memory_order_release);
    return groups.usual_owner;
  }
  if (remembered_ > kMostRemembered) {
    for (MethodGroups& each : groups_) forgotten.push_back(std::exchange(each.others, {}));
    remembered_ = 0;
  }
  remembered_ += key.size() / sizeof(Member*);
  for (const Group& group : *routed) remembered_ += group.members.size() + kGroupOverhead;
  return groups.others.try_emplace(std::move(key), routed).first->second;
}

absl::StatusOr<std::shared_ptr<const Snapshot::Groups>> Snapshot::Route(
    const ClientCall& call) const {
  std::vector<const Member*> members;
  members.reserve(members_.size());
  for (const auto& member : members_) members.push_back(member.get());
  // If none can stream, any of them will say so.
  if (call.stream() != nullptr && !std::ranges::all_of(members, CannotStream)) {
    std::erase_if(members, CannotStream);
  }
  auto ranked = policy_->several_groups ? ByServiceGroup(members) : std::vector(1, members);

  auto groups = std::make_shared<Groups>();
  for (size_t rank = 0; rank < ranked.size(); ++rank) {
    std::vector<Subset> subsets = {{std::move(ranked[rank])}};
    for (const auto& router : policy_->routers) router->Route(policy_->url, call, subsets);
    for (Subset& subset : subsets) {
      groups->push_back({.members = std::move(subset.members),
                         .picker = nullptr,
                         .rank = rank,
                         .weight = subset.weight});
    }
  }
  if (groups->empty()) groups->emplace_back();

  const GenericBalance* generic = GenericBalanceOf(*policy_, call);
  LoadBalance& balance =
      generic != nullptr ? *generic->balance : *policy_->methods[call.method().index()].balance;
  const Url& url = generic != nullptr ? generic->url : policy_->url;
  for (Group& group : *groups) {
    group.has_siblings = groups->size() > 1;
    TANDEM_ASSIGN_OR_RETURN(group.picker, balance.NewPicker(url, call.method(), group.members));
  }
  return groups;
}

}  // namespace tandem
