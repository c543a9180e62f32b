#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "framework/cluster/rules/condition_router.h"
#include "framework/cluster/rules/configurator.h"
#include "framework/cluster/rules/matchers.h"
#include "framework/cluster/rules/regex.h"
#include "framework/cluster/rules/tag_router.h"
#include "framework/cluster/rules/url_rules.h"
#include "framework/config/config.h"
#include "framework/config/file.h"
#include "framework/discovery/metadata.h"
#include "framework/discovery/names.h"
#include "framework/registry/nacos/host_list.h"
#include "framework/registry/nacos/layout.h"
#include "framework/registry/zookeeper/layout.h"
#include "framework/trace/trace_settings.h"
#include "protocol/call/b3.h"
#include "protocol/hessian/unicode.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"
#include "test/fuzz/specimen.pb.h"
#include "test/fuzz/targets.h"

namespace tandem::fuzz {
namespace {

namespace pb = google::protobuf;

const pb::ServiceDescriptor& LabService() { return *Query::descriptor()->file()->service(0); }

void RequireFitForLog(std::string_view message) {
  Require(hessian::IsValidUtf8(message) && std::ranges::none_of(message, absl::ascii_iscntrl),
          "a message is one line of UTF-8");
}

// Whether there is no error.
bool Passed(const absl::Status& status) {
  RequireFitForLog(StdView(status.message()));
  return status.ok();
}

void RequirePrintable(const Url& url) {
  const std::string text = url.ToString();
  if (text.size() > Url::kMaxLength / 2) return;
  Require(Url::Parse(text) == absl::StatusOr<Url>(url), "a URL survives a trip");
  const absl::StatusOr<Url> redacted = Url::Parse(url.ToRedactedString());
  Require(redacted.ok() && redacted->password() == (url.password().empty() ? "" : "***"),
          "a password is masked");
}

bool Urls(std::string_view input) {
  const absl::StatusOr<Url> url = Url::Parse(input);
  if (Passed(url.status())) RequirePrintable(*url);
  const absl::StatusOr<std::vector<Url>> list = ParseAddressList(input);
  if (Passed(list.status())) {
    RequirePrintable(list->back());
    Passed(CommonSettings(*list).status());
  }

  const std::string_view first = TakeUntil('/', input);
  Url made;
  made.SetScheme("any").SetHost("host").SetUser(first, input).SetPath(input).Set(first, input);
  RequirePrintable(made);
  return list.ok();
}

Inputs UrlSeeds() {
  return {"dubbo://me:p%40ss@10.0.0.1:20880/f.Lab?threads=200&find.timeout=5&token=a%20b",
          "tri://[fe80::1%25eth0]:50051", "dubbo://fe80:0:0:0:0:0:0:1%2:80/a",
          "zookeeper://a:2181,b:2181/root?backup=c", "dubbo://a:1?weight=1;tri://b:2?retries=3"};
}

bool TraceParents(std::string_view input) {
  const std::optional<TraceParent> parent = TraceParent::Parse(input);
  if (!parent) return false;
  const std::optional<TraceParent> again = TraceParent::Parse(parent->ToString());
  Require(again && again->trace_id() == parent->trace_id() &&
              again->span_id() == parent->span_id() && again->sampled() == parent->sampled(),
          "a traceparent survives a trip");
  return true;
}

bool B3Contexts(std::string_view input) {
  Attachments attachments;
  attachments.Set("b3", input);
  const RemoteContext read = ReadB3(attachments);
  if (!read.parent) return read.sampled.has_value();
  WriteB3(*read.parent, /*single=*/false, /*multi=*/true, attachments);
  const RemoteContext again = ReadB3(attachments);
  Require(again.parent && again.parent->text() == read.parent->text(), "B3 survives a trip");
  return true;
}

Inputs B3Seeds() {
  return {"0123456789abcdef0123456789abcdef-0123456789abcdef-1-0123456789abcdef",
          "0123456789ABCDEF-0123456789abcdef", "d"};
}

Inputs TraceParentSeeds() {
  return {"00-0123456789abcdef0123456789abcdef-0123456789abcdef-01",
          "cc-0123456789abcdef0123456789abcdef-0123456789abcdef-02-more"};
}

// Slow and plain: `ends[i]` says whether the pattern so far can take just `i` bytes.
bool MatchesWildcardPlainly(std::string_view pattern, std::string_view text) {
  std::string ends = '1' + std::string(text.size(), '0');
  for (const char wanted : pattern) {
    std::string next(ends.size(), '0');
    for (size_t i = 0; i < ends.size(); ++i) {
      const bool reached = wanted == '*' ? ends[i] == '1' || (i > 0 && next[i - 1] == '1')
                                         : i > 0 && ends[i - 1] == '1' && text[i - 1] == wanted;
      if (reached) next[i] = '1';
    }
    ends = std::move(next);
  }
  return ends.back() == '1';
}

// Two patterns and a text, a line each. What patterns match together follows from what each does.
bool Patterns(std::string_view input) {
  const std::string_view first = TakeUntil('\n', input);
  const std::string_view second = TakeUntil('\n', input);
  const std::string_view text = input.substr(0, 24);
  Require(MatchesWildcard(first, text) == MatchesWildcardPlainly(first, text),
          "a '*' stands for any text");

  // A pattern may be too large, or have a (?i) that is no longer at its start.
  const auto expect = [text](const std::string& pattern, bool matches, const char* property) {
    const absl::StatusOr<Regex> regex = Regex::Compile(pattern);
    Require(!regex.ok() || regex->Matches(text) == matches, property);
  };
  std::string quoted;
  for (const char c : text)
    quoted += absl::ascii_ispunct(c) ? std::string{'\\', c} : std::string{c};
  expect(quoted, true, "quoted text matches itself");

  const absl::StatusOr<Regex> a = Regex::Compile(first);
  const absl::StatusOr<Regex> b = Regex::Compile(second);
  if (!a.ok() || !b.ok()) return false;
  expect(Cat("(", first, ")|(", second, ")"), a->Matches(text) || b->Matches(text),
         "'|' takes either");
  expect(Cat("(", first, ")?"), a->Matches(text) || text.empty(), "'?' takes one or none");
  if (Cat(first, second).find_first_of("^$") != std::string::npos) return true;

  bool in_turn = false;
  std::vector<size_t> ends = {0};  // of the beginnings of `text` that repeat the first pattern
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    in_turn = in_turn || (a->Matches(text.substr(0, cut)) && b->Matches(text.substr(cut)));
    const auto leads_here = [&](size_t end) { return a->Matches(text.substr(end, cut - end)); };
    if (std::ranges::any_of(ends, leads_here)) ends.push_back(cut);
  }
  expect(Cat("(", first, ")(", second, ")"), in_turn, "patterns match in turn");
  expect(Cat("(", first, ")*"), ends.back() == text.size(), "'*' takes any number");
  return true;
}

Inputs PatternSeeds() {
  return {"[a-c]+\\d{1,3}\n(?:x|y)*.\nab12xyé", "(?i)^gr[^b-z]y$\n\\w+?\\.\\S{2,}\nGRAY",
          "a*b*c\né?\\t\naabcc"};
}

class Provider final : public Member {
 public:
  explicit Provider(std::string_view url) : url_(Url::Parse(url).value()) {}

