#include "protocol/service/endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/call/token.h"
#include "protocol/service/filtered_service.h"
#include "protocol/service/pool_plan.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/inbox.h"
#include "spi/url/parameter_reader.h"

namespace tandem {

absl::StatusOr<std::shared_ptr<const Endpoint>> Endpoint::Create(const Url& url,
                                                                 std::shared_ptr<Service> service,
                                                                 const DispatchPlan& plan,
                                                                 Transporter& transporter) {
  const google::protobuf::ServiceDescriptor& descriptor = service->descriptor();
  std::shared_ptr<Endpoint> self(new Endpoint);
  self->key_ = ServiceKey::Of(url, descriptor);
  self->names_ = {self->key_.path, self->key_.interface, std::string(descriptor.full_name())};
  std::ranges::sort(self->names_);
  self->names_.erase(std::ranges::unique(self->names_).begin(), self->names_.end());

  TANDEM_ASSIGN_OR_RETURN(self->compresses_, ReadCompression(url));
  self->token_ = DemandedToken(url);
  ParameterReader reader(url);
  self->reflects_ = reader.Bool("reflection");
  TANDEM_RETURN_IF_ERROR(reader.status());

  TANDEM_ASSIGN_OR_RETURN(self->codecs_, MethodCodec::ForProvider(descriptor));
  // Null if a user's wrapper stands in front of it. It then traces and logs its calls itself.
  const auto* const filtered = dynamic_cast<const FilteredService*>(service.get());
  const HandlerTraits handlers = filtered != nullptr ? filtered->parts().handlers : HandlerTraits();
  TANDEM_ASSIGN_OR_RETURN(const PoolPlan pools,
                          PoolPlan::Of(url, descriptor, handlers, transporter.extensions()));
  Meters* const own_meters = filtered != nullptr ? filtered->parts().own_meters.get() : nullptr;
  std::shared_ptr<ManagedExecutor> pool;
  if (own_meters == nullptr) {
    TANDEM_ASSIGN_OR_RETURN(pool, transporter.executors().Acquire(pools.service));
  }
  const bool pooled = plan.request == RunOn::kPool || plan.mailbox;
  self->port_pool_ = pool;
  self->invoker_ = filtered != nullptr ? filtered->parts().chain.get() : service.get();
  std::vector<MethodName> names;
  for (int i = 0; i < descriptor.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *descriptor.method(i);
    std::shared_ptr<ManagedExecutor> own;
    if (pools.methods[i]) {
      TANDEM_ASSIGN_OR_RETURN(own, transporter.executors().Acquire(*pools.methods[i]));
    }
    TANDEM_ASSIGN_OR_RETURN(const auto limits, Admission::Settings::Read(url, method));
    MethodName& name = names.emplace_back(self->key_.NameOf(method, Side::kProvider));
    if (ManagedExecutor* const used = (own != nullptr ? own : pool).get();
        pooled && used != nullptr) {
      name.pool = used->name();
      if (handlers.batches) used->NoteBatches();
    }
    CallObserver observer = filtered != nullptr ? filtered->parts().observers[i] : CallObserver();
    self->routes_.push_back({&method, &self->codecs_[i], std::move(own), std::move(observer),
                             std::make_unique<Admission>(method, limits, transporter.log())});
  }

  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Executor> executor,
                          service->Start(std::move(pool)));
  self->service_ = std::move(service);
  for (Route& route : self->routes_) {
    if (route.executor == nullptr) route.executor = executor;
    MethodName& name = names[route.method->index()];
    if (const auto* inbox = dynamic_cast<Inbox*>(route.executor.get())) name.pool = inbox->name();
    route.observer.meter = (own_meters != nullptr ? *own_meters : transporter.meters()).For(name);
    if (!pooled) route.executor = nullptr;
  }
  self->IndexRoutes();
  return self;
}

// Exact names go in first, so that no other spelling can hide one.
void Endpoint::IndexRoutes() {
  if (java::ServiceMapping::IsDeclared(service_->descriptor())) {
    for (const Route& route : routes_) by_java_name_[route.codec->java()->name].push_back(&route);
  }
  for (const std::string_view suffix : {"", "Async"}) {
    for (const Route& route : routes_) by_name_.emplace(Cat(route.method->name(), suffix), &route);
    for (const Route& route : routes_) {
      by_name_.emplace(Cat(LowerFirst(route.method->name()), suffix), &route);
      by_name_.emplace(Cat(UpperFirst(route.method->name()), suffix), &route);
    }
  }
}

const Route* Endpoint::FindRoute(std::string_view method) const {
  const auto found = by_name_.find(AbslView(method));
  return found == by_name_.end() ? nullptr : found->second;
}

const Route* Endpoint::FindJavaRoute(std::string_view method,
                                     std::optional<std::string_view> parameter_types) const {
  if (!maps_interface()) return FindRoute(method);
  const std::span<const Route* const> overloads = Overloads(method);
  const Route* stream = nullptr;  // It may have the parameters of a unary overload, and yields.
  for (const Route* route : overloads) {
    if (parameter_types ? parameter_types != route->codec->java()->parameter_types
                        : overloads.size() > 1) {
      continue;
    }
    if (!route->streams()) return route;
    stream = route;
  }
  if (stream != nullptr) return stream;
  const Route* route = FindRoute(method);
  return route != nullptr && parameter_types == route->codec->request_descriptor() ? route
                                                                                   : nullptr;
}

std::span<const Route* const> Endpoint::Overloads(std::string_view name) const {
  const auto found = by_java_name_.find(AbslView(name));
  if (found == by_java_name_.end()) return {};
  return found->second;
}

absl::StatusOr<const Route*> Endpoint::FindGenericRoute(const GenericTarget& target) const {
  const Route* const route = FindJavaRoute(target.method, target.parameter_types);
  if (route == nullptr) return NoRoute(target.method, target.parameter_types);
  if (route->codec->java() != nullptr && !route->streams()) return route;
  return absl::UnimplementedError(Cat(target.method, " cannot be called generically"));
}

absl::Status Endpoint::NoRoute(std::string_view method,
                               std::optional<std::string_view> parameter_types) const {
  const std::string wanted =
      maps_interface() && parameter_types ? Cat(method, "(", *parameter_types, ")") : Cat(method);
  const std::string known = absl::StrJoin(routes_, ", ", [&](std::string* out, const Route& route) {
    *out += maps_interface()
                ? Cat(route.codec->java()->name, "(", route.codec->java()->parameter_types, ")")
                : std::string(route.method->name());
  });
  return absl::UnimplementedError(
      Cat(key_.ToString(), " has no method ", Quote(wanted), "; it has: ", known));
}

}  // namespace tandem
