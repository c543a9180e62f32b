#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tandem/cluster.h"

namespace tandem {

// Providers that a share of some calls goes to.
struct Subset {
  std::vector<const Member*> members;
  double weight = 1;
};

// A Router that can also divide calls among several subsets of the providers. Threads: any.
class SubsetRouter {
 public:
  // `router` narrows each subset by itself.
  static std::shared_ptr<const SubsetRouter> Of(std::shared_ptr<const Router> router);

  virtual ~SubsetRouter() = default;

  // As Router::Key().
  virtual std::string Key(const Url& url, const ClientCall& call) const = 0;
  // Narrows or divides each subset, and drops those that it leaves empty.
  virtual void Route(const Url& url, const ClientCall& call,
                     std::vector<Subset>& subsets) const = 0;
};

using Routers = std::vector<std::shared_ptr<const SubsetRouter>>;

}  // namespace tandem
