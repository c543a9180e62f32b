#include "spi/base/text.h"

#include <algorithm>
#include <cstdint>
#include <system_error>

#include "absl/strings/ascii.h"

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
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return IsUnprintable(lead) ? 0 : 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  size_t size = 2;
  if (lead >= 0xE0) size = lead >= 0xF0 ? 4 : 3;
  if (text.size() < size) return 0;
  uint32_t code = lead & (0x7FU >> size);
  for (const char c : text.substr(1, size - 1)) {
    const auto next = static_cast<uint8_t>(c);
    if ((next & 0xC0U) != 0x80) return 0;
    code = (code << 6U) | (next & 0x3FU);
  }
  const bool overlong = (size == 3 && code < 0x800) || (size == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF || IsUnprintable(code) ? 0 : size;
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
