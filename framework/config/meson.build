sources += files(
  'binding.cc',
  'config.cc',
  'entry.cc',
  'file.cc',
  'keys.cc',
  'spring.cc',
)
