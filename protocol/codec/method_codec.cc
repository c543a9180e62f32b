#include "protocol/codec/method_codec.h"

#include <array>

#include "absl/strings/match.h"
#include "google/protobuf/util/json_util.h"
#include "protocol/codec/json_request.h"
#include "protocol/java/class_name.h"
#include "protocol/java/exceptions.h"
#include "protocol/java/json.h"
#include "protocol/java/message_reader.h"
#include "protocol/java/message_writer.h"
#include "protocol/java/type_name.h"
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
using Container = hessian::Reader::Container;

// The most that a Java method can have.
constexpr int kMostParameters = 255;

template <class ReaderOrWriter>
auto HessianOf(ReaderOrWriter& items) -> absl::StatusOr<decltype(items.AsHessian())> {
  if (auto* const values = items.AsHessian()) return values;
  return absl::InvalidArgumentError("plain Java objects need the built-in serialization=hessian2");
}

bool HasNoArguments(std::string_view json) {
  return json.find_first_not_of("[] \t\r\n") == std::string_view::npos &&
         json.find('[') == json.rfind('[');
}

absl::Status WriteGenericRequest(hessian::Writer& out, const GenericRequest& request) {
  out.WriteString(request.method());
  // Null leaves the provider to choose by name, which it cannot among overloads.
  if (request.parameter_types().empty() && !HasNoArguments(request.arguments())) {
    out.WriteNull();
  } else {
    out.BeginList(request.parameter_types_size(), "[string");
    for (const std::string& text : request.parameter_types()) {
      TANDEM_ASSIGN_OR_RETURN(const java::TypeName type, java::TypeName::Parse(text));
      out.WriteString(type.Erased());
    }
  }
  TANDEM_ASSIGN_OR_RETURN(const size_t count, java::WriteJsonArguments(out, request.arguments()));
  if (request.parameter_types().empty() || std::cmp_equal(count, request.parameter_types_size())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      Cat(count, " arguments do not match ", request.parameter_types_size(), " parameter types"));
}

absl::Status ReadProtobufJson(hessian::Reader& in, Message& request) {
  std::string_view json;
  int count = 0;
  for (Container list = in.OpenList(); in.Next(list); ++count) json = in.ReadString();
  if (count != 1) in.Fail("generic=protobuf-json takes one string");
  TANDEM_RETURN_IF_ERROR(in.status());
  return ParseProtobufJson(json, request, /*strict=*/false);
}

}  // namespace

absl::StatusOr<GenericTarget> GenericTarget::Read(ObjectReader& reader) {
  TANDEM_ASSIGN_OR_RETURN(hessian::Reader* const in, HessianOf(reader));
  GenericTarget target{.method = in->ReadString(), .parameter_types = {}};
  if (in->Peek() == hessian::Kind::kNull) {
    in->Skip();
  } else {
    target.parameter_types.emplace();
    int count = 0;
    for (Container list = in->OpenList(); in->Next(list);) {
      *target.parameter_types += java::Descriptor(in->ReadString());
      if (++count > kMostParameters) in->Fail("there are more parameter types than Java allows");
    }
  }
  if (!in->ok()) return in->status();
  return target;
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
  TANDEM_ASSIGN_OR_RETURN(hessian::Writer* const out, HessianOf(writer));
  if (form == kGenericJson) {
    return WriteGenericRequest(*out, static_cast<const GenericRequest&>(*request));
  }
  return java::WriteValues(*out, java_->parameters, *request, java::Spelling::kObjects);
}

absl::Status MethodCodec::ReadReply(CallForm form, ObjectReader* reader, Message& reply) const {
  if (form == kProtobuf) {
    if (reader != nullptr) return reader->ReadMessage(reply);
    if (reply.GetDescriptor()->field_count() == 0) return absl::OkStatus();
    return absl::InvalidArgumentError("the provider returned null");
  }
  hessian::Reader null("N");
  hessian::Reader* in = &null;
  if (reader != nullptr) {
    TANDEM_ASSIGN_OR_RETURN(in, HessianOf(*reader));
  }
  if (form == kGenericJson) {
    TANDEM_ASSIGN_OR_RETURN(*static_cast<GenericReply&>(reply).mutable_result(),
                            java::ReadAsJson(*in));
    return absl::OkStatus();
  }
  if (java_->result.size() == 0) in->Skip();
  return java::ReadValues(*in, java_->result, reply);
}

absl::Status MethodCodec::ReadRequest(CallForm form, ObjectReader& reader, Message& request) const {
  if (form == kProtobuf) return reader.ReadMessage(request);
  TANDEM_ASSIGN_OR_RETURN(hessian::Reader* const in, HessianOf(reader));
  if (form == kGenericProtobufJson) return ReadProtobufJson(*in, request);
  return form == kObjects ? java::ReadValues(*in, java_->parameters, request)
                          : java::ReadValueList(*in, java_->parameters, request);
}

absl::Status MethodCodec::WriteReply(CallForm form, ObjectWriter& writer,
                                     const Message& reply) const {
  if (form == kProtobuf || (form == kGenericRawReturn && !maps_interface_)) {
    return writer.WriteOutgoing(reply, reply_class_);
  }
  TANDEM_ASSIGN_OR_RETURN(hessian::Writer* const out, HessianOf(writer));
  if (form == kGenericProtobufJson) {
    TANDEM_ASSIGN_OR_RETURN(const std::string json, WriteJsonReply(reply));
    out->WriteString(json);
    return absl::OkStatus();
  }
  if (java_->result.size() == 0) out->WriteNull();
  return java::WriteValues(*out, java_->result, reply,
                           form == kGenericMaps ? java::Spelling::kMaps : java::Spelling::kObjects);
}

// A generic caller has none of the service's classes, so Dubbo gives it the name of one as text.
// It does so for the JDK's exceptions too, and under its old package name.
void MethodCodec::WriteError(CallForm form, ObjectWriter& writer, const absl::Status& error) const {
  const JavaException exception = java::ToException(error, *method_);
  if (form == kProtobuf || form == kObjects) return writer.WriteException(exception);
  static constexpr std::array<std::string_view, 3> kFields = {"exceptionClass", "exceptionMessage",
                                                              "detailMessage"};
  hessian::Writer& out = *writer.AsHessian();  // The arguments were read in it.
  out.BeginObject(out.DefineClass("com.alibaba.dubbo.rpc.service.GenericException", kFields));
  out.WriteString(exception.class_name);
  out.WriteString(exception.message);
  out.WriteString(exception.message);
}

absl::Status MethodCodec::ReadJsonRequest(std::string_view body, std::string_view query,
                                          Message& request) const {
  return ParseJsonRequest(body, query, maps_interface_ ? java_ : nullptr, request);
}

absl::StatusOr<std::string> MethodCodec::WriteJsonReply(const Message& reply) {
  std::string json;
  const ProtobufLogScope log_scope;
  const auto printed = google::protobuf::util::MessageToJsonString(reply, &json);
  if (printed.ok()) return json;
  return absl::InternalError(Cat("cannot write the reply as JSON: ", Quote(printed.ToString())));
}

}  // namespace tandem
