if yaml_dep.found()
  test('config', executable('config_test', 'config_test.cc',
    dependencies: test_dep, override_options: test_options), timeout: 120)
endif
