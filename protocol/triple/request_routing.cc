// The part of RequestHead that finds the method, and the form of its messages. A caller that has
// the Java interface, or stands in for one that has, goes by Java's name for the method.

#include <algorithm>
#include <string>

#include "protocol/call/token.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/type_name.h"
#include "protocol/triple/framing.h"
#include "protocol/triple/request.h"
#include "protocol/triple/wrapper.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

constexpr size_t kLargestEcho = 64 * 1024;

bool IsGeneric(std::string_view name) {
  return name.starts_with(kGenericMethod) && (name == kGenericMethod || name == "$invokeAsync");
}

// Whether Java's parameter may be the protobuf message itself, which it would not wrap.
bool MayTakeProtobuf(const Route& route) {
  return route.codec->java()->parameter_types == route.codec->request_descriptor();
}

// What tells overloads apart in a path: the first letter of each parameter's simple type name.
std::string Initials(const java::Signature& parameters) {
  std::string initials;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& type = parameters.erased(i);
    initials += type[type.find_last_of(".$") + 1];
  }
  return initials;
}

// A server stream's types may end in the observer's, or not.
const Route* FindOverload(const Endpoint& endpoint, std::string_view name,
                          const WrapperView& wrapper) {
  const std::span<const Route* const> overloads = endpoint.Overloads(name);
  if (overloads.size() == 1) return overloads.front();
  const bool observed = !wrapper.types.empty() && wrapper.types.back() == java::kObserverClass;
  std::string types;
  for (size_t i = 0; i < wrapper.types.size() - (observed ? 1 : 0); ++i) {
    types += java::Descriptor(wrapper.types[i]);
  }
  if (!observed) return endpoint.FindJavaRoute(name, types);
  const auto stream = std::ranges::find_if(overloads, [&](const Route* route) {
    return route->streams() && route->codec->java()->parameter_types == types;
  });
  return stream != overloads.end() ? *stream : nullptr;
}

}  // namespace

absl::Status RequestHead::ChooseJsonRoute(Target& target) {
  const Endpoint& endpoint = *target.endpoint;
  const std::string_view name = method_name();
  const size_t tilde = name.find('~');
  const std::span<const Route* const> overloads = endpoint.Overloads(name.substr(0, tilde));
  std::string choices;
  for (const Route* route : overloads) {
    const std::string initials = Initials(route->codec->java()->parameters);
    const bool matches = tilde != std::string_view::npos ? initials == name.substr(tilde + 1)
                                                         : overloads.size() == 1;
    if (matches && target.route != nullptr) {
      return absl::InternalError(Cat(Quote(name), " stands for several overloads"));
    }
    if (matches) target.route = route;
    choices += Cat(" ", route->codec->java()->name, "~", initials);
  }
  if (!overloads.empty()) {
    form_ = CallForm::kObjects;
    if (target.route != nullptr) return absl::OkStatus();
    const std::string advice = Cat(Quote(name), " names no one overload; choose from", choices);
    return tilde == std::string_view::npos ? absl::InternalError(advice)
                                           : absl::UnimplementedError(advice);
  }
  target.route = endpoint.FindRoute(name);
  return target.route != nullptr ? absl::OkStatus() : endpoint.NoRoute(name);
}

// Leaves the route null where only the first message can tell.
absl::Status RequestHead::ChooseGrpcRoute(Target& target) {
  const Endpoint& endpoint = *target.endpoint;
  const std::string_view name = method_name();
  const std::span<const Route* const> overloads = endpoint.Overloads(name);
  if (overloads.empty()) {
    if (IsGeneric(name) || name == kEchoMethod) return absl::OkStatus();
    target.route = endpoint.FindRoute(name);
    return target.route != nullptr ? absl::OkStatus() : endpoint.NoRoute(name);
  }
  if (overloads.size() > 1) return absl::OkStatus();
  const Route& route = *overloads.front();
  const bool from_dubbo = from_tandem_ || !application_.empty();
  if (from_dubbo && route.method->name() != name && !MayTakeProtobuf(route)) {
    target.route = &route;
    form_ = CallForm::kObjects;
  } else if (!from_dubbo && route.method->client_streaming() &&
             endpoint.FindRoute(name) == &route) {
    target.route = &route;  // Its handler may be the first to speak.
  }
  return absl::OkStatus();
}

std::optional<Response> RequestHead::ResolveByMessage(std::string_view messages, size_t payload,
                                                      Target& target) {
  // This is the I/O thread, so a caller without the token has nothing inflated.
  const std::optional<std::string>& token = target.endpoint->token();
  if (method_name() == kEchoMethod) {
    payload = std::min(payload, kLargestEcho);
  } else if (messages.front() != 0 && token && !ShowsToken(attachments(), *token)) {
    return Failure(absl::PermissionDeniedError("the call lacks the provider's token"));
  }
  std::optional<Response> echo;
  const absl::Status chosen =
      TakeMessage(messages, payload, [&](std::string_view content) -> absl::Status {
        if (IsGeneric(method_name())) return ChooseGenericRoute(content, target);
        if (method_name() != kEchoMethod) return ChooseByWrapper(content, target);
        const std::optional<WrapperView> wrapper = WrapperView::Parse(content);
        if (!wrapper || wrapper->values.size() != 1) {
          return absl::InvalidArgumentError("$echo takes one argument");
        }
        builtin::Wrapper reply;
        reply.set_serialization(hessian::ToUtf8(wrapper->serialization));
        reply.add_values(std::string(wrapper->values.front()));
        reply.add_types("java.lang.Object");
        TANDEM_ASSIGN_OR_RETURN(echo.emplace().body, EncodeMessage(reply, false, payload));
        return absl::OkStatus();
      }).status();
  return chosen.ok() ? echo : NotFound(chosen);
}

absl::Status RequestHead::ChooseByWrapper(std::string_view content, Target& target) {
  const Endpoint& endpoint = *target.endpoint;
  const std::string_view name = method_name();
  const std::optional<WrapperView> wrapper = WrapperView::Parse(content);
  const Route* const rpc = endpoint.FindRoute(name);
  if (rpc != nullptr) {
    const google::protobuf::Descriptor& request = *rpc->method->input_type();
    const bool renamed = rpc->method->name() != name;
    const bool surely_wrapped = renamed && from_other_dubbo() && !MayTakeProtobuf(*rpc);
    const bool suspect = renamed || from_other_dubbo() || request.field_count() == 0;
    if (!surely_wrapped && !(wrapper && wrapper->IsWrapperRatherThan(request, suspect))) {
      target.route = rpc;
      return absl::OkStatus();
    }
  }
  form_ = CallForm::kObjects;
  target.route = FindOverload(endpoint, name, wrapper.value_or(WrapperView()));
  return target.route != nullptr ? absl::OkStatus() : endpoint.NoRoute(name);
}

absl::Status RequestHead::ChooseGenericRoute(std::string_view content, Target& target) {
  TANDEM_ASSIGN_OR_RETURN(form_, GenericForm(attachments().Get("generic").value_or("")));
  WrapperReader items(content);
  TANDEM_ASSIGN_OR_RETURN(const GenericTarget generic, GenericTarget::Read(items));
  TANDEM_ASSIGN_OR_RETURN(target.route, target.endpoint->FindGenericRoute(generic));
  return absl::OkStatus();
}

}  // namespace tandem::triple
