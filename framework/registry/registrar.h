#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "framework/registry/sessions.h"
#include "google/protobuf/descriptor.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"

namespace tandem {

// Keeps an application's exports listed in its registry while it is online.
// Owner: the application. Threads: any.
class Registrar {
 public:
  class Listing;

  Registrar(Sessions& sessions, std::shared_ptr<Logger> log)
      : sessions_(sessions), log_(std::move(log)) {}

  // Null for an export that is not to be listed. It is listed from Add() until Remove().
  absl::StatusOr<std::shared_ptr<Listing>> Prepare(
      const Url& bound, const google::protobuf::ServiceDescriptor& service);
  void Add(uint64_t id, std::shared_ptr<Listing> listing);
  void Remove(uint64_t id);

  // These wait for the registry.
  absl::Status Online();
  absl::Status Offline();
  // Goes offline for good. Returns the time until which consumers may not have heard of it, or
  // null if they never knew of this application, or cannot hear.
  std::optional<Deadline> Retire();

 private:
  absl::Status Switch(bool online);

  Sessions& sessions_;
  const std::shared_ptr<Logger> log_;

  std::mutex mu_;  // guards the rest
  std::shared_ptr<RegistrySession> session_;
  absl::Duration lag_;
  std::map<uint64_t, std::shared_ptr<Listing>> listings_;
  bool wants_online_ = false;  // ahead of `online_` while Online() waits for the rules
  bool online_ = false;
  bool retired_ = false;
  // When the registry last stopped listing an export: kNever while that may still lie ahead.
  std::optional<Deadline> unlisted_at_;
};

}  // namespace tandem
