if nghttp2_dep.found()
  handlers_test = executable('handlers_test',
    'batching_test.cc', 'context_test.cc', 'coroutines_test.cc', 'testing_test.cc',
    dependencies: test_dep, override_options: test_options)
  test('handlers', handlers_test, suite: 'concurrency', timeout: 300)
endif
