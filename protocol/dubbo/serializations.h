#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>

#include "absl/status/statusor.h"
#include "tandem/extension.h"
#include "tandem/serialization.h"

namespace tandem::dubbo {

inline constexpr uint8_t kHessian2Id = 2;
inline constexpr uint8_t kFastjson2Id = 23;

// An application's serializations by their id, since each frame is read in the one that it names.
// Owner: shared by the protocol, its codecs and its invokers. Threads: any; Find() takes no lock.
class Serializations {
 public:
  // Catches up with the registry, and returns the one that `url` chooses.
  absl::StatusOr<const Serialization*> Choose(const ExtensionRegistry& extensions, const Url& url);

  // Null if there is none. The result lives as long as this object.
  const Serialization* Find(uint8_t id) const { return by_id_[id].load(std::memory_order_acquire); }
  const Serialization& hessian2() const { return *Find(kHessian2Id); }

  absl::Status Unknown(uint8_t id) const;

 private:
  std::array<std::atomic<const Serialization*>, 32> by_id_{};

  std::mutex mu_;
  std::set<std::shared_ptr<Serialization>> owned_;  // guarded by mu_
};

}  // namespace tandem::dubbo
