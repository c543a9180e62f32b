#include "protocol/service/service_key.h"

#include "google/protobuf/descriptor.pb.h"
#include "protocol/java/class_name.h"
#include "protocol/service/method_names.h"
#include "spi/base/text.h"
#include "tandem/generic.pb.h"
#include "tandem/options.pb.h"

namespace tandem {

ServiceKey ServiceKey::Of(const Url& url, const google::protobuf::ServiceDescriptor& service) {
  ServiceKey key;
  key.interface = url.Get("interface").value_or("");
  if (key.interface.empty()) {
    key.interface =
        &service == GenericService() ? url.path() : service.options().GetExtension(java_interface);
  }
  if (key.interface.empty()) key.interface = InJavaPackage(*service.file(), service.name());
  key.path = url.path();
  if (key.path.empty())
    key.path = CallsGeneratedStub(url) ? std::string(service.full_name()) : key.interface;
  key.group = url.Get("group").value_or("");
  key.version = NormalVersion(url.Get("version").value_or(""));
  return key;
}

std::string_view ServiceKey::NormalVersion(std::string_view version) {
  return version == "0.0.0" || version == "*" ? std::string_view() : version;
}

std::string ServiceKey::ToString() const {
  return Cat(group, group.empty() ? "" : "/", path, version.empty() ? "" : ":", version);
}

std::string ServiceKey::ListedName() const {
  return ServiceKey{interface, interface, group, version}.ToString();
}

MethodName ServiceKey::NameOf(const google::protobuf::MethodDescriptor& method, Side side) const {
  return {.side = side,
          .service = ListedName(),
          .group = group,
          .version = version,
          .method = LowerFirst(method.name()),
          .pool = {}};
}

std::shared_ptr<const TracedMethod> ServiceKey::TraceOf(
    const google::protobuf::MethodDescriptor& method, Side side, const Url& address,
    bool through_registry) const {
  return std::make_shared<TracedMethod>(TracedMethod{
      .side = side,
      .interface = interface,
      .method = HasOtherJavaName(method) ? java::MethodName(method) : LowerFirst(method.name()),
      .group = group,
      .version = version,
      .scheme = address.scheme(),
      .host = address.host(),
      .port = address.port(),
      .through_registry = through_registry});
}

std::string ServiceKeyText(const Url& url, std::string_view name) {
  return ServiceKey{.interface = {},
                    .path = std::string(name),
                    .group = std::string(url.Get("group").value_or("")),
                    .version = std::string(url.Get("version").value_or(""))}
      .ToString();
}

bool CallsGeneratedStub(const Url& url) {
  const bool is_grpc = url.scheme() == "tri" || url.scheme() == "grpc";
  return url.Get("proxy") == "nativestub" || (is_grpc && !url.Get("interface"));
}

const google::protobuf::ServiceDescriptor* GenericService() {
  return GenericRequest::descriptor()->file()->service(0);
}

absl::Status CheckGenericUrl(const Url& url, const google::protobuf::ServiceDescriptor& service) {
  if (&service != GenericService() || !url.path().empty() || url.Get("interface")) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "a generic consumer needs the Java interface, as the URL's path or as interface=");
}

}  // namespace tandem