  const Url& url() const override { return url_; }
  int Weight(const pb::MethodDescriptor& /*method*/) const override { return 100; }
  int Active(const pb::MethodDescriptor& /*method*/) const override { return 0; }
  absl::Duration Latency(const pb::MethodDescriptor& /*method*/) const override { return {}; }

 private:
  Url url_;
};

class Call final : public ClientCall {
 public:
  Call(const std::string& name, int shelf, std::string_view tag) {
    query_.set_name(name);
    query_.set_shelf(shelf);
    method_ = LabService().FindMethodByName("Find");
    request_ = &query_;
    attachments().Set("user", name);
    attachments().Set("dubbo.tag", tag);
  }

 private:
  Query query_;
};

const Url& Consumer() {
  static const Url self =
      Url::Parse("consumer://10.1.0.9?application=web&interface=f.Lab&region=east").value();
  return self;
}

const std::deque<Provider>& Providers() {
  static const std::deque<Provider> providers = {
      Provider("dubbo://10.0.0.1:20880?application=shop&interface=f.Lab&region=east&n=1&token=t"),
      Provider("tri://[fd00::2]:50051?application=shop&env=gray&n=50"),
      Provider("dubbo://host.example:20880?application=mall&dubbo.tag=gray")};
  return providers;
}

const Url& SubjectOn(Side side) {
  return side == Side::kConsumer ? Consumer() : Providers().front().url();
}

void CheckRouter(const SubsetRouter& router) {
  std::vector<const Member*> all;
  for (const Provider& provider : Providers()) all.push_back(&provider);
  std::map<std::string, std::vector<std::vector<const Member*>>> by_key;
  for (const Call& call : {Call("ada", 1, ""), Call("bob", 1, ""), Call("ada", 50, ""),
                           Call("ada", 1, "gray"), Call("", -1, "gray|x"), Call("", 0, "gray")}) {
    std::vector<Subset> subsets = {{all}};
    router.Route(Consumer(), call, subsets);
    std::vector<std::vector<const Member*>> route;
    double total = 0;
    for (const Subset& subset : subsets) {
      const std::vector<const Member*>& left = route.emplace_back(subset.members);
      total += subset.weight;
      Require(!left.empty() && subset.weight >= 0, "a subset has providers and a share");
      Require(std::ranges::all_of(left,
                                  [&](const Member* member) {
                                    return std::ranges::count(left, member) == 1 &&
                                           std::ranges::count(all, member) == 1;
                                  }),
              "a router only removes providers");
    }
    Require(total < 1.001, "the shares are parts of a whole");
    Require(by_key.emplace(router.Key(Consumer(), call), route).first->second == route,
            "calls with one key have one route");
  }
}

void RequireSameSubject(const Url& before, const Url& after) {
  Require(after.Address() == before.Address(), "a rule leaves an address alone");
  for (const char* key : {"application", "interface", "group", "token", "filter"}) {
    Require(after.Get(key) == before.Get(key), "a rule leaves identity and trust alone");
  }
}

void CheckConfigurator(const std::shared_ptr<const Configurator>& configurator,
                       const Url& subject) {
  if (configurator == nullptr) return;
  Url configured = subject;
  configurator->ConfigureSelf(configured);
  RequireSameSubject(subject, configured);
  for (const Provider& provider : Providers()) {
    configured = provider.url();
    configurator->ConfigureProvider(subject, configured);
    RequireSameSubject(provider.url(), configured);
  }
}

// The text is read as each kind of rule.
bool Rules(std::string_view input) {
  const absl::StatusOr<YamlNode> root = YamlNode::Parse(input);
  if (!Passed(root.status()) || root->children.empty()) return false;
  bool valid = false;
  const auto read = [&](const auto& read_rule) {
    RuleReader reader;
    const auto rule = read_rule(reader);
    for (const std::string& warning : reader.warnings()) RequireFitForLog(warning);
    valid = Passed(reader.status()) || valid;
    return reader.status().ok() ? rule : nullptr;
  };

  if (const auto rule = read([&](RuleReader& reader) { return ReadTagRule(*root, reader); })) {
    CheckRouter(*SubsetRouter::Of(NewTagRouter({{"shop", rule}})));
  }
  for (const char* application : {"", "shop"}) {
    const auto router =
        read([&](RuleReader& reader) { return ReadConditionRouter(*root, application, reader); });
    if (router != nullptr) CheckRouter(*router);
  }
  for (const Side side : {Side::kConsumer, Side::kProvider}) {
    const auto read_rule =
        root->kind == YamlNode::Kind::kList ? ReadUrlConfigurator : Configurator::Read;
    CheckConfigurator(
        read([&](RuleReader& reader) { return read_rule(*root, SubjectOn(side), side, reader); }),
        SubjectOn(side));
  }
  return valid;
}

bool UrlRuleLists(std::string_view input) {
  bool valid = false;
  for (const Side side : {Side::kConsumer, Side::kProvider}) {
    RuleReader reader;
    const absl::StatusOr<UrlRules> rules = UrlRules::Read(input, SubjectOn(side), side, reader);
    for (const std::string& warning : reader.warnings()) RequireFitForLog(warning);
    if (!Passed(rules.status())) return false;
    for (const auto& [priority, router] : rules->routers) CheckRouter(*router);
    CheckConfigurator(rules->configurator, SubjectOn(side));
    valid = valid || !rules->routers.empty() || rules->configurator != nullptr;
  }
  return valid;
}

Inputs UrlRuleSeeds() {
  return {R"(absent://web@10.1.0.9/f.Lab?category=configurators&priority=1&timeout=5&~env=gray
override://10.0.0.1:20880/f.Lab?category=configurators&enabled=true&side=provider&weight=5
override://[fd00::2]:50051/*?category=configurators&providerAddresses=10.0.*.*&tokens=x)",
          R"(condition://0.0.0.0/f.Lab?category=routers&force=true&rule=n+%253D+1+%253D%253E
route://0.0.0.0/f.Lab?category=routers&priority=2&router=condition&rule=%3D>region%3D$region)"};
}

Inputs RuleSeeds() {
  return {R"(force: true
conditions:
  - method = find* & arguments[0] = ada => region = $region,west & n != 2~50
  - attachments[user] != bob & arguments[1] = ~9 => host = 10.0.*
  - "host != 10.1.0.9 =>"
)",
          R"(configVersion: v3.1
conditions:
  - from: {match: "arguments[0] = ada"}
    to: [{match: region = $region, weight: 9}, {match: n = 2~50, weight: 1}, {}]
  - from: {match: "attachments[user] = bob"}
  - to: [{match: env != gray}, {match: port = 20880}]
)",
          R"(["override://0.0.0.0/f.Lab?weight=5&~n=1", "absent://10.0.0.1:20880/*?timeout=9"])",
          R"(configVersion: v3.0
tags:
  - {name: gray, match: [{key: env, value: {regex: "gr[ae]y"}}]}
  - name: gray|x
    addresses: ["10.0.0.1-9:20880", "[fd00::2]:50051", 10.0.0.0/8, "*.example"]
)",
          R"(configVersion: v3.0
scope: service
key: f.Lab
configs:
  - &first {side: consumer, providerAddresses: ["10.0.*.*"], parameters: {weight: 5, tokens: x}}
  - <<: *first
    side: provider
    applications: [shop]
    match:
      address: {cidr: "10.0.0.0/24"}
      service: {oneof: [{prefix: f.}, {wildcard: "*Lab"}]}
      param: [{key: n, value: {noempty: true}}]
)"};
}

