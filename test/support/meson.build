test_main = static_library('test_main', 'main.cc',
  include_directories: private_includes, dependencies: catch_dep, override_options: test_options)

# What every test links. Tests may include private headers.
test_dep = declare_dependency(
  link_whole: test_main,
  include_directories: private_includes,
  dependencies: [tandem_dep, catch_dep] + private_deps)

echo_proto = custom_target(input: 'echo.proto', command: tandem_protoc,
  output: ['echo.pb.h', 'echo.pb.cc', 'echo.tandem.h', 'echo.tandem.cc'])

echo_library = static_library('echo', 'echo.cc', echo_proto,
  include_directories: private_includes, dependencies: tandem_dep, override_options: test_options)

# The same with echo.h, for tests that make real calls.
echo_dep = declare_dependency(
  link_with: echo_library,
  sources: [echo_proto[0], echo_proto[2]],
  dependencies: test_dep)

# The same with dubbo_peer.h, sides.h and tcp_proxy.h, for tests of what happens on the wire.
wire_dep = declare_dependency(
  link_with: static_library('wire', 'dubbo_peer.cc', 'raw_socket.cc', 'tcp_proxy.cc', echo_proto[0],
    include_directories: private_includes, dependencies: tandem_dep, override_options: test_options),
  dependencies: echo_dep)
