#pragma once

#include <memory>

#include "protocol/triple/builtin.h"

namespace tandem::triple {

// gRPC's server reflection. It shows the port's services and the files that they need, and nothing
// else that the program has linked.
std::shared_ptr<BuiltinStream> MakeReflectionStream(BuiltinStream::Parts parts);

}  // namespace tandem::triple
