# find_package(Tandem) defines the library Tandem::tandem and the function tandem_generate().
# Paths and flags come from the tandem.pc that was installed with this file.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Tandem_FOUND FALSE)
  set(Tandem_NOT_FOUND_MESSAGE "Tandem needs CMake 3.20 or later")
  return()
endif()
cmake_policy(VERSION 3.20...3.25)

include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)

# Defines the imported targets, or else sets Tandem_NOT_FOUND_MESSAGE.
function(_tandem_import)
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" here)
  get_filename_component(pc_folder "${here}/../../pkgconfig" ABSOLUTE)
  set(users_path "$ENV{PKG_CONFIG_PATH}")
  set(ENV{PKG_CONFIG_PATH} "${pc_folder}:${users_path}")
  # Forget the last run's answer: Tandem may since have been installed elsewhere, or otherwise.
  unset(_Tandem_FOUND CACHE)
  unset(pkgcfg_lib__Tandem_tandem CACHE)
  pkg_check_modules(_Tandem QUIET IMPORTED_TARGET tandem)
  if(_Tandem_FOUND)
    pkg_get_variable(bindir tandem bindir)
    pkg_get_variable(protodir tandem protodir)
    pkg_get_variable(protobuf_prefix protobuf prefix)
  else()
    execute_process(COMMAND "${PKG_CONFIG_EXECUTABLE}" --cflags --libs tandem
      OUTPUT_QUIET ERROR_VARIABLE why)
  endif()
  set(ENV{PKG_CONFIG_PATH} "${users_path}")
  if(NOT _Tandem_FOUND)
    set(Tandem_NOT_FOUND_MESSAGE "pkg-config cannot use ${pc_folder}/tandem.pc: ${why}" PARENT_SCOPE)
    return()
  endif()

  # Generated code suits only the protobuf that its protoc came with.
  find_program(Tandem_PROTOC protoc HINTS "${protobuf_prefix}/bin" DOC "The protoc to use for Tandem")
  if(NOT Tandem_PROTOC)
    set(Tandem_NOT_FOUND_MESSAGE "There is no protoc; install it, or set Tandem_PROTOC" PARENT_SCOPE)
    return()
  endif()

  add_library(Tandem::tandem INTERFACE IMPORTED)
  set_target_properties(Tandem::tandem PROPERTIES
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_LINK_LIBRARIES PkgConfig::_Tandem
    TANDEM_PLUGIN "${bindir}/protoc-gen-tandem"
    TANDEM_PROTODIR "${protodir}")
endfunction()

if(NOT TARGET Tandem::tandem)
  _tandem_import()
endif()
if(NOT TARGET Tandem::tandem)
  set(Tandem_FOUND FALSE)
  return()
endif()

# tandem_generate(TARGET PROTO... [IMPORT_DIRS FOLDER...])
#
# Compiles the .proto files into TARGET, and gives their headers and Tandem to TARGET and to whatever
# links it. A file's name, in `import` and in `#include`, is its path from the first of IMPORT_DIRS
# that holds it, or else from the current source folder.
function(tandem_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" IMPORT_DIRS)
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tandem_generate(${target}) names no .proto file")
  endif()
  get_target_property(plugin Tandem::tandem TANDEM_PLUGIN)
  get_target_property(protodir Tandem::tandem TANDEM_PROTODIR)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${target}.tandem")

  set(roots "")
  foreach(root IN LISTS arg_IMPORT_DIRS CMAKE_CURRENT_SOURCE_DIR)
    get_filename_component(root "${root}" ABSOLUTE)
    list(APPEND roots "${root}")
  endforeach()
  list(TRANSFORM roots PREPEND "--proto_path=" OUTPUT_VARIABLE proto_paths)

  foreach(proto IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(proto "${proto}" ABSOLUTE)
    foreach(root IN LISTS roots)
      file(RELATIVE_PATH name "${root}" "${proto}")
      if(NOT name MATCHES "^\\.\\./")
        break()
      endif()
    endforeach()
    if(name MATCHES "^\\.\\./")
      message(FATAL_ERROR "tandem_generate(${target}): add a folder that holds ${proto} to IMPORT_DIRS")
    endif()
    string(REGEX REPLACE "\\.proto$" "" stem "${out}/${name}")
    # protoc does not escape spaces in its list of imports, and Ninja would then run it every time.
    set(depfile "")
    if(NOT "${stem}${roots}${protodir}" MATCHES " ")
      set(depfile DEPFILE "${stem}.d")
    endif()
    add_custom_command(
      OUTPUT "${stem}.pb.cc" "${stem}.pb.h" "${stem}.tandem.cc" "${stem}.tandem.h"
      COMMAND "${CMAKE_COMMAND}" -E make_directory "${out}"
      COMMAND "${Tandem_PROTOC}" "--plugin=${plugin}" ${proto_paths} "--proto_path=${protodir}"
        "--cpp_out=${out}" "--tandem_out=${out}" "--dependency_out=${stem}.d" "${proto}"
      DEPENDS "${proto}" "${plugin}" "${Tandem_PROTOC}"
      ${depfile}
      COMMENT "Generating C++ from ${name}"
      VERBATIM)
    target_sources(${target} PRIVATE "${stem}.pb.cc" "${stem}.pb.h" "${stem}.tandem.h")
  endforeach()

  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${out}>")
  # target_link_libraries() would force its form, with keywords or without, on the user's own calls.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Tandem::tandem)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Tandem::tandem)
endfunction()
