#include "test/interop/orders/order_book.h"

#include <cstring>
#include <utility>

#include "spi/base/text.h"
#include "tandem/java_exception.h"

namespace tandem::test {

absl::Status OrderBook::Place(ServerCall& /*call*/, const shop::PlaceRequest& request,
                              shop::PlaceResponse& reply) {
  for (const shop::OrderLine& line : request.draft().lines()) {
    if (line.article() != "sold-out") continue;
    ++refusals_;
    return AsJavaException(absl::FailedPreconditionError("缺货 😀 sold-out"), kOutOfStock);
  }
  const std::scoped_lock lock(mu_);
  shop::Order& order = orders_.emplace_back(request.draft());
  order.set_id(std::ssize(orders_));
  order.set_state(shop::ORDER_STATE_PLACED);
  *reply.mutable_value() = order;
  return absl::OkStatus();
}

absl::Status OrderBook::Count(ServerCall& /*call*/, const shop::CountRequest& /*request*/,
                              shop::CountResponse& reply) {
  const std::scoped_lock lock(mu_);
  reply.set_value(static_cast<int>(orders_.size()));
  return absl::OkStatus();
}

absl::Status OrderBook::FindByLong(ServerCall& /*call*/, const shop::FindByLongRequest& request,
                                   shop::FindByLongResponse& reply) {
  const std::scoped_lock lock(mu_);
  if (const shop::Order* order = Find(request.id())) *reply.mutable_value() = *order;
  return absl::OkStatus();
}

absl::Status OrderBook::FindByUUID(ServerCall& /*call*/, const shop::FindByUUIDRequest& request,
                                   shop::FindByUUIDResponse& reply) {
  const std::scoped_lock lock(mu_);
  for (const shop::Order& order : orders_) {
    if (order.reference() == request.reference()) *reply.mutable_value() = order;
  }
  return absl::OkStatus();
}

absl::Status OrderBook::FindByStringAndOrderStateAndInt(
    ServerCall& /*call*/, const shop::FindByStringAndOrderStateAndIntRequest& request,
    shop::FindByStringAndOrderStateAndIntResponse& reply) {
  const std::scoped_lock lock(mu_);
  reply.mutable_value();
  const bool any_state = request.state() == shop::ORDER_STATE_UNSPECIFIED;
  for (const shop::Order& order : orders_) {
    if (reply.value().values_size() < request.limit() &&
        order.customer().name() == request.customer() &&
        (any_state || order.state() == request.state())) {
      *reply.mutable_value()->add_values() = order;
    }
  }
  return absl::OkStatus();
}

absl::Status OrderBook::Pay(ServerCall& /*call*/, const shop::PayRequest& request,
                            shop::PayResponse& reply) {
  const std::scoped_lock lock(mu_);
  shop::Order* order = Find(request.id());
  if (order == nullptr) return NoSuchOrder(request.id());
  *order->mutable_payment() = request.payment();
  order->set_state(shop::ORDER_STATE_PAID);
  *reply.mutable_value() = *order;
  return absl::OkStatus();
}

absl::Status OrderBook::Cancel(ServerCall& /*call*/, const shop::CancelRequest& request,
                               shop::CancelResponse& /*reply*/) {
  const std::scoped_lock lock(mu_);
  shop::Order* order = Find(request.id());
  if (order == nullptr) return NoSuchOrder(request.id());
  (*order->mutable_notes())["cancelled"] = request.reason();
  order->set_state(shop::ORDER_STATE_CANCELLED);
  return absl::OkStatus();
}

absl::Status OrderBook::TotalsDue(ServerCall& /*call*/, const shop::TotalsDueRequest& request,
                                  shop::TotalsDueResponse& reply) {
  const std::scoped_lock lock(mu_);
  auto& due = *reply.mutable_value()->mutable_values();
  for (const shop::Order& order : orders_) {
    if (order.due_on() != request.day()) continue;
    const std::string name = shop::OrderState_Name(order.state());
    due[name.substr(std::strlen("ORDER_STATE_"))].add_values(order.total());
  }
  return absl::OkStatus();
}

absl::Status OrderBook::Ship(ServerCall& /*call*/, const shop::ShipRequest& request,
                             shop::ShipResponse& reply) {
  const std::scoped_lock lock(mu_);
  shop::Order* order = Find(request.id());
  if (order == nullptr) return NoSuchOrder(request.id());
  if (order->state() != shop::ORDER_STATE_PAID) {
    return absl::FailedPreconditionError(Cat("order ", request.id(), " is not paid"));
  }
  order->set_state(shop::ORDER_STATE_IN_TRANSIT);
  shop::Shipment& shipment = *reply.mutable_value();
  shipment.set_order_id(request.id());
  *shipment.mutable_destination() = order->customer().address();
  *shipment.mutable_pickup() = request.pickup();
  return absl::OkStatus();
}

absl::Status OrderBook::Echo(ServerCall& /*call*/, const shop::EchoRequest& request,
                             shop::EchoResponse& reply) {
  if (request.has_specimen()) *reply.mutable_value() = request.specimen();
  const std::scoped_lock lock(mu_);
  echoed_ = request.specimen();
  return absl::OkStatus();
}

absl::Status OrderBook::Make(ServerCall& /*call*/, const shop::MakeRequest& /*request*/,
                             shop::MakeResponse& /*reply*/) {
  return absl::UnimplementedError("only Java knows the recipes");
}

absl::Status OrderBook::Compare(ServerCall& /*call*/, const shop::CompareRequest& /*request*/,
                                shop::CompareResponse& /*reply*/) {
  return absl::UnimplementedError("only Java knows the recipes");
}

void OrderBook::Clear() {
  const std::scoped_lock lock(mu_);
  orders_.clear();
  refusals_ = 0;
}

std::optional<shop::Specimen> OrderBook::TakeEchoed() {
  const std::scoped_lock lock(mu_);
  return std::exchange(echoed_, std::nullopt);
}

shop::Order* OrderBook::Find(int64_t id) {
  return id >= 1 && id <= std::ssize(orders_) ? &orders_[id - 1] : nullptr;
}

absl::Status OrderBook::NoSuchOrder(int64_t id) {
  ++refusals_;
  return absl::NotFoundError(Cat("没有 order ", id));
}

}  // namespace tandem::test
