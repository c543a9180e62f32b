#include "spi/base/text.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <system_error>

#include "absl/strings/ascii.h"
#include "nlohmann/json.hpp"
#include "utf8.h"

namespace tandem {
namespace {

constexpr size_t kMaxQuotedBytes = 200;

// Controls, and the characters that end a line or reorder the text around them.
bool IsUnprintable(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// The size of the character that begins `text`, or 0 unless it is printable, well-formed UTF-8.
size_t PrintableSize(std::string_view text) {
  const std::string_view head = text.substr(0, 4);
  const char* next = head.data();
  if (utf8::find_invalid(next, next + head.size()) == next) return 0;
  return IsUnprintable(utf8::unchecked::next(next)) ? 0 : next - head.data();
}

std::string EscapeByte(char byte) {
  switch (byte) {
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return Cat("\\x", absl::Hex(static_cast<uint8_t>(byte), absl::kZeroPad2));
  }
}

// Appends as much of `text` as fits `budget` bytes once escaped, and says whether that was all.
bool AppendEscaped(std::string_view text, size_t budget, bool in_quotes, std::string& out) {
  while (!text.empty()) {
    const size_t size = PrintableSize(text);
    std::string piece = size == 0 ? EscapeByte(text.front()) : std::string(text.substr(0, size));
    if (in_quotes && (piece == "\"" || piece == "\\")) piece = Cat("\\", piece);
    if (piece.size() > budget) return false;
    budget -= piece.size();
    out += piece;
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return true;
}

}  // namespace

std::string Quote(std::string_view text) {
  std::string out = "\"";
  const bool whole = AppendEscaped(text, kMaxQuotedBytes, /*in_quotes=*/true, out);
  out += whole ? "\"" : Cat("\"... (", text.size(), " bytes)");
  return out;
}

std::string QuoteIfNeeded(std::string_view text) {
  const bool plain =
      !text.empty() && text.size() <= kMaxQuotedBytes && std::ranges::all_of(text, [](char c) {
        return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
      });
  return plain ? std::string(text) : Quote(text);
}

std::string OneLine(std::string_view text, size_t max_bytes) {
  std::string out;
  if (!AppendEscaped(text, max_bytes, /*in_quotes=*/false, out)) out += "...";
  return out;
}

std::string JsonString(std::string_view text) {
  using Json = nlohmann::json;
  return PrintableJson(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string PrintableJson(std::string_view json) {
  std::string valid;
  utf8::unchecked::replace_invalid(json.begin(), json.end(), std::back_inserter(valid));
  std::string out;
  for (auto next = valid.cbegin(); next != valid.cend();) {
    const auto first = next;
    if (const uint32_t code = utf8::unchecked::next(next); IsUnprintable(code)) {
      out += Cat("\\u", absl::Hex(code, absl::kZeroPad4));
    } else {
      out.append(first, next);
    }
  }
  return out;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += static_cast<char>(std::stoi(std::string(text.substr(i + 1, 2)), nullptr, 16));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

std::string ErrnoText(int error) { return std::system_category().message(error); }

std::string LowerFirst(std::string_view name) {
  std::string out(name);
  if (!out.empty()) out.front() = absl::ascii_tolower(out.front());
  return out;
}

std::string UpperFirst(std::string_view name) {
  std::string out(name);
  if (!out.empty()) out.front() = absl::ascii_toupper(out.front());
  return out;
}

}  // namespace tandem
