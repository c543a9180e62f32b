#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "framework/registry/nacos/client.h"
#include "framework/registry/nacos/messages.h"

namespace tandem::nacos {

// What the present connection has listed. It holds one registration for each service, which every
// request replaces, so each change sends all our hosts of that service.
// Owner: the store. Threads: the store's.
class Registrations {
 public:
  Registrations(NacosClient& client, const std::string& space) : client_(client), space_(space) {}

  // `id` names the entry, and replaces one of that name. Of several entries with one address and
  // protocol, only the latest is listed.
  absl::Status Add(const ServiceName& service, const std::string& id, Host host);
  absl::Status Remove(const ServiceName& service, const std::string& id);

  // Lists what the last connection had, ahead of any other request: a restarted server knows no
  // instances, and a Java consumer that asks it first drops them.
  void OnNewConnection();
  // Whether an earlier connection had an entry that has been neither listed nor removed since.
  bool handing_over() const { return !inherited_.empty(); }

 private:
  struct Entry {
    std::string id;
    Host host;
  };
  using Entries = std::vector<Entry>;  // oldest first

  static std::vector<Host> Listed(const Entries& entries);

  Entries Without(const ServiceName& service, const std::string& id) const;
  absl::Status Replace(const ServiceName& service, Entries entries);

  NacosClient& client_;
  const std::string& space_;
  std::map<ServiceName, Entries> entries_;
  std::set<std::pair<ServiceName, std::string>> inherited_;
};

}  // namespace tandem::nacos
