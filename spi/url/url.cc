#include "tandem/url.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kMask = "***";

// What is printed raw in each part, besides letters and digits.
constexpr std::string_view kNameMarks = "-._~";
constexpr std::string_view kUserMarks = "-._~*";
constexpr std::string_view kTextMarks = "-._~*,:/$";

bool Contains(std::string_view text, std::string_view part) { return text.find(part) != kNone; }

bool IsAlnumOr(std::string_view marks, char c) {
  return absl::ascii_isalnum(c) || marks.find(c) != kNone;
}

bool AllAlnumOr(std::string_view marks, std::string_view text) {
  return std::ranges::all_of(text, [marks](char c) { return IsAlnumOr(marks, c); });
}

// The text before and after the first `separator`. Without one, all of it comes before.
std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == kNone) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

template <class Number>
std::optional<Number> ParseNumber(std::string_view text, int base = 10) {
  Number number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string Decode(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    std::optional<uint8_t> byte;
    if (text.size() >= 3 && text.front() == '%') byte = ParseNumber<uint8_t>(text.substr(1, 2), 16);
    out += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 3 : 1);
  }
  return out;
}

std::string Encode(std::string_view text, std::string_view marks) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    if (IsAlnumOr(marks, c)) {
      out += c;
    } else {
      const auto byte = static_cast<uint8_t>(c);
      out += {'%', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return out;
}

// An IPv6 address with an optional zone, as Url::host() gives it.
std::optional<std::string> ParseIpv6(std::string_view text, bool bracketed) {
  auto [address, zone] = Cut(text, '%');
  in6_addr bytes{};
  if (!AllAlnumOr(":.", address) || inet_pton(AF_INET6, Cat(address).c_str(), &bytes) != 1) {
    return std::nullopt;
  }
  if (address.size() == text.size()) return std::string(address);
  // "%25" is the escaped percent sign, except in the interface numbers that Java writes.
  const bool java_number = !bracketed && ParseNumber<uint32_t>(zone);
  if (zone.size() > 2 && zone.starts_with("25") && !java_number) zone.remove_prefix(2);
  if (zone.empty() || !AllAlnumOr(kNameMarks, zone)) return std::nullopt;
  return Cat(address, "%", zone);
}

struct Endpoint {
  std::string host;
  std::optional<uint16_t> port;
};

// An error says what is wrong without quoting `text`, which may be a piece of a password.
absl::StatusOr<Endpoint> ParseEndpoint(std::string_view text) {
  if (Contains(text, ",")) {
    return absl::InvalidArgumentError("is a list, but a URL holds one address");
  }
  std::optional<std::string> host;
  std::string_view tail;  // empty or ":port"
  if (text.starts_with('[')) {
    if (const size_t close = text.find(']'); close != kNone) {
      host = ParseIpv6(text.substr(1, close - 1), /*bracketed=*/true);
      tail = text.substr(close + 1);
    }
  } else if (std::ranges::count(text, ':') > 1) {
    const size_t colon = text.rfind(':');
    host = ParseIpv6(text.substr(0, colon), /*bracketed=*/false);
    tail = text.substr(colon);
    if (!host || !ParseNumber<uint16_t>(tail.substr(1))) {
      if (auto whole = ParseIpv6(text, /*bracketed=*/false)) return Endpoint{*whole, std::nullopt};
    }
  } else if (const std::string_view name = Cut(text, ':').first; AllAlnumOr(kNameMarks, name)) {
    host = name;
    tail = text.substr(name.size());
  }
  if (!host) {
    return absl::InvalidArgumentError(
        "has a bad host; write a name, an IPv4 address or an [IPv6] address");
  }
  if (tail.empty()) return Endpoint{*host, std::nullopt};
  const std::optional<uint16_t> port = ParseNumber<uint16_t>(tail.substr(1));
  if (!tail.starts_with(':') || !port) {
    return absl::InvalidArgumentError("has a bad port; write ':' and a number from 0 to 65535");
  }
  return Endpoint{*host, port};
}

// Where the '@' that ends "user:password" stands in the text after "://", or kNone.
size_t FindUserEnd(std::string_view text) {
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  const size_t usual = authority.rfind('@');
  const size_t first_value = text.find('=', text.find('?'));
  const size_t last = text.substr(0, first_value).rfind('@');
  if (last == usual || !Contains(authority, ":")) return usual;
  // The last '@' lies in a path or a key, or ends a password with a raw '/' or '?'. It is the
  // former if an unmistakable address, one with a port or of IPv6, comes before.
  const std::string_view address = usual == kNone ? authority : authority.substr(usual + 1);
  return Contains(address, ":") && ParseEndpoint(address).ok() ? usual : last;
}

// `rest` is what follows the address. An '@' there may end a password that began in the address,
// and an '=' in the address is a misplaced parameter, perhaps a secret one.
absl::Status BadAddress(std::string_view address, std::string_view rest, const absl::Status& why) {
  if (Contains(rest, "@") || Contains(address, "=")) {
    return absl::InvalidArgumentError(
        Cat("the URL's address ", why.message(),
            " (parameters begin with '?'; in a password, write '/' as %2F and '?' as %3F)"));
  }
  return absl::InvalidArgumentError(Cat("the URL's address ", Quote(address), " ", why.message()));
}

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  if (text.size() > kMaxLength) {
    return absl::InvalidArgumentError(
        Cat("the URL has ", text.size(), " bytes; the limit is ", kMaxLength));
  }
  text = StdView(absl::StripAsciiWhitespace(AbslView(text)));
  const size_t scheme_end = text.find("://");
  const std::string_view scheme = text.substr(0, scheme_end);
  if (scheme_end == kNone || !absl::ascii_isalpha(text.front()) || !AllAlnumOr("+-.", scheme)) {
    return absl::InvalidArgumentError(
        "the URL must begin with a scheme, as in dubbo://127.0.0.1:20880");
  }
  Url url;
  url.scheme_ = absl::AsciiStrToLower(AbslView(scheme));
  text.remove_prefix(scheme_end + 3);

  if (const size_t user_end = FindUserEnd(text); user_end != kNone) {
    const auto [username, password] = Cut(text.substr(0, user_end), ':');
    url.username_ = Decode(username);
    url.password_ = Decode(password);
    text.remove_prefix(user_end + 1);
  }

  const auto [location, query] = Cut(text, '?');
  const auto [address, path] = Cut(location, '/');
  absl::StatusOr<Endpoint> endpoint = ParseEndpoint(address);
  if (!endpoint.ok()) return BadAddress(address, text.substr(address.size()), endpoint.status());
  url.host_ = std::move(endpoint->host);
  url.port_ = endpoint->port;
  url.path_ = Decode(path);

  for (const absl::string_view pair : absl::StrSplit(AbslView(query), '&', absl::SkipEmpty())) {
    const auto [key, value] = Cut(StdView(pair), '=');
    url.parameters_.insert_or_assign(Decode(key), Decode(value));
  }
  return url;
}