// Requires that consumers find `url` where we would register it, in either way.
absl::StatusOr<discovery::InstanceInfo> ReadInstance(std::string_view node) {
  const absl::StatusOr<ServiceInstance> instance = zookeeper::FromNodeData(node);
  return instance.ok() ? discovery::InstanceInfo::Read(*instance) : instance.status();
}

void CheckRegistration(Url url) {
  // Names that Java's form cannot carry are left out or not restored.
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-'; };
  for (const auto& [key, value] : Url::Parameters(url.parameters())) {
    if (key.empty() || !std::ranges::all_of(key, is_plain)) url.Erase(key);
  }
  url.Erase("tandem.escaped");
  if (url.path().empty() || url.path().find('?') != std::string::npos) url.SetPath("f.Lab");
  url.Set("interface", std::string(InterfaceOf(url)));
  const std::string name = zookeeper::ToNodeName(url);
  if (name.size() > Url::kMaxLength) return;
  Require(zookeeper::FromNodeName(name) == absl::StatusOr<Url>(url),
          "a provider survives a trip as a node's name");

  const auto nodes = discovery::Advertisement::Of("shop", {&url}, url.port());
  const absl::StatusOr<discovery::InstanceInfo> instance =
      ReadInstance(zookeeper::ToNodeData(nodes.instance));
  const absl::StatusOr<discovery::Metadata> metadata = discovery::ParseMetadata(nodes.document);
  Require(instance.ok() && instance->revision == nodes.revision && metadata.ok() &&
              metadata->size() == 1,
          "an instance and its metadata can be read");
  const Url found = instance->UrlOf(metadata->begin()->second, "shop");
  Require(found.scheme() == url.scheme() && found.Address() == url.Address(),
          "a provider's address survives a trip as an instance");
}

