#pragma once

#include <memory>
#include <string>

#include "tandem/serialization.h"

namespace tandem {

// `serialization=hessian2`, id 2. A message travels as protobuf-java's serialization proxy: a
// Hessian object that holds the message's ordinary bytes.
std::shared_ptr<Serialization> MakeHessian2Serialization();

namespace internal {

// The Java class of a message, with what Hessian has after the message's bytes encoded once.
class MessageClass {
 public:
  explicit MessageClass(std::string name);

  const std::string& name() const { return name_; }
  const std::string& envelope_end() const { return envelope_end_; }

 private:
  std::string name_;
  std::string envelope_end_;
};

}  // namespace internal

// Whether ReadMessage() would find a message, rather than a plain object.
bool AtProtobufMessage(ObjectReader& reader);

// `serialization=fastjson2`, id 23. It carries plain Java objects only.
std::shared_ptr<Serialization> MakeFastjson2Serialization();

// `serialization=protobuf`, id 22. Every item is a length and one protobuf message.
std::shared_ptr<Serialization> MakeProtobufSerialization();

}  // namespace tandem
