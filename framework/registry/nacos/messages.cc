#include "framework/registry/nacos/messages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "framework/discovery/json.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

using discovery::Field;
using discovery::Json;
using discovery::Number;
using discovery::Text;

// Outside the hosts, and so in what becomes a tree.
constexpr size_t kMaxValues = 100'000;

absl::StatusOr<Json> ParseObject(std::string_view text) {
  Json json = discovery::ParseJson(text);
  if (!json.is_object()) return absl::InvalidArgumentError("it is not a JSON object");
  return json;
}

// The position of the quote that ends the string which begins at `begin`, or one past the text.
size_t EndOfString(std::string_view json, size_t begin) {
  size_t at = begin + 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return std::min(at, json.size());
}

// Moves the objects of {"serviceInfo":{"hosts":[...]}} to `hosts`, and returns the rest. A push
// repeats megabytes of them, and finding their ends is ten times as fast as parsing them.
absl::StatusOr<std::string> CutOutHosts(std::string_view json,
                                        std::vector<std::string_view>& hosts) {
  constexpr int kListDepth = 2;
  std::string rest;
  size_t copied = 0;  // how much of `json` is in `rest`, or cut out
  size_t host_begin = 0;
  size_t values = 0;
  int depth = 0;
  bool in_list = false;
  std::string_view last_string;
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') {
      const size_t end = EndOfString(json, at);
      last_string = {json.data() + at + 1, end - at - 1};
      at = end;
    } else if (c == ',') {
      if (!in_list) ++values;
    } else if (c == '{' || c == '[') {
      if (!in_list) ++values;
      if (depth == kListDepth + 1) host_begin = at;
      if (depth++ == kListDepth && c == '[' && last_string == "hosts") {
        in_list = true;
        rest += json.substr(copied, at + 1 - copied);
      }
    } else if (c == '}' || c == ']') {
      if (--depth < kListDepth || !in_list) continue;
      if (depth == kListDepth) {
        in_list = false;
        copied = at;
      } else if (depth == kListDepth + 1) {
        if (hosts.size() == kMaxHosts) {
          return absl::ResourceExhaustedError(Cat("it has over ", kMaxHosts, " hosts"));
        }
        hosts.push_back(json.substr(host_begin, at + 1 - host_begin));
      }
    }
  }
  if (in_list) return absl::InvalidArgumentError("its list of hosts has no end");
  if (values > kMaxValues) {
    return absl::ResourceExhaustedError(Cat("it has over ", kMaxValues, " values"));
  }
  return rest.append(json.substr(copied));
}

ConfigName ConfigNameOf(const Json& object) {
  return {.group = Text(Field(object, "group")), .data_id = Text(Field(object, "dataId"))};
}

ClientMessage Make(std::string type, const Json& json) {
  return {std::move(type), discovery::Dump(json)};
}

Json About(std::string_view space, const ServiceName& service) {
  return {{"namespace", space}, {"groupName", service.group}, {"serviceName", service.name}};
}

Json About(const ConfigName& config) {
  return {{"dataId", config.data_id}, {"group", config.group}, {"tenant", config.tenant}};
}

Json Describe(const Host& host) {
  return {{"ip", host.ip},
          {"port", host.port},
          {"weight", 1.0},
          {"enabled", host.enabled},
          {"healthy", true},
          {"ephemeral", true},
          {"clusterName", "DEFAULT"},
          {"metadata", host.metadata}};
}

ClientMessage InstanceRequest(std::string_view space, const ServiceName& service, const char* type,
                              const Host& host) {
  Json json = About(space, service);
  json["type"] = type;
  json["instance"] = Describe(host);
  return Make("InstanceRequest", json);
}

}  // namespace

absl::Status ServerMessage::status() const {
  if (result_code == 200) return absl::OkStatus();
  const std::string why = Cat("Nacos answers ", error_code, " ", Quote(error));
  switch (error_code) {
    case 300:  // or else the server is still starting
      return type == "ConfigQueryResponse" ? absl::NotFoundError(why) : absl::UnavailableError(why);
    case 301:  // it does not know the connection
      return absl::UnavailableError(why);
    case 302:
      return absl::UnimplementedError(why);
    case 400:
      return absl::InvalidArgumentError(why);
    case 401:
    case 403:
      return absl::PermissionDeniedError(why);
    case 503:
      return absl::ResourceExhaustedError(why);
    default:
      return absl::InternalError(why);
  }
}