// The text is read as a provider's node, as an instance and as metadata.
bool Registry(std::string_view input) {
  RequireFitForLog(zookeeper::QuotePath(input));
  const absl::StatusOr<Url> url = zookeeper::FromNodeName(input);
  if (Passed(url.status())) CheckRegistration(*url);
  Passed(zookeeper::FromNodeName(input, /*is_rule=*/true).status());

  const absl::StatusOr<discovery::InstanceInfo> instance = ReadInstance(input);
  if (Passed(instance.status())) {
    discovery::ServiceInfo service;
    service.protocol = "tri";
    const Url provider = instance->UrlOf(service, "shop");
    Require(!provider.host().empty() && provider.port() > 0, "an instance has an address");
    CheckRegistration(provider);
  }
  const absl::StatusOr<discovery::Metadata> metadata = discovery::ParseMetadata(input);
  if (Passed(metadata.status())) {
    discovery::InstanceInfo host;
    host.port = 20880;
    for (const auto& [key, service] : *metadata) {
      Require(host.UrlOf(service, "shop").port() > 0, "a service has a port");
    }
  }
  return url.ok() || instance.ok() || metadata.ok();
}

Inputs RegistrySeeds() {
  const Url url = Url::Parse("tri://10.0.0.1:50051/f.Lab?group=g&timestamp=7&a=b%26c").value();
  const auto nodes = discovery::Advertisement::Of("shop", {&url}, url.port());
  return {zookeeper::ToNodeName(url), zookeeper::ToNodeData(nodes.instance), nodes.document,
          "dubbo://fe80:0:0:0:0:0:0:1%252:20880/f.Lab?methods=a,b",
          R"({"address": "[::1]", "port": 1, "payload": {"metadata": {"meta-v": "2.0.0",
              "dubbo.metadata-service.url-params": "{\"port\": \"2\", \"protocol\": \"tri\"}"}}})"};
}

