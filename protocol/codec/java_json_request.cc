#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "protocol/codec/json_request.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/json.h"
#include "protocol/java/message_reader.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using java::Kind;
using java::Value;
using Form = java::MessageMapping::Form;
using Layout = java::FieldMapping::Layout;

// What a parameter is, inside any VALUE messages around it.
struct Parameter {
  Parameter(const java::Signature& parameters, size_t index) {
    const java::Item* item = &parameters.whole;
    if (parameters.spread != nullptr) {
      const java::FieldMapping& field = parameters.spread->fields[index];
      names = {field.name, StdView(field.field->name())};
      layout = field.layout;
      item = &field.item;
    }
    while (layout == Layout::kSingle && item->message != nullptr &&
           item->message->form == Form::kValue && !item->message->fields.empty()) {
      layout = item->message->fields[0].layout;
      item = &item->message->fields[0].item;
    }
    if (layout != Layout::kSingle) return;
    is_scalar = item->type <= java::Item::Type::kJdkTime;
    is_untyped = !is_scalar && item->message == nullptr;
    if (item->message != nullptr && item->message->form == Form::kObject) object = item->message;
  }

  std::vector<std::string_view> names;
  Layout layout = Layout::kSingle;
  bool is_scalar = false;
  bool is_untyped = false;  // and so may be an array itself
  const java::MessageMapping* object = nullptr;
};

class ArgumentFinder {
 public:
  ArgumentFinder(const java::Signature& parameters, java::Graph& graph) : graph_(graph) {
    for (size_t i = 0; i < parameters.size(); ++i) parameters_.emplace_back(parameters, i);
  }

  // Null where the query does not name a parameter, or a field of one that is an object.
  std::vector<Value> InQuery(std::string_view query) {
    for (const absl::string_view pair : absl::StrSplit(AbslView(query), '&', absl::SkipEmpty())) {
      if (query_.size() == kMostPairs) {
        graph_.Fail(Cat("the query has more than ", kMostPairs, " parameters"));
        break;
      }
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(pair, absl::MaxSplits('=', 1));
      const std::string text = PercentDecode(absl::StrReplaceAll(parts.second, {{"+", " "}}));
      query_.emplace_back(parts.first, Value::Text(graph_.Keep(hessian::ToUtf8(text))));
    }
    std::vector<Value> arguments;
    for (const Parameter& parameter : parameters_) {
      arguments.push_back(parameter.object != nullptr ? ObjectInQuery(*parameter.object)
                                                      : InQuery(parameter.names, parameter.layout));
    }
    return arguments;
  }

  std::vector<Value> InBody(Value body) {
    if (parameters_.size() == 1) return {OnlyArgument(body, parameters_.front())};
    if (body.kind == Kind::kList)
      return {body.container->items.begin(), body.container->items.end()};
    if (body.kind != Kind::kMap) graph_.Unexpected("an array of arguments", body);
    std::vector<Value> arguments;
    for (const Parameter& parameter : parameters_) {
      const Value* const named = graph_.ok() ? Named(body, parameter) : nullptr;
      if (named == nullptr) graph_.Fail(Cat("the argument ", parameter.names[0], " is missing"));
      arguments.push_back(named != nullptr ? *named : Value());
    }
    return arguments;
  }

 private:
  static constexpr size_t kMostPairs = 10'000;

  Value TakePending(Kind kind, size_t start) {
    auto& container = graph_.New<java::Container>();
    container.items = graph_.TakePending(start);
    return container.items.empty() ? Value() : Value::Of(kind, container);
  }

  // A list takes each value of its name.
  Value InQuery(std::span<const std::string_view> names, Layout layout) {
    const size_t start = graph_.pending();
    for (const auto& [name, value] : query_) {
      if (std::ranges::count(names, name) == 0) continue;
      if (layout != Layout::kList) return value;
      graph_.Push(value);
    }
    return TakePending(Kind::kList, start);
  }

  Value ObjectInQuery(const java::MessageMapping& object) {
    const size_t start = graph_.pending();
    for (const java::FieldMapping& field : object.fields) {
      const Value value =
          InQuery(std::array<std::string_view, 2>{field.name, field.property}, field.layout);
      if (value.is_null()) continue;
      graph_.Push(Value::Text(field.name));
      graph_.Push(value);
    }
    return TakePending(Kind::kMap, start);
  }

  const Value* Named(Value map, const Parameter& parameter) {
    for (const std::string_view name : parameter.names) {
      if (const Value* const found = java::FindMember(map, name, graph_)) return found;
    }
    return nullptr;
  }

  Value OnlyArgument(Value body, const Parameter& parameter) {
    if (body.kind == Kind::kList && body.container->items.size() == 1 && !parameter.is_untyped) {
      const Value first = body.container->items.front();
      if (parameter.layout != Layout::kList || first.kind == Kind::kList || first.is_null()) {
        body = first;
      }
    }
    if (body.kind != Kind::kMap || !IsAround(*body.container, parameter)) return body;
    const Value* const named = Named(body, parameter);
    if (named == nullptr) graph_.Fail("none of the object's members is the argument or its field");
    return named != nullptr ? *named : Value();
  }

  // Whether an object is around the argument, rather than the argument itself. Java would run the
  // call on an empty one.
  static bool IsAround(const java::Container& map, const Parameter& parameter) {
    if (parameter.object == nullptr)
      return parameter.is_scalar || parameter.layout == Layout::kList;
    return map.items.size() == 2 && map.items[1].kind == Kind::kMap &&
           !parameter.object->by_name.contains(AbslView(map.items[0].text()));
  }

  java::Graph& graph_;
  std::vector<Parameter> parameters_;
  std::vector<std::pair<std::string, Value>> query_;
};

}  // namespace

absl::Status ParseJavaJsonRequest(std::string_view body, std::string_view query,
                                  const java::Signature& parameters,
                                  google::protobuf::Message& request) {
  java::Graph graph;
  ArgumentFinder finder(parameters, graph);
  std::vector<Value> arguments = finder.InQuery(query);
  const bool in_query = !std::ranges::all_of(arguments, &Value::is_null);
  if (const std::string_view json = TrimJson(body); !json.empty()) {
    if (in_query) graph.Fail("the arguments are both in the query and in the body");
    arguments = finder.InBody(java::DecodeJson(json, java::JsonStyle::kHttp, graph));
  } else if (!in_query && !query.empty() && !arguments.empty()) {
    graph.Fail("the query or form names none of the arguments");
  }
  return java::ReadValues(arguments, graph, parameters, java::Conversion::kLoose, request);
}

}  // namespace tandem
