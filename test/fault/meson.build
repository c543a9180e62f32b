if zookeeper_dep.found() and nghttp2_dep.found()
  fault_dep = declare_dependency(link_with: echo_library, sources: [echo_proto[0], echo_proto[2]],
    include_directories: private_includes, dependencies: [tandem_dep] + private_deps)

  fault_provider = executable('fault_provider', 'provider.cc',
    dependencies: fault_dep, override_options: test_options)
  fault_test = executable('fault_test',
    'faulty_proxy.cc', 'main.cc', 'traffic.cc', '../support/raw_socket.cc',
    '../support/subprocess.cc', '../support/zookeeper_server.cc',
    dependencies: fault_dep, override_options: test_options)
  alias_target('fault-programs', fault_test, fault_provider)

  # `./dev soak` runs it for longer, with any seed, and under the sanitizers.
  test('fault', fault_test, args: [fault_provider, '--seed', '1'], timeout: 600)
endif
