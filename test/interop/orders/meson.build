orders_api_sources = files(
  'java/api/com/example/shop/api/Address.java',
  'java/api/com/example/shop/api/Backlog.java',
  'java/api/com/example/shop/api/CardPayment.java',
  'java/api/com/example/shop/api/Customer.java',
  'java/api/com/example/shop/api/Entity.java',
  'java/api/com/example/shop/api/Node.java',
  'java/api/com/example/shop/api/Order.java',
  'java/api/com/example/shop/api/OrderLine.java',
  'java/api/com/example/shop/api/OrderService.java',
  'java/api/com/example/shop/api/OrderState.java',
  'java/api/com/example/shop/api/OutOfStockException.java',
  'java/api/com/example/shop/api/Payment.java',
  'java/api/com/example/shop/api/Priority.java',
  'java/api/com/example/shop/api/Probe.java',
  'java/api/com/example/shop/api/Shipment.java',
  'java/api/com/example/shop/api/Specimen.java',
  'java/api/com/example/shop/api/VoucherPayment.java',
  'java/api/com/example/shop/api/Weight.java',
)
orders_java_sources = files(
  'java/resources/logging.properties',
  'java/src/com/example/shop/api/Node.java',
  'java/src/com/example/shop/api/Priority.java',
  'java/src/com/example/shop/app/Difference.java',
  'java/src/com/example/shop/app/OrderBook.java',
  'java/src/com/example/shop/app/RandomValues.java',
  'java/src/com/example/shop/app/Recipes.java',
  'java/src/com/example/shop/app/Tour.java',
  'java/src/org/example/interop/orders/ConsumerProgram.java',
  'java/src/org/example/interop/orders/Program.java',
  'java/src/org/example/interop/orders/ProviderProgram.java',
)

# The path that a user takes: a jar, a .proto file imported from it, and the code for that file.
orders_api = custom_target(input: orders_api_sources, output: 'shop-api.jar',
  command: package_java + [java_libraries['dubbo-3.3'], '@INPUT@'])
orders_imported = custom_target(input: orders_api, output: 'orders.proto',
  command: import_java + ['--package', 'shop', 'com.example.shop.api.OrderService'], capture: true)
orders_proto = custom_target(input: orders_imported,
  command: tandem_protoc + ['--proto_path=@OUTDIR@'],
  output: ['orders.pb.h', 'orders.pb.cc', 'orders.tandem.h', 'orders.tandem.cc'])

orders_test = executable('orders_test',
  'calls_test.cc', 'order_book.cc', 'shops.cc', 'values_test.cc', orders_proto,
  dependencies: java_peer_dep, override_options: test_options)

foreach release, cases : {'2.7': [], '2.7.6': '[timeout]', '3.2': [], '3.3': []}
  module = 'dubbo-' + release
  # Hessian and Javassist reach into these packages, which JDK 17 closes.
  java_arguments = custom_target('orders-' + module, input: [orders_java_sources, orders_api],
    output: module + '.args',
    command: compile_java + ['--libraries', java_libraries[module],
      '--opens=java.lang', '--opens=java.math', '--opens=java.util'])
  test('orders-' + module, orders_test, suite: ['interop', 'jvm'], depends: java_arguments,
    args: cases, timeout: 300,
    env: {
      'INTEROP_JAVA': java.full_path(),
      'INTEROP_ARGUMENTS': java_arguments.full_path(),
      'INTEROP_RELEASE': release,
    })
endforeach
