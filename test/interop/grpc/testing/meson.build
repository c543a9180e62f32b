# gRPC's own definition of the service, from the package grpc-proto. Its generated files include
# each other as "grpc/testing/...", which is why they are made in a folder of that name.
grpc_protos = '/usr/share/grpc-proto'

grpc_testing_proto = custom_target(
  input: [
    grpc_protos / 'grpc/testing/empty.proto',
    grpc_protos / 'grpc/testing/messages.proto',
    grpc_protos / 'grpc/testing/test.proto',
  ],
  output: [
    'empty.pb.h', 'empty.pb.cc', 'messages.pb.h', 'messages.pb.cc', 'test.pb.h', 'test.pb.cc',
    'test.tandem.h',
  ],
  command: [
    protoc, '--plugin', protoc_gen_tandem, '--proto_path', grpc_protos,
    '--cpp_out=@OUTDIR@/../..', '--tandem_out=@OUTDIR@/../..', '@INPUT@',
  ])
