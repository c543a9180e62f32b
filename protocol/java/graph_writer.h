#pragma once

#include <array>
#include <span>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "protocol/hessian/writer.h"
#include "spi/base/text.h"

namespace tandem::java {

// Writes Java's objects, defining each class the first time that the body has it.
// Owner: whoever encodes the body. Threads: one at a time.
class GraphWriter {
 public:
  explicit GraphWriter(hessian::Writer& out) : out_(out) {}

  hessian::Writer& out() { return out_; }

  // One value for each of `fields` follows. `class_name` is known by its address, and must outlive
  // this writer.
  void BeginObject(std::string_view class_name, std::span<const std::string_view> fields) {
    const auto [entry, is_new] = classes_.try_emplace(class_name.data());
    if (is_new) entry->second = out_.DefineClass(class_name, fields);
    out_.BeginObject(entry->second);
  }

  void WriteEnum(std::string_view class_name, std::string_view constant) {
    static constexpr std::array<std::string_view, 1> kFields = {"name"};
    BeginObject(class_name, kFields);
    out_.WriteString(constant);
  }

 private:
  hessian::Writer& out_;
  absl::flat_hash_map<const void*, int32_t> classes_;
};

}  // namespace tandem::java
