#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "framework/registry/nacos/messages.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/discovery.h"

namespace tandem::nacos {

// Where the lists of one service go. Owner: shared by its watches. Threads: the store's.
class HostSink {
 public:
  virtual ~HostSink() = default;

  // Returns why a host that is new to the list was left out, if one was.
  virtual absl::Status Set(const ServiceInfo& info) = 0;
  virtual void Refuse(absl::Status why) = 0;
};

// The enabled hosts of a service, as providers or as instances. A host whose text has not changed
// is not parsed again, and stays the same object.
template <class Element>
class HostList final : public HostSink {
 public:
  using Elements = std::vector<std::shared_ptr<const Element>>;
  using Convert = std::function<absl::StatusOr<Element>(Host)>;

  explicit HostList(Convert convert) : convert_(std::move(convert)) {}

  const Watched<Elements>& watched() const { return watched_; }

  absl::Status Set(const ServiceInfo& info) override {
    absl::Status fault;
    Elements elements;
    elements.reserve(info.hosts.size());
    Index index(info.hosts.size());
    for (const std::string_view text : info.hosts) {
      const auto [place, is_first] = index.try_emplace(AbslView(text));
      if (!is_first) continue;
      const auto known = index_.find(AbslView(text));
      if (known != index_.end()) {
        place->second = std::move(known->second);
      } else {
        fault.Update(Parse(text, place->second));
      }
      if (place->second != nullptr) elements.push_back(place->second);
    }
    index_ = std::move(index);
    text_ = info.text;
    watched_.Set(std::move(elements));
    return fault;
  }

  void Refuse(absl::Status why) override { watched_.refusal = std::move(why); }

 private:
  // By a host's text. Null for one that is left out.
  using Index = absl::flat_hash_map<absl::string_view, std::shared_ptr<const Element>>;

  absl::Status Parse(std::string_view text, std::shared_ptr<const Element>& element) const {
    TANDEM_ASSIGN_OR_RETURN(Host host, ParseHost(text));
    if (!host.enabled) return absl::OkStatus();
    TANDEM_ASSIGN_OR_RETURN(Element converted, convert_(std::move(host)));
    element = std::make_shared<const Element>(std::move(converted));
    return absl::OkStatus();
  }

  const Convert convert_;
  Watched<Elements> watched_;
  std::shared_ptr<const std::string> text_;  // which the keys of `index_` are in
  Index index_;
};

}  // namespace tandem::nacos
