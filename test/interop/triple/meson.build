relay_proto = custom_target(input: 'relay.proto', command: tandem_protoc,
  output: ['relay.pb.h', 'relay.pb.cc', 'relay.tandem.h', 'relay.tandem.cc'])

triple_interop_test = executable('triple_interop_test',
  'java_consumer_test.cc', 'java_provider_test.cc', 'java_wire_test.cc', 'peers.cc', relay_proto,
  '../java_peer.cc', '../../support/raw_socket.cc', '../../support/subprocess.cc',
  interop_proto[0], interop_proto[1],
  dependencies: test_dep, override_options: test_options)

triple_java_arguments = custom_target(input: 'relay.proto', output: 'dubbo-3.3.args',
  command: [find_program('../java/build.sh'), protoc, find_program('mvn'),
    meson.current_source_dir() / 'dubbo-3.3', '@OUTPUT@', '--stubs', '@INPUT@'],
  depend_files: files(
    '../java/generator/pom.xml',
    '../java/pom.xml',
    'dubbo-3.3/pom.xml',
    'resources/security/serialize.allowlist',
    'src/org/example/interop/triple/ConsumerProgram.java',
    'src/org/example/interop/triple/FrameLog.java',
    'src/org/example/interop/triple/JavaRelay.java',
    'src/org/example/interop/triple/PlainRelay.java',
    'src/org/example/interop/triple/Program.java',
    'src/org/example/interop/triple/ProviderProgram.java',
  ))

test('interop-triple', triple_interop_test, suite: 'interop', depends: triple_java_arguments,
  timeout: 300,
  env: {'INTEROP_JAVA': java.full_path(), 'INTEROP_ARGUMENTS': triple_java_arguments.full_path()})
