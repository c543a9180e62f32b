framework_test = executable('framework_test',
  'consumer_pools_test.cc', 'dispatch_test.cc', 'fixture.cc', 'mailbox_test.cc',
  'provider_pools_test.cc',
  dependencies: echo_dep, override_options: test_options)
test('framework', framework_test, args: '~[thread-bound]', suite: 'concurrency', timeout: 600)

# A sanitizer makes quick callbacks slow, and slow ones rightly get more threads.
test('thread_bound', framework_test, args: '[thread-bound]', timeout: 120)
