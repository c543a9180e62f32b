if nghttp2_dep.found()
  nacos_proto = custom_target(input: 'payload.proto', output: ['payload.pb.h', 'payload.pb.cc'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/../../..', '--cpp_out=@OUTDIR@/../../..',
      'framework/registry/nacos/@PLAINNAME@'])
  nacos_proto_folder = include_directories('.')

  sources += nacos_proto
  sources += files(
    'client.cc',
    'config_service.cc',
    'connection.cc',
    'layout.cc',
    'login.cc',
    'messages.cc',
    'nacos_store.cc',
    'registrations.cc',
    'settings.cc',
    'subscriptions.cc',
  )
endif
