#include <utility>
#include <vector>

#include "nlohmann/json.hpp"
#include "protocol/java/json.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

class GraphSax final : public nlohmann::json_sax<nlohmann::json> {
 public:
  GraphSax(JsonStyle style, Graph& graph) : style_(style), graph_(graph) {}

  bool null() override { return Add({}); }
  bool boolean(bool value) override { return Add(Value::Of(Kind::kBool, value ? 1 : 0)); }
  bool number_integer(int64_t value) override { return Add(Value::Whole(value)); }
  bool number_unsigned(uint64_t value) override {
    return std::in_range<int64_t>(value) ? number_integer(static_cast<int64_t>(value))
                                         : number_float(0, std::to_string(value));
  }
  bool number_float(double value, const std::string& text) override {
    const bool whole = text.find_first_of(".eE") == std::string::npos;
    if (style_ == JsonStyle::kHttp && value == 0 && text.starts_with('-')) {
      return Add(Value::Real(Kind::kDouble, value));  // No BigDecimal has its sign.
    }
    if (style_ == JsonStyle::kHttp) {
      const JdkClass& type =
          *JdkClass::Named(whole ? "java.math.BigInteger" : "java.math.BigDecimal");
      return Add(graph_.Keep(type.Read(Value::Text(text), graph_)));
    }
    if (whole) {
      return Fail(Cat(Quote(text), " does not fit in a long; put it in quotes for a BigInteger"));
    }
    if (value == 0 && text.find_first_of("123456789") < text.find_first_of("eE")) {
      return Fail(Cat(Quote(text), " does not fit in a double; put it in quotes for a BigDecimal"));
    }
    return Add(Value::Real(Kind::kDouble, value));
  }
  bool string(std::string& value) override { return Add(Value::Text(graph_.Keep(value))); }
  bool binary(binary_t& /*value*/) override { return Fail("JSON has no binaries"); }
  bool key(std::string& key) override { return string(key); }

  bool start_object(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(Kind::kMap); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_array() override { return Close(Kind::kList); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    return Fail(Cat("the text is not valid JSON at byte ", position));
  }

  Value result() const { return graph_.ok() ? last_ : Value(); }

 private:
  bool Add(Value value) {
    starts_.empty() ? void(last_ = value) : graph_.Push(value);
    return graph_.ok();
  }
  bool Open() {
    starts_.push_back(graph_.pending());
    if (starts_.size() > kMaxDepth) graph_.FailOnDepth();
    return graph_.ok();
  }
  bool Close(Kind kind) {
    auto& container = graph_.New<Container>();
    container.items = graph_.TakePending(starts_.back());
    starts_.pop_back();
    return Add(Value::Of(kind, container));
  }
  bool Fail(std::string_view problem) {
    graph_.Fail(problem);
    return false;
  }

  const JsonStyle style_;
  Graph& graph_;
  std::vector<size_t> starts_;  // of the pending items of each open container
  Value last_;
};

}  // namespace

Value DecodeJson(std::string_view json, JsonStyle style, Graph& graph) {
  graph.NoteInput(json.size());
  GraphSax sax(style, graph);
  nlohmann::json::sax_parse(json, &sax);
  return sax.result();
}

absl::StatusOr<Value> DecodeJsonArguments(std::string_view json, Graph& graph) {
  const Value arguments = DecodeJson(json.empty() ? "[]" : json, JsonStyle::kGeneric, graph);
  if (arguments.kind != Kind::kList) {
    graph.Fail("they must be a JSON array, with one element for each parameter");
    return absl::InvalidArgumentError(Cat("cannot send the arguments: ", graph.status().message()));
  }
  arguments.container->class_name = "java.lang.Object[]";
  return arguments;
}

}  // namespace tandem::java
