sources += files(
  'hessian2_serialization.cc',
  'protobuf_json.cc',
  'protobuf_serialization.cc',
  'serialization.cc',
)
