catch_dep = dependency('catch2', include_type: 'system')

# Tests are compiled far more often than they are slow.
test_options = ['optimization=0']

subdir('support')
subdir('spi')
subdir('spi/pool')
subdir('remoting')
subdir('protocol')
subdir('protocol/serialization')
subdir('protocol/java')
subdir('protocol/triple')
subdir('protocol/http')
subdir('remoting/tls')
subdir('framework')
subdir('framework/codegen')
subdir('framework/reentry')
subdir('framework/cli')
subdir('interop')
subdir('interop/orders')
subdir('interop/grpc')
subdir('interop/triple')
