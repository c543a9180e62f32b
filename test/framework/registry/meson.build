if zookeeper_dep.found() and nghttp2_dep.found()
  test('zookeeper', executable('zookeeper_test',
      'config_center_test.cc', 'discovery_test.cc', 'session_test.cc',
      dependencies: test_dep, override_options: test_options),
    suite: ['concurrency', 'jvm'], priority: 1, timeout: 600)

  test('nacos', executable('nacos_test', 'nacos_test.cc', nacos_proto[0], nacos_proto[2],
      dependencies: test_dep, override_options: test_options),
    suite: 'concurrency', timeout: 180)

  test('conformance', isolated, args: executable('conformance_test', 'conformance_test.cc',
      dependencies: [test_dep, nacos_server_dep], override_options: test_options),
    suite: 'jvm', priority: 2, timeout: 900)
endif
