catch_dep = dependency('catch2', include_type: 'system')

# Tests are compiled far more often than they are slow.
test_options = ['optimization=0']

test_main = static_library('test_main', 'support/main.cc',
  include_directories: private_includes, dependencies: catch_dep, override_options: test_options)

# What every test links. Tests may include private headers.
test_dep = declare_dependency(
  link_whole: test_main,
  include_directories: private_includes,
  dependencies: [tandem_dep, catch_dep] + private_deps)

subdir('spi')
subdir('protocol/serialization')
subdir('framework/codegen')
subdir('interop')
