#include "framework/cli/console.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "framework/cli/command.h"
#include "framework/cli/files.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

constexpr const char* kExitCodePayload = "tandem.cli/exit-code";
constexpr size_t kMaxCellBytes = 200;
constexpr size_t kMaxLineBytes = 4000;

std::atomic<bool> interrupted{false};

std::string Fixed(double value, int decimals) {
  std::array<char, 32> text{};
  if (std::snprintf(text.data(), text.size(), "%.*f", decimals, value) < 0) return "0";
  return text.data();
}

std::string ThreeDigits(double value) { return Fixed(value, value < 10 ? 2 : value < 100 ? 1 : 0); }

size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

absl::Status ExitWith(ExitCode code, absl::Status error) {
  error.SetPayload(kExitCodePayload, absl::Cord(AbslView(Cat(static_cast<int>(code)))));
  return error;
}

ExitCode ExitCodeOf(const absl::Status& error) {
  int code = 0;
  const auto mark = error.GetPayload(kExitCodePayload);
  if (mark && absl::SimpleAtoi(std::string(*mark), &code)) return static_cast<ExitCode>(code);
  return absl::IsInvalidArgument(error) ? ExitCode::kUsage : ExitCode::kFailed;
}

absl::StatusOr<absl::Duration> ParseTime(std::string_view flag, const std::string& text,
                                         absl::Duration fallback) {
  if (text.empty()) return fallback;
  absl::Duration time;
  if (absl::ParseDuration(text, &time) && time >= absl::Milliseconds(1) &&
      time <= absl::Hours(7 * 24)) {
    return time;
  }
  return absl::InvalidArgumentError(
      Cat(flag, " ", QuoteIfNeeded(text),
          " is not a time from 1ms to 168h with its unit, such as 500ms, 10s or 2m"));
}

absl::StatusOr<int64_t> ParseCount(std::string_view flag, const std::string& text, int64_t fallback,
                                   int64_t most) {
  if (text.empty()) return fallback;
  int64_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= most) return count;
  return absl::InvalidArgumentError(
      Cat(flag, " ", QuoteIfNeeded(text), " is not a whole number from 1 to ", most));
}

std::string JsonObject(const JsonMembers& members) {
  const auto append = [](std::string* out, const auto& member) {
    *out += Cat(JsonString(member.first), ":", member.second);
  };
  return Cat("{", absl::StrJoin(members, ",", append), "}");
}

std::string JsonArray(const std::vector<std::string>& values) {
  return Cat("[", absl::StrJoin(values, ","), "]");
}

std::string ShowJson(std::string_view json, bool indent) {
  const std::string printable = PrintableJson(json);
  json = printable;
  std::string out;
  size_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  const auto break_line = [&] { out.append("\n").append(2 * depth, ' '); };
  while (!json.empty()) {
    const char c = json.front();
    const bool shapes = indent && !in_string;
    if (shapes && (json.starts_with("{}") || json.starts_with("[]"))) {
      out += json.substr(0, 2);
      json.remove_prefix(2);
      continue;
    }
    if (shapes && (c == '}' || c == ']') && depth > 0) {
      --depth;
      break_line();
    }
    out += c;
    json.remove_prefix(1);
    if (shapes && (c == '{' || c == '[')) ++depth;
    if (shapes && (c == '{' || c == '[' || c == ',')) break_line();
    if (shapes && c == ':') out += ' ';
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = c == '\\' && !escaped;
  }
  out += '\n';
  return out;
}

Cell Cell::Text(std::string_view text) {
  return {text.empty() ? "-" : OneLine(text, kMaxCellBytes), JsonString(text)};
}

Cell Cell::Flag(bool value) { return {value ? "yes" : "no", value ? "true" : "false"}; }

Cell Cell::Count(uint64_t count) { return {Cat(count), Cat(count), true}; }

Cell Cell::Real(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return {"-", "null", true};
  return {Fixed(*value, *value == 0 || *value >= 100 ? 0 : 1), Fixed(*value, 3), true};
}

Cell Cell::Millis(std::optional<double> millis) {
  Cell cell = Real(millis);
  if (cell.json == "null") return cell;
  if (*millis < 1) {
    cell.text = Cat(Fixed(*millis * 1000, 0), "us");
  } else {
    cell.text =
        *millis < 1000 ? Cat(ThreeDigits(*millis), "ms") : Cat(ThreeDigits(*millis / 1000), "s");
  }
  return cell;
}

std::string Table::ToText(size_t most_rows) const {
  const size_t shown =
      rows_.size() <= most_rows ? rows_.size() : std::max<size_t>(most_rows, 2) - 1;
  std::vector<std::string> lines(shown + 1);
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (columns_[column].title.empty()) continue;
    std::vector<std::string_view> texts = {columns_[column].title};
    for (size_t row = 0; row < shown; ++row) texts.emplace_back(rows_[row][column].text);
    const size_t width = Width(std::ranges::max(texts, {}, Width));
    const bool to_right = shown > 0 && rows_.front()[column].is_number;
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - Width(texts[line]), ' ');
      lines[line] += to_right ? Cat(padding, texts[line], "  ") : Cat(texts[line], padding, "  ");
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text += Cat(line.substr(0, line.find_last_not_of(' ') + 1), "\n");
  }
  if (shown < rows_.size()) text += Cat("and ", rows_.size() - shown, " more\n");
  return text;
}

std::string Table::ToJson() const {
  std::vector<std::string> objects;
  for (const std::vector<Cell>& row : rows_) {
    JsonMembers members;
    for (size_t i = 0; i < columns_.size(); ++i) members.emplace_back(columns_[i].key, row[i].json);
    objects.push_back(JsonObject(members));
  }
  return JsonArray(objects);
}

void PrintError(std::string_view command, const absl::Status& error, bool json) {
  const std::string code = absl::StatusCodeToString(error.code());
  const bool from_peer = ExitCodeOf(error) == ExitCode::kPeerError;
  PrintNote(Cat("tandem ", command, ": ", from_peer ? Cat(code, ": ") : "", error.message()));
  if (!json) return;
  const std::string details =
      JsonObject({{"code", JsonString(code)}, {"message", JsonString(StdView(error.message()))}});
  WriteStandardOutput(Cat(JsonObject({{"error", details}}), "\n")).IgnoreError();
}

void PrintNote(std::string_view text) {
  (void)std::fputs(Cat(OneLine(text, kMaxLineBytes), "\n").c_str(), stderr);
}

void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted.store(true); };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    const bool under_nohup = signal == SIGHUP && before.sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(signal, &action, nullptr);
  }
}

bool Interrupted() { return interrupted.load(); }

}  // namespace tandem::cli
