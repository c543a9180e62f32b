if nghttp2_dep.found()
  load_test = executable('load_test',
    'affinity_test.cc', 'leaving_test.cc', 'memory_test.cc', 'pools_test.cc',
    dependencies: test_dep, override_options: test_options)
  test('load', load_test, suite: 'concurrency', priority: 1, timeout: 600)
endif
