#include "framework/registry/nacos/registrations.h"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include "framework/registry/nacos/layout.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

auto EndpointOf(const Host& host) {
  const auto protocol = host.metadata.find("protocol");
  return std::tuple(std::string_view(host.ip), host.port,
                    protocol != host.metadata.end() ? protocol->second : std::string_view());
}

}  // namespace

absl::Status Registrations::Add(const ServiceName& service, const std::string& id, Host host) {
  const size_t length = MetadataLength(host);
  Entries entries = Without(service, id);
  entries.push_back({.id = id, .host = std::move(host)});
  absl::Status status = Replace(service, std::move(entries));
  if (status.ok()) inherited_.erase({service, id});
  if (absl::IsInvalidArgument(status) && length > kMaxMetadataLength) {
    return absl::InvalidArgumentError(
        Cat("the parameters that consumers need take ", length, " bytes, and Nacos allows ",
            kMaxMetadataLength,
            "; shorten them, set register-mode=instance, or raise the servers' "
            "nacos.naming.service.metadata.length"));
  }
  if (absl::IsUnimplemented(status)) {
    return absl::UnimplementedError(
        Cat(status.message(), "; a service on several ports needs Nacos 2.1.1 or later"));
  }
  return status;
}

absl::Status Registrations::Remove(const ServiceName& service, const std::string& id) {
  inherited_.erase({service, id});
  return Replace(service, Without(service, id));
}

void Registrations::OnNewConnection() {
  for (const auto& [service, entries] : std::exchange(entries_, {})) {
    const bool listed = Replace(service, entries).ok();
    for (const Entry& entry : entries) {
      if (!listed) inherited_.emplace(service, entry.id);
    }
  }
}

std::vector<Host> Registrations::Listed(const Entries& entries) {
  std::vector<Host> hosts;
  for (const Entry& entry : entries) {
    std::erase_if(hosts,
                  [&](const Host& older) { return EndpointOf(older) == EndpointOf(entry.host); });
    hosts.push_back(entry.host);
  }
  return hosts;
}

Registrations::Entries Registrations::Without(const ServiceName& service,
                                              const std::string& id) const {
  const auto found = entries_.find(service);
  Entries entries = found != entries_.end() ? found->second : Entries();
  std::erase_if(entries, [&](const Entry& entry) { return entry.id == id; });
  return entries;
}

absl::Status Registrations::Replace(const ServiceName& service, Entries entries) {
  Entries& kept = entries_[service];
  const std::vector<Host> before = Listed(kept);
  const std::vector<Host> after = Listed(entries);
  absl::Status status;
  if (after != before) {
    status = client_
                 .Call(after.empty() ? DeregisterRequest(space_, service, before.front())
                                     : RegisterRequest(space_, service, after))
                 .status();
  }
  if (status.ok()) kept = std::move(entries);
  if (kept.empty()) entries_.erase(service);
  return status;
}

}  // namespace tandem::nacos
