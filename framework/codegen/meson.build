protoc_gen_tandem = executable('protoc-gen-tandem',
  'access_writer.cc', 'header_writer.cc', 'main.cc', 'names.cc',
  include_directories: private_includes,
  dependencies: [
    # libprotoc has no .pc file, and has to be the one beside protobuf.
    cxx.find_library('protoc',
      dirs: protobuf_dep.get_variable('libdir', default_value: '/usr/lib')),
    protobuf_dep,
    dependency('absl_strings', include_type: 'system'),
  ],
  override_options: own_options,
  install: true)

# Compiles a .proto file of the current folder:
#
#   custom_target(input: 'x.proto', command: tandem_protoc,
#     output: ['x.pb.h', 'x.pb.cc', 'x.tandem.h', 'x.tandem.cc'])
#
# The plugin is an argument of its own so that Meson reruns the command when the plugin changes.
tandem_protoc = [
  protoc, '--plugin', protoc_gen_tandem, '--proto_path=@CURRENT_SOURCE_DIR@',
  '--proto_path', public_protos, '--cpp_out=@OUTDIR@', '--tandem_out=@OUTDIR@', '@INPUT@',
]
