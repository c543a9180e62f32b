java_orders_proto = custom_target(input: 'orders.proto', command: tandem_protoc,
  output: ['orders.pb.h', 'orders.pb.cc', 'orders.tandem.h', 'orders.tandem.cc'])

java_orders_dep = declare_dependency(
  link_with: static_library('java_orders_proto', java_orders_proto[0], java_orders_proto[1],
    dependencies: tandem_dep),
  sources: [java_orders_proto[0], java_orders_proto[2]],
  dependencies: tandem_dep)

java_orders_provider = executable('java_orders_provider', 'provider.cc',
  dependencies: java_orders_dep)
java_orders_consumer = executable('java_orders_consumer', 'consumer.cc',
  dependencies: java_orders_dep)
