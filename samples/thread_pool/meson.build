serial_pool = static_library('serial_pool_code', 'serial_pool.cc', dependencies: tandem_dep)

serial_pool_module = shared_module('serial_pool', 'extension.cc',
  link_with: serial_pool, dependencies: tandem_dep)

thread_pool_provider = executable('thread_pool_provider', 'provider.cc',
  link_with: serial_pool, dependencies: greeter_dep)
