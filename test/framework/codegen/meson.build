# A generator, unlike a custom target, can write into subfolders.
awkward_protos = generator(protoc,
  arguments: [
    '--plugin', protoc_gen_tandem.full_path(),
    '--proto_path', '@SOURCE_DIR@' / 'test/framework/codegen/protos',
    '--cpp_out=@BUILD_DIR@', '--tandem_out=@BUILD_DIR@', '@INPUT@',
  ],
  output: ['@BASENAME@.pb.h', '@BASENAME@.pb.cc', '@BASENAME@.tandem.h', '@BASENAME@.tandem.cc'],
  depends: protoc_gen_tandem,
).process(
  'protos/bare.proto', 'protos/clashes.proto',
  'protos/shop/v1/shop-api.proto', 'protos/shop/v1/types.proto',
  preserve_path_from: meson.current_source_dir() / 'protos')

codegen_echo = custom_target(input: 'echo.proto', command: tandem_protoc,
  output: ['echo.pb.h', 'echo.pb.cc', 'echo.tandem.h', 'echo.tandem.cc'])

has_editions = protobuf_dep.version().version_compare('>=27')

codegen_test = executable('codegen_test',
  'coroutine_test.cc', 'forms_test.cc', 'generator_test.cc', 'plugin_test.cc',
  awkward_protos, codegen_echo,
  cpp_args: [
    '-DPROTOC="@0@"'.format(protoc.full_path()),
    '-DPLUGIN="@0@"'.format(protoc_gen_tandem.full_path()),
    '-DBUILDS_EDITIONS_TEST=@0@'.format(has_editions),
  ],
  dependencies: test_dep, override_options: test_options)
test('codegen', codegen_test, timeout: 120)

# `./dev port conda` has such a protobuf. Where there is none, plugin_test.cc checks the refusal.
if has_editions
  edition_protos = []
  foreach year : protobuf_dep.version().version_compare('>=32') ? ['2023', '2024'] : ['2023']
    stem = 'edition' + year
    edition_protos += custom_target(input: stem + '.proto', command: tandem_protoc,
      output: [stem + '.pb.h', stem + '.pb.cc', stem + '.tandem.h', stem + '.tandem.cc'])
  endforeach
  tool = get_variable('cli_connects', false) ? [tandem_cli] : []
  editions_args = ['-DPROTO_FOLDER="@0@"'.format(meson.current_source_dir()),
                   '-DPROTOBUF_FOLDER="@0@"'.format(protobuf_dep.get_variable('includedir'))]
  foreach program : tool
    editions_args += '-DTOOL="@0@"'.format(program.full_path())
  endforeach
  test('editions', executable('editions_test', 'editions_test.cc', edition_protos,
      cpp_args: editions_args, dependencies: test_dep, override_options: test_options),
    depends: tool, timeout: 120)
endif

codegen_echo_grpc = custom_target(input: 'echo.proto',
  output: ['echo.grpc.pb.h', 'echo.grpc.pb.cc'],
  command: [
    protoc, '--plugin=protoc-gen-grpc=' + find_program('grpc_cpp_plugin').full_path(),
    '--proto_path=@CURRENT_SOURCE_DIR@', '--grpc_out=@OUTDIR@', '@INPUT@',
  ])

# Without echo.tandem.cc, which a program need not compile. gRPC's headers use absl::Mutex,
# which links to conda-forge's abseil only with NDEBUG.
beside_grpc_test = executable('beside_grpc_test',
  'grpc_test.cc', codegen_echo[0], codegen_echo[1], codegen_echo[2], codegen_echo_grpc,
  cpp_args: '-DNDEBUG',
  dependencies: [test_dep, dependency('grpc++', include_type: 'system')],
  override_options: test_options)
test('beside_grpc', beside_grpc_test)

sample_programs = {
  'GREETER_PROVIDER': greeter_provider,
  'GREETER_CONSUMER': greeter_consumer,
  'THREAD_POOL_PROVIDER': thread_pool_provider,
  'SERIAL_POOL_MODULE': serial_pool_module,
  'MAILBOX_PROVIDER': mailbox_provider,
  'MAILBOX_CONSUMER': mailbox_consumer,
  'STREAMS_PROVIDER': streams_provider,
  'STREAMS_CONSUMER': streams_consumer,
  'JAVA_ORDERS_PROVIDER': java_orders_provider,
  'JAVA_ORDERS_CONSUMER': java_orders_consumer,
  'RELAY': relay,
  'RANKER': ranker,
  'RANKER_TEST': ranker_test,
  'EXTENSIONS': extensions_sample,
}
sample_paths = ['-DSAMPLES_SOURCE="@0@"'.format(meson.project_source_root() / 'samples')]
sample_targets = []
foreach macro, program : sample_programs
  sample_paths += '-D@0@="@1@"'.format(macro, program.full_path())
  sample_targets += program
endforeach

samples_test = executable('samples_test',
  files('../../samples/samples_test.cc'),
  cpp_args: sample_paths + feature_args, link_depends: sample_targets,
  dependencies: test_dep, override_options: test_options)
test('samples', samples_test, suite: 'jvm', depends: sample_targets, timeout: 120)
