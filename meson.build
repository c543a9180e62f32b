project('tandem', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'b_ndebug=if-release',
    'warning_level=2',
    'pkgconfig.relocatable=true',
  ])

cxx = meson.get_compiler('cpp')

# What a parent project's options must not change.
own_options = meson.is_subproject() ? ['cpp_std=c++20', 'werror=false', 'unity=off'] : []

# What the public headers need, and so what a user's program links.
protobuf_dep = dependency('protobuf', include_type: 'system')
public_deps = [dependency('threads'), protobuf_dep]
foreach name : ['status', 'statusor', 'strings', 'time', 'any_invocable', 'function_ref',
                'inlined_vector']
  public_deps += dependency('absl_' + name, include_type: 'system')
endforeach

private_deps = [dependency('dl')]
foreach name : ['libuv', 'spdlog', 'libmd', 'absl_flat_hash_map', 'absl_flat_hash_set',
                'absl_cord', 'nlohmann_json', 're2']
  private_deps += dependency(name, include_type: 'system')
endforeach
# utfcpp is only headers, and has no pkg-config file. Some systems keep it in a folder of its own.
if not cxx.has_header('utf8.h')
  private_deps += dependency('utf8cpp', include_type: 'system')
endif

triple = get_option('triple').require(cxx.has_header('boost/beast/http/basic_parser.hpp'),
  error_message: 'tri:// needs the headers of Boost.Beast')
nghttp2_dep = dependency('libnghttp2', include_type: 'system', required: triple)
private_deps += nghttp2_dep
openssl_dep = dependency('openssl', version: '>=3.0', include_type: 'system',
  required: get_option('tls'))
private_deps += openssl_dep
yaml_dep = dependency('yaml-cpp', include_type: 'system', required: get_option('yaml'))
zookeeper_dep = cxx.find_library('zookeeper_mt', has_headers: 'zookeeper/zookeeper.h',
  required: get_option('zookeeper'))
prometheus_dep = dependency('prometheus-cpp-core', include_type: 'system',
  required: get_option('admin').require(nghttp2_dep.found(),
    error_message: 'the admin port needs the feature triple'))
cli11_dep = dependency('CLI11', include_type: 'system', required: get_option('cli'))
private_deps += [yaml_dep, zookeeper_dep, prometheus_dep]
feature_args = [
  '-DTANDEM_HAS_TRIPLE=@0@'.format(nghttp2_dep.found().to_int()),
  '-DTANDEM_HAS_ZOOKEEPER=@0@'.format(zookeeper_dep.found().to_int()),
]

public_folders = ['spi/include', 'remoting/include', 'protocol/include', 'framework/include']
public_includes = include_directories(public_folders, is_system: meson.is_subproject())
private_includes = include_directories('.')

public_protos = meson.current_source_dir() / 'protocol/include'
protoc = find_program('protoc')
python = find_program('python3')
subdir('framework/codegen')

sources = []
subdir('spi')
subdir('remoting')
subdir('protocol')
subdir('framework')

shared_only = get_option('default_library') == 'shared'

# A call passes through many small functions in as many files. Letting g++ inline more of them
# than it would saves a tenth of a call's CPU. An archive goes without, as no other compiler
# could link its LTO objects.
lto = []
if shared_only and get_option('optimization') == '3' and cxx.get_id() == 'gcc'
  lto = ['-flto=auto', '--param=inline-unit-growth=150']
endif
direct_calls = ['-fno-semantic-interposition', '-fvisibility-inlines-hidden', '-fno-plt',
  '-ftls-model=initial-exec']
# clang refuses a precompiled header that ccache kept from a checkout with other file times.
cacheable_pch = cxx.get_id() == 'clang' ? ['-Xclang', '-fno-pch-timestamp'] : []

version_script = custom_target(output: 'tandem.map', depfile: 'tandem.map.d',
  input: ['framework/packaging/version_script.py', generic_proto[2]],
  command: [python, '@INPUT@', '@OUTPUT@', '@DEPFILE@'])
link_args = ['-Wl,-Bsymbolic-functions'] + lto

# Only source compatibility is promised from one minor release to the next.
release = meson.project_version().split('.')
soversion = '@0@.@1@'.format(release[0], release[1])
library_settings = {
  'version': meson.project_version(),
  'soversion': soversion,
  'cpp_pch': 'spi/base/precompiled.h',
  'include_directories': [public_includes, private_includes],
  'dependencies': public_deps + private_deps,
  'cpp_args': direct_calls + cacheable_pch + feature_args + lto,
  'link_args': link_args + ['-Wl,--version-script=' + version_script.full_path()],
  'link_depends': version_script,
  'override_options': own_options,
  'install': true,
}
# library() puts the private dependencies in tandem.pc, and only an archive's users need them.
if shared_only
  libtandem = shared_library('tandem', sources, kwargs: library_settings)
else
  libtandem = library('tandem', sources, kwargs: library_settings)
endif

tandem_dep = declare_dependency(
  link_with: libtandem, include_directories: public_includes, dependencies: public_deps,
  sources: generated_headers, variables: {'protodir': public_protos})

# For the tool and the tests, which use private symbols: the same objects with nothing hidden. Such
# a program takes the public library's soname itself, so that an extension module which asks for
# that library does not load a second copy.
internal_dep = tandem_dep
if get_option('default_library') != 'static'
  internal_dep = declare_dependency(
    link_with: shared_library('tandem-internal',
      objects: libtandem.extract_all_objects(recursive: true), link_language: 'cpp',
      dependencies: public_deps + private_deps, link_args: link_args, build_by_default: false,
      install: cli11_dep.found(), install_dir: get_option('libdir') / 'tandem'),
    link_args: '-Wl,-soname,libtandem.so.' + soversion,
    include_directories: public_includes, dependencies: public_deps, sources: generated_headers)
endif

foreach folder : public_folders
  install_subdir(folder / 'tandem', install_dir: get_option('includedir'),
    exclude_files: 'meson.build')
endforeach

subdir('framework/packaging')
subdir('framework/cli')

summary({
  'triple': nghttp2_dep.found(),
  'tls': openssl_dep.found(),
  'yaml': yaml_dep.found(),
  'zookeeper': zookeeper_dep.found(),
  'admin': prometheus_dep.found(),
}, section: 'Features', bool_yn: true)

if get_option('samples') or get_option('tests')
  subdir('samples')
  subdir('samples/demo')
endif
if get_option('tests') or get_option('bench')
  subdir('test/java')
endif
if get_option('tests')
  subdir('test')
  subdir('test/project')
endif
if get_option('tests') or get_option('fuzz')
  subdir('test/fuzz')
endif
if get_option('bench')
  subdir('test/bench')
endif
