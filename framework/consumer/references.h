#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "framework/admin/report.h"
#include "framework/cluster/directory.h"
#include "framework/config/config.h"
#include "framework/consumer/reference.h"
#include "framework/registry/sessions.h"
#include "spi/base/weak_map.h"
#include "spi/meter/meters.h"

namespace tandem {

// Makes an application's references, and keeps track of those that are in use.
// Owner: the application. Threads: any, but Prepare() and its result beside no configured Add().
class References {
 public:
  References(ConsumerTools tools, Sessions& sessions, Meters& meters,
             const std::shared_ptr<const Tracer>& tracer, const Config& first_config)
      : tools_(std::move(tools)),
        sessions_(sessions),
        meters_(meters),
        tracer_(tracer),
        first_config_(first_config) {}

  // Without a `config` the reference is for the framework itself, and is not counted, traced or
  // shown.
  absl::StatusOr<std::shared_ptr<Reference>> Add(const google::protobuf::ServiceDescriptor& service,
                                                 std::string_view url, const Config* config);

  // Connects the references anew whose settings differ in `config`. The result makes their calls
  // use that. Adds a note for each change that needs a restart.
  absl::StatusOr<absl::AnyInvocable<void()>> Prepare(const Config& config,
                                                     std::vector<std::string>& notes);

  // Makes Add() fail from now on, and returns those in use.
  std::vector<std::shared_ptr<Reference>> Close();

  std::vector<Report::Consumer> Describe() const;

 private:
  std::vector<std::shared_ptr<Reference>> Configured() const;
  absl::StatusOr<std::shared_ptr<Directory>> NewDirectory(
      const Directory::Context& context, const google::protobuf::ServiceDescriptor& service,
      const std::vector<Url>& addresses) const;

  const ConsumerTools tools_;
  Sessions& sessions_;
  Meters& meters_;
  const std::shared_ptr<const Tracer>& tracer_;  // set before any configured Add(), if at all
  const Config& first_config_;

  mutable std::mutex mu_;  // guards the rest, and the layers of each ReferenceSpec
  WeakMap<Reference*, Reference> references_;
  bool closed_ = false;
};

}  // namespace tandem
