#pragma once

// How settings from outside the program lie over a URL in its code.

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "framework/config/config.h"

namespace tandem {

// Leaves out "host", "port" and "url", which are no parameters.
Url Overlay(Url url, const Settings& settings);

// The parameters of `url`, each with this origin.
Settings SettingsOf(const Url::Parameters& parameters, std::string_view origin);

// `weaker` and `stronger` as one.
Settings Merge(Settings weaker, const Settings& stronger);

// `settings`, fit to be shown.
Settings Masked(Settings settings);

// `error`, with the origin of those of `settings` that it mentions.
absl::Status WithOrigin(const absl::Status& error, const Settings& settings);

// What a running `subject` gets when `wanted` is to replace `current`, both of which lie over
// `code`. The keys that are `fixed` stay as they are, and each that would have changed adds a note.
Settings KeepFixed(Settings wanted, const Settings& current, const Url::Parameters& code,
                   absl::FunctionRef<bool(std::string_view key)> fixed, std::string_view subject,
                   std::vector<std::string>& notes);

}  // namespace tandem
