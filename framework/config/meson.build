sources += files(
  'binding.cc',
  'config.cc',
  'entry.cc',
  'file.cc',
  'keys.cc',
  'layers.cc',
  'servers.cc',
  'spring.cc',
  'url_keys.cc',
)
