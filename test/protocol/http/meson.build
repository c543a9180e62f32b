grpc_definitions = '/usr/share/grpc-proto'

builtin_protos = []
foreach name : ['health', 'reflection']
  folder = grpc_definitions / 'grpc' / name / 'v1'
  builtin_protos += custom_target(input: folder / name + '.proto',
    command: tandem_protoc + ['--proto_path', folder],
    output: [name + '.pb.h', name + '.pb.cc', name + '.tandem.h', name + '.tandem.cc'])
endforeach

http_test = executable('http_test', 'builtin_test.cc', 'http1_test.cc', builtin_protos,
  dependencies: test_dep, override_options: test_options)
test('http', http_test, suite: 'concurrency', timeout: 300)

curl_test = executable('curl_test', 'curl_test.cc',
  dependencies: test_dep, override_options: test_options)
test('curl', curl_test, suite: 'concurrency', timeout: 300, depends: greeter_provider, env: {
  'GREETER_PROVIDER': greeter_provider.full_path(),
  'HTTP_MANUAL': meson.project_source_root() / 'docs/reference/http.md',
})

# The system's own Python, which has the system's gRPC, and the protoc that suits it.
system_python = find_program('/usr/bin/python3', 'python3')
system_protoc = find_program('/usr/bin/protoc', 'protoc')
foreach version : ['v1', 'v1alpha']
  test('reflection_' + version, system_python, timeout: 120, args: [
    files('reflection_test.py'), version, system_protoc.full_path(), grpc_definitions,
    greeter_provider, java_orders_provider,
  ])
endforeach