std::string Url::Address() const {
  return Contains(host_, ":") ? Cat("[", host_, "]:", port()) : Cat(host_, ":", port());
}

std::optional<std::string_view> Url::Get(std::string_view key, std::string_view method) const {
  auto found = parameters_.end();
  if (!method.empty()) {
    const std::string given = Cat(method, ".", key);
    found = parameters_.find(given);
    if (found == parameters_.end()) {
      found =
          parameters_.find(absl::ascii_isupper(given[0]) ? LowerFirst(given) : UpperFirst(given));
    }
  }
  if (found == parameters_.end()) found = parameters_.find(key);
  if (found == parameters_.end()) return std::nullopt;
  return found->second;
}

Url& Url::SetScheme(std::string_view scheme) {
  scheme_ = scheme;
  return *this;
}

Url& Url::SetUser(std::string_view username, std::string_view password) {
  username_ = username;
  password_ = password;
  return *this;
}

Url& Url::SetHost(std::string_view host) {
  host_ = host;
  return *this;
}

Url& Url::SetPath(std::string_view path) {
  path_ = path;
  return *this;
}

Url& Url::SetPort(uint16_t port) {
  port_ = port;
  return *this;
}

Url& Url::Set(std::string_view key, std::string_view value) {
  parameters_.insert_or_assign(std::string(key), std::string(value));
  return *this;
}

Url& Url::Erase(std::string_view key) {
  parameters_.erase(std::string(key));
  return *this;
}

std::string Url::ToString() const {
  std::string out = Cat(scheme_, "://", Encode(username_, kUserMarks));
  if (!password_.empty()) out += Cat(":", Encode(password_, kUserMarks));
  if (!username_.empty() || !password_.empty()) out += '@';
  out += Contains(host_, ":") ? Cat("[", Encode(host_, kTextMarks), "]") : host_;
  if (port_) out += Cat(":", *port_);
  if (!path_.empty()) out += Cat("/", Encode(path_, kTextMarks));
  char separator = '?';
  for (const auto& [key, value] : parameters_) {
    out += std::exchange(separator, '&');
    out += Cat(Encode(key, kTextMarks), "=", Encode(value, kTextMarks));
  }
  return out;
}

std::string Url::ToRedactedString() const {
  Url masked = *this;
  if (!password_.empty()) masked.password_ = kMask;
  for (auto& [key, value] : masked.parameters_) {
    if (!MayShow(key, value)) value = kMask;
  }
  return masked.ToString();
}

}  // namespace tandem
