sources += files(
  'fastjson2_serialization.cc',
  'hessian2_serialization.cc',
  'protobuf_json.cc',
  'protobuf_serialization.cc',
  'serialization.cc',
)
