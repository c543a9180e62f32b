#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "framework/discovery/backoff.h"
#include "framework/discovery/context.h"
#include "spi/base/clock.h"
#include "tandem/url.h"

namespace tandem::discovery {

// Keeps what the stores say of a session's providers and consumers as it should be. It writes what
// is wanted before it withdraws what no longer is, so a provider that is replaced stays listed.
// Owner: the Reconciler. Threads: the session's.
class Publisher {
 public:
  explicit Publisher(const DiscoveryContext& context) : context_(context) {}

  // Later leases have higher numbers.
  void AddProvider(uint64_t lease, Url url);
  void AddConsumer(uint64_t lease, const Url& url);
  void Remove(uint64_t lease);

  // Works out what is wanted, which may add watches: the stores must be polled before Apply().
  void Plan();
  void Apply();

  // Why some provider is not yet listed or withdrawn. It is kUnavailable if a retry may succeed.
  absl::Status status() const;
  // When Apply() has more to do.
  Deadline due() const;

 private:
  // One thing that a store should have.
  struct Record {
    enum class Kind : uint8_t { kProvider, kConsumer, kMapping, kMetadata, kInstance };
    using Place = std::pair<Kind, std::string>;

    Kind kind() const { return place.first; }
    bool written() const { return written_in == store->state.epoch; }

    Place place;                // a record replaces the one at its place
    std::string content = {};   // what else tells the two apart
    std::string provider = {};  // the same for all URLs of one provider
    const PolledStore* store = nullptr;
    std::function<absl::Status()> write;
    std::function<absl::Status()> withdraw = nullptr;    // null for what stays for good
    std::shared_ptr<const WatchedText> watch = nullptr;  // a mapping that must list `content`

    uint64_t watch_read = 0;
    bool tried = false;                                 // so the store may have it
    std::optional<uint64_t> written_in = std::nullopt;  // the epoch of its store
    absl::Status failure = {};
  };
  using Stores = std::set<const PolledStore*>;

  Record UrlRecord(Record::Kind kind, const Url& url) const;
  Record MappingRecord(const std::string& interface, const std::string& application) const;
  void PlanInstances(std::vector<Record>& records);
  void Replace(std::vector<Record> records);
  bool Attempt(Record& record, const std::function<absl::Status()>& action, Stores& silent);

  const DiscoveryContext& context_;
  std::map<uint64_t, Url> providers_;
  std::map<uint64_t, Url> consumers_;
  bool planned_ = true;
  absl::Status unlistable_;
  std::map<std::pair<std::string, std::string>, uint16_t> instance_ports_;  // by application, host
  std::vector<std::shared_ptr<const LocalMetadata::Revision>> served_;

  std::vector<Record> wanted_;    // in the order of writing
  std::vector<Record> obsolete_;  // in the order of withdrawing
  uint64_t epoch_ = 0;
  absl::Status status_;
  Backoff retry_;
};

}  // namespace tandem::discovery
