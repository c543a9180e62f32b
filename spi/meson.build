sources += files(
  'base/text.cc',
  'base/cpu.cc',
  'extension/extension_registry.cc',
  'log/logger.cc',
  'url/parameter_reader.cc',
  'url/spelling.cc',
  'url/url.cc',
)
