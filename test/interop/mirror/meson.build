mirror_api_sources = files(
  'java/api/com/example/mirror/Basket.java',
  'java/api/com/example/mirror/Branch.java',
  'java/api/com/example/mirror/Circle.java',
  'java/api/com/example/mirror/Flow.java',
  'java/api/com/example/mirror/Form.java',
  'java/api/com/example/mirror/Item.java',
  'java/api/com/example/mirror/Label.java',
  'java/api/com/example/mirror/Leaf.java',
  'java/api/com/example/mirror/Mirror.java',
  'java/api/com/example/mirror/RefusedException.java',
  'java/api/com/example/mirror/Result.java',
  'java/api/com/example/mirror/Shape.java',
  'java/api/com/example/mirror/ShopException.java',
  'java/api/com/example/mirror/Size.java',
  'java/api/com/example/mirror/SoldOutException.java',
  'java/api/com/example/mirror/Square.java',
  'java/api/com/example/mirror/Tier.java',
  'java/api/com/example/mirror/Tree.java',
  'java/api/com/example/mirror/Visitor.java',
)
mirror_sources = files(
  'java/resources/logging.properties',
  'java/resources/security/serialize.allowlist',
  'java/src/org/example/interop/mirror/Attachments.java',
  'java/src/org/example/interop/mirror/CallCases.java',
  'java/src/org/example/interop/mirror/Case.java',
  'java/src/org/example/interop/mirror/Comparison.java',
  'java/src/org/example/interop/mirror/Describer.java',
  'java/src/org/example/interop/mirror/Dialect.java',
  'java/src/org/example/interop/mirror/Difference.java',
  'java/src/org/example/interop/mirror/Echo.java',
  'java/src/org/example/interop/mirror/Endpoint.java',
  'java/src/org/example/interop/mirror/ExceptionCases.java',
  'java/src/org/example/interop/mirror/GenericCases.java',
  'java/src/org/example/interop/mirror/GraphCases.java',
  'java/src/org/example/interop/mirror/MirrorProgram.java',
  'java/src/org/example/interop/mirror/Node.java',
  'java/src/org/example/interop/mirror/Outcome.java',
  'java/src/org/example/interop/mirror/Provider.java',
  'java/src/org/example/interop/mirror/RandomCases.java',
  'java/src/org/example/interop/mirror/RandomScalars.java',
  'java/src/org/example/interop/mirror/RandomValues.java',
  'java/src/org/example/interop/mirror/Tally.java',
  'java/src/org/example/interop/mirror/TripleSupport.java',
  'java/src/org/example/interop/mirror/TypedCases.java',
  'java/src/org/example/interop/mirror/UntypedCases.java',
  'java/src/org/example/interop/mirror/Values.java',
)
mirror_triple_sources = files(
  'java/src/org/example/interop/mirror/Dubbo3Support.java',
  'java/src/org/example/interop/mirror/FlowCases.java',
  'java/src/org/example/interop/mirror/FlowEcho.java',
  'java/src/org/example/interop/mirror/HttpComparison.java',
)

# The importer gets the API's jar alone, without those of Dubbo and Guava.
mirror_api = custom_target(input: mirror_api_sources, output: 'mirror-api.jar',
  command: package_java + [java_libraries['dubbo-3.3'], '@INPUT@'])
mirror_imported = custom_target(input: mirror_api, output: 'mirror.proto',
  command: import_java + ['--package', 'mirror', 'com.example.mirror'], capture: true)
mirror_proto = custom_target(input: mirror_imported,
  command: tandem_protoc + ['--proto_path=@OUTDIR@'],
  output: ['mirror.pb.h', 'mirror.pb.cc', 'mirror.tandem.h', 'mirror.tandem.cc'])

mirror_test = executable('mirror_test', 'mirror_test.cc', mirror_proto,
  dependencies: java_peer_dep, override_options: test_options)

foreach release, cases : {'2.7': ['~[tri]~[http]'], '3.2': ['~[http]'], '3.3': []}
  module = 'dubbo-' + release
  java_arguments = custom_target('mirror-' + module, output: module + '.args',
    input: [mirror_sources, mirror_api, release == '2.7' ? [] : mirror_triple_sources],
    command: compile_java + ['--libraries', java_libraries[module], '--opens=java.lang',
      '--opens=java.lang.reflect', '--opens=java.math', '--opens=java.net', '--opens=java.util',
      '--opens=java.util.concurrent.atomic'])
  test('mirror-' + module, mirror_test, suite: ['interop', 'jvm'], depends: java_arguments,
    args: cases, timeout: 600,
    env: {
      'INTEROP_JAVA': java.full_path(),
      'INTEROP_ARGUMENTS': java_arguments.full_path(),
      'INTEROP_RELEASE': release,
      'TZ': 'Asia/Shanghai',
    })
endforeach
