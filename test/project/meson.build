test('layering', python, args: files('layering_test.py'), suite: 'project')

test('install', find_program('install_test.sh'),
  args: [meson.project_source_root(), meson.project_build_root()],
  depends: [libtandem, protoc_gen_tandem],
  suite: 'project',
  timeout: 300)
