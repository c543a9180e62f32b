#include "protocol/service/pool_plan.h"

#include <algorithm>
#include <string>
#include <utility>

#include "protocol/service/service_key.h"
#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"
#include "tandem/dispatcher.h"
#include "tandem/limiter.h"

namespace tandem {
namespace {

// As many as one connection may open.
constexpr int kStreamThreads = 1024;

// Decides which pool a service, or one of its methods, runs on.
class PoolChooser {
 public:
  PoolChooser(const Url& url, ServiceKey key, bool mailbox, const ExtensionRegistry& extensions)
      : url_(url),
        local_(url.scheme() == "inproc"),
        prefix_(local_ ? Cat("provider:inproc:", url.host()) : Cat("provider:", url.port())),
        key_(std::move(key)),
        mailbox_(mailbox),
        extensions_(extensions) {}

  absl::StatusOr<PoolSpec> ForService(bool shares_by_default) const {
    TANDEM_ASSIGN_OR_RETURN(const bool shares, Shares("", shares_by_default));
    if (!shares) return MakeSpec(key_.ToString(), "", {OwnName("")});
    return MakeSpec("", "", {{prefix_, local_ ? "inproc" : Cat("pool", url_.port())}, OwnName("")});
  }

  // Null under a mailbox, which has one inbox for everything.
  absl::StatusOr<std::optional<PoolSpec>> ForBlockingStreams() const {
    TANDEM_ASSIGN_OR_RETURN(const bool shares, Shares(""));
    if (mailbox_) return std::nullopt;
    std::vector<PoolName> names = {OwnName("/streams")};
    if (shares) names.insert(names.begin(), {Cat(prefix_, "/streams"), Cat("stream", url_.port())});
    return MakeSpec(Cat(shares ? "" : key_.ToString(), " streams"), "", std::move(names),
                    kStreamThreads);
  }

  absl::StatusOr<std::optional<PoolSpec>> ForMethod(std::string_view method) const {
    const auto is_set = [&](std::string_view key) {
      return url_.Get(Cat(method, ".", key)) || url_.Get(Cat(LowerFirst(method), ".", key));
    };
    TANDEM_ASSIGN_OR_RETURN(const bool shares, Shares(method));
    if (std::ranges::none_of(KeysWith(kOfPool), is_set) &&
        (shares || !is_set("share.threadpool"))) {
      return std::nullopt;
    }
    if (mailbox_) {
      return absl::InvalidArgumentError(Cat(method,
                                            " cannot have pool settings of its own: under "
                                            "dispatcher=mailbox all methods share one inbox"));
    }
    const std::string scope = Cat(key_.ToString(), "/", method);
    return MakeSpec(scope, method, {{Cat(prefix_, "/", scope), std::string(method)}});
  }

 private:
  PoolName OwnName(std::string_view suffix) const {
    return {Cat(prefix_, "/", key_.ToString(), suffix), key_.path.substr(key_.path.rfind('.') + 1)};
  }

  // "port" is a consumer's word, and means the same here as "true".
  absl::StatusOr<bool> Shares(std::string_view method, bool by_default = true) const {
    ParameterReader reader(url_, method);
    const bool shares = reader.Choice("share.threadpool", by_default ? "true" : "false") != "false";
    TANDEM_RETURN_IF_ERROR(reader.status());
    return shares;
  }

  absl::StatusOr<PoolSpec> MakeSpec(const std::string& scope, std::string_view method,
                                    std::vector<PoolName> names,
                                    int threads = PoolSettings().threads) const {
    PoolSettings defaults{.type = extensions_.DefaultName<ThreadPool>(), .threads = threads};
    if (mailbox_) defaults.threads = std::max(2, UsableCores());
    TANDEM_ASSIGN_OR_RETURN(PoolSettings settings, PoolSettings::Read(url_, defaults, method));
    TANDEM_RETURN_IF_ERROR(extensions_.Get<ThreadPool>(settings.type).status());
    if (const std::string_view limiter = settings.LimiterName(); !limiter.empty()) {
      TANDEM_RETURN_IF_ERROR(extensions_.Get<LimiterFactory>(limiter).status());
    }
    if (mailbox_) settings.queues = 0;  // It sizes the inbox instead.
    return PoolSpec{.key = {Side::kProvider, local_ ? 0 : url_.port(), Cat(prefix_, " ", scope)},
                    .settings = std::move(settings),
                    .url = url_,
                    .names = std::move(names)};
  }

  const Url& url_;
  const bool local_;
  const std::string prefix_;
  const ServiceKey key_;
  const bool mailbox_;
  const ExtensionRegistry& extensions_;
};

}  // namespace

absl::StatusOr<PoolPlan> PoolPlan::Of(const Url& url,
                                      const google::protobuf::ServiceDescriptor& service,
                                      HandlerTraits handlers, const ExtensionRegistry& extensions) {
  TANDEM_ASSIGN_OR_RETURN(const auto dispatcher, extensions.Adaptive<Dispatcher>(url));
  const PoolChooser chooser(url, ServiceKey::Of(url, service), dispatcher->Plan(url).mailbox,
                            extensions);
  PoolPlan plan;
  TANDEM_ASSIGN_OR_RETURN(plan.service, chooser.ForService(!handlers.batches));
  for (int i = 0; i < service.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *service.method(i);
    std::optional<PoolSpec>& own = plan.methods.emplace_back();
    TANDEM_ASSIGN_OR_RETURN(own, chooser.ForMethod(method.name()));
    if (!own && handlers.blocks && (method.client_streaming() || method.server_streaming())) {
      TANDEM_ASSIGN_OR_RETURN(own, chooser.ForBlockingStreams());
    }
  }
  return plan;
}

}  // namespace tandem
