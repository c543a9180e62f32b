test('layering', python, args: files('layering_test.py'), suite: 'project')
test('excerpts', python, args: files('excerpts_test.py'), suite: 'project')
test('links', python, args: files('links_test.py'), suite: 'project')
if shared_only
  test('exports', python, args: [files('exports_test.py'), libtandem], suite: ['project', 'release'])
endif

test('install', find_program('install_test.sh'),
  args: ['shared', meson.project_build_root()],
  depends: [libtandem, protoc_gen_tandem, get_variable('tandem_cli', [])],
  suite: ['project', 'release'],
  priority: 1,
  timeout: 300)
