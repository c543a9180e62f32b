greeter_proto = custom_target(input: 'greeter.proto', command: tandem_protoc,
  output: ['greeter.pb.h', 'greeter.pb.cc', 'greeter.tandem.h', 'greeter.tandem.cc'])

greeter_dep = declare_dependency(
  link_with: static_library('greeter_proto', greeter_proto[0], greeter_proto[1],
    dependencies: public_deps),
  sources: [greeter_proto[0], greeter_proto[2]],
  dependencies: tandem_dep)

greeter_provider = executable('greeter_provider', 'provider.cc', dependencies: greeter_dep)
greeter_consumer = executable('greeter_consumer', 'consumer.cc', dependencies: greeter_dep)
