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
  'dubbo-3.3-protobuf', 'dubbo-3.3-tracing', 'dubbo-compiler', 'grpc']
poms = []
class_paths = []
foreach module : maven_modules
  poms += files(module / 'pom.xml')
  class_paths += module + '.classpath'
endforeach

# Two runs at once could spoil each other's downloads, so they take turns.
run_maven = [find_program('flock'), files('pom.xml'), find_program('mvn'), '--batch-mode',
  '--quiet', '--file', files('pom.xml'), '-Dstyle.color=never',
  '-Dtandem.output=' + meson.current_build_dir(), '-Dprotobuf.version=' + protobuf_java,
  'dependency:build-classpath', '--projects']
maven_env = {'MAVEN_OPTS': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'}

maven = custom_target('maven', input: poms, output: class_paths,
  command: run_maven + ','.join(maven_modules), env: maven_env)

java_libraries = {}
foreach index : range(maven_modules.length())
  java_libraries += {maven_modules[index]: maven[index]}
endforeach

compile_java = [find_program('compile.py'), '@OUTPUT@', '@INPUT@', '--protoc', protoc,
  '--proto-path', public_protos, '--dubbo-compiler', java_libraries['dubbo-compiler']]

# Makes an API jar. The class path's file follows, and then the sources.
package_java = [find_program('package.sh'), find_program('javac'), find_program('jar'), '@OUTPUT@']

# Runs a test in a network of its own, which has only loopback:
#
#   test('name', isolated, args: executable(...))
isolated = find_program('../support/isolated.sh')

# For a program that uses test/support/nacos_server.h. Only such a program waits for its 150 MB.
nacos_libraries = custom_target(input: 'nacos-server/pom.xml', output: 'nacos-server.classpath',
  command: run_maven + 'nacos-server', env: maven_env)
nacos_arguments = custom_target(input: 'nacos-server/NacosLauncher.java',
  output: 'nacos-server.args', depend_files: 'nacos-server/jars.sha256',
  command: [find_program('compile.py'), '@OUTPUT@', '@INPUT@', '--libraries', nacos_libraries,
    '--checksums', files('nacos-server/jars.sha256'),
    '--opens', 'java.lang', '--opens', 'java.lang.reflect', '--opens', 'java.util'])
nacos_server_dep = declare_dependency(
  link_with: static_library('nacos_server', '../support/nacos_server.cc', nacos_arguments,
    cpp_args: '-DTANDEM_NACOS_ARGUMENTS="@0@"'.format(nacos_arguments.full_path()),
    include_directories: private_includes, dependencies: public_deps + private_deps,
    override_options: 'optimization=0', build_by_default: false))
