if nghttp2_dep.found() and openssl_dep.found()
  collector_proto = custom_target(input: 'collector.proto', command: tandem_protoc,
    output: ['collector.pb.h', 'collector.pb.cc', 'collector.tandem.h', 'collector.tandem.cc'])
  test('otlp',
    executable('otlp_test', 'exporter_test.cc', 'settings_test.cc', '../../remoting/tls/pki.cc',
      collector_proto, dependencies: test_dep, override_options: test_options),
    suite: 'concurrency', timeout: 120)
endif
