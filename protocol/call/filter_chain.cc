#include "protocol/call/filter_chain.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "protocol/call/guard.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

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

// `filter=` is easily meant for an export and written on a reference.
absl::Status CheckSuitsConsumer(std::string_view list) {
  for (const absl::string_view item : absl::StrSplit(AbslView(list), ',')) {
    const absl::string_view name = absl::StripAsciiWhitespace(item);
    if (name == "accesslog" || name == "provider-span") {
      return absl::InvalidArgumentError(
          Cat("filter=", name, " is for providers only; name it in service.filter"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Filters> ActivateFilters(const ExtensionRegistry& extensions, const Url& url,
                                        Side side) {
  // Dubbo's configuration calls the list `filter`, and its URLs say which side it is for.
  const auto own = url.Get(side == Side::kProvider ? "service.filter" : "reference.filter");
  const std::string_view list = own.value_or(url.Get("filter").value_or(""));
  if (side == Side::kConsumer) TANDEM_RETURN_IF_ERROR(CheckSuitsConsumer(list));
  return extensions.Activate<Filter>(url, side, list);
}

std::shared_ptr<Invoker> ChainFilters(const Filters& filters, const Url& url,
                                      std::shared_ptr<Invoker> last,
                                      const std::shared_ptr<Logger>& log) {
  for (auto filter = filters.rbegin(); filter != filters.rend(); ++filter) {
    last = std::make_shared<FilterLink>(*filter, url, std::move(last), log);
  }
  return last;
}

}  // namespace tandem
