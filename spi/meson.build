sources += files(
  'base/text.cc',
)
