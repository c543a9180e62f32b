#pragma once

#include <memory>

#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"
#include "tandem/serialization.h"

namespace tandem {

// `serialization=hessian2`, id 2. A message travels as protobuf-java's serialization proxy: a
// Hessian object that holds the message's ordinary bytes.
std::shared_ptr<Serialization> MakeHessian2Serialization();

// What is inside a writer or a reader of that serialization, for Java's plain objects. Any other
// serialization gives an error.
absl::StatusOr<hessian::Writer*> HessianOf(ObjectWriter& writer);
absl::StatusOr<hessian::Reader*> HessianOf(ObjectReader& reader);

// Whether ReadMessage() would find a message, rather than a plain object.
bool AtProtobufMessage(ObjectReader& reader);

// `serialization=protobuf`, id 22. Every item is a length and one protobuf message.
std::shared_ptr<Serialization> MakeProtobufSerialization();

}  // namespace tandem
