greeting_module = shared_module('greeting_module', 'greeting_module.cc',
  include_directories: private_includes, dependencies: tandem_dep, override_options: test_options)

spi_test = executable('spi_test',
  'base_test.cc', 'extension_test.cc', 'logger_test.cc', 'url_test.cc',
  cpp_args: '-DGREETING_MODULE="@0@"'.format(greeting_module.full_path()),
  link_depends: greeting_module,
  dependencies: test_dep, override_options: test_options)
test('spi', spi_test, depends: greeting_module)
