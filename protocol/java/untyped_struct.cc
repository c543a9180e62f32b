// The half of untyped.h that is for a google.protobuf.Value.

#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "protocol/java/jsonb_paths.h"
#include "protocol/java/untyped.h"
#include "protocol/message/parse_budget.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

namespace pb = google::protobuf;

class StructEncoder final : public Encoder {
 public:
  explicit StructEncoder(pb::Value& root) : next_(&root) {}

  void Scalar(Value value) override {
    if (value.kind == Kind::kDate) return Scalar(Value::Of(JdkValue::Date(value.integer)));
    if (next_ == nullptr) return SetKey(value);
    if (value.kind == Kind::kEnclosing) return Fail("the value contains itself");
    if (value.is_integer() && !FitsDouble(value.integer)) {
      return Fail(Cat(value.integer, " does not fit in a double"));
    }
    pb::Value& next = Begin(value.size);
    if (value.is_null()) {
      next.set_null_value(pb::NULL_VALUE);
    } else if (value.kind == Kind::kBool) {
      next.set_bool_value(value.integer != 0);
    } else if (value.is_integer() || value.is_real()) {
      next.set_number_value(value.is_real() ? value.real : static_cast<double>(value.integer));
    } else {
      next.set_string_value(value.kind == Kind::kBytes ? absl::Base64Escape(AbslView(value.text()))
                                                       : KeyText(value).value_or(""));
    }
  }

 private:
  static constexpr size_t kValueSize = 96;

  pb::Value& Begin(size_t text_size = 0) {
    Update(ParseBudget::Hold(kValueSize + text_size));
    next_->Clear();  // A key may come twice, and the last counts.
    return *next_;
  }
  void SetKey(Value key) {
    if (key.is_null() || key.is_real() || key.kind == Kind::kBytes) {
      Fail(Cat(NameOf(key.kind), " cannot be a key"));
    }
    key_ = KeyText(key).value_or("");
  }
  void Enter(pb::Struct& map, std::string_view key) {
    Update(ParseBudget::Hold(kValueSize + key.size()));
    next_ = &(*map.mutable_fields())[std::string(key)];
  }

  void WriteList(std::string_view /*class_name*/, size_t size, Each each) override {
    if (next_ == nullptr) return Fail("a list cannot be a key");
    pb::ListValue& list = *Begin().mutable_list_value();
    for (size_t i = 0; i < size && ok(); ++i) {
      next_ = list.add_values();
      each(i);
    }
  }
  void WriteMap(std::string_view /*class_name*/, size_t size, Each key, Each value) override {
    if (next_ == nullptr) return Fail("a map cannot be a key");
    pb::Struct& map = *Begin().mutable_struct_value();
    for (size_t i = 0; i < size && ok(); ++i) {
      next_ = nullptr;
      key(i);
      Enter(map, key_);
      value(i);
    }
  }
  void WriteObject(const Shape& shape, Each each) override {
    if (next_ == nullptr) {
      const bool is_enum = shape.fields.size() == 1 && shape.fields[0] == "name";
      return is_enum ? each(0) : Fail(Cat("a ", Quote(shape.class_name), " cannot be a key"));
    }
    pb::Struct& map = *Begin().mutable_struct_value();
    if (!shape.class_name.empty()) {
      Enter(map, "class");
      Scalar(Value::Text(shape.class_name));
    }
    for (size_t i = 0; i < shape.fields.size() && ok(); ++i) {
      Enter(map, shape.fields[i]);
      each(i);
    }
  }

  pb::Value* next_;  // null while a key is due
  std::string key_;
};

}  // namespace

absl::Status EncodeUntyped(pb::Value& value, absl::FunctionRef<void(Encoder&)> write) {
  StructEncoder encoder(value);
  write(encoder);
  return encoder.status();
}

Value DecodeUntyped(const pb::Value& value, Graph& graph, int depth) {
  if (value.has_bool_value()) return Value::Of(Kind::kBool, value.bool_value() ? 1 : 0);
  if (value.has_string_value()) return Value::Text(value.string_value());
  if (value.has_number_value()) {
    const double number = value.number_value();
    const bool whole = number == std::trunc(number) && std::abs(number) < 0x1p63;
    return whole ? Value::Whole(static_cast<int64_t>(number)) : Value::Real(Kind::kDouble, number);
  }
  if (!value.has_list_value() && !value.has_struct_value()) return {};
  if (depth == kMaxDepth) graph.FailOnDepth();
  if (!graph.ok()) return {};
  const size_t start = graph.pending();
  for (const pb::Value& element : value.list_value().values()) {
    graph.Push(DecodeUntyped(element, graph, depth + 1));
  }
  for (const auto& [key, element] : value.struct_value().fields()) {
    graph.Push(Value::Text(key));
    graph.Push(DecodeUntyped(element, graph, depth + 1));
  }
  auto& container = graph.New<Container>();
  container.items = graph.TakePending(start);
  return Value::Of(value.has_list_value() ? Kind::kList : Kind::kMap, container);
}

}  // namespace tandem::java
