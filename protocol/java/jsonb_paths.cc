#include "protocol/java/jsonb_paths.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

std::string TakeName(std::string_view& path) {
  std::string name;
  for (; !path.empty() && path.front() != '.' && path.front() != '['; path.remove_prefix(1)) {
    if (path.front() == '\\' && path.size() > 1) path.remove_prefix(1);
    name += path.front();
  }
  return name;
}

}  // namespace

std::optional<std::string> KeyText(Value key) {
  if (key.is_text()) return std::string(key.text());
  if (key.is_integer()) return std::to_string(key.integer);
  switch (key.kind) {
    case Kind::kNull:
      return "null";
    case Kind::kBool:
      return key.integer != 0 ? "true" : "false";
    case Kind::kFloat:
      return RealText(static_cast<float>(key.real));
    case Kind::kDouble:
      return RealText(key.real);
    case Kind::kEnum:
      return std::string(key.constant->name);
    case Kind::kJdk:
      return key.jdk->ToText();
    default:
      return std::nullopt;
  }
}

void AppendPathStep(std::string_view name, std::string& path) {
  path += '.';
  for (const char letter : name) {
    if (absl::ascii_ispunct(letter) && letter != '_' && letter != '$') path += '\\';
    path += letter;
  }
}

Value PathFinder::Find(std::string_view path) {
  if (path.empty() || path != last_path_) {
    const std::optional<Value> found = Walk(path);
    if (!found) graph_.Fail(Cat("fastjson2: the reference ", Quote(path), " leads nowhere"));
    last_path_ = path;
    last_ = found.value_or(Value());
  }
  graph_.SpendOnCopy(last_);
  return last_;
}

std::optional<Value> PathFinder::Walk(std::string_view path) {
  if (!path.starts_with('$')) return std::nullopt;
  path.remove_prefix(1);
  Value at = root_;
  while (!path.empty() && at.is_container()) {
    const char mark = path.front();
    path.remove_prefix(1);
    std::string name = TakeName(path);
    if (mark == '[' && name.ends_with(']')) name.pop_back();
    const Value* const next = Member(at, name);
    if (next == nullptr) return std::nullopt;
    // After some fields that are no containers, fastjson2 leaves their name in its path.
    if (next->is_container() || path.empty()) at = *next;
  }
  return path.empty() ? std::optional(at) : std::nullopt;
}

const Value* PathFinder::Member(Value owner, const std::string& name) {
  const std::span<const Value> items = owner.container->items;
  if (owner.kind == Kind::kList) {
    size_t index = 0;
    return absl::SimpleAtoi(name, &index) && index < items.size() ? &items[index] : nullptr;
  }
  const auto [entry, is_new] = members_.try_emplace(owner.container);
  Members& members = entry->second;
  const size_t step = owner.kind == Kind::kMap ? 2 : 1;
  for (size_t i = 0; is_new && i < items.size() && graph_.ok(); i += step) {
    const std::optional<std::string> key =
        step == 2 ? KeyText(items[i]) : std::string(owner.container->fields[i]);
    if (!key) continue;
    graph_.SpendOnCopy(key->size());
    members.emplace(*key, &items[i + step - 1]);
  }
  const auto found = members.find(name);
  return found == members.end() ? nullptr : found->second;
}

}  // namespace tandem::java
