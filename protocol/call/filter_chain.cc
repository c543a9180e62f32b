#include "protocol/call/filter_chain.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "protocol/call/guard.h"
#include "protocol/call/token.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/spelling.h"

namespace tandem {
namespace {

class FilterLink final : public Invoker {
 public:
  FilterLink(std::shared_ptr<Filter> filter, Url url, std::shared_ptr<Invoker> next,
             std::shared_ptr<Logger> log)
      : filter_(std::move(filter)),
        url_(std::move(url)),
        next_(std::move(next)),
        log_(std::move(log)) {}

  void Invoke(Invocation& call, Completion done) override {
    RunGuarded(*log_, call.method(), [&] { filter_->Invoke(url_, call, *next_, std::move(done)); });
  }
  bool available() const override { return next_->available(); }

 private:
  const std::shared_ptr<Filter> filter_;
  const Url url_;
  const std::shared_ptr<Invoker> next_;
  const std::shared_ptr<Logger> log_;
};

// Only holds a name. It is left out of the chain, unless a user has wrapped it.
class ObserverName final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, std::move(done));
  }
};

// Dubbo's configuration calls the list `filter`, and its URLs say which side it is for.
std::string_view FilterList(const Url& url, Side side) {
  const auto own = url.Get(side == Side::kProvider ? "service.filter" : "reference.filter");
  return own.value_or(url.Get("filter").value_or(""));
}

// Java's built-in filters that guard nothing. Tandem does their work elsewhere, or has none to do.
constexpr auto kHarmlessInJava = std::to_array<std::string_view>({"active-limit",
                                                                  "activelimit",
                                                                  "adaptiveLoadBalance",
                                                                  "cache",
                                                                  "callback-consumer-context",
                                                                  "classloader",
                                                                  "classloader-callback",
                                                                  "compatible",
                                                                  "consumer-classloader",
                                                                  "consumercontext",
                                                                  "context",
                                                                  "deprecated",
                                                                  "echo",
                                                                  "exception",
                                                                  "executelimit",
                                                                  "future",
                                                                  "generic",
                                                                  "genericimpl",
                                                                  "metrics",
                                                                  "metrics-provider",
                                                                  "metricsClusterFilter",
                                                                  "metricsConsumerFilter",
                                                                  "monitor",
                                                                  "observationreceiver",
                                                                  "observationsender",
                                                                  "profiler-server",
                                                                  "router-snapshot",
                                                                  "rpc-exception",
                                                                  "timeout",
                                                                  "trace"});

// `list` without the names that are not registered and can be done without: those above, and any
// that it removes, unless that looks like a slip. The rest may guard, so they must be registered.
std::string WithoutAbsent(std::string_view list, const ExtensionRegistry& extensions) {
  if (list.empty()) return "";
  const std::vector<std::string> registered = extensions.Names<Filter>();
  std::vector<std::string_view> known(registered.begin(), registered.end());
  known.emplace_back("default");
  std::string kept;
  for (const absl::string_view piece : absl::StrSplit(AbslView(list), ',')) {
    const std::string_view item = StdView(absl::StripAsciiWhitespace(piece));
    const bool removed = item.starts_with('-');
    const std::string_view name = item.substr(removed ? 1 : 0);
    const bool needless =
        std::ranges::count(kHarmlessInJava, name) > 0 || (removed && !FindNearMiss(name, known));
    if (!needless || std::ranges::count(known, name) > 0) kept += Cat(item, ",");
  }
  return kept;
}

std::string_view SpanName(Side side) {
  return side == Side::kProvider ? "provider-span" : "consumer-span";
}

bool Includes(const std::vector<std::shared_ptr<Filter>>& active,
              const ExtensionRegistry& extensions, std::string_view name) {
  return std::ranges::count(active, extensions.Get<Filter>(name).value_or(nullptr)) > 0;
}

}  // namespace

bool NamesFilter(const Url& url, Side side, std::string_view name) {
  for (const absl::string_view item : absl::StrSplit(AbslView(FilterList(url, side)), ',')) {
    if (StdView(absl::StripAsciiWhitespace(item)) == name) return true;
  }
  return false;
}

absl::Status RegisterAccessLogName(ExtensionRegistry& registry) {
  return registry.Register<Filter>("accesslog", std::make_shared<ObserverName>(),
                                   {{Side::kProvider}, {"accesslog"}, -20'000});
}

absl::Status RegisterSpanNames(ExtensionRegistry& registry) {
  for (const Side side : {Side::kProvider, Side::kConsumer}) {
    TANDEM_RETURN_IF_ERROR(registry.Register<Filter>(
        SpanName(side), std::make_shared<ObserverName>(), {{side}, {}, -30'000}));
  }
  return absl::OkStatus();
}

bool WantsSpans(const ExtensionRegistry& extensions, const Url& url, Side side) {
  const auto active =
      extensions.Activate<Filter>(url, side, WithoutAbsent(FilterList(url, side), extensions));
  return active.ok() && Includes(*active, extensions, SpanName(side));
}

absl::StatusOr<Filters> ActivateFilters(const ExtensionRegistry& extensions, const Url& url,
                                        Side side) {
  // `filter=` is easily meant for an export and written on a reference.
  for (const std::string_view name : {"accesslog", "provider-span"}) {
    if (side == Side::kConsumer && NamesFilter(url, side, name)) {
      return absl::InvalidArgumentError(
          Cat("filter=", name, " is for providers only; name it in service.filter"));
    }
  }
  const bool keeps_token = side == Side::kProvider && DemandedToken(url) &&
                           NamesFilter(url, side, "-default") && !NamesFilter(url, side, "token");
  const std::string list =
      Cat(keeps_token ? "token," : "", WithoutAbsent(FilterList(url, side), extensions));
  TANDEM_ASSIGN_OR_RETURN(const auto active, extensions.Activate<Filter>(url, side, list));
  Filters filters{.chain = {}, .access_log = Includes(active, extensions, "accesslog")};
  for (const std::shared_ptr<Filter>& filter : active) {
    if (dynamic_cast<ObserverName*>(filter.get()) != nullptr) continue;
    TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Filter> configured,
                            CatchAsStatus([&] { return filter->Configure(url, side); }));
    filters.chain.push_back(configured != nullptr ? configured : filter);
  }
  return filters;
}

std::shared_ptr<Invoker> ChainFilters(const Filters& filters, const Url& url,
                                      std::shared_ptr<Invoker> last,
                                      const std::shared_ptr<Logger>& log) {
  for (auto filter = filters.chain.rbegin(); filter != filters.chain.rend(); ++filter) {
    last = std::make_shared<FilterLink>(*filter, url, std::move(last), log);
  }
  return last;
}

}  // namespace tandem
