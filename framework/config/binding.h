#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/config/config.h"
#include "framework/config/entry.h"
#include "framework/config/keys.h"

namespace tandem::config {

// What an entry means.
struct Binding {
  Entry entry;
  bool from_environment = false;
  Section section = kFallback;
  std::string id = {};  // as in dubbo.protocols.<id>
  // The parts of an interface's name and perhaps of a method's. Only a service can tell which.
  std::vector<std::string> target = {};
  const Key* key = nullptr;  // null for a parameter that Tandem does not know
  std::string parameter = {};
  unsigned goals = 0;
  std::string value = {};  // checked, and never empty
};
using Bindings = std::vector<Binding>;

Setting SettingOf(const Binding& binding);

// The settings among a file's entries, of which a later document's replace an earlier one's.
absl::StatusOr<Bindings> BindFile(const Entries& entries, std::vector<std::string>& warnings);

absl::StatusOr<Bindings> BindEnvironment(std::vector<std::string>& warnings);

}  // namespace tandem::config
