ranker_proto = custom_target(input: 'ranker.proto', command: tandem_protoc,
  output: ['ranker.pb.h', 'ranker.pb.cc', 'ranker.tandem.h', 'ranker.tandem.cc'])

ranker_dep = declare_dependency(
  link_with: static_library('ranker_proto', ranker_proto[0], ranker_proto[1],
    dependencies: public_deps),
  sources: [ranker_proto[0], ranker_proto[2]],
  dependencies: tandem_dep)

ranker = executable('ranker', 'main.cc', dependencies: ranker_dep)
ranker_test = executable('ranker_test', 'ranker_test.cc', dependencies: ranker_dep)
