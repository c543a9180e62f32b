pool_test = executable('pool_test', 'pool_test.cc', 'priority_test.cc', 'sizing_test.cc',
  dependencies: test_dep, override_options: test_options)
test('pool', pool_test, suite: 'concurrency', timeout: 300)
