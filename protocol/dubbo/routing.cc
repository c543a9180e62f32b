#include "protocol/dubbo/routing.h"

#include <algorithm>
#include <utility>

#include "protocol/codec/method_codec.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {
namespace {

bool IsGeneric(const RequestPreamble& head) {
  return head.parameter_types == kGenericParameterTypes && head.method.starts_with(kGenericMethod);
}

// A message may have been renamed, and its class moved. But one of the JDK's classes, or another of
// the same file's messages, is the parameter of some other overload, and would be misread.
bool MayBeRequestOf(const Route& route, std::string_view types) {
  if (types == route.codec->request_descriptor()) return true;
  if (!types.starts_with('L') || types.find(';') != types.size() - 1) return false;
  const google::protobuf::Descriptor& request = *route.method->input_type();
  const std::string_view binary_name = types.substr(1, types.size() - 2);
  const std::string name(binary_name.substr(binary_name.find_last_of("/$") + 1));
  return name == request.name() ||
         (!types.starts_with("Ljava/") && request.file()->FindMessageTypeByName(name) == nullptr);
}

}  // namespace

// Group and path come after the arguments. Those are skipped here only if the pool depends on it.
absl::Status RequestRouter::FindPool(const ExportTable& exports) {
  const std::unique_ptr<ObjectReader> reader = serialization_.NewReader(body_);
  TANDEM_ASSIGN_OR_RETURN(const RequestPreamble head, RequestPreamble::Read(*reader));
  shape_.head_size = reader->position();
  shape_.takes_reply_attachments = head.TakesReplyAttachments();
  target_.variants = exports.Find(head.service);
  if (head.method == kEchoMethod) {
    shape_.arguments = RequestShape::Arguments::kEcho;
    if (CountParameters(head.parameter_types).value_or(0) == 1) return ChooseByAttachments(head);
    return absl::InvalidArgumentError("$echo takes one argument");
  }
  if (IsGeneric(head)) return ChooseByAttachments(head);
  if (target_.variants == nullptr) {
    return ChooseEndpoint(nullptr, {head.service, head.version}).status();
  }

  int candidates = 0;
  for (const auto& endpoint : *target_.variants) {
    if (endpoint->key().version != head.version) continue;
    const Route* route = endpoint->FindJavaRoute(head.method, head.parameter_types);
    if (route == nullptr || (candidates++ > 0 && route->executor != target_.route->executor)) {
      return ChooseByAttachments(head);
    }
    Choose(*route, *endpoint, head);
  }
  if (candidates == 0) return ChooseByAttachments(head);
  if (candidates > 1) target_.endpoint = nullptr;
  shape_.head_decides_pool = true;
  return absl::OkStatus();
}

absl::Status RequestRouter::WithHead(
    absl::FunctionRef<absl::Status(const RequestPreamble&)> use) const {
  const std::unique_ptr<ObjectReader> reader = serialization_.NewReader(body_);
  TANDEM_ASSIGN_OR_RETURN(const RequestPreamble head, RequestPreamble::Read(*reader));
  return use(head);
}

absl::Status RequestRouter::FindEndpoint() {
  if (target_.endpoint != nullptr) return absl::OkStatus();
  return WithHead([&](const RequestPreamble& head) { return ChooseByAttachments(head); });
}

absl::Status RequestRouter::ChooseByAttachments(const RequestPreamble& head) {
  TANDEM_ASSIGN_OR_RETURN(int arguments, CountParameters(head.parameter_types));
  const std::unique_ptr<ObjectReader> reader =
      serialization_.NewReader(body_.substr(shape_.head_size));
  std::optional<GenericTarget> generic;
  if (IsGeneric(head)) {
    TANDEM_ASSIGN_OR_RETURN(generic, GenericTarget::Read(*reader));
    arguments = 1;
  }
  for (int i = 0; i < arguments; ++i) TANDEM_RETURN_IF_ERROR(reader->Skip());
  TANDEM_ASSIGN_OR_RETURN(const RequestContext context, RequestContext::Read(*reader, nullptr));
  TANDEM_ASSIGN_OR_RETURN(const Endpoint* endpoint,
                          ChooseEndpoint(target_.variants.get(), {head.service, head.version,
                                                                  context.group, context.path}));
  if (head.method == kEchoMethod) return absl::OkStatus();
  const Route* route = nullptr;
  if (generic) {
    TANDEM_ASSIGN_OR_RETURN(route, endpoint->FindGenericRoute(*generic));
  } else {
    route = endpoint->FindJavaRoute(head.method, head.parameter_types);
  }
  if (route == nullptr) return endpoint->NoRoute(head.method, head.parameter_types);
  Choose(*route, *endpoint, head);
  return absl::OkStatus();
}

void RequestRouter::Choose(const Route& route, const Endpoint& endpoint,
                           const RequestPreamble& head) {
  using enum RequestShape::Arguments;
  const std::string_view types = head.parameter_types;
  target_.route = &route;
  target_.endpoint = &endpoint;
  shape_.argument_count = 1;
  if (IsGeneric(head)) {
    shape_.arguments = kGeneric;
    shape_.argument_count = 3;
  } else if (endpoint.maps_interface() && types == route.codec->java()->parameter_types) {
    shape_.arguments = types == route.codec->request_descriptor() ? kEither : kObjects;
    shape_.argument_count = route.codec->java()->parameters.size();
  } else {
    shape_.arguments = MayBeRequestOf(route, types) ? kMessage : kWrong;
  }
}

absl::Status RequestRouter::WrongArguments() const {
  return WithHead([&](const RequestPreamble& head) {
    return absl::InvalidArgumentError(
        Cat(target_.route->method->full_name(), " takes one message, ",
            target_.route->codec->request_descriptor(), ", not ", Quote(head.parameter_types)));
  });
}

absl::Status RequestRouter::CheckExported(const RequestContext& context) const {
  const ServiceKey& key = target_.endpoint->key();
  if (context.group == key.group && context.path == key.path) return absl::OkStatus();
  return WithHead([&](const RequestPreamble& head) {
    return ChooseEndpoint(target_.variants.get(),
                          {head.service, head.version, context.group, context.path})
        .status();
  });
}

}  // namespace tandem::dubbo
