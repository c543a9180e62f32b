if yaml_dep.found()
  test('config', executable('config_test', 'config_test.cc', 'protection_test.cc',
    dependencies: test_dep, override_options: test_options), timeout: 120)
endif

refresh_test = executable('refresh_test',
  'refresh_test.cc', link_with: udp_protocol,
  dependencies: test_dep, override_options: test_options)
test('refresh', refresh_test, suite: ['concurrency', 'jvm'], timeout: 300)
