#include "framework/discovery/servers.h"

#include <string_view>

#include "framework/discovery/names.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {

absl::StatusOr<std::vector<Url>> ReadServers(const Url& url, uint16_t default_port) {
  const auto server_of = [&](const Url& given) {
    return Url().SetHost(given.host()).SetPort(given.has_port() ? given.port() : default_port);
  };
  std::vector<Url> servers = {server_of(url)};
  if (url.host().empty() || servers.front().port() == 0) {
    return absl::InvalidArgumentError(
        Cat("the registry's address ", Quote(url.Address()),
            " is not allowed; it must be a host and a port from 1 to 65535, as in ", url.scheme(),
            "://127.0.0.1:", default_port));
  }
  ParameterReader reader(url);
  for (const std::string& address : SplitNames(reader.Text("backup"))) {
    if (address.find('@') != std::string::npos) {
      return absl::InvalidArgumentError("backup takes no user or password; all servers share one");
    }
    const absl::StatusOr<Url> backup = Url::Parse(Cat("any://", address));
    if (backup.ok() && !backup->host().empty() && backup->path().empty() &&
        server_of(*backup).port() != 0) {
      servers.push_back(server_of(*backup));
    } else {
      reader.Reject("backup", "a list of host:port, with commas between");
    }
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  return servers;
}

absl::StatusOr<Credentials> Credentials::Read(const Url& url) {
  const std::string_view user =
      url.username().empty() ? url.Get("username").value_or("") : url.username();
  const std::string_view password =
      url.password().empty() ? url.Get("password").value_or("") : url.password();
  if (user.empty() == password.empty()) return Credentials{Cat(user), Cat(password)};
  return absl::InvalidArgumentError(user.empty() ? "the registry has a password but no username"
                                                 : "the registry has a username but no password");
}

}  // namespace tandem
