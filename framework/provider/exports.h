#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/admin/report.h"
#include "framework/config/config.h"
#include "framework/provider/metadata_service.h"
#include "framework/provider/servants.h"
#include "framework/registry/registrar.h"
#include "framework/trace/access_log.h"
#include "remoting/transporter.h"

namespace tandem {

// An application's exports, each with its settings in layers: its code's, the configuration's and
// the registry's. Owner: the application. Threads: any, but the two Apply methods beside no other
// that changes anything.
class Exports {
 public:
  struct Tools {
    Transporter& transporter;
    Servants& servants;
    Registrar& registrar;
    MetadataService& metadata_service;
    LogFiles& access_logs;
    const std::shared_ptr<const Tracer>& tracer;  // set before any export, if at all
    const Config& first_config;
    const absl::Duration& shutdown_wait;
    std::function<void()> on_rules;  // asks for ApplyRules(), from a thread that must not wait
  };

  explicit Exports(Tools tools) : tools_(std::move(tools)) {}

  // The id of the export, and its URL.
  absl::StatusOr<std::pair<uint64_t, Url>> Add(const std::shared_ptr<Provider>& provider,
                                               const Url& code, const Config& config);
  // Takes it out of the registry. Returns the time at which to Remove() it, if consumers may go on
  // calling it until then. An export that needs its place removes it sooner.
  std::optional<Deadline> Withdraw(uint64_t id);
  void Remove(uint64_t id);
  void Clear();

  // Adds a note for each change that needs a restart. After an error nothing has changed.
  absl::Status Apply(const Config& config, std::vector<std::string>& notes);
  void ApplyRules();

  std::vector<Report::Export> Describe(Report::Listing listing) const;

 private:
  struct Entry;
  struct Layers;
  using Wanted = std::vector<std::pair<std::shared_ptr<Entry>, Layers>>;

  bool RemoveWithdrawn(const Provider& provider, int port);
  Wanted CurrentLayers() const;
  absl::Status CheckRestart(const Entry& entry, const Url& url) const;
  absl::Status Change(Wanted wanted);
  absl::Status Plan(const Entry& entry, Layers& layers) const;
  absl::Status ApplyLayers(const Wanted& wanted, bool undoing);
  absl::Status Serve(Entry& entry, const Url& url) const;
  absl::Status RetunePools(const Wanted& wanted) const;
  absl::StatusOr<std::shared_ptr<FilteredService>> ServiceFor(
      const std::shared_ptr<Servant>& servant, const Url& url) const;
  const ExtensionRegistry& extensions() const { return tools_.transporter.extensions(); }
  Logger& log() const { return *tools_.transporter.log(); }

  const Tools tools_;

  mutable std::mutex mu_;  // guards the rest, and the layers of each entry
  uint64_t made_ = 0;
  std::map<uint64_t, std::shared_ptr<Entry>> entries_;
};

}  // namespace tandem
