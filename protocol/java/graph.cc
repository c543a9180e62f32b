#include "protocol/java/graph.h"

#include <algorithm>
#include <utility>

#include "protocol/message/parse_budget.h"
#include "spi/base/recycler.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

constexpr size_t kSmallestBlock = 4 * 1024;
constexpr size_t kLargestBlock = 64 * 1024;

}  // namespace

Graph::~Graph() {
  for (const std::span<std::byte> block : blocks_) Recycle(block.data(), block.size());
}

bool Graph::Grow(size_t bytes) {
  const size_t usual =
      std::min(kLargestBlock, kSmallestBlock << std::min<size_t>(blocks_.size(), 8));
  const size_t size = std::max(bytes, usual);
  Spend(size);
  if (!ok() && bytes > kSmallestBlock) return false;
  room_ = blocks_.emplace_back(static_cast<std::byte*>(AllocateRecycled(size)), size);
  return true;
}

void Graph::Spend(size_t bytes) {
  memory_ += bytes;
  if (memory_ > most_memory_) Fail(Cat("the values take more than ", most_memory_, " bytes"));
  status_.Update(ParseBudget::Spend(bytes));
}

Value Graph::Keep(JdkValue value) {
  Spend(sizeof value + value.fields.text.size() + (4 * value.fields.magnitude.size()));
  return Value::Of(*jdk_values_.emplace_back(std::make_unique<JdkValue>(std::move(value))));
}

std::span<Value> Graph::TakePending(size_t start) {
  const std::span<Value> items = Copy<Value>(std::span(pending_).subspan(start));
  pending_.resize(start);
  return items;
}

void Graph::Reenter(const Container& container) {
  if (depth_ == kMaxDepth) return FailOnDepth();
  SpendOnCopy(kValueWeight * container.items.size());
  for (const Value item : container.items) SpendOnCopy(item);
}

void Graph::SpendOnCopy(Value value) {
  if (value.kind == Kind::kEnum) return SpendOnCopy(value.constant->name.size());
  if (value.kind != Kind::kJdk) return SpendOnCopy(value.size);
  const JdkFields& fields = value.jdk->fields;
  SpendOnCopy(fields.text.size() + (fields.magnitude.size() * fields.magnitude.size()));
}

bool Graph::TrySpeculatively(absl::FunctionRef<void()> read) {
  if (!ok() || copied_speculatively_ > allowance_) return false;
  std::swap(copied_, copied_speculatively_);
  read();
  std::swap(copied_, copied_speculatively_);
  if (!absl::IsInvalidArgument(status_)) return ok();
  status_ = absl::OkStatus();
  return false;
}

Value Graph::AsEnclosing(Value cycle) {
  if (cycle.kind == Kind::kEnclosing) return cycle;
  const Container& target = *cycle.container;
  return {.kind = Kind::kEnclosing,
          .size = static_cast<uint32_t>(depth_ - target.depth + 1),
          .constant = &New<Constant>({cycle.kind == Kind::kObject ? target.class_name : "", {}})};
}

void Graph::SpendOnCopy(size_t weight) {
  copied_ += weight;
  if (copied_ > most_memory_) Fail(Cat("the values take more than ", most_memory_, " bytes"));
  if (copied_ <= allowance_) return;
  Fail(Cat("references repeat more than ", kAllowance, " bytes plus ", kAllowancePerByte,
           " times the body"));
}

void Graph::Fail(std::string_view problem) {
  if (ok()) status_ = absl::InvalidArgumentError(AbslView(problem));
}

void Graph::Unexpected(std::string_view wanted, Value found) {
  std::string_view class_name;
  if (found.kind == Kind::kObject) class_name = found.container->class_name;
  if (found.kind == Kind::kJdk) class_name = found.jdk->type->name;
  Fail(Cat("expected ", wanted, " but found ",
           class_name.empty() ? std::string(NameOf(found.kind)) : Cat("a ", Quote(class_name)),
           class_name == "java.util.CollSer"
               ? "; Dubbo before 3.3 sends List.of(), Set.of() and Map.of() without their "
                 "contents, so Java must copy them into ordinary collections"
               : ""));
}

void Graph::FailOnDepth() { Fail(Cat("values are nested more than ", kMaxDepth, " deep")); }

const Value* FindMember(Value container, std::string_view name, Graph& graph) {
  const std::span<const Value> items = container.container->items;
  graph.SpendOnCopy(items.size());
  if (container.kind != Kind::kMap) return container.container->Field(name);
  for (size_t i = 0; i < items.size(); i += 2) {
    if (items[i].kind == Kind::kString && items[i].text() == name) return &items[i + 1];
  }
  return nullptr;
}

}  // namespace tandem::java
