sources += files(
  'class_name.cc',
  'exceptions.cc',
  'jdk_classes.cc',
  'jdk_text.cc',
  'json.cc',
  'mapping.cc',
  'message_reader.cc',
  'message_writer.cc',
  'type_name.cc',
  'untyped.cc',
)
