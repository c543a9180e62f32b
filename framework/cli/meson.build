cli11_dep = dependency('CLI11', include_type: 'system', required: get_option('cli'))
if not cli11_dep.found()
  subdir_done()
endif

# The class with `main` comes first.
importer_source = custom_target(
  input: files(
    'importer/Importer.java',
    'importer/Definition.java',
    'importer/Field.java',
    'importer/Identifiers.java',
    'importer/JarLoader.java',
    'importer/JavaType.java',
    'importer/JdkTypes.java',
    'importer/Namer.java',
    'importer/ProtoWriter.java',
    'importer/Service.java',
    'importer/TypeMapper.java',
    'importer/Unmappable.java',
  ),
  output: 'importer_source.cc',
  command: [find_program('python3'), files('embed_java.py'), '@OUTPUT@', '@INPUT@'])

# Optimizing CLI11 takes long and gains nothing.
tandem_cli = executable('tandem',
  'files.cc', 'import_java.cc', 'jdk.cc', 'main.cc', importer_source,
  cpp_args: '-DTANDEM_VERSION="@0@"'.format(meson.project_version()),
  include_directories: private_includes,
  dependencies: [cli11_dep, tandem_dep],
  override_options: ['optimization=0'],
  install_rpath: '$ORIGIN' / '..' / get_option('libdir'),
  install: true)
