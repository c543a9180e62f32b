#include "protocol/triple/metadata.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "protocol/hessian/unicode.h"
#include "protocol/java/attachments.h"
#include "protocol/java/exceptions.h"
#include "protocol/triple/builtin.pb.h"
#include "spi/base/text.h"
#include "utf8.h"

namespace tandem::triple {
namespace {

constexpr size_t kBytesPerHeader = 32;
// Room for the protocol's own headers beside the attachments.
constexpr size_t kOwnHeaderBytes = 1024;
// gRPC's peers take 8 KiB of trailers by default, and fail the call in their own words past that.
constexpr size_t kLongestMessage = 3500;
constexpr size_t kLongestDetails = 16 * 1024;

// Java's way to undo the lowering of keys: a percent-encoded JSON object from that to the original.
constexpr std::string_view kSpellingsKey = "tri-header-convert";

bool IsReserved(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"connection", "content-encoding", "content-length", "content-type", "host", "keep-alive",
       "proxy-connection", "te", "transfer-encoding", "upgrade", kRefusedKey, kOneWayKey});
  return name.starts_with(':') || name.starts_with("grpc-") || name.starts_with("tri-") ||
         std::ranges::count(kNames, name) > 0;
}

bool IsBinary(std::string_view name) { return name.ends_with("-bin"); }

std::string ToBase64(std::string_view bytes) {
  std::string text = absl::Base64Escape(AbslView(bytes));
  text.erase(text.find_last_not_of('=') + 1);
  return text;
}

// Java reads a '+' as a space, and a header's value cannot begin or end with one.
std::string PercentEncode(std::string_view text, size_t most) {
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    if (encoded.size() >= most && (c & 0xC0) != 0x80) return encoded + "...";
    const bool inner_space = c == ' ' && i > 0 && i + 1 < text.size();
    if ((absl::ascii_isgraph(c) && c != '%' && c != '+') || inner_space) {
      encoded += text[i];
    } else {
      encoded += absl::AsciiStrToUpper(Cat("%", absl::Hex(c, absl::kZeroPad2)));
    }
  }
  return encoded;
}

// Java sends its text as it is, so what is no escape stands for itself.
// Java writes a header in Latin-1, with '?' for the characters beyond it.
std::string AsUtf8(std::string_view text) {
  if (hessian::IsValidUtf8(text)) return std::string(text);
  std::string converted;
  for (const char c : text) utf8::append(static_cast<uint8_t>(c), std::back_inserter(converted));
  return converted;
}

// Without a branch, so that it becomes a few vector instructions.
bool HasControlCharacter(std::string_view text) {
  uint8_t found = 0;
  for (const char c : text)
    found |= static_cast<uint8_t>(static_cast<uint8_t>(c) < ' ' || c == 0x7F);
  return found != 0;
}

absl::Status CheckAttachment(std::string_view name, std::string_view value) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(
        Cat("the attachment ", Quote(name), " cannot go in a header: ", why));
  };
  const auto in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, in_name)) {
    return refuse("a key has only letters, digits and -_.");
  }
  if (IsReserved(name)) return refuse("the key is the protocol's own");
  if (IsBinary(name) ||
      (!HasControlCharacter(value) && !value.starts_with(' ') && !value.ends_with(' '))) {
    return absl::OkStatus();
  }
  return refuse("its value has a control character or an outer space; end the key in -bin");
}

absl::Status NotAscii(std::string_view name) {
  return absl::InvalidArgumentError(
      Cat("the attachment ", Quote(name),
          " is not ASCII, which this peer would misread; encode it, or end the key in -bin"));
}

bool LeaveOut(const Inherited& inherited, std::string_view key, std::string_view value,
              const absl::Status& why) {
  if (inherited.attachments.Get(key) != value) return false;
  inherited.log->WarnNoisy("an attachment was not passed on: ", why.message());
  return true;
}

}  // namespace

absl::Status AppendAttachments(const Attachments& attachments, Headers& headers,
                               const Inherited& inherited) {
  if (attachments.empty()) return absl::OkStatus();
  std::string spellings;
  for (const auto& [key, value] : attachments) {
    if (key.ends_with(java::kCompanionSuffix)) continue;  // Java sends no objects in headers.
    std::string name = absl::AsciiStrToLower(key);
    if (absl::Status checked = CheckAttachment(name, value); !checked.ok()) {
      if (LeaveOut(inherited, key, value, checked)) continue;
      return checked;
    }
    if (name != key)
      spellings += Cat(spellings.empty() ? "{" : ",", "\"", name, "\":\"", key, "\"");
    const bool binary = IsBinary(name);
    headers.emplace_back(std::move(name), binary ? ToBase64(value) : value);
  }
  if (!spellings.empty()) headers.emplace_back(kSpellingsKey, spellings + "}");

  size_t bytes = 0;
  for (const auto& [name, value] : headers) bytes += name.size() + value.size() + kBytesPerHeader;
  if (bytes <= kMaxHeaderBytes - kOwnHeaderBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(Cat("attachments of ", bytes, " bytes exceed the limit of ",
                                          kMaxHeaderBytes - kOwnHeaderBytes, " for headers"));
}

absl::Status CheckAscii(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (!hessian::IsAscii(value)) return NotAscii(name);
  }
  return absl::OkStatus();
}

void DropNonAscii(Headers& headers, const Inherited& inherited) {
  std::erase_if(headers, [&](const auto& header) {
    const auto& [name, value] = header;
    return !hessian::IsAscii(value) && LeaveOut(inherited, name, value, NotAscii(name));
  });
}

