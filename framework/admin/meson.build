sources += files('metric_registry.cc', 'metric_store.cc')

if not prometheus_dep.found()
  sources += files('admin_absent.cc')
  subdir_done()
endif

install_subdir('monitoring', install_dir: get_option('datadir') / 'tandem')

sources += files('admin.cc', 'guard.cc', 'http_server.cc', 'json.cc', 'metrics.cc')
sources += files('health.cc')
sources += custom_target(
  input: files(
    'page/api.js',
    'page/app.css',
    'page/app.js',
    'page/changes.js',
    'page/charts.js',
    'page/dialogs.js',
    'page/dom.js',
    'page/format.js',
    'page/incidents.js',
    'page/index.html',
    'page/inventory.js',
    'page/live.js',
    'page/methods.js',
  ),
  output: 'page.cc',
  command: [find_program('python3'), files('embed_page.py'), '@OUTPUT@', '@INPUT@'])
