#include "framework/cluster/ejections.h"

#include "framework/cluster/upstream.h"

namespace tandem {

void Ejections::Add(const ProviderState& state, Ejection ejection) {
  std::unique_lock lock(mu_);
  ejected_[&state] = std::move(ejection);
  lock.unlock();
  on_change_();
}

void Ejections::Remove(const ProviderState& state) {
  std::unique_lock lock(mu_);
  const bool removed = ejected_.erase(&state) > 0;
  lock.unlock();
  if (removed) on_change_();
}

// A success may overtake the failure before it, so each state has the last word.
std::vector<Ejection> Ejections::List() {
  const std::lock_guard lock(mu_);
  std::erase_if(ejected_, [](const auto& entry) {
    return !entry.first->failing() && !entry.first->recently_down();
  });
  std::vector<Ejection> all;
  for (const auto& [state, ejection] : ejected_) {
    if (state->recently_ejected() || state->recently_down()) all.push_back(ejection);
  }
  return all;
}

}  // namespace tandem
