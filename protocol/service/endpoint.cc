#include "protocol/service/endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/java/type_name.h"
#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// Decides which pool a service, or one of its methods, runs on.
class PoolChooser {
 public:
  PoolChooser(const Url& url, const PoolSite& site, const ServiceKey& key, const DispatchPlan& plan,
              Transporter& transporter)
      : url_(url), site_(site), key_(key), plan_(plan), transporter_(transporter) {}

  absl::StatusOr<std::shared_ptr<Executor>> ForService() const {
    TANDEM_ASSIGN_OR_RETURN(const bool shares, Shares(""));
    if (!shares) return Acquire(key_.ToString(), "", {ServiceName()});
    return Acquire(
        "", "", {{Prefix(), site_.port > 0 ? Cat("pool", site_.port) : "inproc"}, ServiceName()});
  }

  // Null if the method has no pool of its own.
  absl::StatusOr<std::shared_ptr<Executor>> ForMethod(std::string_view method) const {
    const auto is_set = [&](std::string_view key) {
      return url_.Get(Cat(method, ".", key)) || url_.Get(Cat(LowerFirst(method), ".", key));
    };
    TANDEM_ASSIGN_OR_RETURN(const bool shares, Shares(method));
    if (std::ranges::none_of(kPoolKeys, is_set) && (shares || !is_set("share.threadpool"))) {
      return nullptr;
    }
    if (plan_.mailbox) {
      return absl::InvalidArgumentError(Cat(method,
                                            " cannot have pool settings of its own: under "
                                            "dispatcher=mailbox all methods share one inbox"));
    }
    const std::string scope = Cat(key_.ToString(), "/", method);
    return Acquire(scope, method, {{Cat(Prefix(), "/", scope), std::string(method)}});
  }

 private:
  std::string Prefix() const {
    return site_.port > 0 ? Cat("provider:", site_.port) : Cat("provider:inproc:", site_.name);
  }

  PoolName ServiceName() const {
    return {Cat(Prefix(), "/", key_.ToString()), key_.path.substr(key_.path.rfind('.') + 1)};
  }

  // "port" is a consumer's word, and means the same here as "true".
  absl::StatusOr<bool> Shares(std::string_view method) const {
    ParameterReader reader(url_, method);
    const bool shares =
        reader.Choice("share.threadpool", "true", {"false", "port", "true"}) != "false";
    TANDEM_RETURN_IF_ERROR(reader.status());
    return shares;
  }

  absl::StatusOr<std::shared_ptr<Executor>> Acquire(const std::string& scope,
                                                    std::string_view method,
                                                    const std::vector<PoolName>& names) const {
    PoolSettings defaults{.type = transporter_.extensions().DefaultName<ThreadPool>()};
    if (plan_.mailbox) defaults.threads = std::max(2, UsableCores());
    TANDEM_ASSIGN_OR_RETURN(PoolSettings settings, PoolSettings::Read(url_, defaults, method));
    if (plan_.mailbox) settings.queues = 0;  // It sizes the inbox instead.
    return transporter_.executors().Acquire(
        {Side::kProvider, site_.port, Cat(site_.name, " ", scope)}, settings, url_, names);
  }

  const Url& url_;
  const PoolSite& site_;
  const ServiceKey& key_;
  const DispatchPlan& plan_;
  Transporter& transporter_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Endpoint>> Endpoint::Create(const Url& url,
                                                                 std::shared_ptr<Service> service,
                                                                 const PoolSite& site,
                                                                 const DispatchPlan& plan,
                                                                 Transporter& transporter) {
  const google::protobuf::ServiceDescriptor& descriptor = service->descriptor();
  std::shared_ptr<Endpoint> self(new Endpoint);
  self->key_ = ServiceKey::Of(url, descriptor);
  self->names_ = {self->key_.path, self->key_.interface, std::string(descriptor.full_name())};
  std::ranges::sort(self->names_);
  self->names_.erase(std::ranges::unique(self->names_).begin(), self->names_.end());

  TANDEM_ASSIGN_OR_RETURN(self->compresses_, ReadCompression(url));
  ParameterReader reader(url);
  self->reflects_ = reader.Bool("reflection", true);
  TANDEM_RETURN_IF_ERROR(reader.status());

  // A service without options is mapped by the defaults, for generic calls.
  auto mapping = java::ServiceMapping::Of(descriptor);
  if (!mapping.ok() && java::ServiceMapping::IsDeclared(descriptor)) return mapping.status();
  self->mapping_ = std::move(mapping).value_or(nullptr);

  const PoolChooser pools(url, site, self->key_, plan, transporter);
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Executor> pool, pools.ForService());
  self->port_pool_ = pool;
  google::protobuf::MessageFactory& factory =
      *google::protobuf::MessageFactory::generated_factory();
  for (int i = 0; i < descriptor.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *descriptor.method(i);
    TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Executor> own, pools.ForMethod(method.name()));
    self->routes_.push_back({&method, factory.GetPrototype(method.input_type()),
                             factory.GetPrototype(method.output_type()),
                             java::Descriptor(JavaClassName(*method.input_type())),
                             JavaClassName(*method.output_type()),
                             self->mapping_ ? &self->mapping_->method(i) : nullptr,
                             std::move(own)});
  }

  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Executor> executor,
                          service->Start(std::move(pool)));
  self->service_ = std::move(service);
  for (Route& route : self->routes_) {
    if (route.executor == nullptr) route.executor = executor;
    if (plan.request != RunOn::kPool && !plan.mailbox) route.executor = nullptr;
  }
  self->IndexRoutes();
  return self;
}

// Exact names go in first, so that no other spelling can hide one.
void Endpoint::IndexRoutes() {
  if (java::ServiceMapping::IsDeclared(service_->descriptor())) {
    for (const Route& route : routes_) by_java_name_[route.java->name].push_back(&route);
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
  if (const auto overloads = by_java_name_.find(AbslView(method));
      overloads != by_java_name_.end()) {
    for (const Route* route : overloads->second) {
      if (parameter_types ? parameter_types == route->java->parameter_types
                          : overloads->second.size() == 1) {
        return route;
      }
    }
  }
  const Route* route = FindRoute(method);
  return route != nullptr && parameter_types == route->request_descriptor ? route : nullptr;
}

absl::Status Endpoint::NoRoute(std::string_view method) const {
  const std::string known = absl::StrJoin(routes_, ", ", [&](std::string* out, const Route& route) {
    *out += maps_interface() ? Cat(route.java->name, "(", route.java->parameter_types, ")")
                             : std::string(route.method->name());
  });
  return absl::UnimplementedError(
      Cat(key_.ToString(), " has no method ", Quote(method), "; it has: ", known));
}

}  // namespace tandem
