#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tandem/application.h"
#include "test/interop/java_peer.h"
#include "test/interop/orders/order_book.h"

namespace tandem::test {

// The release of Dubbo that the JVMs run: "2.7", "3.2" or "3.3".
std::string_view Release();

// The order service in Java and in C++, and a Java consumer that can call either. Both providers
// also serve the group "guarded", with the token "sesame".
// Owner: a static variable, since a JVM takes seconds to start. Threads: the test's.
struct Shops {
  // With no orders in either book.
  static Shops& Empty();

  Shops();

  // For a C++ consumer of the Java provider.
  std::string JavaUrl(const std::string& query = "") const;

  JavaPeer java_provider{"orders.ProviderProgram"};
  JavaPeer java_consumer{"orders.ConsumerProgram"};
  std::string java_port;
  std::shared_ptr<OrderBook> book = std::make_shared<OrderBook>();
  Application cpp_provider{"cpp-shop"};
  std::string cpp_port;
};

// A test's fixture: empty shops, and a C++ consumer.
struct Customer {
  shop::OrderServiceConsumer Refer(const std::string& query = "");

  Shops& shops = Shops::Empty();
  std::shared_ptr<ConnectionCounter> connections = std::make_shared<ConnectionCounter>();
  Application app{ApplicationOptions{.name = "cpp-customer", .channel_handler = connections}};
};

}  // namespace tandem::test
