// The half of untyped.h that is for a JavaValue.

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "protocol/hessian/unicode.h"
#include "protocol/java/untyped.h"
#include "protocol/message/parse_budget.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

// The scalars that share a field of JavaValue with another.
struct Refinement {
  Kind kind;
  Kind plain;
  std::string_view class_name;
};

constexpr std::array<Refinement, 5> kRefinements = {{
    {Kind::kByte, Kind::kInt, "java.lang.Byte"},
    {Kind::kShort, Kind::kInt, "java.lang.Short"},
    {Kind::kFloat, Kind::kDouble, "java.lang.Float"},
    {Kind::kChar, Kind::kString, "java.lang.Character"},
    {Kind::kChars, Kind::kString, "char[]"},
}};

class JavaValueEncoder final : public Encoder {
 public:
  explicit JavaValueEncoder(JavaValue& root) : next_(&root) {}

  void Scalar(Value value) override {
    const auto* const refined = std::ranges::find(kRefinements, value.kind, &Refinement::kind);
    const bool is_refined = refined != kRefinements.end();
    switch (is_refined ? refined->plain : value.kind) {
      case Kind::kBool:
        return Begin({}).set_bool_value(value.integer != 0);
      case Kind::kInt:
        Begin({}).set_int_value(static_cast<int32_t>(value.integer));
        break;
      case Kind::kLong:
        return Begin({}).set_long_value(value.integer);
      case Kind::kDouble:
        Begin({}).set_double_value(value.real);
        break;
      case Kind::kString:
        Begin({}, value.size).mutable_string_value()->assign(value.text());
        if (value.mended) next_->mutable_unpaired()->assign(value.original());
        break;
      case Kind::kBytes:
        return void(Begin({}, value.size).mutable_bytes_value()->assign(value.text()));
      case Kind::kDate:
        return Scalar(Value::Of(JdkValue::Date(value.integer)));
      case Kind::kJdk:
        return Begin(value.jdk->type->name, value.jdk->fields.text.size())
            .set_string_value(value.jdk->ToText());
      case Kind::kEnum:
        return Begin(value.constant->class_name, value.constant->name.size())
            .set_enum_value(std::string(value.constant->name));
      case Kind::kEnclosing:
        return Begin(value.constant->class_name).set_enclosing(value.size);
      default:
        Begin({});
    }
    if (is_refined) next_->set_class_name(std::string(refined->class_name));
  }

 private:
  JavaValue& Begin(std::string_view class_name, size_t text_size = 0) {
    constexpr size_t kValueSize = 128;
    Update(ParseBudget::Hold(kValueSize + class_name.size() + text_size));
    next_->Clear();
    if (!class_name.empty()) next_->mutable_class_name()->assign(class_name);
    return *next_;
  }
  void Fill(JavaValue* value, Each each, size_t index) {
    next_ = value;
    each(index);
  }

  void WriteList(std::string_view class_name, size_t size, Each each) override {
    JavaValue::List& list = *Begin(class_name).mutable_list_value();
    for (size_t i = 0; i < size && ok(); ++i) Fill(list.add_values(), each, i);
  }
  void WriteMap(std::string_view class_name, size_t size, Each key, Each value) override {
    JavaValue::Map& map = *Begin(class_name).mutable_map_value();
    for (size_t i = 0; i < size && ok(); ++i) {
      JavaValue::Entry& entry = *map.add_entries();
      Fill(entry.mutable_key(), key, i);
      Fill(entry.mutable_value(), value, i);
    }
  }
  void WriteObject(const Shape& shape, Each each) override {
    JavaValue::Object& object = *Begin(shape.class_name).mutable_object_value();
    for (size_t i = 0; i < shape.fields.size() && ok(); ++i) {
      JavaValue::Field& field = *object.add_fields();
      Update(ParseBudget::Hold(sizeof(std::string) + shape.fields[i].size()));
      field.mutable_name()->assign(shape.fields[i]);
      Fill(field.mutable_value(), each, i);
    }
  }

  JavaValue* next_;
};

