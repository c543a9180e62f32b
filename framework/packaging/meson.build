# How other builds find Tandem: through pkg-config, through CMake, or as a subproject.

# With the rpath, a user's program runs from any prefix without LD_LIBRARY_PATH or ldconfig.
rpath = []
if get_option('default_library') != 'static' and get_option('prefix') != '/usr'
  rpath = '-Wl,-rpath,${libdir}'
endif

import('pkgconfig').generate(libtandem,
  description: 'An RPC framework that speaks the protocols of Apache Dubbo',
  libraries: [public_deps, rpath],
  variables: {'bindir': '${prefix}' / get_option('bindir'), 'protodir': '${includedir}'})

cmake_folder = get_option('libdir') / 'cmake/Tandem'
install_data('TandemConfig.cmake', install_dir: cmake_folder)
configure_file(input: 'TandemConfigVersion.cmake.in', output: '@BASENAME@',
  configuration: {'VERSION': meson.project_version()}, install_dir: cmake_folder)

# The manual, and the samples that its guide starts from.
manual = get_option('datadir') / 'doc/tandem'
install_data('../../README.md', '../../CHANGELOG.md', install_dir: manual)
install_subdir('../../docs', install_dir: manual)
install_subdir('../../samples', install_dir: get_option('datadir') / 'tandem')

meson.override_dependency('tandem', tandem_dep)
meson.override_find_program('protoc-gen-tandem', protoc_gen_tandem)
