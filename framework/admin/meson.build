sources += files('metric_registry.cc', 'metric_store.cc')

if not prometheus_dep.found()
  sources += files('admin_absent.cc')
  subdir_done()
endif

install_subdir('monitoring', install_dir: get_option('datadir') / 'tandem')

sources += files('admin.cc', 'guard.cc', 'http_server.cc', 'json.cc', 'metrics.cc')
sources += files('health.cc')
sources += custom_target(
  input: files('page/index.html', 'page/app.js', 'page/app.css'),
  output: 'page.cc',
  command: [find_program('python3'), files('embed_page.py'), '@OUTPUT@', '@INPUT@'])