// The text is read as the body of a reply or a push, and as that of a login.
bool Nacos(std::string_view input) {
  const bool is_token = Passed(nacos::ParseAccessToken(input).status());
  const auto message = nacos::ParseServerMessage("NotifySubscriberRequest", std::string(input));
  if (!Passed(message.status())) return is_token;
  Passed(message->status());
  const nacos::ClientMessage answer = nacos::AnswerTo(*message);
  Require(
      nacos::ParseServerMessage(answer.type, answer.json).value().request_id == message->request_id,
      "an answer names its push");
  if (!message->service_info) return true;

  const nacos::ServiceInfo& info = *message->service_info;
  nacos::HostList<Url> list(nacos::ProviderOf);
  Passed(list.Set(info));
  const auto providers = list.watched().value;
  Require(list.Set(info).ok() && list.watched().value == providers,
          "a host that has not changed stays the same object");
  for (const std::shared_ptr<const Url>& provider : providers) {
    Require(!provider->host().empty() && provider->port() > 0, "a provider has an address");
    RequirePrintable(*provider);
  }
  for (const std::string_view text : info.hosts) {
    const absl::StatusOr<nacos::Host> host = nacos::ParseHost(text);
    if (Passed(host.status())) Passed(nacos::InstanceOf("shop", *host).status());
  }
  return true;
}

Inputs NacosSeeds() {
  return {R"({"requestId":"7","serviceInfo":{"name":"providers:f.Lab::","groupName":"G","hosts":[
             {"ip":"10.0.0.1","port":1,"enabled":true,"metadata":{"protocol":"tri","a":"\"}]\\"}},
             {"ip":"::1","port":2,"metadata":{"protocol":"dubbo","path":"f.Lab","n":1}},
             {"ip":"h","port":3,"enabled":false,"metadata":null}],"lastRefTime":1700000000000}})",
          R"({"resultCode":200,"changedConfigs":[{"dataId":"a","group":"b","tenant":null}]})",
          R"({"resultCode":500,"errorCode":403,"message":"no","serviceNames":["a"],"content":"b"})",
          R"({"accessToken":"a.b.c","tokenTtl":18000})"};
}

// A temporary folder, since configuration is read only from files. Threads: one.
class Folder {
 public:
  Folder() { Require(mkdtemp(path_.data()) != nullptr, "there is a temporary folder"); }
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view text) const {
    std::string path = Cat(path_, "/", name);
    std::filesystem::remove(path);  // Some file systems flush a file that is overwritten.
    Require(!(std::ofstream(path, std::ios::binary) << text << std::flush).fail(),
            "a temporary file can be written");
    return path;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "tandem-fuzz-XXXXXX";
};

std::string Describe(const absl::StatusOr<config::Entries>& entries) {
  if (!entries.ok()) return entries.status().ToString();
  std::string text;
  for (const config::Entry& entry : *entries) {
    text += Cat(entry.where, " ", entry.document, " ", entry.key, "=", entry.value, "\n");
  }
  return text;
}

