# Each C++ peer is a pair of programs, <peer>_server and <peer>_client, that peers.py knows by
# name.

echo_proto = custom_target(input: 'echo.proto', command: tandem_protoc,
  output: ['echo.pb.h', 'echo.pb.cc', 'echo.tandem.h', 'echo.tandem.cc'])

ranking_proto = custom_target(input: 'ranking.proto', command: tandem_protoc,
  output: ['ranking.pb.h', 'ranking.pb.cc', 'ranking.tandem.h', 'ranking.tandem.cc'])

shapes_proto = custom_target(input: 'shapes.proto', command: tandem_protoc,
  output: ['shapes.pb.h', 'shapes.pb.cc', 'shapes.tandem.h', 'shapes.tandem.cc'])

echo_grpc = custom_target(input: 'echo.proto', output: ['echo.grpc.pb.h', 'echo.grpc.pb.cc'],
  command: [
    protoc, '--plugin=protoc-gen-grpc=' + find_program('grpc_cpp_plugin').full_path(),
    '--proto_path=@CURRENT_SOURCE_DIR@', '--grpc_out=@OUTDIR@', '@INPUT@',
  ])

bench_common_deps = public_deps + [
  dependency('absl_flags', include_type: 'system'),
  dependency('absl_flags_parse', include_type: 'system'),
]
bench_dep = declare_dependency(
  link_with: static_library('bench_common', echo_proto[0], echo_proto[1],
    include_directories: private_includes, dependencies: bench_common_deps),
  sources: echo_proto[0],
  include_directories: private_includes,
  dependencies: bench_common_deps)

bench_grpc_deps = [bench_dep, dependency('grpc++', include_type: 'system')]
bench_peers = {
  'tandem': declare_dependency(
    link_with: static_library('tandem_messages', ranking_proto[0], ranking_proto[1],
      shapes_proto[0], shapes_proto[1], dependencies: tandem_dep),
    sources: [echo_proto[2], ranking_proto[0], ranking_proto[2], shapes_proto[0], shapes_proto[2]],
    dependencies: [bench_dep, tandem_dep]),
  'grpc': declare_dependency(
    link_with: static_library('echo_grpc', echo_grpc, dependencies: bench_grpc_deps),
    sources: echo_grpc[0],
    dependencies: bench_grpc_deps),
  'bare': declare_dependency(
    dependencies: [bench_dep, dependency('libuv', include_type: 'system')]),
}

subdir('java')

bench_load = static_library('bench_load', 'load.cc', include_directories: private_includes,
  dependencies: bench_common_deps)
bench_programs = [
  bench_java,
  shared_module('counts', 'counts.cc', include_directories: private_includes,
    dependencies: [dependency('threads'), dependency('dl')]),
]
foreach peer, peer_dep : bench_peers
  bench_programs += [
    executable(peer + '_server', peer + '_server.cc', dependencies: peer_dep),
    executable(peer + '_client', peer + '_client.cc', dependencies: peer_dep,
      link_with: bench_load),
  ]
endforeach

if zookeeper_dep.found()
  bench_zookeeper_deps = [bench_dep, tandem_dep, zookeeper_dep]
  bench_zookeeper = static_library('bench_zookeeper',
    '../support/subprocess.cc', '../support/zookeeper_server.cc',
    dependencies: bench_zookeeper_deps)
  bench_programs += executable('zookeeper', 'zookeeper.cc', link_with: bench_zookeeper,
    dependencies: bench_zookeeper_deps)
  cluster_bench = executable('cluster',
    'cluster.cc', '../support/raw_socket.cc', '../support/tcp_proxy.cc', echo_proto[2],
    link_with: bench_zookeeper, dependencies: [bench_zookeeper_deps, nacos_server_dep],
    build_by_default: get_option('tests'))
  alias_target('bench-cluster', cluster_bench)
endif
alias_target('bench-programs', bench_programs)

# The bare peer as an outside one. The copy is beside the programs that it names.
configure_file(input: 'outside_example.json', output: 'outside_example.json', copy: true)

if get_option('tests')
  test('bench-cluster', isolated, args: [cluster_bench, '20', '1'], suite: ['project', 'jvm'],
    priority: 1, timeout: 300)

  # Every part runs, and every form of every peer replies correctly. Speed is not judged.
  test('bench', python,
    args: [
      files('run.py'), '--smoke', '--programs', meson.current_build_dir(),
      '--json', meson.current_build_dir() / 'smoke.json',
      '--outside', 'example=' + meson.current_build_dir() / 'outside_example.json',
    ],
    depends: bench_programs,
    suite: ['project', 'jvm'],
    priority: 1,
    timeout: 600)
endif
