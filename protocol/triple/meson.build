sources += custom_target(input: 'builtin.proto', output: ['builtin.pb.h', 'builtin.pb.cc'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/../..', '--cpp_out=@OUTDIR@/../..',
    'protocol/triple/@PLAINNAME@'])

sources += files(
  'builtin.cc',
  'client_session.cc',
  'client_stream.cc',
  'framing.cc',
  'health.cc',
  'http1_parser.cc',
  'http1_session.cc',
  'http2_session.cc',
  'http2_stream.cc',
  'inbound_call.cc',
  'metadata.cc',
  'reflection.cc',
  'request.cc',
  'server_session.cc',
  'server_stream.cc',
  'triple_invoker.cc',
  'triple_protocol.cc',
  'wrapper.cc',
)
