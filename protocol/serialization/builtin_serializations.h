#pragma once

#include <memory>

#include "tandem/serialization.h"

namespace tandem {

// `serialization=hessian2`, id 2. A message travels as protobuf-java's serialization proxy: a
// Hessian object that holds the message's ordinary bytes.
std::shared_ptr<Serialization> MakeHessian2Serialization();

// Whether ReadMessage() would find a message, rather than a plain object.
bool AtProtobufMessage(ObjectReader& reader);

// `serialization=protobuf`, id 22. Every item is a length and one protobuf message.
std::shared_ptr<Serialization> MakeProtobufSerialization();

}  // namespace tandem
