#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "protocol/call/call_observer.h"
#include "protocol/codec/method_codec.h"
#include "protocol/service/admission.h"
#include "protocol/service/service_key.h"
#include "remoting/transporter.h"
#include "tandem/protocol.h"

namespace tandem {

// What a protocol needs to serve one method, worked out at Export.
struct Route {
  bool streams() const { return method->client_streaming() || method->server_streaming(); }

  const google::protobuf::MethodDescriptor* method = nullptr;
  const MethodCodec* codec = nullptr;  // null for a built-in service
  std::shared_ptr<Executor> executor;  // null if the dispatcher keeps requests off the pool
  CallObserver observer;
  std::unique_ptr<Admission> admission;
};

// One service as it is exported at one address: its names, and the pool of each method.
// Owner: shared by an ExportTable and the calls that are running. Immutable, so any thread.
class Endpoint {
 public:
  // Finds or makes the pools and starts the service.
  static absl::StatusOr<std::shared_ptr<const Endpoint>> Create(const Url& url,
                                                                std::shared_ptr<Service> service,
                                                                const DispatchPlan& plan,
                                                                Transporter& transporter);

  const ServiceKey& key() const { return key_; }
  // Each name that a caller may know the service by: its path, and its Java and proto names.
  const std::vector<std::string>& names() const { return names_; }
  Service& service() const { return *service_; }
  // The same, without what the observers of its routes do.
  Invoker& invoker() const { return *invoker_; }
  // What its callers must show, if anything.
  const std::optional<std::string>& token() const { return token_; }
  bool compresses() const { return compresses_; }
  // Whether gRPC's reflection may show it.
  bool reflects() const { return reflects_; }
  // The service's pool. That of a port's first service also runs the port's other events.
  const std::shared_ptr<Executor>& port_pool() const { return port_pool_; }

  // Takes "SayHello", "sayHello" and either with "Async". Null if there is no such method.
  const Route* FindRoute(std::string_view method) const;
  // The same for a Java caller. Where the service maps a Java interface, `parameter_types` choose
  // among overloads; a generic call may leave them out.
  const Route* FindJavaRoute(std::string_view method,
                             std::optional<std::string_view> parameter_types) const;
  absl::StatusOr<const Route*> FindGenericRoute(const GenericTarget& target) const;
  // Whether the service maps one.
  bool maps_interface() const { return !by_java_name_.empty(); }
  // The methods of that interface that have this name.
  std::span<const Route* const> Overloads(std::string_view name) const;
  // Says why neither found one.
  absl::Status NoRoute(std::string_view method,
                       std::optional<std::string_view> parameter_types = std::nullopt) const;

 private:
  Endpoint() = default;

  void IndexRoutes();

  ServiceKey key_;
  std::optional<std::string> token_;
  bool compresses_ = false;
  bool reflects_ = true;
  std::vector<std::string> names_;
  std::shared_ptr<Service> service_;
  Invoker* invoker_ = nullptr;
  std::shared_ptr<Executor> port_pool_;
  std::vector<MethodCodec> codecs_;
  std::vector<Route> routes_;
  absl::flat_hash_map<std::string, const Route*> by_name_;
  absl::flat_hash_map<std::string, std::vector<const Route*>> by_java_name_;
};

}  // namespace tandem
