if zookeeper_dep.found()
  sources += custom_target(input: 'metadata.proto', output: ['metadata.pb.h', 'metadata.pb.cc'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/../../..', '--proto_path', public_protos,
      '--cpp_out=@OUTDIR@/../../..', 'framework/registry/zookeeper/@PLAINNAME@'])

  sources += files(
    'cache.cc',
    'client.cc',
    'fleet.cc',
    'layout.cc',
    'link.cc',
    'metadata_call.cc',
    'mirror.cc',
    'publisher.cc',
    'reconciler.cc',
    'settings.cc',
    'subscription.cc',
    'zookeeper_registry.cc',
  )
endif
