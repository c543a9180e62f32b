if zookeeper_dep.found()
  sources += files(
    'client.cc',
    'ephemeral_nodes.cc',
    'layout.cc',
    'node_cache.cc',
    'reconnector.cc',
    'settings.cc',
    'views.cc',
    'zookeeper_store.cc',
  )
endif
