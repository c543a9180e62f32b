if not prometheus_dep.found()
  subdir_done()
endif

shop_proto = custom_target(input: 'shop.proto', command: tandem_protoc,
  output: ['shop.pb.h', 'shop.pb.cc', 'shop.tandem.h', 'shop.tandem.cc'])

shop = executable('shop', 'shop.cc', shop_proto,
  include_directories: include_directories('../../../samples/thread_pool'), link_with: serial_pool,
  dependencies: tandem_dep, override_options: test_options)

test('status-page', python, args: [files('page_test.py'), shop], priority: 1, timeout: 600)
