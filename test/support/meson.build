echo_proto = custom_target(input: 'echo.proto', command: tandem_protoc,
  output: ['echo.pb.h', 'echo.pb.cc', 'echo.tandem.h', 'echo.tandem.cc'])

# Catch2 compiles a third faster if it leaves an exception to fail the test case, not the assertion.
support_settings = declare_dependency(
  compile_args: '-DCATCH_CONFIG_FAST_COMPILE',
  include_directories: private_includes,
  dependencies: [internal_dep, catch_dep] + private_deps)

# A program with a main() of its own does not get Catch2's.
support = static_library('support',
  'dubbo_peer.cc',
  'echo.cc',
  'main.cc',
  'raw_http2.cc',
  'raw_socket.cc',
  'subprocess.cc',
  'tcp_proxy.cc',
  'zookeeper_server.cc',
  echo_proto,
  dependencies: support_settings, override_options: test_options)

# What every test links. Tests may include private headers.
test_dep = declare_dependency(link_with: support, sources: [echo_proto[0], echo_proto[2]],
  dependencies: support_settings)
