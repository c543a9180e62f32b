cmake_minimum_required(VERSION 3.20)
project(greeter CXX)

find_package(Tandem 0.1 REQUIRED)

add_library(greeter)
tandem_generate(greeter greeter.proto)

foreach(program provider consumer)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE greeter)
endforeach()
