#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/descriptor.h"

namespace tandem::java {

// The Java class that a message or an enum stands for.
std::string ClassOf(const google::protobuf::Descriptor& message);
std::string ClassOf(const google::protobuf::EnumDescriptor& enumeration);

// The classes that a .proto file and its imports have a message for. Immutable, so any thread.
class ClassIndex {
 public:
  explicit ClassIndex(const google::protobuf::FileDescriptor& file);

  // Null if there is none.
  const google::protobuf::Descriptor* MessageFor(std::string_view class_name) const;
  bool Has(std::string_view class_name) const { return MessageFor(class_name) != nullptr; }
  // Whether it is `base`, or is known to extend it.
  bool Extends(std::string_view class_name, std::string_view base) const {
    return WalkAncestors(class_name, base) == base;
  }
  // The first of it and its ancestors that has no message; empty for Object.
  std::string_view RootOf(std::string_view class_name) const {
    return WalkAncestors(class_name, {});
  }

 private:
  void Add(const google::protobuf::Descriptor& message);
  std::string_view WalkAncestors(std::string_view class_name, std::string_view goal) const;

  absl::flat_hash_map<std::string, const google::protobuf::Descriptor*> messages_;
};

}  // namespace tandem::java