bool AttachmentReader::Admit(std::string_view name, std::string_view value) {
  bytes_ += name.size() + value.size() + kBytesPerHeader;
  if (bytes_ > kMaxHeaderBytes && status_.ok()) {
    status_ = absl::ResourceExhaustedError(
        Cat("the headers exceed the limit of ", kMaxHeaderBytes, " bytes"));
  }
  return status_.ok();
}

void AttachmentReader::Add(std::string_view name, std::string_view value) {
  if (name == kSpellingsKey) spellings_ = PercentDecode(value);
  // No header carries a Java object, and a relay must not pass one on as if it did.
  if (IsReserved(name) || name.ends_with(java::kCompanionSuffix)) return;
  std::string text;
  if (!IsBinary(name)) {
    const std::optional<std::string_view> earlier = attachments_.Get(name);
    text = earlier ? Cat(*earlier, ",", AsUtf8(value)) : AsUtf8(value);
  } else if (!absl::Base64Unescape(AbslView(value.substr(0, value.find(','))), &text)) {
    status_.Update(absl::InvalidArgumentError(Cat("the header ", Quote(name), " is not Base64")));
  }
  attachments_.Set(name, text);
  if (attachments_.size() > Attachments::kMaxEntries) {
    status_.Update(absl::InvalidArgumentError(
        Cat("there are more attachments than the limit of ", Attachments::kMaxEntries)));
  }
}

// A header's name needs no escape in JSON, so the object's strings are what stands between quotes.
Attachments AttachmentReader::Take() {
  if (spellings_.empty()) return std::move(attachments_);
  const std::vector<absl::string_view> parts = absl::StrSplit(spellings_, '"');
  Attachments respelled;
  for (const auto& [name, value] : attachments_) {
    std::string_view key = name;
    for (size_t i = 3; i < parts.size(); i += 4) {
      if (absl::EqualsIgnoreCase(parts[i], name)) key = StdView(parts[i]);
    }
    respelled.Set(key, value);
  }
  return respelled;
}

// The number has at most eight digits.
std::string FormatTimeout(absl::Duration timeout) {
  constexpr int64_t kMost = 99'999'999;
  const int64_t millis = absl::ToInt64Milliseconds(absl::Ceil(timeout, absl::Milliseconds(1)));
  if (millis <= kMost) return Cat(std::max<int64_t>(millis, 1), "m");
  return Cat(std::min((millis / 1000) + 1, kMost), "S");
}

std::optional<absl::Duration> ParseTimeout(std::string_view text) {
  static constexpr std::string_view kLetters = "HMSmun";
  static constexpr std::array kUnits = {absl::Hours(1),        absl::Minutes(1),
                                        absl::Seconds(1),      absl::Milliseconds(1),
                                        absl::Microseconds(1), absl::Nanoseconds(1)};
  const size_t unit = text.empty() ? std::string_view::npos : kLetters.find(text.back());
  int64_t count = 0;
  if (unit == std::string_view::npos ||
      !absl::SimpleAtoi(AbslView(text.substr(0, text.size() - 1)), &count) || count < 0) {
    return std::nullopt;
  }
  return count * kUnits[unit];
}

void AppendError(const absl::Status& error, Headers& trailers) {
  const std::string message = PercentEncode(StdView(error.message()), kLongestMessage);
  if (!message.empty()) trailers.emplace_back("grpc-message", message);

  builtin::RpcStatus status;
  error.ForEachPayload([&](absl::string_view type_url, const absl::Cord& value) {
    if (StdView(type_url) == java::kThrowablePayload) return;
    builtin::RpcStatus::Detail& detail = *status.add_details();
    detail.set_type_url(std::string(type_url));
    detail.set_value(std::string(value));
  });
  if (status.details().empty()) return;
  status.set_code(error.raw_code());
  status.set_message(PercentDecode(message));
  const std::string details = ToBase64(status.SerializeAsString());
  if (details.size() <= kLongestDetails) {
    trailers.emplace_back("grpc-status-details-bin", details);
  }
}

absl::Status ParseError(int code, std::string_view message, std::string_view details) {
  const bool known = code > 0 && code <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  absl::Status error(known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown,
                     PercentDecode(AsUtf8(message)));
  std::string bytes;
  builtin::RpcStatus status;
  if (!absl::Base64Unescape(AbslView(details), &bytes) || !status.ParseFromString(bytes)) {
    return error;
  }
  for (const builtin::RpcStatus::Detail& detail : status.details()) {
    if (!detail.type_url().empty()) error.SetPayload(detail.type_url(), absl::Cord(detail.value()));
  }
  return error;
}

int HttpStatusOf(absl::StatusCode code) {
  static constexpr std::array kByCode = {200, 499, 500, 400, 504, 404, 409, 403, 429,
                                         400, 409, 400, 501, 500, 503, 500, 401};
  const auto index = static_cast<size_t>(code);
  return index < kByCode.size() ? kByCode[index] : 500;
}

absl::StatusCode CodeOfHttpStatus(int status) {
  switch (status) {
    case 400:
    case 431:
      return absl::StatusCode::kInternal;
    case 401:
      return absl::StatusCode::kUnauthenticated;
    case 403:
      return absl::StatusCode::kPermissionDenied;
    case 404:
      return absl::StatusCode::kUnimplemented;
    case 429:
    case 502:
    case 503:
    case 504:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

}  // namespace tandem::triple
