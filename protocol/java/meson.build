sources += files(
  'exceptions.cc',
  'jdk_classes.cc',
  'jdk_text.cc',
  json_dep.found() ? 'json.cc' : 'json_absent.cc',
  'mapping.cc',
  'message_reader.cc',
  'message_writer.cc',
  'type_name.cc',
  'untyped.cc',
)
