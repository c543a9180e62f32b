if not cli11_dep.found()
  subdir_done()
endif

# The class with `main` comes first.
importer_source = custom_target(
  input: files(
    'importer/Importer.java',
    'importer/Api.java',
    'importer/BeanProperties.java',
    'importer/Bytecode.java',
    'importer/ClassFile.java',
    'importer/Definition.java',
    'importer/DefinitionMatcher.java',
    'importer/DefinitionMerger.java',
    'importer/Edition.java',
    'importer/Field.java',
    'importer/FieldDefaults.java',
    'importer/Fingerprints.java',
    'importer/Identifiers.java',
    'importer/ImportRecord.java',
    'importer/InterfaceFinder.java',
    'importer/JarLoader.java',
    'importer/JavaType.java',
    'importer/JdkTypes.java',
    'importer/Merger.java',
    'importer/Namer.java',
    'importer/ProtoFile.java',
    'importer/ProtoNode.java',
    'importer/ProtoParser.java',
    'importer/ProtoTokenizer.java',
    'importer/ProtoWriter.java',
    'importer/Report.java',
    'importer/Service.java',
    'importer/ServiceMerger.java',
    'importer/Shape.java',
    'importer/ShapeComparison.java',
    'importer/ShapeReader.java',
    'importer/StandIns.java',
    'importer/TextEditor.java',
    'importer/TypeMapper.java',
    'importer/Unmappable.java',
  ),
  output: 'importer_source.cc',
  command: [python, files('embed_java.py'), '@OUTPUT@', '@INPUT@'])

cli_sources = files('console.cc', 'files.cc', 'import_java.cc', 'jdk.cc', 'main.cc')

# The commands that talk to a service need reflection and the HTTP client.
cli_connects = nghttp2_dep.found()
if cli_connects
  cli_sources += files(
    'admin_client.cc',
    'bench.cc',
    'call.cc',
    'caller.cc',
    'changes.cc',
    'frame.cc',
    'list.cc',
    'schema.cc',
    'target.cc',
    'top.cc',
  )
endif

# Optimizing CLI11 takes long and gains nothing. Calls are made by the library.
tandem_cli = executable('tandem', cli_sources, importer_source,
  cpp_args: feature_args + ['-DTANDEM_VERSION="@0@"'.format(meson.project_version()),
    '-DTANDEM_CLI_CONNECTS=@0@'.format(cli_connects.to_int())],
  include_directories: private_includes,
  dependencies: [cli11_dep, internal_dep] + private_deps,
  override_options: own_options + ['optimization=0'],
  install_rpath: '$ORIGIN' / '..' / get_option('libdir') / 'tandem',
  install: true)
