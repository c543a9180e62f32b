if not prometheus_dep.found() or not zookeeper_dep.found()
  subdir_done()
endif

monitor_test = executable('monitor_test', 'incidents_test.cc', 'records_test.cc',
  dependencies: test_dep, override_options: test_options)
test('monitor', monitor_test, suite: ['concurrency', 'jvm'], timeout: 600)
