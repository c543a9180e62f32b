test('serialization', executable('serialization_test',
  'hessian_test.cc', 'serialization_test.cc',
  dependencies: test_dep, override_options: test_options), timeout: 120)
