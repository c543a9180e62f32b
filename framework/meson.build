sources += files(
  'application/application.cc',
  'application/runtime.cc',
  'application/url_keys.cc',
  'consumer/reference.cc',
  'provider/servant.cc',
  'provider/servants.cc',
)
subdir('cluster/rules')
subdir('registry/zookeeper')
