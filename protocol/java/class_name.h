#pragma once

#include <string>
#include <string_view>

#include "google/protobuf/descriptor.h"

namespace tandem {

std::string InJavaPackage(const google::protobuf::FileDescriptor& file, std::string_view name);

// The binary name of the class that protoc generates for Java, such as "com.x.Outer$Request".
std::string JavaClassName(const google::protobuf::Descriptor& message);

}  // namespace tandem