// `plain` as the class that a JavaValue names for it.
Value Refine(Value plain, std::string_view class_name, Graph& graph) {
  if (class_name.empty()) return plain;
  if (const JdkClass* const jdk = JdkClass::Named(class_name)) {
    return graph.Keep(jdk->Read(plain, graph));
  }
  const auto* const refined = std::ranges::find(kRefinements, class_name, &Refinement::class_name);
  if (refined != kRefinements.end() && refined->plain == plain.kind) {
    plain.kind = refined->kind;
    const bool fits = plain.kind == Kind::kByte    ? std::in_range<int8_t>(plain.integer)
                      : plain.kind == Kind::kShort ? std::in_range<int16_t>(plain.integer)
                      : plain.kind != Kind::kChar  ? true
                                                   : hessian::IsOneUnit(plain.text());
    if (fits) return plain;
  } else if (class_name == "java.lang.Integer" || class_name == "java.lang.Double" ||
             class_name == "java.lang.String") {
    return plain;
  }
  graph.Fail(Cat("the JavaValue is no ", Quote(class_name)));
  return {};
}

Value DecodeText(const JavaValue& value, Graph& graph) {
  Value text = Value::Text(value.string_value());
  if (value.unpaired().empty() || value.unpaired().size() != text.size ||
      hessian::ToUtf8(value.unpaired()) != text.text()) {
    return text;
  }
  const std::string_view both = graph.Keep(value.string_value() + value.unpaired());
  text = Value::Text(both.substr(0, both.size() / 2));
  text.mended = true;
  return text;
}

Value DecodeContainer(const JavaValue& value, Graph& graph, int depth) {
  if (depth == kMaxDepth) graph.FailOnDepth();
  if (!graph.ok()) return {};
  auto& container = graph.New<Container>();
  container.class_name = value.class_name();
  const size_t start = graph.pending();
  const auto push = [&](const JavaValue& item) {
    graph.Push(DecodeUntyped(item, graph, depth + 1));
  };
  for (const JavaValue& element : value.list_value().values()) push(element);
  for (const JavaValue::Entry& entry : value.map_value().entries()) {
    push(entry.key());
    push(entry.value());
  }
  const auto& fields = value.object_value().fields();
  const std::span names = graph.NewArray<std::string_view>(fields.size());
  for (int i = 0; std::cmp_less(i, names.size()); ++i) {
    names[i] = fields[i].name();
    push(fields[i].value());
  }
  container.items = graph.TakePending(start);
  if (!value.has_object_value()) {
    return Value::Of(value.has_map_value() ? Kind::kMap : Kind::kList, container);
  }
  container.fields = names.data();
  return Value::Of(Kind::kObject, container);
}

}  // namespace

absl::Status EncodeUntyped(JavaValue& value, absl::FunctionRef<void(Encoder&)> write) {
  JavaValueEncoder encoder(value);
  write(encoder);
  return encoder.status();
}

Value DecodeUntyped(const JavaValue& value, Graph& graph, int depth) {
  switch (value.kind_case()) {
    case JavaValue::kBoolValue:
      return Value::Of(Kind::kBool, value.bool_value() ? 1 : 0);
    case JavaValue::kIntValue:
      return Refine(Value::Of(Kind::kInt, value.int_value()), value.class_name(), graph);
    case JavaValue::kLongValue:
      return Value::Of(Kind::kLong, value.long_value());
    case JavaValue::kDoubleValue:
      return Refine(Value::Real(Kind::kDouble, value.double_value()), value.class_name(), graph);
    case JavaValue::kStringValue:
      return Refine(DecodeText(value, graph), value.class_name(), graph);
    case JavaValue::kBytesValue:
      return Value::Text(value.bytes_value(), Kind::kBytes);
    case JavaValue::kEnumValue:
      if (value.class_name().empty()) graph.Fail("a JavaValue's enum needs its class_name");
      return Value::Of(graph.New<Constant>({value.class_name(), value.enum_value()}));
    case JavaValue::kEnclosing:
      return {.kind = Kind::kEnclosing,
              .size = value.enclosing(),
              .constant = &graph.New<Constant>({value.class_name(), {}})};
    case JavaValue::KIND_NOT_SET:
      return {};
    default:
      return DecodeContainer(value, graph, depth);
  }
}

}  // namespace tandem::java
