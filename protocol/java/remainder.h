#pragma once

#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "google/protobuf/message.h"
#include "google/protobuf/unknown_field_set.h"
#include "protocol/java/fields.h"
#include "protocol/java/mapping.h"
#include "protocol/java/remainder.pb.h"

namespace tandem::java {

// A message's remainder, as remainder.proto describes it. Null fields, which are the commonest by
// far, stand beside it as bare numbers. Threads: one at a time.
class Remainder {
 public:
  static void Store(const stored::Remainder& remainder, google::protobuf::Message& message);
  static void StoreNull(int field, google::protobuf::Message& message);

  explicit Remainder(const google::protobuf::UnknownFieldSet& unknown);
  explicit Remainder(const google::protobuf::Message& message)
      : Remainder(message.GetReflection()->GetUnknownFields(message)) {}

  const stored::Remainder* operator->() const { return &stored_; }
  bool IsNull(int field) const;
  // Null if it has none.
  const stored::FieldRemainder* Of(int field) const;
  // Whether `instead` still stands for `message`.
  bool Replaces(const google::protobuf::Message& message) const;

 private:
  stored::Remainder stored_;
  absl::InlinedVector<int, 8> nulls_;
};

// What a field holds where Java had null, and whether `cell` is still the one for `hole`.
Cell Placeholder(const Item& item);
bool IsPlaceholder(const Item& item, Cell cell, const JavaValue& hole);

// How many are as the placeholder for a null.
size_t CountBlanks(const Item& item, std::span<const Cell> cells);
// Whether a list has been changed so that its nulls cannot be told from its zeros any more.
bool HasLostItsNulls(const Item& item, std::span<const Cell> cells,
                     const stored::FieldRemainder& remainder);

// A map's key as a remainder has it.
std::string KeyText(const Item& key, Cell cell);

}  // namespace tandem::java
