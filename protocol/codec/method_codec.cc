#include "protocol/codec/method_codec.h"

#include <array>

#include "absl/strings/match.h"
#include "google/protobuf/util/json_util.h"
#include "protocol/codec/json_request.h"
#include "protocol/java/class_name.h"
#include "protocol/java/generalizer.h"
#include "protocol/java/json.h"
#include "protocol/java/message_reader.h"
#include "protocol/java/message_writer.h"
#include "protocol/java/type_name.h"
#include "protocol/java/untyped.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/serialization/protobuf_json.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/log/protobuf_log.h"
#include "tandem/generic.pb.h"

namespace tandem {
namespace {

using google::protobuf::Message;
using enum CallForm;
using java::Encoder;
using java::Kind;
using java::Value;

template <class ReaderOrWriter>
auto JavaOf(ReaderOrWriter& body) -> absl::StatusOr<decltype(body.AsJava())> {
  if (auto* const items = body.AsJava()) return items;
  return absl::InvalidArgumentError("plain Java objects need serialization=hessian2 or fastjson2");
}

absl::Status WriteText(java::ItemWriter& items, std::string_view text) {
  return items.Write([&](Encoder& out) { out.Scalar(Value::Text(text)); });
}

absl::Status WriteGenericRequest(java::ItemWriter& items, const GenericRequest& request) {
  std::vector<std::string> types;
  for (const std::string& text : request.parameter_types()) {
    TANDEM_ASSIGN_OR_RETURN(const java::TypeName type, java::TypeName::Parse(text));
    types.push_back(type.Erased());
  }
  java::Graph graph;
  TANDEM_ASSIGN_OR_RETURN(const Value arguments,
                          java::DecodeJsonArguments(request.arguments(), graph));
  const size_t count = arguments.container->items.size();
  if (!types.empty() && count != types.size()) {
    return absl::InvalidArgumentError(
        Cat(count, " arguments do not match ", types.size(), " parameter types"));
  }
  TANDEM_RETURN_IF_ERROR(WriteText(items, request.method()));
  TANDEM_RETURN_IF_ERROR(items.Write([&](Encoder& out) {
    // Null leaves the provider to choose by name, which it cannot among overloads.
    if (types.size() < count) return out.Scalar({});
    out.List("java.lang.String[]", count, [&](size_t i) { out.Scalar(Value::Text(types[i])); });
  }));
  return items.Write([&](Encoder& out) { java::Replay(arguments, graph, out); });
}

// The elements of an array, of which null has none.
std::span<const Value> ReadArray(java::ItemReader& items) {
  const Value array = items.Read();
  if (array.kind == Kind::kList) return array.container->items;
  if (!array.is_null()) items.graph().Unexpected("a list", array);
  return {};
}

absl::StatusOr<std::string> ToProtobufJson(const Message& message) {
  std::string json;
  const ProtobufLogScope log_scope;
  const auto printed = google::protobuf::util::MessageToJsonString(message, &json);
  if (printed.ok()) return json;
  return absl::InternalError(Cat("cannot write the reply as JSON: ", Quote(printed.ToString())));
}

}  // namespace

absl::StatusOr<GenericTarget> GenericTarget::Read(ObjectReader& reader) {
  TANDEM_ASSIGN_OR_RETURN(java::ItemReader* const items, JavaOf(reader));
  return Read(*items);
}

// An I/O thread reads this, which has no ParseBudget.
absl::StatusOr<GenericTarget> GenericTarget::Read(java::ItemReader& items) {
  constexpr size_t kMostMemory = 256 * 1024;
  java::Graph& graph = items.graph();
  graph.LimitMemory(kMostMemory);
  const Value method = items.Read();
  const Value types = items.Read();
  graph.LimitMemory(SIZE_MAX);
  if (method.kind != Kind::kString) graph.Unexpected("a method's name", method);
  if (types.kind != Kind::kList && !types.is_null()) graph.Unexpected("a list", types);
  TANDEM_RETURN_IF_ERROR(graph.status());
  if (types.is_null()) return GenericTarget{method.text(), std::nullopt};
  if (types.container->items.size() > java::kMostParameters) {
    return absl::InvalidArgumentError("there are more parameter types than Java allows");
  }
  std::string descriptors;
  for (const Value type : types.container->items) {
    if (type.kind != Kind::kString) graph.Unexpected("a type's name", type);
    TANDEM_RETURN_IF_ERROR(graph.status());
    descriptors += java::Descriptor(type.text());
  }
  return GenericTarget{method.text(), std::move(descriptors)};
}

absl::StatusOr<CallForm> GenericForm(std::string_view manner) {
  const auto is = [&](const char* name) { return absl::EqualsIgnoreCase(AbslView(manner), name); };
  if (manner.empty() || is("true")) return CallForm::kGenericMaps;
  if (is("raw.return")) return CallForm::kGenericRawReturn;
  if (is("protobuf-json")) return CallForm::kGenericProtobufJson;
  return absl::InvalidArgumentError(
      Cat("generic=", QuoteIfNeeded(manner),
          " is not supported; use true, raw.return or protobuf-json"));
}

MethodCodec::MethodCodec(const google::protobuf::MethodDescriptor& method,
                         std::shared_ptr<const java::ServiceMapping> mapping)
    : method_(&method),
      mapping_(std::move(mapping)),
      java_(mapping_ != nullptr ? &mapping_->method(method.index()) : nullptr),
      maps_interface_(java::ServiceMapping::IsDeclared(*method.service())),
      request_class_(JavaClassName(*method.input_type())),
      reply_class_(JavaClassName(*method.output_type())),
      request_descriptor_(java::Descriptor(request_class_.name())) {}

absl::StatusOr<std::vector<MethodCodec>> MethodCodec::ForConsumer(
    const google::protobuf::ServiceDescriptor& service, bool maps_objects) {
  std::shared_ptr<const java::ServiceMapping> mapping;
  if (maps_objects) {
    TANDEM_ASSIGN_OR_RETURN(mapping, java::ServiceMapping::Of(service));
  }
  std::vector<MethodCodec> codecs;
  codecs.reserve(service.method_count());
  for (int i = 0; i < service.method_count(); ++i) codecs.push_back({*service.method(i), mapping});
  return codecs;
}

// A service without options is mapped by the defaults, for generic calls.
absl::StatusOr<std::vector<MethodCodec>> MethodCodec::ForProvider(
    const google::protobuf::ServiceDescriptor& service) {
  auto codecs = ForConsumer(service, /*maps_objects=*/true);
  if (!codecs.ok() && !java::ServiceMapping::IsDeclared(service)) {
    codecs = ForConsumer(service, /*maps_objects=*/false);
  }
  if (!codecs.ok()) return codecs;
  google::protobuf::MessageFactory& factory =
      *google::protobuf::MessageFactory::generated_factory();
  const auto layouts = std::make_shared<MessageLayouts>();
  for (MethodCodec& codec : *codecs) {
    codec.request_prototype_ = factory.GetPrototype(codec.method_->input_type());
    codec.reply_prototype_ = factory.GetPrototype(codec.method_->output_type());
    codec.request_layout_ = {layouts, &layouts->Of(*codec.request_prototype_)};
  }
  return codecs;
}

absl::Status MethodCodec::WriteRequest(CallForm form, ObjectWriter& writer,
                                       const ClientCall& call) const {
  const auto outgoing = internal::OutgoingMessage::RequestOf(call);
  if (form == kProtobuf) return writer.WriteOutgoing(outgoing, request_class_);
  TANDEM_ASSIGN_OR_RETURN(const Message* const request, outgoing.Message());
  TANDEM_ASSIGN_OR_RETURN(java::ItemWriter* const items, JavaOf(writer));
  return WriteRequest(form, *items, *request);
}

absl::Status MethodCodec::WriteRequest(CallForm form, java::ItemWriter& items,
                                       const Message& request) const {
  return form == kGenericJson
             ? WriteGenericRequest(items, static_cast<const GenericRequest&>(request))
             : java::WriteValues(java_->parameters, request, items);
}

absl::Status MethodCodec::ReadReply(CallForm form, ObjectReader* reader, Message& reply) const {
  if (form == kProtobuf) {
    if (reader != nullptr) return reader->ReadMessage(reply);
    if (reply.GetDescriptor()->field_count() == 0) return absl::OkStatus();
    return absl::InvalidArgumentError("the provider returned null");
  }
  java::ItemReader* items = nullptr;
  if (reader != nullptr) {
    TANDEM_ASSIGN_OR_RETURN(items, JavaOf(*reader));
  }
  return ReadReply(form, items, reply);
}

absl::Status MethodCodec::ReadReply(CallForm form, java::ItemReader* items, Message& reply) const {
  java::Graph empty;
  java::Graph& graph = items != nullptr ? items->graph() : empty;
  const Value result = items != nullptr ? items->Read() : Value();
  if (form != kGenericJson) {
    return java::ReadValues({&result, java_->result.size()}, graph, java_->result,
                            java::Conversion::kExact, reply);
  }
  TANDEM_ASSIGN_OR_RETURN(*static_cast<GenericReply&>(reply).mutable_result(),
                          java::ToJson(result, graph));
  return absl::OkStatus();
}

absl::Status MethodCodec::ReadRequest(CallForm form, ObjectReader& reader, Message& request) const {
  if (form == kProtobuf) return reader.ReadMessage(request);
  TANDEM_ASSIGN_OR_RETURN(java::ItemReader* const items, JavaOf(reader));
  return ReadRequest(form, *items, request);
}

absl::Status MethodCodec::ReadRequest(CallForm form, java::ItemReader& items,
                                      Message& request) const {
  if (form == kObjects) return java::ReadValues(items, java_->parameters, request);
  const std::span<const Value> arguments = ReadArray(items);
  if (form != kGenericProtobufJson) {
    return java::ReadValues(arguments, items.graph(), java_->parameters, java::Conversion::kLoose,
                            request);
  }
  if (arguments.size() != 1 || arguments[0].kind != Kind::kString) {
    items.graph().Fail("generic=protobuf-json takes one string");
  }
  TANDEM_RETURN_IF_ERROR(items.graph().status());
  return ParseProtobufJson(arguments[0].text(), request, /*strict=*/false);
}

absl::Status MethodCodec::WriteReply(CallForm form, ObjectWriter& writer,
                                     const Message& reply) const {
  if (form == kProtobuf || (form == kGenericRawReturn && !maps_interface_)) {
    return writer.WriteOutgoing(reply, reply_class_);
  }
  TANDEM_ASSIGN_OR_RETURN(java::ItemWriter* const items, JavaOf(writer));
  return WriteReply(form, *items, reply);
}

absl::Status MethodCodec::WriteReply(CallForm form, java::ItemWriter& items,
                                     const Message& reply) const {
  if (form == kGenericProtobufJson) {
    TANDEM_ASSIGN_OR_RETURN(const std::string json, ToProtobufJson(reply));
    return WriteText(items, json);
  }
  if (java_->result.size() == 0) return items.Write([](Encoder& out) { out.Scalar({}); });
  if (form != kGenericMaps) return java::WriteValues(java_->result, reply, items);
  absl::Status written;
  written.Update(items.Write([&](Encoder& out) {
    java::Generalizer maps(out);
    written = java::WriteValue(java_->result, 0, reply, maps);
  }));
  return written;
}

absl::Status MethodCodec::WriteError(CallForm form, ObjectWriter& writer,
                                     const absl::Status& error) const {
  if (java::ItemWriter* const items = writer.AsJava()) return WriteError(form, *items, error);
  writer.WriteException(java::ToThrown(error, java_).chain.front());
  return absl::OkStatus();
}

// A generic caller has none of the service's classes, so Dubbo gives it the name of one as text.
// It does so for the JDK's exceptions too, and under its old package name.
absl::Status MethodCodec::WriteError(CallForm form, java::ItemWriter& items,
                                     const absl::Status& error) const {
  const java::Thrown thrown = java::ToThrown(error, java_);
  return items.Write([&](Encoder& out) {
    if (form == kProtobuf || form == kObjects) return java::WriteUntyped(thrown.whole, out);
    static constexpr std::array<std::string_view, 3> kFields = {
        "exceptionClass", "exceptionMessage", "detailMessage"};
    const JavaException& exception = thrown.chain.front();
    out.Object({"com.alibaba.dubbo.rpc.service.GenericException", kFields}, [&](size_t i) {
      out.Scalar(Value::Text(i == 0 ? exception.class_name : exception.message));
    });
  });
}

absl::Status MethodCodec::ReadJsonRequest(CallForm form, std::string_view body,
                                          std::string_view query, Message& request) const {
  return form == kObjects
             ? ParseJavaJsonRequest(body, query, java_->parameters, request)
             : ParseJsonRequest(body, query, maps_interface_ ? java_ : nullptr, request);
}

absl::StatusOr<std::string> MethodCodec::WriteJsonReply(CallForm form, const Message& reply) const {
  if (form == kProtobuf) return ToProtobufJson(reply);
  if (java_->result.size() == 0) return "null";
  absl::Status written;
  absl::StatusOr<std::string> json = java::EncodeJson(java::JsonStyle::kHttp, [&](Encoder& out) {
    written = java::WriteValue(java_->result, 0, reply, out);
  });
  if (written.ok()) return json;
  return absl::InternalError(Cat("cannot write the reply: ", written.message()));
}

}  // namespace tandem