// The first byte chooses the format.
bool Configuration(std::string_view input) {
  static const Folder folder;
  if (input.empty()) return false;
  const std::string_view name = (input[0] & 1) == 0 ? "app.yaml" : "app.properties";
  const std::string text(input.substr(1));
  const std::string path = folder.Write(name, text);

  const absl::StatusOr<Config> config = Config::Load(path);
  if (Passed(config.status())) {
    static const Url url = Url::Parse("dubbo://10.0.0.1:20880").value();
    for (const std::string& warning : config->warnings()) RequireFitForLog(warning);
    for (const Settings& settings :
         {config->ForExport(url, LabService()), config->ForRefer(url, LabService())}) {
      for (const auto& [key, setting] : settings) {
        Require(!setting.origin.empty(), "a setting says where it is from");
      }
    }
    config->ForApplication({});
  }

  if (hessian::IsValidUtf8(text) && text.find('\r') == std::string::npos &&
      !text.starts_with("\xEF\xBB\xBF")) {
    const std::string plain = Describe(config::ReadFile(path));
    folder.Write(name, "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}));
    Require(Describe(config::ReadFile(path)) == plain, "a file from Windows reads the same");
  }
  return config.ok();
}

Inputs ConfigurationSeeds() {
  return {R"(0dubbo:
  application: {name: shop, qos-port: 22222}
  registry:
    address: zookeeper://${zk.host:10.0.0.1}:2181
  protocol: &pool {threadpool: eager, threads: 200}
  reference:
    f.Lab:
      filter: [a, b]
      find.retries: 0
spring.profiles.active: live
---
spring.config.activate.on-profile: live & !test
dubbo.consumer.timeout: 500
)",
          R"(1# A comment
dubbo.application.name = caf\u00e9
wait: 500
dubbo.service.f.Lab.timeout=${wait}
dubbo.provider.filter[0]=a
dubbo.provider.filter[1]=b\
  c
#---
dubbo.protocols.tri.port 50051
)"};
}

// Each line is NAME=value, for a variable or for a key below dubbo.tracing.
bool TraceVariables(std::string_view input) {
  Settings given;
  while (!input.empty()) {
    std::string_view line = TakeUntil('\n', input);
    const std::string name(TakeUntil('=', line));
    given[name] = {std::string(line), "app.yaml:1"};
  }
  const auto variable = [&](const char* name) {
    const auto found = given.find(name);
    return found == given.end() ? nullptr : found->second.value.c_str();
  };
  std::vector<std::string> warnings;
  const auto settings = ReadTraceSettings(variable, given, "shop", warnings);
  for (const std::string& warning : warnings) RequireFitForLog(warning);
  if (!Passed(settings.status())) return false;
  Require(settings->policy.ratio >= 0 && settings->policy.ratio <= 1, "a ratio is from 0 to 1");
  if (!settings->otlp) return false;
  const OtlpSettings& otlp = *settings->otlp;
  Require(otlp.max_batch >= 1 && otlp.max_batch <= otlp.max_queue, "a batch fits the queue");
  Require(std::ranges::all_of(otlp.path, absl::ascii_isgraph), "a path is one word");
  for (const auto& [name, value] : otlp.headers) {
    Require(std::ranges::all_of(name, absl::ascii_isgraph) && name.find(':') == std::string::npos &&
                std::ranges::all_of(value, absl::ascii_isprint),
            "a header is one line");
  }
  return warnings.empty();
}

Inputs TraceVariableSeeds() {
  return {R"(OTEL_EXPORTER_OTLP_ENDPOINT=https://[::1]:4318/otlp
OTEL_EXPORTER_OTLP_HEADERS=authorization=Basic%20YQ==,tenant=a
OTEL_RESOURCE_ATTRIBUTES=zone=a%2Cb,service.name=cart
OTEL_TRACES_SAMPLER=parentbased_traceidratio
OTEL_TRACES_SAMPLER_ARG=0.25
OTEL_PROPAGATORS=b3,tracecontext
OTEL_BSP_MAX_QUEUE_SIZE=1000
OTEL_SEMCONV_STABILITY_OPT_IN=http,rpc/dup)",
          R"(enabled=true
sampling.probability=0.5
propagation.type=B3
tracing-exporter.otlp-config.endpoint=http://127.0.0.1:4317
tracing-exporter.otlp-config.timeout=PT2.5S
tracing-exporter.otlp-config.headers.api-key=a)"};
}

}  // namespace

std::vector<Target> TextTargets() {
  return {
      {"url", Urls, UrlSeeds},
      {"traceparent", TraceParents, TraceParentSeeds},
      {"b3", B3Contexts, B3Seeds},
      {"patterns", Patterns, PatternSeeds},
      {"rules", Rules, RuleSeeds},
      {"url-rules", UrlRuleLists, UrlRuleSeeds},
      {"registry", Registry, RegistrySeeds},
      {"nacos", Nacos, NacosSeeds},
      {"configuration", Configuration, ConfigurationSeeds},
      {"trace-settings", TraceVariables, TraceVariableSeeds},
  };
}

}  // namespace tandem::fuzz
