protocol_test = executable('protocol_test',
  'call_test.cc', 'extension_test.cc', 'frame_test.cc', 'lifetime_test.cc',
  'overload_test.cc', 'stop_test.cc',
  dependencies: test_dep, override_options: test_options)
test('protocol', protocol_test, suite: 'concurrency', timeout: 300)

# Outside the concurrency suite: ThreadSanitizer cannot start threads in a forked child.
process_test = executable('process_test', 'process_test.cc', '../support/descriptor_limit.cc',
  dependencies: test_dep, override_options: test_options)
test('process', process_test, timeout: 120)
