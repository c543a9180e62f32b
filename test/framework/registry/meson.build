if zookeeper_dep.found() and nghttp2_dep.found()
  test('zookeeper', executable('zookeeper_test',
      'config_center_test.cc', 'discovery_test.cc', 'session_test.cc',
      dependencies: test_dep, override_options: test_options),
    suite: ['concurrency', 'jvm'], priority: 1, timeout: 600)
endif
