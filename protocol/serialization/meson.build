sources += files(
  '../call/attachments.cc',
  'common.cc',
  'hessian2_serialization.cc',
  'protobuf_serialization.cc',
)
