if not prometheus_dep.found() or not zookeeper_dep.found()
  subdir_done()
endif

# `promtool` and `fetched` come from ../admin.
metrics_test = executable('metrics_test', 'metrics_test.cc',
  dependencies: test_dep, override_options: test_options)
test('metrics', metrics_test, suite: 'concurrency', depends: fetched, timeout: 300,
  env: {'PROMTOOL': promtool.full_path()})

test('monitoring', python, args: [files('monitoring_test.py'), promtool.full_path(), relay],
  depends: fetched, timeout: 120)
