#pragma once

// The JSON that a Nacos client and server exchange. No other file of nacos:// reads or writes any.

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem::nacos {

// What a server may send.
inline constexpr size_t kMaxMessageBytes = size_t{64} << 20;
inline constexpr size_t kMaxHosts = 100'000;
inline constexpr size_t kMaxHostBytes = Url::kMaxLength;

struct ServiceName {
  auto operator<=>(const ServiceName&) const = default;

  std::string group;
  std::string name;
};

struct ConfigName {
  auto operator<=>(const ConfigName&) const = default;

  std::string group;
  std::string data_id;
  std::string tenant = {};  // the namespace
};

// An address under a service.
struct Host {
  bool operator==(const Host&) const = default;

  std::string ip;
  uint16_t port = 0;
  Url::Parameters metadata = {};
  bool enabled = true;
};

// The whole list of a service. Its hosts are left as text, since few of them will be new.
struct ServiceInfo {
  ServiceName service;
  int64_t last_ref_time = 0;            // by the server's clock
  std::vector<std::string_view> hosts;  // for ParseHost(), and in `text`
  std::shared_ptr<const std::string> text;
};

// A request, or the answer to a push.
struct ClientMessage {
  std::string type;
  std::string json = "{}";
};

// A reply or a push. Whatever it lacks is empty.
struct ServerMessage {
  // Why a reply is no success. kUnavailable means that the connection is of no more use.
  absl::Status status() const;

  std::string type;
  std::string request_id;
  int result_code = 0;
  int error_code = 0;
  std::string error;

  std::string connection_id;
  bool acknowledges_setup = false;
  std::string server_ip;  // to move to
  int server_port = 0;

  std::optional<ServiceInfo> service_info;
  std::vector<std::string> service_names;

  std::string content;
  std::vector<ConfigName> changed_configs;  // without tenants, which servers name differently
};

absl::StatusOr<ServerMessage> ParseServerMessage(std::string type, std::string json);
absl::StatusOr<Host> ParseHost(std::string_view json);

// What a login gives.
struct AccessToken {
  std::string text;
  absl::Duration lifetime;
};
absl::StatusOr<AccessToken> ParseAccessToken(std::string_view json);

ClientMessage SetupRequest(std::string_view application);
ClientMessage AnswerTo(const ServerMessage& push);

// Makes `hosts` all that this connection lists under `service`.
ClientMessage RegisterRequest(std::string_view space, const ServiceName& service,
                              std::span<const Host> hosts);
ClientMessage DeregisterRequest(std::string_view space, const ServiceName& service,
                                const Host& host);
ClientMessage SubscribeRequest(std::string_view space, const ServiceName& service, bool subscribe);
// Pages count from 1.
ClientMessage ServiceListRequest(std::string_view space, std::string_view group, size_t page,
                                 size_t page_size);

ClientMessage ConfigQueryRequest(const ConfigName& config);
// It is unconditional if `cas_md5` is empty.
ClientMessage ConfigPublishRequest(const ConfigName& config, std::string_view content,
                                   std::string_view cas_md5);
// Each config comes with the MD5 of what we have, which is empty for nothing.
ClientMessage ConfigListenRequest(const std::map<ConfigName, std::string>& configs, bool listen);

}  // namespace tandem::nacos
