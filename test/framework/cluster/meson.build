cluster_test = executable('cluster_test',
  'clusters_test.cc', 'deploys_test.cc', '../../support/subprocess.cc',
  '../../support/zookeeper_server.cc',
  dependencies: wire_dep, override_options: test_options)

cluster_node = executable('node', 'node.cc', echo_proto[0], echo_proto[2], link_with: echo_library,
  include_directories: private_includes, dependencies: tandem_dep, override_options: test_options)

test('cluster', cluster_test, suite: 'concurrency', depends: cluster_node, timeout: 600,
  env: {'CLUSTER_NODE': cluster_node.full_path()})
