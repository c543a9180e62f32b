sources += files(
  'clause.cc',
  'condition_router.cc',
  'configurator.cc',
  'matchers.cc',
  'regex.cc',
  'rules.cc',
  'subset_router.cc',
  'tag_router.cc',
  'url_rules.cc',
  yaml_dep.found() ? 'yaml.cc' : 'yaml_absent.cc',
)
