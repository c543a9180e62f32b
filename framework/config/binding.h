#pragma once

#include <optional>
#include <span>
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
  unsigned recipients = 0;
  std::string value = {};  // checked, and never empty
};
using Bindings = std::vector<Binding>;

// All but the value, for an entry whose key has these `parts`. Null if it is outside "dubbo.". An
// unknown key is an error if it looks like a slip for one of ours, or is meant to protect.
absl::StatusOr<std::optional<Binding>> BindEntry(const Entry& entry,
                                                 std::span<const std::string> parts);

// Whether its key is unknown, and taken for another library's or the application's.
bool IsForeign(const Binding& binding);

// Whether to go without it would turn a protection off.
bool Protects(const Binding& binding);

Setting SettingOf(const Binding& binding);

}  // namespace tandem::config
