// Calls com.shop.OrderService, whether Java or C++ provides it:  java_orders_consumer [url [id]]
// It places an order and pays for it, then looks that one up, or else the one with `id`.

#include <cstdint>
#include <iostream>
#include <string>

#include "orders.tandem.h"
#include "tandem/generic.tandem.h"
#include "tandem/tandem.h"

namespace {

namespace shop = com::shop;

// With the types of orders.proto.
absl::StatusOr<int64_t> Buy(tandem::Application& app, const std::string& url) {
  const auto orders = app.Refer<shop::OrderServiceConsumer>(url);
  if (!orders.ok()) return orders.status();
  shop::PlaceOrderRequest request;
  request.set_customer("Ada");
  request.set_total("19.90");
  const auto placed = orders->PlaceOrder(request);
  if (!placed.ok()) return placed.status();

  shop::PayRequest bill;
  bill.set_id(placed->value());
  bill.mutable_payment()->mutable_card()->set_number("4111");
  if (const auto paid = orders->Pay(bill); !paid.ok()) return paid.status();
  return placed->value();
}

// With JSON, which needs no .proto file. The URL's path names the interface.
absl::StatusOr<tandem::GenericReply> Find(tandem::Application& app, const std::string& url,
                                          const std::string& id) {
  const auto generic = app.Refer<tandem::GenericConsumer>(url);
  if (!generic.ok()) return generic.status();
  tandem::GenericRequest request;
  request.set_method("findOrder");
  request.add_parameter_types("long");
  request.set_arguments("[" + id + "]");
  return generic->Invoke(request);
}

int Report(const absl::Status& error) {
  for (const tandem::JavaException& exception : tandem::JavaExceptionsOf(error)) {
    std::cout << exception.class_name << ": " << exception.message << '\n';
  }
  if (const auto missing = tandem::CatchJava<shop::NoSuchOrderException>(error)) {
    std::cerr << "there is no order " << missing->id() << '\n';
  }
  std::cerr << error.message() << '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  tandem::Application app("orders-consumer");
  const std::string url = argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880/com.shop.OrderService";

  const auto id = Buy(app, url);
  if (!id.ok()) return Report(id.status());
  std::cout << "placed order " << *id << '\n';

  const auto found = Find(app, url, argc > 2 ? argv[2] : std::to_string(*id));
  if (!found.ok()) return Report(found.status());
  std::cout << found->result() << '\n';
  return 0;
}
