interop_proto = custom_target(input: 'greeter.proto', command: tandem_protoc,
  output: ['greeter.pb.h', 'greeter.pb.cc', 'greeter.tandem.h', 'greeter.tandem.cc'])
stub_proto = custom_target(input: 'stub_greeter.proto', command: tandem_protoc,
  output: ['stub_greeter.pb.h', 'stub_greeter.pb.cc', 'stub_greeter.tandem.h', 'stub_greeter.tandem.cc'])

java = find_program('java')
java_sources = files(
  'java/generator/pom.xml',
  'java/pom.xml',
  'java/resources/logging.properties',
  'java/resources/security/serialize.allowlist',
  'java/src/org/example/interop/ConsumerProgram.java',
  'java/src/org/example/interop/Greeter.java',
  'java/src/org/example/interop/JavaGreeter.java',
  'java/src/org/example/interop/JavaStubGreeter.java',
  'java/src/org/example/interop/Program.java',
  'java/src/org/example/interop/ProviderProgram.java',
)

interop_test = executable('interop_test',
  'java_consumer_test.cc', 'java_idle_test.cc', 'java_peer.cc', 'java_provider_test.cc',
  'java_stub_test.cc', '../support/subprocess.cc', interop_proto, stub_proto,
  dependencies: test_dep, override_options: test_options)

# One Maven module for each release of Dubbo.
foreach module : ['dubbo-3.3']
  java_arguments = custom_target(input: ['greeter.proto', 'stub_greeter.proto'], output: module + '.args',
    command: [find_program('java/build.sh'), protoc, find_program('mvn'), module, '@OUTPUT@',
      '@INPUT0@', '--stubs', '@INPUT1@'],
    depend_files: java_sources + files('java' / module / 'pom.xml'))
  test('interop-' + module, interop_test, suite: 'interop', depends: java_arguments, timeout: 300,
    env: {'INTEROP_JAVA': java.full_path(), 'INTEROP_ARGUMENTS': java_arguments.full_path()})
endforeach
