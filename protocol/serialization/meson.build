sources += files(
  'common.cc',
  'hessian2_serialization.cc',
  'protobuf_serialization.cc',
)
