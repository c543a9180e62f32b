counter_proto = custom_target(input: 'counter.proto', command: tandem_protoc,
  output: ['counter.pb.h', 'counter.pb.cc', 'counter.tandem.h', 'counter.tandem.cc'])

counter_dep = declare_dependency(
  link_with: static_library('counter_proto', counter_proto[0], counter_proto[1],
    dependencies: public_deps),
  sources: [counter_proto[0], counter_proto[2]],
  dependencies: tandem_dep)

mailbox_provider = executable('mailbox_provider', 'provider.cc', dependencies: counter_dep)
mailbox_consumer = executable('mailbox_consumer', 'consumer.cc', dependencies: counter_dep)
