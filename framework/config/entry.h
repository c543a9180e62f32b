#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem::config {

// A key and its value as a file or the environment gives them.
struct Entry {
  std::string key;    // dotted, in any spelling
  std::string value;  // a list has commas
  std::string where;  // "path:line", or the variable
  int document = 0;
  bool empty_section = false;  // a YAML key with nothing under it, which may be an emptied section
};
using Entries = std::vector<Entry>;

// Adds `stronger`, whose documents are numbered on from the last of `entries`.
void Append(Entries stronger, Entries& entries);

// What tells keys apart: `text` in lower case, without dots, dashes, underscores and brackets.
std::string Fold(std::string_view text);
std::string Fold(std::span<const std::string> parts);

// The parts of "a.b[c.d].e", of which a bracketed one may hold dots.
std::vector<std::string> SplitKey(std::string_view key);

// `key` for a message. It stops at the first odd character, since what follows a mistyped
// separator is a value, and may be a secret.
std::string ShowKey(std::string_view key);

// Whether a value under this name must stay out of messages.
bool NamesSecret(std::string_view name);

// `text` without the spaces around it, no-break ones included.
std::string_view Trim(std::string_view text);

// "<where>: <key> <problem>"
absl::Status Wrong(const Entry& entry, std::string_view problem);
void Warn(const Entry& entry, std::string_view problem, std::vector<std::string>& warnings);
absl::Status GivenTwice(const Entry& first, const Entry& second);

}  // namespace tandem::config
