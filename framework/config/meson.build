sources += files(
  'binding.cc',
  'config.cc',
  'entry.cc',
  'file.cc',
  'keys.cc',
  'layers.cc',
  'servers.cc',
  'sources.cc',
  'spring.cc',
  'url_keys.cc',
)
