sources += files(
  'client_stream.cc',
  'framing.cc',
  'http2_session.cc',
  'http2_stream.cc',
  'inbound_call.cc',
  'metadata.cc',
  'request.cc',
  'server_session.cc',
  'server_stream.cc',
  'triple_invoker.cc',
  'triple_protocol.cc',
)
