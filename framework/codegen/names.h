#pragma once

#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"

namespace tandem::codegen {

// What one service's classes and methods are called in C++. A name that C++, Tandem or another
// definition has taken gets underscores appended until it is free.
struct ServiceNames {
  std::string consumer;
  std::string blocking_provider;
  std::string deferred_provider;
  std::string coroutine_provider;
  std::string batching_provider;
  // By the method's index, and the same in all the classes.
  std::vector<std::string> methods;
};

// The names for each service of `file`, by its index. They depend on nothing but the file and its
// imports, so it does not matter which other files protoc was given.
std::vector<ServiceNames> NameServices(const google::protobuf::FileDescriptor& file);

// "a::b" for the package a.b; empty without a package.
std::string NamespaceOf(const google::protobuf::FileDescriptor& file);

// "api/greeter" for api/greeter.proto.
std::string StemOf(const google::protobuf::FileDescriptor& file);

// A variable that the file's .pb.cc defines even if the file has no messages.
std::string DescriptorTableOf(const google::protobuf::FileDescriptor& file);

}  // namespace tandem::codegen
