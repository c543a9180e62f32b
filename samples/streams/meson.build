numbers_proto = custom_target(input: 'numbers.proto', command: tandem_protoc,
  output: ['numbers.pb.h', 'numbers.pb.cc', 'numbers.tandem.h', 'numbers.tandem.cc'])

numbers_dep = declare_dependency(
  link_with: static_library('numbers_proto', numbers_proto[0], numbers_proto[1],
    dependencies: public_deps),
  sources: [numbers_proto[0], numbers_proto[2]],
  dependencies: tandem_dep)

streams_provider = executable('streams_provider', 'provider.cc', dependencies: numbers_dep)
streams_consumer = executable('streams_consumer', 'consumer.cc', dependencies: numbers_dep)
