#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "protocol/service/endpoint.h"

namespace tandem {

// The service that a request asks for, in the peer's words.
struct WantedService {
  std::string_view name;
  std::string_view version = {};  // as ServiceKey::NormalVersion() gives it
  std::string_view group = {};
  std::string_view path = {};  // empty if the request has none
};

// The endpoints that go by one name, and differ in group, version or path. Never empty.
using ServiceVariants = std::vector<std::shared_ptr<const Endpoint>>;

// The method that a request is for.
struct Target {
  std::shared_ptr<const ServiceVariants> variants;  // keeps the other two
  const Endpoint* endpoint = nullptr;
  const Route* route = nullptr;
};

// The one of `variants`, which may be null, that is `wanted`. The error lists the others.
absl::StatusOr<const Endpoint*> ChooseEndpoint(const ServiceVariants* variants,
                                               const WantedService& wanted);

// The services at one address. Owner: shared by the address and its codecs. Threads: any.
class ExportTable {
 public:
  // Fails if the key is taken. Check() spares a service from starting when Add() would fail.
  absl::Status Check(const ServiceKey& key) const;
  absl::Status Add(const std::shared_ptr<const Endpoint>& endpoint);
  void Remove(const Endpoint& endpoint);
  // Both have the same key and names.
  void Replace(const Endpoint& old, const std::shared_ptr<const Endpoint>& with);

  // A snapshot, which keeps its services from stopping. Null if no service has that name.
  std::shared_ptr<const ServiceVariants> Find(std::string_view name) const;
  std::vector<std::shared_ptr<const Endpoint>> All() const;

  // Its stop is requested by the next Add() or Remove(), once that can be seen.
  std::stop_token NextChange() const;

 private:
  absl::Status CheckLocked(const ServiceKey& key) const;
  void AnnounceChange(std::unique_lock<std::shared_mutex> lock);

  mutable std::shared_mutex mu_;
  absl::flat_hash_map<std::string, std::shared_ptr<const ServiceVariants>>
      by_name_;                   // guarded by mu_
  std::stop_source next_change_;  // guarded by mu_
};

}  // namespace tandem
