if nghttp2_dep.found()
  nacos_proto = custom_target(input: 'payload.proto',
    output: ['payload.pb.h', 'payload.pb.cc', 'payload.tandem.h', 'payload.tandem.cc'],
    command: [protoc, '--plugin', protoc_gen_tandem, '--proto_path=@CURRENT_SOURCE_DIR@/../../..',
      '--cpp_out=@OUTDIR@/../../..', '--tandem_out=@OUTDIR@/../../..',
      'framework/registry/nacos/@PLAINNAME@'])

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
