#include "framework/cluster/rules/subset_router.h"

#include <utility>

namespace tandem {
namespace {

class NarrowingRouter final : public SubsetRouter {
 public:
  explicit NarrowingRouter(std::shared_ptr<const Router> router) : router_(std::move(router)) {}

  std::string Key(const Url& url, const ClientCall& call) const override {
    return router_->Key(url, call);
  }

  void Route(const Url& url, const ClientCall& call, std::vector<Subset>& subsets) const override {
    for (Subset& subset : subsets) router_->Route(url, call, subset.members);
    std::erase_if(subsets, [](const Subset& subset) { return subset.members.empty(); });
  }

 private:
  const std::shared_ptr<const Router> router_;
};

}  // namespace

std::shared_ptr<const SubsetRouter> SubsetRouter::Of(std::shared_ptr<const Router> router) {
  return std::make_shared<NarrowingRouter>(std::move(router));
}

}  // namespace tandem
