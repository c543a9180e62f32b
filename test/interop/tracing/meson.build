tracing_interop_test = executable('tracing_interop_test', 'collector.cc', 'tracing_test.cc',
  interop_proto[2], dependencies: java_peer_dep, override_options: test_options)

tracing_java_arguments = custom_target(output: 'dubbo-3.3.args',
  command: compile_java + ['--libraries', java_libraries['dubbo-3.3-tracing']],
  input: files(
    '../greeter.proto',
    '../java/resources/logging.properties',
    '../java/resources/security/serialize.allowlist',
    '../java/src/org/example/interop/Greeter.java',
    'src/org/example/interop/tracing/TracedProgram.java',
  ))

test('interop-tracing', tracing_interop_test, suite: ['interop', 'jvm'],
  depends: [tracing_java_arguments, go_collector], timeout: 300,
  env: {
    'INTEROP_JAVA': java.full_path(),
    'INTEROP_ARGUMENTS': tracing_java_arguments.full_path(),
    'INTEROP_COLLECTOR': go_collector.full_path(),
  })
