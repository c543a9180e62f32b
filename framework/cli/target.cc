#include "framework/cli/target.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "google/protobuf/util/json_util.h"
#include "protocol/java/json.h"
#include "protocol/java/message_reader.h"
#include "protocol/java/type_name.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/generic.pb.h"

namespace tandem::cli {
namespace {

using google::protobuf::Message;

constexpr absl::Duration kReflectionTimeout = absl::Seconds(10);

absl::Status NeedsInterface() {
  return absl::InvalidArgumentError(
      "without --proto this needs the service's interface, as the URL's path or in the method, "
      "such as com.shop.OrderService/findOrder");
}

std::string FieldsOf(const google::protobuf::Descriptor& type) {
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) names.emplace_back(type.field(i)->name());
  return names.empty() ? "no fields" : Cat("fields: ", absl::StrJoin(names, ", "));
}

}  // namespace

std::vector<Option> Target::Options() {
  return {
      {"url", "dubbo://, tri:// or a registry, with any of a consumer's keys", &url_, "URL", true},
      {"method", "As SayHello or demo.Greeter/SayHello", &method_name_, "METHOD", true},
      {"request", "JSON, @FILE, or - for standard input (default: empty)", &input_, "JSON"},
      {"--proto", "Take the types from this file; repeat for more", &protos_, "FILE"},
      {"-I,--import-path", "Where its imports are; repeat for more", &import_folders_, "FOLDER"},
      {"--type", "A generic call's Java type, once for each parameter", &parameter_types_, "NAME"},
      {"-a,--attach", "Send an attachment; repeat for more", &attachments_, "KEY=VALUE"},
      {"-t,--timeout", "For each call, as 500ms or 5s (default: the URL's, or 1s)", &timeout_,
       "TIME"},
      {"-v,--verbose", "Say more on standard error", &verbose_, ""}};
}

absl::Status Target::ReadCallOptions() {
  TANDEM_ASSIGN_OR_RETURN(const absl::Duration timeout, ParseTime("--timeout", timeout_, {}));
  if (!timeout_.empty()) call_options_.SetTimeout(timeout);
  for (const std::string_view attachment : attachments_) {
    const size_t equals = attachment.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      return absl::InvalidArgumentError("--attach takes KEY=VALUE");
    }
    call_options_.Attach(attachment.substr(0, equals), attachment.substr(equals + 1));
  }
  return absl::OkStatus();
}

absl::Status Target::Resolve() {
  TANDEM_RETURN_IF_ERROR(ReadCallOptions());
  std::string service;
  if (const size_t cut = method_name_.find_last_of("/."); cut != std::string::npos) {
    const size_t start = cut > 0 && method_name_.front() == '/' ? 1 : 0;
    service = method_name_.substr(start, cut - start);
    method_name_.erase(0, cut + 1);
  }
  TANDEM_ASSIGN_OR_RETURN(caller_, Caller::Open(url_, verbose_));
  const bool needs_name =
      protos_.empty() &&
      (caller_->is_registry() || caller_->TripleProviders().empty() || !parameter_types_.empty());
  if (needs_name && caller_->service_name().empty()) {
    if (service.empty()) return NeedsInterface();
    caller_->SetPath(std::exchange(service, {}));
  }
  TANDEM_ASSIGN_OR_RETURN(const Schema* const schema,
                          FindSchema(!service.empty() || !caller_->service_name().empty()));
  if (schema == nullptr && caller_->service_name().empty()) caller_->SetPath(service);
  TANDEM_RETURN_IF_ERROR(schema != nullptr ? UseSchema(*schema, service) : UseGenericCall());
  if (verbose_) {
    PrintNote(is_generic() ? Cat("a generic call of ", caller_->service_name(), "/", method_name_)
                           : Cat(method_->full_name(), ", with types from ",
                                 protos_.empty() ? "reflection" : "--proto"));
  }
  return absl::OkStatus();
}

absl::StatusOr<const Schema*> Target::FindSchema(bool has_name) {
  if (!protos_.empty()) return caller_->ReadFiles(protos_, import_folders_);
  if (!import_folders_.empty()) return absl::InvalidArgumentError("-I needs --proto");
  if (!parameter_types_.empty()) return nullptr;
  std::vector<Url> listed;
  if (caller_->is_registry()) {
    TANDEM_ASSIGN_OR_RETURN(listed, caller_->ListProviders());
  }
  const std::vector<Url> providers = caller_->TripleProviders(listed);
  if (providers.empty()) return nullptr;
  absl::StatusOr<const Schema*> schema = caller_->Reflect(providers, kReflectionTimeout);
  const bool described = schema.ok() && !(*schema)->services().empty();
  if (!described && std::ranges::count(listed, "dubbo", &Url::scheme) > 0) return nullptr;
  // Java has no reflection for a plain interface.
  if (has_name && absl::IsUnimplemented(schema.status())) return nullptr;
  // Those that have told of the types surely take them.
  if (caller_->is_registry()) caller_->SetDefault("protocol", "tri");
  return schema;
}

