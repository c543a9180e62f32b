#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "framework/config/config.h"
#include "framework/registry/registries.h"
#include "tandem/application.h"

namespace tandem {

// An application's options, after its configuration has had its say.
struct Setup {
  static Setup Read(ApplicationOptions given);

  // Reads the configuration again, with what its center has.
  void Load(std::span<const Config::Document> center);
  Registries registries() const;

  ApplicationOptions options;
  Settings own = {};       // what the code gave, for Config::ForApplication()
  Settings settings = {};  // what is in force
  Config config = {};
  absl::Status status = {};  // an error if the application must not start
};

// An error if the application's own settings would leave a protection that they ask for off.
absl::Status CheckProtection(const Settings& application);

}  // namespace tandem
