sources += files(
  'names.cc',
  'servers.cc',
)
