project('greeter', 'cpp')

tandem = dependency('tandem')

greeter = custom_target(input: 'greeter.proto',
  output: ['greeter.pb.h', 'greeter.pb.cc', 'greeter.tandem.h'],
  command: [find_program('protoc'), '--plugin', find_program('protoc-gen-tandem'),
    '-I@CURRENT_SOURCE_DIR@', '-I', tandem.get_variable('protodir'),
    '--cpp_out=@OUTDIR@', '--tandem_out=@OUTDIR@', '@INPUT@'])

foreach program : ['provider', 'consumer']
  executable(program, program + '.cc', greeter,
    dependencies: tandem, override_options: ['cpp_std=c++20'])
endforeach
