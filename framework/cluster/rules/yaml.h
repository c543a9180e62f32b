#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem {

// A YAML document or a part of one, without its type tags and with aliases expanded. A value type.
struct YamlNode {
  enum class Kind : uint8_t { kNull, kText, kList, kMap };

  // Each counts what aliases expand to.
  static constexpr size_t kMaxBytes = size_t{256} * 1024;
  static constexpr size_t kMaxNodes = 20'000;
  static constexpr size_t kMaxDepth = 16;

  // Text without a document gives a null node. An error begins with the line, if it has one.
  static absl::StatusOr<YamlNode> Parse(std::string_view text);
  // Every document that is not empty, within the same limits. A tag such as `!name` is an error
  // here, since it is likelier to be a value that lacks its quotes. An error begins with
  // "<file>:<line>", and quotes nothing of the text, which may hold secrets.
  static absl::StatusOr<std::vector<YamlNode>> ParseAll(std::string_view text,
                                                        std::string_view file);

  bool null() const { return kind == Kind::kNull; }

  // The last entry of a map that has this key, if any.
  const YamlNode* Find(std::string_view wanted) const {
    if (kind != Kind::kMap) return nullptr;
    for (auto child = children.rbegin(); child != children.rend(); ++child) {
      if (child->key == wanted) return &*child;
    }
    return nullptr;
  }

  // The same, with a null node in place of none.
  const YamlNode& operator[](std::string_view wanted) const {
    static const YamlNode& none = *new YamlNode;  // never destroyed: a session may outlive main()
    const YamlNode* found = Find(wanted);
    return found != nullptr ? *found : none;
  }

  Kind kind = Kind::kNull;
  bool merged = false;  // came into its map through "<<"
  int line = 1;
  std::string key;  // under which it stands in a map
  std::string text;
  std::vector<YamlNode> children;
};

}  // namespace tandem
