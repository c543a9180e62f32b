#include "protocol/dubbo/serializations.h"

#include <map>
#include <string>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {

absl::StatusOr<const Serialization*> Serializations::Choose(const ExtensionRegistry& extensions,
                                                            const Url& url) {
  std::map<uint8_t, std::string> names;
  for (const std::string& name : extensions.Names<Serialization>()) {
    TANDEM_ASSIGN_OR_RETURN(const auto serialization, extensions.Get<Serialization>(name));
    const uint8_t id = serialization->id();
    if (id == 0 || id >= by_id_.size() || !names.emplace(id, name).second) {
      return absl::FailedPreconditionError(Cat("serialization ", name, " has the id ", int{id},
                                               "; each needs its own, from 1 to 31"));
    }
    const std::lock_guard lock(mu_);
    owned_.insert(serialization);
    by_id_[id].store(serialization.get(), std::memory_order_release);
  }
  TANDEM_ASSIGN_OR_RETURN(const auto chosen, extensions.Adaptive<Serialization>(url));
  const Serialization* known = Find(chosen->id() % by_id_.size());
  if (known == nullptr) return Unknown(chosen->id());
  return known;
}

absl::Status Serializations::Unknown(uint8_t id) const {
  std::string known;
  for (size_t i = 0; i < by_id_.size(); ++i) {
    if (Find(i) != nullptr) known += Cat(" ", i);
  }
  return absl::InvalidArgumentError(
      Cat("the serialization with id ", int{id},
          " is not supported; use serialization=hessian2, or an id among", known));
}

}  // namespace tandem::dubbo
