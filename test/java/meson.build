# What every Java program of the tests and the benchmark is built with:
#
#   custom_target(input: 'Main.java', output: 'main.args',
#     command: compile_java + ['--libraries', java_libraries['dubbo-3.3']])
#
# `java @main.args CLASS` then runs it.

java = find_program('java')

# Generated code needs the runtime of its own release: protoc 3.21.12 has protobuf-java 3.21.12,
# 25.1 has 3.25.1, and 26.0 has 4.26.0.
protobuf_java = run_command(protoc, '--version', check: true).stdout().split()[1]
if protobuf_java.version_compare('>=26')
  protobuf_java = '4.' + protobuf_java
elif protobuf_java.version_compare('>=4')
  protobuf_java = '3.' + protobuf_java
endif

maven_modules = ['dubbo-2.7', 'dubbo-2.7.6', 'dubbo-3.2', 'dubbo-3.3', 'dubbo-3.3-cluster',
  'dubbo-3.3-protobuf', 'dubbo-compiler', 'grpc']
poms = []
class_paths = []
foreach module : maven_modules
  poms += files(module / 'pom.xml')
  class_paths += module + '.classpath'
endforeach

maven = custom_target('maven', input: 'pom.xml', output: class_paths, depend_files: poms,
  command: [find_program('mvn'), '--batch-mode', '--quiet', '--file', '@INPUT@',
    '-Dstyle.color=never', '-Dtandem.output=' + meson.current_build_dir(),
    '-Dprotobuf.version=' + protobuf_java, 'dependency:build-classpath'],
  env: {'MAVEN_OPTS': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'})

java_libraries = {}
foreach index : range(maven_modules.length())
  java_libraries += {maven_modules[index]: maven[index]}
endforeach

compile_java = [find_program('compile.py'), '@OUTPUT@', '@INPUT@', '--protoc', protoc,
  '--proto-path', public_protos, '--dubbo-compiler', java_libraries['dubbo-compiler']]

# Makes an API jar. The class path's file follows, and then the sources.
package_java = [find_program('package.sh'), find_program('javac'), find_program('jar'), '@OUTPUT@']
