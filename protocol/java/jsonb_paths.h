#pragma once

// A reference in JSONB is the path to the value's first place, such as "$.items[0].seller".

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "protocol/java/graph.h"

namespace tandem::java {

// A map's key as a path has it. Null unless Java's text for it can be known.
std::optional<std::string> KeyText(Value key);

// Appends the step to a field, or to a map's value.
void AppendPathStep(std::string_view name, std::string& path);

// Follows paths from one item's top value. Threads: one at a time.
class PathFinder {
 public:
  PathFinder(Value root, Graph& graph) : root_(root), graph_(graph) {}

  // Fails the graph if the path leads nowhere.
  Value Find(std::string_view path);

 private:
  using Members = absl::flat_hash_map<std::string, const Value*>;

  std::optional<Value> Walk(std::string_view path);
  const Value* Member(Value owner, const std::string& name);

  const Value root_;
  Graph& graph_;
  absl::flat_hash_map<const Container*, Members> members_;
  std::string_view last_path_;
  Value last_;
};

}  // namespace tandem::java
