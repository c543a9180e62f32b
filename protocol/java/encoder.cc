#include "protocol/java/encoder.h"

#include "protocol/java/jdk_classes.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

class Replayer {
 public:
  Replayer(Graph& graph, Encoder& out, IsPlainClass is_plain)
      : graph_(graph), out_(out), is_plain_(is_plain) {}

  void Write(Value value) {
    if (Graph::IsCycle(value)) {
      out_.Scalar(graph_.AsEnclosing(value));
    } else if (!value.is_container()) {
      if (value.kind == Kind::kEnum) graph_.SpendOnCopy(value.constant->class_name.size());
      out_.Scalar(value);
    } else if (const JdkClass* const jdk = value.container->jdk) {
      const JdkValue read = jdk->Read(value, graph_);
      if (graph_.ok()) out_.Scalar(Value::Of(read));
    } else if (graph_.Enter(*value.container)) {
      WriteItems(value.kind, *value.container);
      graph_.Leave(*value.container);
    }
    if (!graph_.ok()) out_.Update(graph_.status());
  }

 private:
  // Names stand in a body once but are repeated for each container, so they count as copies.
  void WriteItems(Kind kind, const Container& container) {
    const std::span<const Value> items = container.items;
    const auto item = [&](size_t i) { Write(items[i]); };
    graph_.SpendOnCopy(container.class_name.size());
    if (kind == Kind::kList) return out_.List(container.class_name, items.size(), item);
    if (kind == Kind::kMap) {
      return out_.Map(
          container.class_name, items.size() / 2, [&](size_t i) { item(2 * i); },
          [&](size_t i) { item((2 * i) + 1); });
    }
    const std::span fields(container.fields, items.size());
    if (items.size() == 1 && fields[0] == "name" && items[0].kind == Kind::kString &&
        !container.sparse && !container.class_name.empty() && !is_plain_(container.class_name)) {
      return out_.Scalar(Value::Of(Constant{container.class_name, items[0].text()}));
    }
    for (const std::string_view field : fields) graph_.SpendOnCopy(field.size());
    out_.Object({container.class_name, fields}, item);
  }

  Graph& graph_;
  Encoder& out_;
  const IsPlainClass is_plain_;
};

}  // namespace

void Encoder::Fail(std::string_view problem) {
  status_.Update(absl::InvalidArgumentError(AbslView(problem)));
}

void Encoder::FailOnDepth() { Fail(Cat("values are nested more than ", kMaxDepth, " deep")); }

std::optional<size_t> Encoder::LevelOf(Value enclosing) const {
  if (enclosing.size == 0 || enclosing.size > open_.size()) return std::nullopt;
  const size_t level = open_.size() - enclosing.size;
  const std::string_view wanted = enclosing.constant->class_name;
  return wanted.empty() || wanted == open_[level] ? std::optional(level) : std::nullopt;
}

int32_t ShapeNumbers::OfTemporary(const Shape& shape, absl::FunctionRef<int32_t()> define) {
  key_ = shape.class_name;
  for (const std::string_view field : shape.fields) (key_ += '\xFF') += field;  // not in UTF-8
  const auto [entry, is_new] = passing_.try_emplace(key_);
  if (is_new) entry->second = define();
  return entry->second;
}

void Replay(Value value, Graph& graph, Encoder& out, IsPlainClass is_plain) {
  Replayer(graph, out, is_plain).Write(value);
  graph.Update(out.status());
}

}  // namespace tandem::java
