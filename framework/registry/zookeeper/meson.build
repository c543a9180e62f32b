if zookeeper_dep.found()
  sources += files(
    'client.cc',
    'ephemeral_nodes.cc',
    'layout.cc',
    'link.cc',
    'mirror.cc',
    'settings.cc',
    'views.cc',
    'zookeeper_store.cc',
  )
endif
