#include "framework/registry/own_address.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/cluster/rules/matchers.h"
#include "remoting/transport/socket.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

struct Interface {
  std::string name;
  std::string address;
  bool loopback;
};

// `own`, with the value of `variable` for `key`. Dubbo also reads it with the protocol in front.
// Returns the name under which the value was given.
std::string Override(Url& own, std::string_view key, std::string_view variable) {
  for (const std::string& name :
       {Cat(absl::AsciiStrToUpper(own.scheme()), "_", variable), std::string(variable)}) {
    const char* text = secure_getenv(name.c_str());
    const absl::string_view value = absl::StripAsciiWhitespace(text != nullptr ? text : "");
    if (value.empty()) continue;
    own.Set(name, StdView(value));
    return name;
  }
  return std::string(key);
}

bool IsWildcard(const std::string& host) {
  const std::optional<SocketAddress> address = SocketAddress::FromLiteral(host, 0);
  return host.empty() ||
         (address && (address->ToString() == "0.0.0.0:0" || address->ToString() == "[::]:0"));
}

std::string HostOf(const sockaddr& address) {
  std::array<char, NI_MAXHOST> host{};
  const socklen_t size = address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  getnameinfo(&address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

// Those that are up, IPv4 first. A link-local address is of no use to other machines.
std::vector<Interface> Interfaces(int family) {
  std::vector<Interface> found;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return found;
  for (const int wanted : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != wanted) continue;
      if ((each->ifa_flags & IFF_UP) == 0 || (family == AF_INET && wanted != AF_INET)) continue;
      std::string address = HostOf(*each->ifa_addr);
      if (address.find('%') != std::string::npos) continue;
      found.push_back({each->ifa_name, std::move(address), (each->ifa_flags & IFF_LOOPBACK) != 0});
    }
  }
  freeifaddrs(list);
  return found;
}

// Connecting a datagram socket chooses a route, and sends nothing.
std::optional<std::string> RouteTo(const std::string& host, int family) {
  addrinfo hints{};
  hints.ai_family = family;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* list = nullptr;
  if (getaddrinfo(host.c_str(), "9", &hints, &list) != 0) return std::nullopt;
  std::optional<std::string> source;
  for (const addrinfo* each = list; each != nullptr && !source; each = each->ai_next) {
    const int fd = socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) continue;
    sockaddr_storage storage{};
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    if (connect(fd, each->ai_addr, each->ai_addrlen) == 0 && getsockname(fd, local, &size) == 0) {
      source = HostOf(*local);
    }
    close(fd);
  }
  freeaddrinfo(list);
  return source;
}

absl::StatusOr<std::string> AddressIn(std::string_view network, int family) {
  const AddressSet subnet = AddressSet::Network(network);
  std::vector<std::string> seen;
  for (const Interface& each : Interfaces(family)) {
    if (each.name == network || subnet.Contains(RuleAddress(each.address))) return each.address;
    seen.push_back(Cat(each.name, " ", each.address));
  }
  return absl::InvalidArgumentError(
      Cat("advertise.network=", QuoteIfNeeded(network),
          " must be the name or the subnet of one of: ", absl::StrJoin(seen, ", ")));
}

}  // namespace

absl::StatusOr<std::string> AdvertisedHost(const Url& own, const Url& registry) {
  Url url = own;
  const std::string key = Override(url, "advertise.host", "DUBBO_IP_TO_REGISTRY");
  if (const auto given = url.Get(key)) {
    const bool bare_ipv6 = std::ranges::count(*given, ':') > 1 && !given->starts_with('[');
    const absl::StatusOr<Url> parsed =
        Url::Parse(bare_ipv6 ? Cat("x://[", *given, "]") : Cat("x://", *given));
    if (parsed.ok() && !parsed->has_port() && !IsWildcard(parsed->host())) return parsed->host();
    ParameterReader reader(url);
    reader.Reject(key, "a name or an address that others can reach, without a port");
    return reader.status();
  }
  const int family = own.host() == "0.0.0.0" ? AF_INET : AF_UNSPEC;
  if (const auto network = own.Get("advertise.network")) return AddressIn(*network, family);
  if (!IsWildcard(own.host())) return own.host();

  if (std::optional<std::string> source = RouteTo(registry.host(), family)) return *source;
  for (const absl::string_view address :
       absl::StrSplit(AbslView(registry.Get("backup").value_or("")), ',', absl::SkipEmpty())) {
    const absl::StatusOr<Url> backup = Url::Parse(Cat("x://", address));
    if (!backup.ok()) continue;
    if (std::optional<std::string> source = RouteTo(backup->host(), family)) return *source;
  }
  // The registry's name does not resolve yet. An address reserved for examples finds the default
  // route.
  if (std::optional<std::string> source = RouteTo("192.0.2.1", family)) return *source;
  const std::vector<Interface> interfaces = Interfaces(family);
  if (interfaces.empty()) {
    return absl::UnavailableError(
        "cannot list the network interfaces to find the address to register; the process may be "
        "out of descriptors");
  }
  for (const Interface& each : interfaces) {
    if (!each.loopback) return each.address;
  }
  return "127.0.0.1";
}

absl::StatusOr<uint16_t> AdvertisedPort(const Url& own) {
  Url url = own;
  const std::string key = Override(url, "advertise.port", "DUBBO_PORT_TO_REGISTRY");
  ParameterReader reader(url);
  const int64_t port = reader.Int(key, own.port(), 1, UINT16_MAX);
  TANDEM_RETURN_IF_ERROR(reader.status());
  return port;
}

}  // namespace tandem
