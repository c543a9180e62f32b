#include "protocol/java/attachments.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "protocol/java/seal.h"
#include "protocol/java/untyped.h"
#include "spi/base/text.h"
#include "tandem/java_value.h"

namespace tandem {
namespace {

// One that JSON cannot say, such as a cycle, goes by its class.
std::string TextOf(const JavaValue& value) {
  if (value.has_string_value()) return value.string_value();
  if (value.has_enum_value()) return value.enum_value();
  if (value.has_bytes_value()) return absl::Base64Escape(value.bytes_value());
  return JavaToJson(value).value_or(value.class_name());
}

// Null if its text has been changed since its companion was made, or Java could not hold it.
std::optional<JavaValue> ObjectOf(const Attachments& attachments, std::string_view key) {
  const auto companion = attachments.Get(Cat(key, java::kCompanionSuffix));
  JavaValue object;
  if (!companion || !java::Unseal(*companion, object) || attachments.Get(key) != TextOf(object)) {
    return std::nullopt;
  }
  java::Graph graph;
  java::DecodeUntyped(object, graph, /*depth=*/1);
  return graph.ok() ? std::optional(std::move(object)) : std::nullopt;
}

}  // namespace

std::optional<JavaValue> GetJavaAttachment(const Attachments& attachments, std::string_view key) {
  if (std::optional<JavaValue> object = ObjectOf(attachments, key)) return object;
  const std::optional<std::string_view> text = attachments.Get(key);
  return text ? std::optional(MakeJava(*text)) : std::nullopt;
}

void SetJavaAttachment(Attachments& attachments, std::string_view key, const JavaValue& value) {
  attachments.Set(key, TextOf(value));
  attachments.Set(Cat(key, java::kCompanionSuffix), java::Seal(value));
}

namespace java {

void ReadAttachment(std::string_view key, Value value, Graph& graph,
                    absl::FunctionRef<void(std::string_view key, std::string_view value)> each) {
  if (value.is_null() || !graph.ok()) return;
  if (value.is_text()) return each(key, value.text());
  if (value.is_integer() && (key == "timeout" || key == "_TO")) {  // Dubbo's own, on every call
    return each(key, graph.Keep(std::to_string(value.integer)));
  }
  JavaValue object;
  graph.Update(EncodeUntyped(object, [&](Encoder& out) {
    Replay(value, graph, out, [](std::string_view /*class_name*/) { return false; });
  }));
  if (!graph.ok()) return;
  const std::string_view text = graph.Keep(TextOf(object));
  const std::string_view companion = graph.Keep(Seal(object));
  if (!graph.ok()) return;
  each(key, text);
  each(graph.Keep(Cat(key, kCompanionSuffix)), companion);
}

void WriteAttachments(const Attachments& attachments, ItemWriter& items) {
  std::vector<std::pair<std::string_view, JavaValue>> entries;
  const bool has_objects = std::ranges::any_of(attachments, IsCompanion);
  for (const Attachments::Entry& entry : attachments) {
    if (IsCompanion(entry)) continue;
    std::optional<JavaValue> object =
        has_objects ? ObjectOf(attachments, entry.first) : std::nullopt;
    entries.emplace_back(entry.first, object ? *std::move(object) : MakeJava(entry.second));
  }
  items
      .Write([&](Encoder& out) {
        out.Map(
            {}, entries.size(), [&](size_t i) { out.Scalar(Value::Text(entries[i].first)); },
            [&](size_t i) { WriteUntyped(entries[i].second, out); });
      })
      .IgnoreError();
}

}  // namespace java
}  // namespace tandem
