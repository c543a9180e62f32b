if nghttp2_dep.found() and yaml_dep.found()
  metadata_service_proto = custom_target(input: 'metadata_service.proto', command: tandem_protoc,
    output: ['metadata_service.pb.h', 'metadata_service.pb.cc', 'metadata_service.tandem.h',
      'metadata_service.tandem.cc'])

  test('discovery', executable('discovery_test',
      'memory_store.cc', 'publisher_test.cc', 'subscription_test.cc', metadata_service_proto,
      dependencies: test_dep, override_options: test_options),
    suite: 'concurrency', timeout: 300)
endif
