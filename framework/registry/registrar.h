#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/registry/sessions.h"
#include "google/protobuf/descriptor.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"

namespace tandem {

// Keeps an application's exports listed in its registries while it is online.
// Owner: the application. Threads: any.
class Registrar {
 public:
  class Listing;

  Registrar(Sessions& sessions, std::shared_ptr<Logger> log)
      : sessions_(sessions), log_(std::move(log)) {}

  // Makes the export's port serve MetadataService for an application, and says whether it does.
  using ServeMetadata = absl::FunctionRef<bool(std::string_view application)>;

  // Null for an export that is not to be listed. It is listed from Add() until Remove(). `on_rules`
  // runs on the registry's thread whenever ParametersFromRules() may have changed.
  absl::StatusOr<std::shared_ptr<Listing>> Prepare(
      const Url& bound, const google::protobuf::ServiceDescriptor& service,
      std::function<void()> on_rules, ServeMetadata serve_metadata);
  void Add(uint64_t id, std::shared_ptr<Listing> listing);
  // Returns what Retire() does, for this export.
  std::optional<Deadline> Remove(uint64_t id);

  // What the registry's configurators set for an export.
  static Url::Parameters ParametersFromRules(Listing& listing);
  // The export's URL has changed.
  static void Rebase(Listing& listing, const Url& from, const Url& to);

  bool online() const { return online_; }

  // These wait for the registry.
  absl::Status Online();
  absl::Status Offline();
  // Whether the registry has yet to confirm the last of those, and a new try to have it do so.
  bool unconfirmed() const { return unconfirmed_; }
  void Confirm();
  // Goes offline for good. Returns the time until which consumers may not have heard of it, or
  // null if they never knew of this application, or cannot hear.
  std::optional<Deadline> Retire();

 private:
  absl::Status Switch(bool online);
  absl::Status Sync(std::unique_lock<std::mutex>& lock);
  std::optional<Deadline> PropagationDeadline() const;  // needs mu_

  Sessions& sessions_;
  const std::shared_ptr<Logger> log_;

  std::mutex mu_;                             // guards the rest
  std::vector<Url> registries_;               // that any export has used
  std::shared_ptr<RegistrySession> session_;  // of all those
  absl::Duration lag_;
  std::map<uint64_t, std::shared_ptr<Listing>> listings_;
  bool wants_online_ = false;             // ahead of `online_` while Online() waits for the rules
  std::atomic<bool> online_{false};       // may be read without it
  std::atomic<bool> unconfirmed_{false};  // the same
  uint64_t switches_ = 0;
  bool retired_ = false;
  // When the registry last stopped listing an export: kNever while that may still lie ahead.
  std::optional<Deadline> unlisted_at_;
};

}  // namespace tandem
