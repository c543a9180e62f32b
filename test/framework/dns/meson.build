if nghttp2_dep.found() and openssl_dep.found()
  test('dns', find_program('../../support/isolated.sh'),
    args: executable('dns_test', 'dns_test.cc', '../../remoting/tls/pki.cc',
      dependencies: test_dep, override_options: test_options),
    env: {'RESOLV_MULTI': 'on'}, suite: 'concurrency', timeout: 300)
endif
