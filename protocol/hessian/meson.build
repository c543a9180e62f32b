sources += files(
  'reader.cc',
  'unicode.cc',
  'writer.cc',
)
