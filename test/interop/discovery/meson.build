census_proto = custom_target(input: 'census.proto', command: tandem_protoc,
  output: ['census.pb.h', 'census.pb.cc', 'census.tandem.h', 'census.tandem.cc'])

discovery_interop_test = executable('discovery_interop_test',
  'discovery_test.cc', census_proto,
  '../java_peer.cc', '../../support/subprocess.cc', '../../support/zookeeper_server.cc',
  interop_proto[0], interop_proto[1],
  dependencies: wire_dep, override_options: test_options)

discovery_java_arguments = custom_target(input: 'census.proto', output: 'dubbo-3.3.args',
  command: [find_program('../java/build.sh'), protoc, find_program('mvn'),
    meson.current_source_dir() / 'dubbo-3.3', '@OUTPUT@', '--stubs', '@INPUT@'],
  depend_files: files(
    '../java/generator/pom.xml',
    '../java/pom.xml',
    'dubbo-3.3/pom.xml',
    'resources/logging.properties',
    'resources/security/serialize.allowlist',
    'src/org/example/interop/discovery/PeerProgram.java',
    'src/org/example/interop/discovery/PlainCensus.java',
    'src/org/example/interop/discovery/Provider.java',
    'src/org/example/interop/discovery/Reference.java',
  ))

test('interop-discovery', discovery_interop_test, suite: 'interop',
  depends: discovery_java_arguments, timeout: 600,
  env: {'INTEROP_JAVA': java.full_path(), 'INTEROP_ARGUMENTS': discovery_java_arguments.full_path()})
