// Takes the place of a Java provider of com.shop.OrderService:  java_orders_provider [url]

#include <cstdint>
#include <iostream>
#include <mutex>
#include <vector>

#include "orders.tandem.h"
#include "tandem/tandem.h"

namespace shop = com::shop;

namespace {

absl::Status NoSuchOrder(int64_t id) {
  shop::NoSuchOrderException exception;
  exception.set_id(id);
  return tandem::AsJavaException(absl::NotFoundError("no such order"), exception);
}

class Orders final : public shop::OrderServiceProvider {
 public:
  absl::Status PlaceOrder(tandem::ServerCall& /*call*/, const shop::PlaceOrderRequest& request,
                          shop::PlaceOrderResponse& reply) override {
    if (!request.has_total()) return absl::InvalidArgumentError("the total is null");
    const std::lock_guard lock(mu_);
    shop::Order& order = orders_.emplace_back();
    order.set_id(std::ssize(orders_));
    if (request.has_customer()) order.set_customer(request.customer());
    order.set_total(request.total());
    order.set_state(shop::STATE_NEW);
    reply.set_value(order.id());
    return absl::OkStatus();
  }

  absl::Status FindOrder(tandem::ServerCall& /*call*/, const shop::FindOrderRequest& request,
                         shop::FindOrderResponse& reply) override {
    const std::lock_guard lock(mu_);
    if (request.id() < 1 || request.id() > std::ssize(orders_)) return NoSuchOrder(request.id());
    *reply.mutable_value() = orders_[request.id() - 1];
    return absl::OkStatus();
  }

  absl::Status Pay(tandem::ServerCall& /*call*/, const shop::PayRequest& request,
                   shop::PayResponse& /*reply*/) override {
    if (!request.payment().has_card()) return absl::InvalidArgumentError("we take only cards");
    const std::lock_guard lock(mu_);
    if (request.id() < 1 || request.id() > std::ssize(orders_)) return NoSuchOrder(request.id());
    orders_[request.id() - 1].set_state(shop::STATE_PAID);
    return absl::OkStatus();
  }

 private:
  std::mutex mu_;
  std::vector<shop::Order> orders_;  // guarded by mu_
};

}  // namespace

int main(int argc, char** argv) {
  tandem::Application app("orders");
  const char* url = argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880";
  const auto exported = app.Export(std::make_shared<Orders>(), url);
  if (!exported.ok()) std::cerr << exported.status() << '\n';
  if (exported.ok()) std::cout << exported->url().ToString() << '\n' << std::flush;
  return exported.ok() && app.Run().ok() ? 0 : 1;
}
