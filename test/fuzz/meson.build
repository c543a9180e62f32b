if not (nghttp2_dep.found() and yaml_dep.found() and zookeeper_dep.found())
  assert(not get_option('fuzz'), 'fuzzing needs the features triple, yaml and zookeeper')
  subdir_done()
endif

specimen_proto = custom_target(input: 'specimen.proto', output: ['specimen.pb.h', 'specimen.pb.cc'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/../..', '--proto_path', public_protos,
    '--cpp_out=@OUTDIR@/../..', 'test/fuzz/@PLAINNAME@'])

# fuzzer.cc needs libFuzzer only to be run, so every build of the tests compiles and lints it.
fuzz_targets = static_library('fuzz_targets',
  'fuzzer.cc', 'java_targets.cc', 'message_targets.cc', 'text_targets.cc', 'wire_targets.cc',
  specimen_proto,
  include_directories: private_includes, dependencies: [internal_dep] + private_deps,
  override_options: get_option('fuzz') ? [] : test_options)

if get_option('fuzz')
  executable('fuzzer', link_whole: fuzz_targets, link_args: '-fsanitize=fuzzer',
    dependencies: [internal_dep] + private_deps)
endif
if get_option('tests')
  test('properties', executable('property_test', 'property_test.cc', link_with: fuzz_targets,
    dependencies: test_dep, override_options: test_options), timeout: 120)
endif
