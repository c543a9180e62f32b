#include "framework/registry/nacos/settings.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem::nacos {
namespace {

constexpr std::string_view kOffsetKey = "nacos.server.grpc.port.offset";

// Going on without one of these would send in the clear, or to the wrong servers.
absl::Status RefuseUnsupported(const Url& url) {
  const auto refuse = [](std::string_view key, std::string_view why) {
    return absl::UnimplementedError(Cat("nacos:// does not support ", key, "=: ", why));
  };
  for (const std::string_view key : {"accessKey", "secretKey", "ramRoleName"}) {
    if (!url.Get(key).value_or("").empty()) {
      return refuse(key, "it cannot sign requests, only log in with a username and a password");
    }
  }
  for (const std::string_view key : {"nacos.remote.client.rpc.tls.enable", "ssl-enabled"}) {
    if (!absl::EqualsIgnoreCase(AbslView(url.Get(key).value_or("false")), "false")) {
      return refuse(key, "it has no TLS");
    }
  }
  if (!url.Get("endpoint").value_or("").empty()) {
    return refuse("endpoint", "it asks no address server; list the servers with backup=");
  }
  return absl::OkStatus();
}

// Java takes an empty value for none.
std::string TextOr(const ParameterReader& reader, std::string_view key, std::string_view fallback) {
  const std::string text = reader.Text(key);
  return text.empty() ? std::string(fallback) : text;
}

std::string ReadContextPath(ParameterReader& reader) {
  const std::string text = TextOr(reader, "contextPath", "nacos");
  if (!std::ranges::all_of(text, absl::ascii_isgraph)) {
    reader.Reject("contextPath", "a path in ASCII without spaces, such as /nacos");
  }
  std::string path;
  for (const absl::string_view step : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    path += Cat("/", step);
  }
  return path;
}

}  // namespace

absl::StatusOr<NacosSettings> NacosSettings::Read(const Url& url) {
  TANDEM_RETURN_IF_ERROR(RefuseUnsupported(url));
  NacosSettings settings;
  TANDEM_ASSIGN_OR_RETURN(settings.servers, ReadServers(url, kDefaultPort));
  TANDEM_ASSIGN_OR_RETURN(settings.credentials, Credentials::Read(url));

  ParameterReader reader(url);
  settings.grpc_port_offset = static_cast<int>(reader.Int(kOffsetKey));
  for (const Url& server : settings.servers) {
    const int port = server.port() + settings.grpc_port_offset;
    if (port < 1 || port > UINT16_MAX) {
      return absl::InvalidArgumentError(Cat(
          "Nacos at ", server.Address(), " cannot have gRPC on port ", port, "; set ", kOffsetKey));
    }
  }
  settings.context_path = ReadContextPath(reader);
  settings.timeout = reader.Millis("timeout", absl::Seconds(5));
  settings.application = reader.Text("application");

  settings.naming_namespace = TextOr(reader, "namespace", "public");
  settings.metadata_namespace = reader.Text("namespace");
  // "dubbo" is what Java's configuration centers have unless they are given a namespace.
  if (settings.metadata_namespace != "dubbo") {
    settings.config_namespace = settings.metadata_namespace;
  }

  settings.interface_group = TextOr(reader, "group", "DEFAULT_GROUP");
  settings.application_group = TextOr(reader, "nacos.group", settings.interface_group);
  settings.register_consumers = reader.Bool("register-consumer-url");
  TANDEM_RETURN_IF_ERROR(reader.status());
  return settings;
}

}  // namespace tandem::nacos
