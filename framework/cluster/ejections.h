#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace tandem {

class ProviderState;

struct Ejection {
  std::string service;
  std::string provider;
  std::string cause;
};

// The providers that an application's consumers have lately ejected or found down, and that have
// not come back.
// Owner: shared by the application and those providers' states. Threads: any.
class Ejections {
 public:
  // `on_change` runs on the thread that made one.
  explicit Ejections(std::function<void()> on_change) : on_change_(std::move(on_change)) {}

  // `state` must be removed before it goes.
  void Add(const ProviderState& state, Ejection ejection);
  void Remove(const ProviderState& state);

  std::vector<Ejection> List();

 private:
  const std::function<void()> on_change_;

  std::mutex mu_;
  std::map<const ProviderState*, Ejection> ejected_;  // guarded by mu_
};

}  // namespace tandem
