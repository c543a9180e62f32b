#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "google/protobuf/text_format.h"
#include "spi/base/text.h"

namespace tandem::java {

// Where in a message a value failed, as "order.items[2].price". It is built from the inside out
// while the failure unwinds, so values that fit pay nothing for it.
class FieldPath {
 public:
  void InField(std::string_view name) { path_ = Cat(".", name, path_); }
  void InElement(int index) { path_ = Cat("[", index, "]", path_); }
  void InEntry(std::string_view key) { path_ = Cat("[", QuoteIfNeeded(key), "]", path_); }

  absl::Status Explain(const absl::Status& outcome, std::string_view root) const {
    constexpr size_t kLongest = 400;
    if (outcome.ok()) return outcome;
    return {outcome.code(), Cat(OneLine(Cat(root, path_), kLongest), ": ", outcome.message())};
  }

 private:
  std::string path_;
};

// The key of a map's entry, for InEntry().
inline std::string KeyText(const google::protobuf::Message& entry) {
  const google::protobuf::FieldDescriptor* key = entry.GetDescriptor()->field(0);
  if (key->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_STRING) {
    return entry.GetReflection()->GetString(entry, key);
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(entry, key, -1, &text);
  return text;
}

}  // namespace tandem::java
