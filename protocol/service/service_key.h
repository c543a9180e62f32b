#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "google/protobuf/descriptor.h"
#include "protocol/call/span_data.h"
#include "spi/meter/figures.h"
#include "tandem/url.h"

namespace tandem {

// What tells one service on a port from the others.
struct ServiceKey {
  // The interface is `interface=`, or the name Java gives the service. The path is the URL's, or
  // the interface.
  static ServiceKey Of(const Url& url, const google::protobuf::ServiceDescriptor& service);

  // Empty for each of Dubbo's ways to say "no version".
  static std::string_view NormalVersion(std::string_view version);

  // "group/path:version", without the parts that are empty.
  std::string ToString() const;
  // The same with the interface for the path, as a registry and Dubbo's metrics have it.
  std::string ListedName() const;
  // What a method's calls are counted under.
  MethodName NameOf(const google::protobuf::MethodDescriptor& method, Side side) const;
  // What its spans say, where `address` is as TracedMethod has it.
  std::shared_ptr<const TracedMethod> TraceOf(const google::protobuf::MethodDescriptor& method,
                                              Side side, const Url& address,
                                              bool through_registry = false) const;

  std::string interface;
  std::string path;
  std::string group;
  std::string version;
};

// Whether the peer's code came from Dubbo's generator or gRPC's, which spell the path and the
// methods as the .proto file does.
bool CallsGeneratedStub(const Url& url);

// The service of tandem/generic.proto, which stands for whichever one its URL names.
const google::protobuf::ServiceDescriptor* GenericService();
absl::Status CheckGenericUrl(const Url& url, const google::protobuf::ServiceDescriptor& service);

// As ServiceKey::ToString(), with the URL's group and version as they stand.
std::string ServiceKeyText(const Url& url, std::string_view name);

}  // namespace tandem