absl::Status Target::UseSchema(const Schema& schema, const std::string& service) {
  if (!parameter_types_.empty()) {
    return absl::InvalidArgumentError("--type is for generic calls, which have no --proto");
  }
  // The URL may name an interface that no file knows of.
  const std::string in_url = caller_->service_name();
  const bool known = std::ranges::any_of(
      schema.services(), [&](const auto* each) { return Schema::IsCalled(*each, in_url); });
  const bool named = !service.empty() && service != in_url;
  TANDEM_ASSIGN_OR_RETURN(method_, schema.Find(named   ? service
                                               : known ? in_url
                                                       : "",
                                               method_name_));
  request_prototype_ = &schema.Prototype(*method_->input_type());
  reply_prototype_ = &schema.Prototype(*method_->output_type());
  return absl::OkStatus();
}

absl::Status Target::UseGenericCall() {
  for (const std::string& type : parameter_types_) {
    TANDEM_RETURN_IF_ERROR(java::TypeName::Parse(type).status());
  }
  method_ = GenericService()->method(0);
  request_prototype_ = &GenericRequest::default_instance();
  reply_prototype_ = &GenericReply::default_instance();
  return absl::OkStatus();
}

bool Target::is_generic() const { return method_->service() == GenericService(); }

absl::Status Target::Connect() {
  TANDEM_ASSIGN_OR_RETURN(reference_, caller_->Refer(*method_->service()));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Message>> Target::ParseRequest(std::string_view json) const {
  const std::string text(absl::StripAsciiWhitespace(AbslView(json)));
  std::unique_ptr<Message> request(request_prototype_->New());
  if (!is_generic()) {
    if (text.empty()) return request;
    const bool is_java = java::ServiceMapping::IsDeclared(*method_->service());
    if (is_java && text.starts_with('[')) {
      TANDEM_ASSIGN_OR_RETURN(const auto mapping, java::ServiceMapping::Of(*method_->service()));
      java::Graph graph;
      TANDEM_ASSIGN_OR_RETURN(const java::Value arguments, java::DecodeJsonArguments(text, graph));
      TANDEM_RETURN_IF_ERROR(java::ReadValues(arguments.container->items, graph,
                                              mapping->method(method_->index()).parameters,
                                              java::Conversion::kLoose, *request));
      return request;
    }
    const auto parsed = google::protobuf::util::JsonStringToMessage(text, request.get());
    if (parsed.ok()) return request;
    std::string why(parsed.message());
    if (why.starts_with(": ")) why.erase(0, 2);  // where a field's name would stand
    return absl::InvalidArgumentError(Cat("the JSON is not a ", method_->input_type()->full_name(),
                                          " (", FieldsOf(*method_->input_type()),
                                          "): ", OneLine(why.substr(0, why.find('\n')), 500),
                                          is_java ? "; or give Java's arguments as an array" : ""));
  }

  auto& generic = static_cast<GenericRequest&>(*request);
  generic.set_method(method_name_);
  for (const std::string& type : parameter_types_) generic.add_parameter_types(type);
  generic.set_arguments(text.starts_with('[') ? text : Cat("[", text, "]"));
  java::Graph graph;
  TANDEM_ASSIGN_OR_RETURN(const java::Value arguments,
                          java::DecodeJsonArguments(generic.arguments(), graph));
  const size_t count = arguments.container->items.size();
  if (parameter_types_.empty() || count == parameter_types_.size()) return request;
  return absl::InvalidArgumentError(
      Cat(count, " arguments do not match ", parameter_types_.size(), " of --type"));
}

absl::StatusOr<std::unique_ptr<Message>> Target::ReadRequest() const {
  TANDEM_ASSIGN_OR_RETURN(Input input, Input::Open(input_));
  TANDEM_ASSIGN_OR_RETURN(const std::string json, input.ReadAll());
  return ParseRequest(json);
}

std::unique_ptr<Message> Target::NewReply() const {
  return std::unique_ptr<Message>(reply_prototype_->New());
}

absl::StatusOr<std::string> Target::ToJson(const Message& reply) const {
  std::string json;
  if (is_generic()) {
    json = static_cast<const GenericReply&>(reply).result();
    return json.empty() ? "null" : json;  // after a one-way call
  }
  const auto printed = google::protobuf::util::MessageToJsonString(reply, &json);
  if (printed.ok()) return json;
  return absl::InternalError(
      Cat("cannot write the reply as JSON: ", std::string(printed.message())));
}

}  // namespace tandem::cli
