interop_proto = custom_target(input: 'greeter.proto', command: tandem_protoc,
  output: ['greeter.pb.h', 'greeter.pb.cc', 'greeter.tandem.h', 'greeter.tandem.cc'])
stub_proto = custom_target(input: 'stub_greeter.proto', command: tandem_protoc,
  output: ['stub_greeter.pb.h', 'stub_greeter.pb.cc', 'stub_greeter.tandem.h', 'stub_greeter.tandem.cc'])

java_sources = files(
  'greeter.proto',
  'stub_greeter.proto',
  'java/resources/logging.properties',
  'java/resources/security/serialize.allowlist',
  'java/src/org/example/interop/ConsumerProgram.java',
  'java/src/org/example/interop/Greeter.java',
  'java/src/org/example/interop/JavaGreeter.java',
  'java/src/org/example/interop/JavaStubGreeter.java',
  'java/src/org/example/interop/Program.java',
  'java/src/org/example/interop/ProviderProgram.java',
)

# java_peer.h, for every test that drives one of the Java programs.
java_peer_dep = declare_dependency(
  link_with: static_library('java_peer', 'java_peer.cc', interop_proto, dependencies: test_dep,
    override_options: test_options),
  sources: interop_proto[0],
  dependencies: test_dep)

interop_test = executable('interop_test',
  'java_consumer_test.cc', 'java_idle_test.cc', 'java_provider_test.cc', 'java_stub_test.cc',
  interop_proto[2], stub_proto,
  dependencies: java_peer_dep, override_options: test_options)

java_arguments = custom_target(input: java_sources, output: 'dubbo-3.3.args',
  command: compile_java + ['--libraries', java_libraries['dubbo-3.3-protobuf'],
    '--stubs', 'stub_greeter.proto'])

test('interop-dubbo-3.3', interop_test, suite: ['interop', 'jvm'], depends: java_arguments,
  timeout: 300,
  env: {'INTEROP_JAVA': java.full_path(), 'INTEROP_ARGUMENTS': java_arguments.full_path()})

# To standard output, since it would merge into a file from an earlier build.
import_java = [get_variable('tandem_cli', disabler()), 'import-java', '--jar', '@INPUT@']
