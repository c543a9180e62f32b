census_proto = custom_target(input: 'census.proto', command: tandem_protoc,
  output: ['census.pb.h', 'census.pb.cc', 'census.tandem.h', 'census.tandem.cc'])
shard_proto = custom_target(input: 'shard.proto', command: tandem_protoc,
  output: ['shard.pb.h', 'shard.pb.cc', 'shard.tandem.h', 'shard.tandem.cc'])

discovery_interop_test = executable('discovery_interop_test',
  'agreement_test.cc', 'discovery_test.cc', 'go_test.cc', 'registries.cc', 'restarts_test.cc',
  census_proto, shard_proto,
  dependencies: [java_peer_dep, nacos_server_dep], override_options: test_options)

discovery_java_arguments = custom_target(output: 'dubbo-3.3.args',
  command: compile_java + ['--libraries', java_libraries['dubbo-3.3-cluster'],
    '--stubs', 'census.proto'],
  input: files(
    'census.proto',
    'resources/logging.properties',
    'resources/security/serialize.allowlist',
    'src/org/example/interop/discovery/PeerProgram.java',
    'src/org/example/interop/discovery/PlainCensus.java',
    'src/org/example/interop/discovery/Provider.java',
    'src/org/example/interop/discovery/Reference.java',
    'src/org/example/interop/discovery/Shard.java',
    'src/org/example/interop/discovery/ShardCalls.java',
  ))

# A case without a tag needs ZooKeeper, or no registry in particular.
foreach registry, cases : {
  'zookeeper': '~[nacos]~[go]',
  'nacos': '[finding],[changes]',
  'nacos-login': '[finding],[nacos]',
}
  test('interop-' + registry, isolated, args: [discovery_interop_test, cases],
    suite: ['interop', 'jvm'], depends: discovery_java_arguments, priority: 2, timeout: 900,
    env: {
      'INTEROP_REGISTRY': registry,
      'INTEROP_JAVA': java.full_path(),
      'INTEROP_ARGUMENTS': discovery_java_arguments.full_path(),
    })
endforeach

foreach registry : ['zookeeper', 'nacos']
  test('interop-go-' + registry, isolated, args: [discovery_interop_test, '[go]'],
    suite: ['interop', 'jvm'], depends: go_peer, timeout: 300,
    env: {'INTEROP_REGISTRY': registry, 'INTEROP_GO': go_peer.full_path()})
endforeach
