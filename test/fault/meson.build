if zookeeper_dep.found() and nghttp2_dep.found()
  fault_provider = executable('fault_provider', 'provider.cc',
    dependencies: test_dep, override_options: test_options)
  fault_test = executable('fault_test',
    'faulty_proxy.cc', 'faulty_registry.cc', 'heavy_traffic.cc', 'main.cc', 'traffic.cc',
    dependencies: [test_dep, nacos_server_dep], override_options: test_options)
  alias_target('fault-programs', fault_test, fault_provider)

  # `./dev soak` runs it for longer, with any seed, and under the sanitizers.
  foreach registry : ['zookeeper', 'nacos']
    test('fault-' + registry, isolated, suite: 'jvm', timeout: 600,
      args: [fault_test, fault_provider, '--registry', registry, '--seed', '1'])
  endforeach
endif
