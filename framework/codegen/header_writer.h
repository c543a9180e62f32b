#pragma once

#include <string>

#include "google/protobuf/descriptor.h"

namespace tandem::codegen {

// The text of x.tandem.h for x.proto. All of the code is in it, inline.
std::string HeaderFor(const google::protobuf::FileDescriptor& file);

// The text of x.tandem.cc, which is there for builds that expect a source beside each header.
std::string SourceFor(const google::protobuf::FileDescriptor& file);

}  // namespace tandem::codegen