absl::StatusOr<ServerMessage> ParseServerMessage(std::string type, std::string json) {
  auto text = std::make_shared<const std::string>(std::move(json));
  std::vector<std::string_view> hosts;
  const absl::StatusOr<std::string> rest = CutOutHosts(*text, hosts);
  const absl::StatusOr<Json> parsed = rest.ok() ? ParseObject(*rest) : rest.status();
  if (!parsed.ok()) {
    return absl::DataLossError(
        Cat("Nacos sent an unreadable ", QuoteIfNeeded(type), ": ", parsed.status().message()));
  }
  const Json& object = *parsed;

  ServerMessage message;
  message.type = std::move(type);
  message.request_id = Text(Field(object, "requestId"));
  message.result_code = Number(Field(object, "resultCode"));
  message.error_code = Number(Field(object, "errorCode"));
  message.error = Text(Field(object, "message"));
  message.connection_id = Text(Field(object, "connectionId"));
  message.acknowledges_setup = Field(object, "supportAbilityNegotiation") == true;
  message.server_ip = Text(Field(object, "serverIp"));
  message.server_port = Number(Field(object, "serverPort"));
  message.content = Text(Field(object, "content"));
  for (const Json& name : Field(object, "serviceNames")) {
    message.service_names.push_back(Text(name));
  }
  if (object.contains("dataId")) message.changed_configs.push_back(ConfigNameOf(object));
  for (const Json& config : Field(object, "changedConfigs")) {
    message.changed_configs.push_back(ConfigNameOf(config));
  }
  if (const Json& info = Field(object, "serviceInfo"); info.is_object()) {
    message.service_info = {
        .service = {.group = Text(Field(info, "groupName")), .name = Text(Field(info, "name"))},
        .last_ref_time = Number<int64_t>(Field(info, "lastRefTime")),
        .hosts = std::move(hosts),
        .text = std::move(text)};
  }
  return message;
}

absl::StatusOr<Host> ParseHost(std::string_view json) {
  if (json.size() > kMaxHostBytes) {
    return absl::InvalidArgumentError(Cat("it has over ", kMaxHostBytes, " bytes"));
  }
  TANDEM_ASSIGN_OR_RETURN(const Json object, ParseObject(json));
  const int port = Number(Field(object, "port"));
  return Host{.ip = Text(Field(object, "ip")),
              .port = static_cast<uint16_t>(std::in_range<uint16_t>(port) ? port : 0),
              .metadata = discovery::ParametersOf(Field(object, "metadata")),
              .enabled = Field(object, "enabled") != false};
}

absl::StatusOr<AccessToken> ParseAccessToken(std::string_view json) {
  TANDEM_ASSIGN_OR_RETURN(const Json object, ParseObject(json));
  AccessToken token{.text = Text(Field(object, "accessToken")),
                    .lifetime = absl::Seconds(Number<int64_t>(Field(object, "tokenTtl")))};
  if (token.text.empty()) return absl::InvalidArgumentError("it has no accessToken");
  return token;
}

// Without the label "naming" the server keeps no instances. The table asks for a SetupAckRequest.
ClientMessage SetupRequest(std::string_view application) {
  return Make("ConnectionSetupRequest",
              {{"clientVersion", "Tandem"},
               {"tenant", ""},
               {"labels", {{"source", "sdk"}, {"module", "naming"}, {"AppName", application}}},
               {"abilityTable", Json::object()}});
}

ClientMessage AnswerTo(const ServerMessage& push) {
  return Make(Cat(absl::StripSuffix(push.type, "Request"), "Response"),
              {{"resultCode", 200}, {"requestId", push.request_id}});
}

// Servers before 2.1.1 take no batch.
ClientMessage RegisterRequest(std::string_view space, const ServiceName& service,
                              std::span<const Host> hosts) {
  if (hosts.size() == 1) return InstanceRequest(space, service, "registerInstance", hosts.front());
  Json json = About(space, service);
  json["type"] = "batchRegisterInstance";
  for (const Host& host : hosts) json["instances"].push_back(Describe(host));
  return Make("BatchInstanceRequest", json);
}

ClientMessage DeregisterRequest(std::string_view space, const ServiceName& service,
                                const Host& host) {
  return InstanceRequest(space, service, "deregisterInstance", host);
}

ClientMessage SubscribeRequest(std::string_view space, const ServiceName& service, bool subscribe) {
  Json json = About(space, service);
  json["subscribe"] = subscribe;
  json["clusters"] = "";
  return Make("SubscribeServiceRequest", json);
}

ClientMessage ServiceListRequest(std::string_view space, std::string_view group, size_t page,
                                 size_t page_size) {
  Json json = About(space, {.group = std::string(group), .name = ""});
  json["pageNo"] = page;
  json["pageSize"] = page_size;
  return Make("ServiceListRequest", json);
}

ClientMessage ConfigQueryRequest(const ConfigName& config) {
  return Make("ConfigQueryRequest", About(config));
}

ClientMessage ConfigPublishRequest(const ConfigName& config, std::string_view content,
                                   std::string_view cas_md5) {
  Json json = About(config);
  json["content"] = content;
  json["additionMap"] = {{"type", "text"}};
  if (!cas_md5.empty()) json["casMd5"] = cas_md5;
  return Make("ConfigPublishRequest", json);
}

ClientMessage ConfigListenRequest(const std::map<ConfigName, std::string>& configs, bool listen) {
  Json json = {{"listen", listen}};
  for (const auto& [config, md5] : configs) {
    Json context = About(config);
    context["md5"] = md5;
    json["configListenContexts"].push_back(std::move(context));
  }
  return Make("ConfigBatchListenRequest", json);
}

}  // namespace tandem::nacos
