#pragma once

// Between the commands and whoever runs them: the values of flags, output for people and for
// programs, and Ctrl-C. Nothing that is made here has a control character from its input.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem::cli {

// The value of `flag`, from 1 ms to 7 days, as "500ms", "10s" or "2m". Empty gives `fallback`.
absl::StatusOr<absl::Duration> ParseTime(std::string_view flag, const std::string& text,
                                         absl::Duration fallback);
// The same for a whole number from 1 to `most`.
absl::StatusOr<int64_t> ParseCount(std::string_view flag, const std::string& text, int64_t fallback,
                                   int64_t most);

// These two take JSON for the values.
using JsonMembers = std::vector<std::pair<std::string, std::string>>;
std::string JsonObject(const JsonMembers& members);
std::string JsonArray(const std::vector<std::string>& values);
// JSON that a library has written on one line, fit for a terminal and with a line break at its end.
std::string ShowJson(std::string_view json, bool indent);

// One value, for people and in JSON.
struct Cell {
  static Cell Text(std::string_view text);
  static Cell Flag(bool value);
  static Cell Count(uint64_t count);
  // These two show null as a dash.
  static Cell Real(std::optional<double> value);
  static Cell Millis(std::optional<double> millis);

  std::string text;
  std::string json;
  bool is_number = false;
};

// Rows that print as aligned columns, or as an array of objects. A value type.
class Table {
 public:
  struct Column {
    std::string title;  // empty for one that only JSON has
    std::string key;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void Add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }
  size_t size() const { return rows_.size(); }

  // The titles and a line for each row. If there are too many, the last line counts the rest.
  std::string ToText(size_t most_rows = SIZE_MAX) const;
  std::string ToJson() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

// Writes a line to standard error, and with `json` an object to standard output too.
void PrintError(std::string_view command, const absl::Status& error, bool json);
// Writes a line to standard error.
void PrintNote(std::string_view text);

// From now on SIGINT, SIGTERM and SIGHUP only make Interrupted() true. Threads: any.
void CatchInterrupts();
bool Interrupted();

}  // namespace tandem::cli
