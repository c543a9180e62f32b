#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/cli/schema.h"
#include "framework/consumer/reference.h"
#include "tandem/url.h"

namespace tandem {
class Runtime;
}

namespace tandem::cli {

// The tool as a consumer of one URL. Its errors carry their exit codes.
// Owner: a command, which drops the references first. Threads: the main one.
class Caller {
 public:
  // Removes from the environment what is meant for a service, so call it before any thread starts.
  static absl::StatusOr<std::unique_ptr<Caller>> Open(std::string_view url, bool verbose);

  ~Caller();

  // The providers, or else the servers of a registry.
  const std::vector<Url>& addresses() const { return addresses_; }
  bool is_registry() const { return is_registry_; }
  // The URL's `interface=`, or else its path.
  std::string service_name() const;
  // Each changes all the addresses.
  void SetPath(std::string_view path);
  void SetDefault(std::string_view key, std::string_view value);

  // All that the registry lists for the service.
  absl::StatusOr<std::vector<Url>> ListProviders();
  // The tri:// addresses, or those of `listed` that the URL would call.
  std::vector<Url> TripleProviders(const std::vector<Url>& listed = {}) const;

  // Both results live as long as this. Reflect() asks the providers in turn until one answers.
  absl::StatusOr<const Schema*> Reflect(const std::vector<Url>& providers, absl::Duration timeout);
  absl::StatusOr<const Schema*> ReadFiles(const std::vector<std::string>& files,
                                          const std::vector<std::string>& folders);

  absl::StatusOr<std::shared_ptr<Reference>> Refer(
      const google::protobuf::ServiceDescriptor& service);

 private:
  Caller() = default;

  absl::StatusOr<std::unique_ptr<Schema>> ReflectOne(Url provider, absl::Duration timeout);

  std::vector<Url> addresses_;
  bool is_registry_ = false;
  std::unique_ptr<Schema> schema_;
  std::shared_ptr<Runtime> runtime_;  // shared with its own stop
};

}  // namespace tandem::cli
