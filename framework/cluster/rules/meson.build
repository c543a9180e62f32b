sources += files(
  'condition_router.cc',
  'configurator.cc',
  'matchers.cc',
  'regex.cc',
  'rules.cc',
  'tag_router.cc',
  yaml_dep.found() ? 'yaml.cc' : 'yaml_absent.cc',
)
