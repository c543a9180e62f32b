shop_proto = custom_target(input: 'shop.proto', command: tandem_protoc,
  output: ['shop.pb.h', 'shop.pb.cc', 'shop.tandem.h', 'shop.tandem.cc'])

test('java-mapping', executable('java_mapping_test',
  'call_test.cc', 'fastjson2_test.cc', 'limits_test.cc', 'mapping_test.cc', 'method_names_test.cc',
  'misread_test.cc', 'remainder_test.cc', 'schema.cc',
  shop_proto[0], shop_proto[1], shop_proto[2],
  dependencies: test_dep, override_options: test_options), suite: 'concurrency', timeout: 300)
