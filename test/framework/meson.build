framework_test = executable('framework_test',
  'consumer_pools_test.cc', 'dispatch_test.cc', 'fixture.cc', 'mailbox_test.cc',
  'provider_pools_test.cc', 'retry_reason_test.cc',
  dependencies: test_dep, override_options: test_options)
test('framework', framework_test, args: '~[thread-bound]', suite: 'concurrency', priority: 1,
  timeout: 600)

# A sanitizer makes quick callbacks slow, and slow ones rightly get more threads.
test('thread_bound', framework_test, args: '[thread-bound]', timeout: 120)

if prometheus_dep.found() and zookeeper_dep.found()
  exhaustion_test = executable('exhaustion_test', 'exhaustion_test.cc',
  '../support/descriptor_limit.cc',
    dependencies: [test_dep, dependency('dl')], override_options: test_options)
  test('exhaustion', exhaustion_test, args: ['--order', 'decl'], timeout: 300)
  test('exhaustion_isolated', find_program('unshare'), timeout: 300,
    args: ['--map-root-user', '--net', '--mount', 'sh', '-ec', '''
      PATH=$PATH:/sbin
      ip link set lo up
      echo 40000 40007 >/proc/sys/net/ipv4/ip_local_port_range
      exec "$0" "[isolated]"''', exhaustion_test])
endif
