# Generated here so that they are included as "tandem/options.pb.h".
command = [protoc, '--proto_path', public_protos, '--cpp_out=@OUTDIR@/..', 'tandem/@PLAINNAME@']
installed = get_option('includedir') / 'tandem'

options_proto = custom_target(input: 'options.proto', command: command,
  output: ['options.pb.h', 'options.pb.cc'], install: true, install_dir: [installed, false])

java_value_proto = custom_target(input: 'java_value.proto', command: command,
  output: ['java_value.pb.h', 'java_value.pb.cc'], install: true, install_dir: [installed, false])

generic_proto = custom_target(input: 'generic.proto',
  command: command + ['--plugin', protoc_gen_tandem, '--tandem_out=@OUTDIR@/..'],
  output: ['generic.pb.h', 'generic.pb.cc', 'generic.tandem.h', 'generic.tandem.cc'],
  install: true, install_dir: [installed, false, installed, false])

generated_headers = [options_proto[0], java_value_proto[0], generic_proto[0], generic_proto[2]]
sources += [options_proto[1], java_value_proto[1], generic_proto[1]] + generated_headers
