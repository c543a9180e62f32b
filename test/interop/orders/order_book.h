#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "orders.tandem.h"

namespace tandem::test {

// What replaces OrderBook.java.
// Owner: shared by the application and the test. Threads: any.
class OrderBook final : public shop::OrderServiceProvider {
 public:
  static constexpr const char* kOutOfStock = "com.example.shop.api.OutOfStockException";

  absl::Status Place(ServerCall& call, const shop::PlaceRequest& request,
                     shop::PlaceResponse& reply) override;
  absl::Status Count(ServerCall& call, const shop::CountRequest& request,
                     shop::CountResponse& reply) override;
  absl::Status FindByLong(ServerCall& call, const shop::FindByLongRequest& request,
                          shop::FindByLongResponse& reply) override;
  absl::Status FindByUUID(ServerCall& call, const shop::FindByUUIDRequest& request,
                          shop::FindByUUIDResponse& reply) override;
  absl::Status FindByStringAndOrderStateAndInt(
      ServerCall& call, const shop::FindByStringAndOrderStateAndIntRequest& request,
      shop::FindByStringAndOrderStateAndIntResponse& reply) override;
  absl::Status Pay(ServerCall& call, const shop::PayRequest& request,
                   shop::PayResponse& reply) override;
  absl::Status Cancel(ServerCall& call, const shop::CancelRequest& request,
                      shop::CancelResponse& reply) override;
  absl::Status TotalsDue(ServerCall& call, const shop::TotalsDueRequest& request,
                         shop::TotalsDueResponse& reply) override;
  absl::Status Ship(ServerCall& call, const shop::ShipRequest& request,
                    shop::ShipResponse& reply) override;
  absl::Status Echo(ServerCall& call, const shop::EchoRequest& request,
                    shop::EchoResponse& reply) override;
  // Only Java knows the recipes, so these two fail.
  absl::Status Make(ServerCall& call, const shop::MakeRequest& request,
                    shop::MakeResponse& reply) override;
  absl::Status Compare(ServerCall& call, const shop::CompareRequest& request,
                       shop::CompareResponse& reply) override;

  void Clear();
  // What Echo was given since this was last called.
  std::optional<shop::Specimen> TakeEchoed();
  // How often a handler has turned a caller down since Clear().
  int refusals() const { return refusals_; }

 private:
  // These need `mu_`.
  shop::Order* Find(int64_t id);
  absl::Status NoSuchOrder(int64_t id);

  std::atomic<int> refusals_ = 0;
  std::mutex mu_;
  std::vector<shop::Order> orders_;       // guarded by mu_
  std::optional<shop::Specimen> echoed_;  // guarded by mu_
};

}  // namespace tandem::test
