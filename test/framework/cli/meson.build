# The tests never skip, so a build with them needs the tool unless it was turned off by name.
if get_option('cli').disabled()
  subdir_done()
endif
assert(cli11_dep.found(), 'The tests need CLI11, or -Dcli=disabled')

print_mapping = executable('print_mapping', 'print_mapping.cc',
  include_directories: private_includes, dependencies: [internal_dep] + private_deps,
  override_options: test_options)

test('import-java', python,
  args: [files('import_java_test.py'), tandem_cli, print_mapping, protoc.full_path(),
         cxx.cmd_array(), '-I' + protobuf_dep.get_variable('includedir')],
  suite: 'jvm', priority: 1, timeout: 600)

if cli_connects and prometheus_dep.found() and zookeeper_dep.found()
  test('tool', executable('tool_test',
      'tool_test.cc',
      dependencies: [test_dep, java_orders_dep], override_options: test_options),
    suite: 'jvm', depends: tandem_cli, timeout: 600,
    env: {'TANDEM_TOOL': tandem_cli.full_path(), 'SOURCE_ROOT': meson.project_source_root()})
endif
