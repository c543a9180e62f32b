#include "framework/config/config.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "framework/config/layers.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/text_format.h"
#include "spi/base/text.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

namespace pb = google::protobuf;
using Variables = std::map<std::string, std::string>;

// demo.Greeter, which Java calls com.example.Greeter, or demo.Heartbeat.
const pb::ServiceDescriptor& Service(const std::string& name = "Greeter") {
  static pb::DescriptorPool pool;
  static const pb::FileDescriptor* const file = [] {
    pb::FileDescriptorProto proto;
    REQUIRE(pb::TextFormat::ParseFromString(R"(
        name: "demo.proto" package: "demo" options { java_package: "com.example" }
        message_type { name: "M" }
        service { name: "Greeter" method { name: "SayHello" input_type: "M" output_type: "M" }
                                  method { name: "Connect" input_type: "M" output_type: "M" } }
        service { name: "Heartbeat" })",
                                            &proto));
    return pool.BuildFile(proto);
  }();
  return *file->FindServiceByName(name);
}

// A folder of its own, and an environment that has only what a test gives it.
class Files {
 public:
  Files() : folder_(std::filesystem::temp_directory_path() / Cat("tandem-config-", getpid())) {
    std::filesystem::create_directories(folder_);
  }
  ~Files() {
    clearenv();
    std::filesystem::remove_all(folder_);
  }

  std::string Write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name, std::ios::binary) << text;
    return folder_ / name;
  }

  absl::StatusOr<Config> Try(const std::string& name, const std::string& text,
                             const Variables& variables = {}) const {
    clearenv();
    for (const auto& [key, value] : variables) setenv(key.c_str(), value.c_str(), 1);
    return Config::Load(name.empty() ? "" : Write(name, text), center);
  }

  Config Load(const std::string& name, const std::string& text,
              const Variables& variables = {}) const {
    const absl::StatusOr<Config> config = Try(name, text, variables);
    INFO(config.status());
    REQUIRE(config.ok());
    return *config;
  }

  Config Yaml(const std::string& text, const Variables& variables = {}) const {
    return Load("app.yaml", text, variables);
  }
  Config Properties(const std::string& text, const Variables& variables = {}) const {
    return Load("app.properties", text, variables);
  }

  // The error, without the folder.
  std::string Error(const std::string& name, const std::string& text,
                    const Variables& variables = {}) const {
    const absl::StatusOr<Config> config = Try(name, text, variables);
    INFO(text.substr(0, 200));
    REQUIRE_FALSE(config.ok());
    return absl::StrReplaceAll(config.status().message(), {{folder_.string() + "/", ""}});
  }

  std::vector<Config::Document> center;

 private:
  const std::filesystem::path folder_;
};

std::string Show(const Settings& settings) {
  std::vector<std::string> pairs;
  for (const auto& [key, setting] : settings) pairs.push_back(Cat(key, "=", setting.value));
  return absl::StrJoin(pairs, " ");
}

std::string Export(const Config& config, std::string_view url = "dubbo://127.0.0.1:0") {
  return Show(config.ForExport(*Url::Parse(url), Service()));
}

std::string Refer(const Config& config, std::string_view url = "registry://") {
  return Show(config.ForRefer(*Url::Parse(url), Service()));
}

std::string Own(const Config& config, const std::string& key, const std::string& in_code = "") {
  return config.ForApplication({{key, {in_code, "code"}}})[key].value;
}

std::string Everything(const Config& config) {
  return Cat(Show(config.ForApplication({})), " | ", Export(config), " | ", Refer(config));
}

std::string Warnings(const Config& config) { return absl::StrJoin(config.warnings(), "\n"); }

void CheckHas(const std::string& text, const std::string& part) {
  INFO(text << "\nshould have: " << part);
  CHECK(absl::StrContains(text, part));
}

// Of text that has only ASCII and é.
std::string Utf16(const std::string& text, bool big_endian) {
  std::string out = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : absl::StrReplaceAll(text, {{"é", "\xE9"}})) {
    out += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  }
  return out;
}

constexpr const char* kYaml = R"(server:
  port: 8080
dubbo:
  application:
    name: café
    qos-port: 22223
  registry:
    address: zookeeper://zk:2181
  protocol:
    threadpool: eager
    threads: 400
  consumer:
    filter:
      - audit
      - -token
  reference:
    com.example.Greeter:
      sayHello:
        timeout: 250
)";

constexpr const char* kProperties = R"(server.port=8080
dubbo.application.name=café
dubbo.application.qos-port=22223
dubbo.registry.address=zookeeper://zk:2181
dubbo.protocol.threadpool=eager
dubbo.protocol.threads=400
dubbo.consumer.filter=audit,\
    -token
dubbo.reference.com.example.Greeter.sayHello.timeout=250
)";

constexpr const char* kMeaning =
    "admin=127.0.0.1:22223 name=café registry=zookeeper://zk:2181 | threadpool=eager threads=400 | "
    "SayHello.timeout=250 reference.filter=audit,-token";

TEST_CASE_METHOD(Files, "no file and an empty one say nothing") {
  CHECK(Everything(Config()) == " |  | ");
  CHECK(Everything(Load("", "")) == " |  | ");
  for (const char* text : {"", "\n", "\xEF\xBB\xBF", "\xFF\xFE", "# nothing\n"}) {
    CHECK(Everything(Yaml(text)) == " |  | ");
    CHECK(Everything(Properties(text)) == " |  | ");
  }
  CHECK(Everything(Yaml("---\ndubbo:\n  protocol:\n    # threads: 4\n---\n")) == " |  | ");
}

TEST_CASE_METHOD(Files, "files read the same however they were saved") {
  for (const auto& [name, clean] :
       Variables{{"a.yaml", kYaml}, {"A.YML", kYaml}, {"a.Properties", kProperties}}) {
    const std::string crlf = absl::StrReplaceAll(clean, {{"\n", "\r\n"}});
    for (const std::string& text : {
             clean,
             crlf,
             "\xEF\xBB\xBF" + crlf,
             Utf16(crlf, false),
             Utf16(clean, true),
             clean.substr(0, clean.size() - 1),
             "\n\n# caf\xE9 in Latin-1\n \t\n" + clean + "\n\t\n",
             absl::StrReplaceAll(clean, {{"\n", "\r"}}),
             absl::StrReplaceAll(clean, {{"\n", " \t\n"}}),
             absl::StrReplaceAll(clean, {{"400", "400\xC2\xA0"}}),
             absl::StrReplaceAll(clean, {{": ", ":\t"}, {"=", "\t= "}}),
             absl::StrReplaceAll(clean, {{"=", ": "}, {"qos-port", "qosPort"}}),
             absl::StrReplaceAll(clean, {{"=", " "}, {"qos-port", "qos_port"}}),
             absl::StrReplaceAll(clean, {{"threadpool", "thread-pool"}, {"dubbo", "Dubbo"}}),
         }) {
      INFO(name << ":\n" << text);
      const Config config = Load(name, text);
      CHECK(Everything(config) == kMeaning);
      CHECK(config.warnings().empty());
    }
  }
}

TEST_CASE_METHOD(Files, "a setting knows where it came from") {
  const Config config = Yaml(kYaml, {{"DUBBO_PROTOCOL_THREADS", "8"}});
  CHECK(config.ForExport(*Url::Parse("tri://h"), Service()) ==
        Settings{{"threadpool", {"eager", "app.yaml:10"}},
                 {"threads", {"8", "DUBBO_PROTOCOL_THREADS"}}});
  Settings own = config.ForApplication({{"name", {"x", "code"}}, {"shutdown.wait", {"5", "code"}}});
  CHECK(own["name"].origin == "app.yaml:5");
  CHECK(own["shutdown.wait"] == Setting{"5", "code"});
}

TEST_CASE_METHOD(Files, "the other spellings of Spring and Java work") {
  CHECK(Own(Properties(R"(dubbo.application.name=\u00e9\ud83d\ude00\:\\\t.)"), "name") ==
        "é😀:\\\t.");
  CHECK(Refer(Properties("dubbo.consumer.router[1]=b\ndubbo.consumer.router[0]=a\n"
                         "dubbo.consumer.parameters=[{x.y:1},{z:a:b}]\n"
                         "dubbo.reference[demo.Greeter].check=Off")) ==
        "check=false router=a,b x.y=1 z=a:b");
  CHECK(Export(Yaml(R"(
base: &base {threads: 1, queues: 2}
dubbo.provider:
  <<: *base
  threads: 3
  version: 1.10
  tag: grey
  parameters: {"[my.Key]": a, sayHello.alive: 5}
dubbo:
  service:
    "[com.example.Greeter]": {filter: [a, b]}
)")) == "SayHello.alive=5 dubbo.tag=grey my.Key=a queues=2 service.filter=a,b threads=3 "
        "version=1.10");
}

TEST_CASE_METHOD(Files, "the more specific key wins, and the environment beats the file") {
  const std::string text = R"(
dubbo.service.demo.Greeter.threads=4
dubbo.service.demo.Greeter.say-hello.threads=5
dubbo.service.demo.Other.threads=6
dubbo.protocols.dubbo.threads=3
dubbo.protocols.dubbo.queues=3
dubbo.protocol.queues=2
dubbo.protocol.alive=2
dubbo.provider.alive=1
dubbo.provider.weight=1
)";
  CHECK(Export(Properties(text)) == "SayHello.threads=5 alive=2 queues=3 threads=4 weight=1");
  CHECK(Export(Properties(text, {{"DUBBO_PROVIDER_THREADS", "7"},
                                 {"DUBBO_SERVICE_COM_EXAMPLE_GREETER_SAYHELLO_THREADS", "8"},
                                 {"DUBBO_PROTOCOLS_DUBBO_PORT_RETRIES", "9"},
                                 {"DUBBO_PROVIDER_PARAMETERS_MY_KEY", "a"},
                                 {"DUBBO_PROVIDER_QUEUES", ""},
                                 {"dubbo.provider.weight", "10"}})) ==
        "SayHello.threads=8 alive=2 my.key=a port.retries=9 queues=3 threads=7 weight=10");
}

TEST_CASE_METHOD(Files, "a reference is found by its names, and a method is told from a key") {
  const Config config = Properties(R"(
dubbo.reference.com.example.Greeter.url=10.0.0.1:20880
dubbo.reference.com.example.Greeter.connect.timeout=1
dubbo.reference.com.example.Greeter.heartbeat.timeout=2
dubbo.reference.demo.Greeter.sayHello.retries=0
dubbo.reference.demo.Heartbeat.timeout=3
dubbo.reference.org.Legacy.sayHelo.timeout=4
)");
  CHECK(Refer(config) ==
        "Connect.timeout=1 SayHello.retries=0 heartbeat.timeout=2 url=dubbo://10.0.0.1:20880");
  CHECK(Refer(config, "dubbo://h?interface=org.Legacy&sayHello.retries=1") ==
        "SayHello.retries=0 sayHello.retries=0 sayHelo.timeout=4");
  CHECK(Show(config.ForRefer(Url(), Service("Heartbeat"))) == "timeout=3");
  CHECK(Export(config).empty());
}

TEST_CASE_METHOD(Files, "a protocol's name selects its exports") {
  const Config one = Yaml("dubbo.protocol: {name: tri, host: '::', port: -1}");
  CHECK(Export(one, "tri://h:1") == "host=:: port=0");
  CHECK(Export(one).empty());
  CHECK(Export(Yaml("dubbo.protocol: {port: 1, threads: 2}"), "inproc://a") == "threads=2");
  const Config several = Yaml(R"(
dubbo.protocols:
  main: {name: dubbo, port: 1}
  extra: {name: dubbo, port: 2, threads: 2}
  triple: {port: 3}
)");
  CHECK(Export(several) == "port=1");
  CHECK(Export(several, "dubbo://h:2") == "port=2 threads=2");
  CHECK(Export(several, "tri://h") == "port=3");
  CheckHas(Warnings(several), "app.yaml:4: dubbo.protocols.extra.name is in a second group");
}

TEST_CASE_METHOD(Files, "the application's name and wait have fallbacks") {
  const std::string spring = "spring.application.name=a\ndubbo.service.shutdown.wait=1\n";
  CHECK(Show(Properties(spring).ForApplication({})) == "name=a shutdown.wait=1");
  CHECK(Own(Properties(spring, {{"SPRING_APPLICATION_NAME", "c"}}), "name") == "c");
  const Config both =
      Properties("dubbo.application.name=b\ndubbo.application.shutwait=2\n" + spring,
                 {{"SPRING_APPLICATION_NAME", "c"}});
  CHECK(Show(both.ForApplication({})) == "name=b shutdown.wait=2");
}

TEST_CASE_METHOD(Files, "the admin port is off unless asked for, and on loopback unless moved") {
  const auto admin = [&](const std::string& keys, const std::string& in_code = "",
                         const Variables& variables = {}) {
    return Own(Yaml(Cat("dubbo.application: {", keys, "}"), variables), "admin", in_code);
  };
  CHECK(admin("qos-host: 0.0.0.0").empty());
  CHECK(admin("qos-enable: true") == "127.0.0.1:22222");
  CHECK(admin("qos-port: 0, qos-accept-foreign-ip: true") == "127.0.0.1:0");
  CHECK(admin("qos-port: 1, qos-host: '[::]'") == "[::]:1");
  CHECK(admin("qos-port: 1, qos-host: 0.0.0.0, qos-accept-foreign-ip: false") == "127.0.0.1:1");
  CHECK(admin("qos-port: 1", "10.0.0.1:2") == "10.0.0.1:1");
  CHECK(admin("qos-enable: true", "10.0.0.1:2") == "10.0.0.1:2");
  CHECK(admin("qos-host: h", "10.0.0.1:2") == "h:2");
  CHECK(admin("qos-enable: false, qos-port: 1", "10.0.0.1:2").empty());
  CHECK(admin("qos-enable: false", "", {{"DUBBO_APPLICATION_QOS_PORT", "3"}}) == "127.0.0.1:3");
  CHECK(admin("qos-port: 1", "", {{"DUBBO_APPLICATION_QOSENABLE", "false"}}).empty());
  CHECK(Own(Properties("dubbo.application.qos-token=t"), "admin.token") == "t");
}

TEST_CASE_METHOD(Files, "the registry's keys become one URL") {
  const std::string text = R"(
dubbo:
  application: {register-mode: Instance, service-discovery.migration: force_application}
  registry:
    address: a:1, b:2
    protocol: zookeeper
    username: me
    password: p@ss/&
    register: false
    parameters: {rootPath: /r}
)";
  const std::string keys =
      "migration.step=FORCE_APPLICATION&register=false&register-mode=instance&rootPath=/r";
  CHECK(Own(Yaml(text), "registry") == "zookeeper://me:p%40ss%2F%26@a:1?backup=b:2&" + keys);
  CHECK(Export(Yaml(text)).empty());
  CHECK(Own(Yaml(text, {{"DUBBO_REGISTRY_ADDRESS", "zookeeper://you:x@c"}}), "registry") ==
        "zookeeper://you:x@c?" + keys);
  CHECK(
      Own(Yaml(text, {{"DUBBO_REGISTRY_ADDRESS", " n/a "}}), "registry", "zookeeper://d").empty());
  CHECK(Own(Properties("dubbo.registry.group=g"), "registry", "zookeeper://d?group=x") ==
        "zookeeper://d?group=g&namespace=g");
  CHECK(Own(Properties("dubbo.registry.group=g"), "registry").empty());
}

TEST_CASE_METHOD(Files, "the environment's address replaces a registry, and adds none") {
  CHECK(Own(Yaml("dubbo.registries.prod: {address: 'z://prod', timeout: 9}",
                 {{"DUBBO_REGISTRY_ADDRESS", "z://test"}}),
            "registry") == "z://test?id=prod&timeout=9");
}

TEST_CASE_METHOD(Files, "every registry counts, and has only its own keys") {
  const std::string named = R"(
dubbo.application.register-mode: all
dubbo.registries:
  oldZk: {address: 'z://a', default: false, register: no, use-as-config-center: false}
  new: {address: 'b:1 | c:2,d:3', protocol: nacos, subscribe: false, parameters.namespace: n}
  none: {address: N/A}
)";
  const std::string rest = "id=new&namespace=n&register-mode=all&subscribe=false&timeout=9";
  CHECK(Own(Yaml(named, {{"DUBBO_REGISTRY_TIMEOUT", "9"}, {"DUBBO_REGISTRIES_OLDZK_PORT", "7"}}),
            "registry", "z://code") ==
        Cat("z://a:7?default=false&id=oldZk&register=false&register-mode=all&timeout=9&"
            "use-as-config-center=false|nacos://b:1?",
            rest, "|nacos://c:2?backup=d:3&", rest));
  CHECK(Own(Yaml("dubbo.registries.b.address: z://b\n"
                 "dubbo.registry: {address: 'z://a;n://a', id: main, username: me, password: p}"),
            "registry") == "z://me:p@a?id=main|n://me:p@a?id=main|z://b?id=b");
  CHECK(Own(Properties("dubbo.registries.b.timeout=5"), "registry", "z://a?id=a|z://b?id=b") ==
        "z://a?id=a|z://b?id=b&timeout=5");
  CHECK(Own(Properties("dubbo.registries.b.timeout=5"), "registry", "z://a") == "z://a?timeout=5");
  CheckHas(Error("app.yaml", named + "  nwe.password: p"), "no effect without an address");

  const Config chosen = Properties(
      "dubbo.application.registry-ids=a\ndubbo.application.metadata-type=remote\n"
      "dubbo.reference.demo.Greeter.registry=a,b");
  CHECK(Export(chosen) == "metadata-type=remote registry-ids=a");
  CHECK(Refer(chosen) == "registry-ids=a,b");
}

TEST_CASE_METHOD(Files, "a registry's group and type mean what they do in Java") {
  for (const auto& [keys, url] : Variables{
           {"address: 'zookeeper://a', group: g", "zookeeper://a?group=g&namespace=g"},
           {"address: 'zookeeper://a?group=g'", "zookeeper://a?group=g"},
           {"address: 'zookeeper://a', parameters.group: g", "zookeeper://a?group=g"},
           {"address: 'zookeeper://a?namespace=n', group: g", "zookeeper://a?group=g&namespace=n"},
           {"address: 'nacos://a', group: g", "nacos://a?group=g"},
           {"address: 'z://a?registry-type=service', register-mode: all",
            "z://a?migration.step=FORCE_APPLICATION&register-mode=all"},
           {"address: 'z://a|service-discovery-registry://b?registry=n'",
            "z://a|n://b?migration.step=FORCE_APPLICATION&register-mode=instance"},
       }) {
    CHECK(Own(Yaml(Cat("dubbo.registry: {", keys, "}")), "registry") == url);
  }
}

TEST_CASE_METHOD(Files, "the configuration center and the metadata report get a URL each") {
  const Config config = Yaml(R"(
dubbo:
  config-center: {address: 'a:1,b:2', username: me, password: p, config-file: f, check: no}
  metadata-reports:
    one: {address: 'nacos://c', group: g, timeout: 5, parameters: {namespace: n, secretKey: k}}
    two: {address: 'nacos://d'}
)");
  CHECK(Show(config.ForApplication({})) ==
        "config-center=zookeeper://me:p@a:1?backup=b:2&check=false&config-file=f "
        "metadata-report=nacos://c?group=g&namespace=n&secretKey=k&timeout=5");
  CheckHas(Warnings(config), "app.yaml:6: dubbo.metadata-reports.two.address has no effect");
  CHECK(Show(Load("", "",
                  {{"DUBBO_CONFIG_CENTER_ADDRESS", "z://a"},
                   {"DUBBO_METADATAREPORT_ADDRESS", "z://b"}})
                 .ForApplication({})) == "config-center=z://a metadata-report=z://b");
  CheckHas(Warnings(Properties("dubbo.config-center.group=g")), "no effect without an address");
  CheckHas(Error("app.properties", "dubbo.config-center.address=z://a|z://b"), "must be one URL");
}

TEST_CASE_METHOD(Files, "no login of any server is shown") {
  const Config config = Yaml(R"(
dubbo.registry.address: n://a?accessKey=hunter2|n://me:hunter2@b
dubbo.config-center: {address: 'n://c', parameters: {secretKey: hunter2}}
dubbo.metadata-report: {address: 'n://d', username: me, password: hunter2}
)");
  CHECK(Show(Masked(config.ForApplication({}))) ==
        "config-center=n://c?secretKey=*** metadata-report=n://me:***@d "
        "registry=n://a?accessKey=***|n://me:***@b");
}

TEST_CASE_METHOD(Files, "the configuration center lies between the file and the environment") {
  center = {{"dubbo/dubbo.properties",
             "dubbo.provider.threads=2\ndubbo.provider.queues=2\ndubbo.provider.alive=2\n"
             "dubbo.provider.weight=2\nsize=6\ndubbo.config-center.address=z://other"},
            {"shop/dubbo.yaml", "dubbo.provider: {queues: '${own}', alive: 3}"}};
  const Config config = Properties(
      "own=3\ndubbo.provider.threads=1\ndubbo.provider.warmup=${size}\n"
      "dubbo.service.demo.Greeter.weight=1",
      {{"DUBBO_PROVIDER_ALIVE", "4"}});
  CHECK(config.ForExport(*Url::Parse("tri://h"), Service()) ==
        Settings{{"alive", {"4", "DUBBO_PROVIDER_ALIVE"}},
                 {"queues", {"3", "shop/dubbo.yaml:1"}},
                 {"threads", {"2", "dubbo/dubbo.properties:1"}},
                 {"warmup", {"6", "app.properties:3"}},
                 {"weight", {"1", "app.properties:4"}}});
  CHECK(config.ForApplication({}).empty());
  center = {{"dubbo.properties", "\ndubbo.provider.threds=2"}};
  CheckHas(Error("", ""), "dubbo.properties:2: dubbo.provider.threds");
}

TEST_CASE_METHOD(Files, "dubbo.ssl turns TLS on for the side that it names") {
  const std::string text =
      "dubbo.ssl.server-key-cert-chain-path=file:/c.pem\ndubbo.ssl.serverPrivateKeyPath=/k.pem\n";
  CHECK(Export(Properties(text)) == "ssl-enabled=true ssl.cert=/c.pem ssl.key=/k.pem");
  CHECK(Export(Properties(text), "inproc://a").empty());
  CHECK(Export(Properties(text + "dubbo.protocol.ssl-enabled=false")) == "ssl-enabled=false");
  CHECK(Refer(Properties(text)).empty());
  CHECK(Refer(Properties("dubbo.ssl.client-trust-cert-collection-path=/ca.pem")) ==
        "ssl-enabled=true ssl.ca=/ca.pem");
}

TEST_CASE_METHOD(Files, "placeholders come from the environment, other keys and defaults") {
  const std::string text = R"(
other.unused: ${NOT_SET}
pool.base-size: ${SIZE:4}
dubbo.provider:
  threads: ${pool.baseSize}0
  port: ${DUBBO_PROVIDER_PORT:${app.port:1}}
  group: ${GROUP:}
  version: \${kept}
)";
  CHECK(Export(Yaml(text)) == "port=1 threads=40 version=${kept}");
  CHECK(Export(Yaml(text, {{"SIZE", "5"}, {"APP_PORT", "2"}, {"GROUP", "${g}"}})) ==
        "group=${g} port=2 threads=50 version=${kept}");
}

TEST_CASE_METHOD(Files, "a document applies if its profile is active") {
  const std::string text = R"(
spring.profiles: {active: "${STAGE:dev}", group.live: [prod, eu]}
dubbo.provider: {threads: 1, queues: 1}
---
dubbo.provider.queues: 2
---
spring.config.activate.on-profile: [dev, test]
dubbo.provider.threads: 3
---
spring.profiles: prod & !(eu | us)
dubbo.provider.threads: ${ONLY_IN_PROD}
---
spring.config.activate.on-cloud-platform: kubernetes
dubbo.provider.threads: 5
)";
  CHECK(Export(Yaml(text)) == "queues=2 threads=3");
  CHECK(Export(Yaml(text, {{"STAGE", "live"}})) == "queues=2 threads=1");
  CHECK(Export(Yaml(text, {{"SPRING_PROFILES_ACTIVE", "x, prod"}, {"ONLY_IN_PROD", "4"}})) ==
        "queues=2 threads=4");
  CHECK(Export(Yaml(text, {{"KUBERNETES_SERVICE_HOST", "k"}})) == "queues=2 threads=5");
  CHECK(Export(Properties("dubbo.provider.threads=1\n#---\n"
                          "spring.config.activate.on-profile=default\ndubbo.provider.threads=2")) ==
        "threads=2");
}

TEST_CASE_METHOD(Files, "the files of the active profiles are read, and the last wins") {
  Write("app-default.yml", "dubbo.provider.threads: 2");
  Write("app-base.yml", "dubbo.provider: {threads: 3, queues: 3, alive: 3}");
  Write("app-prod.yml", "size: 4\ndubbo.provider: {threads: 4, queues: 4}");
  Write("app-prod.properties", "dubbo.provider.queues=5");
  Write("app-eu.yaml", "dubbo.provider.threads: 6");
  const std::string text = "dubbo.provider: {threads: 1, weight: '${size:1}'}\n";
  CHECK(Export(Yaml(text)) == "threads=2 weight=1");
  CHECK(Export(Yaml(text + "spring.profiles: {active: prod, include: base}")) ==
        "alive=3 queues=5 threads=4 weight=4");
  CHECK(Export(Yaml(text, {{"SPRING_PROFILES_ACTIVE", "prod,absent,base"}})) ==
        "alive=3 queues=3 threads=3 weight=4");
  CHECK(Export(Yaml(text + "spring.profiles: {active: prod, group.prod: eu}")) ==
        "queues=5 threads=6 weight=4");
  CheckHas(Warnings(Yaml("spring.profiles.active: ${STAGE}")), "no profile is active");
  Write("app-eu.yaml", "\ndubbo.provider.threds: 6");
  CheckHas(Error("app.yaml", "spring.profiles.active: eu"), "app-eu.yaml:2: ");
}

TEST_CASE_METHOD(Files, "placeholders know Java's system properties") {
  const std::string text = "user.dir=a key\ndubbo.application.name=";
  CHECK(Own(Properties(text + "${java.io.tmpdir}${file.separator}${os.name}"), "name") ==
        "/tmp/Linux");
  CHECK(Own(Properties(text + "${user.dir}"), "name") == std::filesystem::current_path());
  CHECK(Own(Properties(text + "${user.home}"), "name").starts_with('/'));
  CHECK(Own(Properties(text + "${user.name}", {{"USER_NAME", "ada"}}), "name") == "ada");
}

TEST_CASE_METHOD(Files, "keys that only Java reads are warnings") {
  const std::vector<std::string> keys = {"dubbo.scan.base-packages",
                                         "dubbo.application.logger",
                                         "dubbo.metadata-report.cycle-report",
                                         "dubbo.config-center.highest-priority",
                                         "dubbo.registry.simplified",
                                         "dubbo.protocol.serialization",
                                         "dubbo.protocol.triple.max-body-size",
                                         "dubbo.provider.protocol-ids",
                                         "dubbo.reference.com.example.Greeter.sayHello.mock",
                                         "dubbo.service.shutdown.wait.seconds"};
  const Config config =
      Properties(absl::StrJoin(keys, "=hunter2\n") + "=1\ndubbo.provider.auth=no");
  CHECK(Everything(config) == " |  | ");
  CHECK(config.warnings().size() == keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    CheckHas(Warnings(config), Cat("app.properties:", i + 1, ": ", keys[i], " has no effect"));
  }
  CHECK_FALSE(absl::StrContains(Warnings(config), "hunter2"));
  CheckHas(Warnings(Properties("dubbo.provider.group=")), "group is empty");
  CheckHas(Warnings(Properties("DUBBO_PROTOCOL_PORT=1")), "have dots between them");
  CheckHas(Warnings(Properties("dubbo.service.a.B.say.group=g")), "has no effect on a method");
}

TEST_CASE_METHOD(Files, "keys of other libraries and of the application are warnings") {
  for (const std::string key :
       {"cloud.subscribed-services", "acme.token", "provider.StockApi.version", "provider.check",
        "service.version", "service.max.pool.size", "registry.simplifed", "protocol", "port",
        "consumer.parameters.url"}) {
    const Config config = Properties(Cat("dubbo.protocol.threads=7\ndubbo.", key, "=hunter2"));
    CHECK(Everything(config) == " | threads=7 | ");
    CHECK(Warnings(config).ends_with(
        Cat("app.properties:2: dubbo.", key, " is not a known key, so it has no effect")));
  }
}

TEST_CASE_METHOD(Files, "values of older releases mean what they do in Dubbo 3") {
  CHECK(Everything(Properties(
            "dubbo.consumer.reconnect=2000\ndubbo.application.metadata-type=composite")) ==
        " | metadata-type=local | reconnect=true");
}

TEST_CASE_METHOD(Files, "an unknown variable never fails, and a bad value of a known one does") {
  const Config config = Load("", "",
                             {{"DUBBO_SERVICE_HOST", "10.0.0.1"},
                              {"DUBBO_SERVICE_PORT", "20880"},
                              {"DUBBO_PROVIDER_PORT", "tcp://10.0.0.1:20880"},
                              {"DUBBO_PROVIDER_PORT_20880_TCP_PORT", "20880"},
                              {"DUBBO_PROVIDER_SERVICE_HOST", "10.0.0.1"},
                              {"DUBBO_PORT_TO_REGISTRY", "1"},
                              {"DUBBO_", "1"},
                              {"DUBBO_PROTOCOL_THREDS", "1"}});
  CHECK(Everything(config) == " |  | ");
  CHECK(Warnings(config) == "DUBBO_PROTOCOL_THREDS is not a known key; did you mean \"threads\"?");
  CHECK(Error("", "", {{"DUBBO_PROTOCOL_THREADS", "many"}}) ==
        "DUBBO_PROTOCOL_THREADS cannot be many; it must be a whole number from 1 to 100000");
}

TEST_CASE_METHOD(Files, "a wrong key or value names the line and what is allowed") {
  for (const auto& [line, message] : Variables{
           {"dubbo.protocol.threds=1", "is not a known key; did you mean \"threads\"?"},
           {"dubbo.protocl.threads=1", "did you mean \"protocol\"?"},
           {"dubbo.service.a.B.say.timout=1", "did you mean \"timeout\"?"},
           {"dubbo.protocol.prot=1", "did you mean \"port\"?"},
           {"dubbo.config-centre.address=z://a", "did you mean \"config-center\"?"},
           {"dubbo.provider.auht=true", "did you mean \"auth\"?"},
           {"dubbo.registry=zookeeper://zk", "takes keys, not a value"},
           {"dubbo.token=t", "would protect nothing"},
           {"dubbo.service.token=t", "would protect nothing"},
           {"dubbo.protocol.provider.filter=audit", "would protect nothing"},
           {"dubbo.application.ssl.enabled=true", "would protect nothing"},
           {"dubbo.ssl.enabled=true", "would protect nothing"},
           {"dubbo.tls.server-private-key-path=k", "would protect nothing"},
           {"dubbo.providers.p.filter=audit", "would be unsafe"},
           {"dubbo.protocol.threads=0", "cannot be 0; it must be a whole number from 1 to 100000"},
           {"dubbo.protocol.threads=4 # four", "cannot be \"4 # four\""},
           {"dubbo.consumer.timeout=3s", "a whole number of milliseconds from 1"},
           {"dubbo.consumer.parameters.check=maybe", "one of: true, false"},
           {"dubbo.protocol.host=h:80", "without a port"},
           {"dubbo.registry.address=zk:2181", "must begin with a scheme"},
           {"dubbo.registry.address=zookeeper://zk:99999", "has a bad port"},
           {"dubbo.provider.auth=true", "would be unsafe"},
           {"dubbo.service.a.B.export=false", "would be unsafe"},
           {"dubbo.providers.p.token=true", "would be unsafe"},
           {"dubbo.ssl.server-private-key-path=classpath:k.pem", "not on a class path"},
           {"dubbo.protocol.port=${PORT}", "needs ${PORT}"},
           {"dubbo.protocol.port=${dubbo.protocol.port}", "form a circle"},
           {"dubbo.registry.file=C:\\users", "write a backslash as \\\\"},
           {"dubbo.application.name=caf\xE9", "not in UTF-8"},
           {"dubbo:", "need a .yaml file"},
           {"spring.profiles=(a", "names of profiles"},
       }) {
    const std::string error = Error("app.properties", "# first\n" + line);
    CheckHas(error, "app.properties:2: ");
    CheckHas(error, message);
  }
  for (const auto& [text, message] : Variables{
           {"dubbo:\n\tprotocol:\n\t\tport: 1", "2: a tab indents this line"},
           {"dubbo:\n  protocol:\n    port:1", "3: dubbo.protocol takes keys, not a value"},
           {"dubbo:\n  protocol:\n    port: 1\n   host: h", "4: "},
           {"a: \"open\ndubbo.protocol.port: 1\n", "4: "},
           {"```yaml\na: b", "1: "},
           {"dubbo:\n\u00A0 provider.token: t", "2: the key begins with a no-break"},
           {"a: b\n\uFEFFdubbo.provider.token: t", "2: the key begins with a no-break"},
           {"dubbo.protocol.port=1", "1: YAML must have lines of"},
           {"dubbo.protocol:\n  port: [1, 2]", "2: dubbo.protocol.port cannot be \"1,2\""},
       }) {
    CheckHas(Error("app.yaml", text), "app.yaml:" + message);
  }
}

TEST_CASE_METHOD(Files, "a key given twice must agree with itself") {
  CHECK(
      Error("app.yaml", "dubbo:\n  application:\n    qosPort: 1\ndubbo.application.qos-port: 2") ==
      "app.yaml:4: dubbo.application.qos-port has another value at app.yaml:3; keep one of the "
      "two");
  for (const std::string key : {"dubbo.consumer.group", "dubbo.consumer.router[0]"}) {
    CheckHas(Error("app.properties", Cat(key, "=a\n", key, "=b")), "value at app.properties:1");
  }
  CHECK(Export(Properties("a=1\na=2\ndubbo.provider.threads=1\ndubbo.provider.threads = 1 ")) ==
        "threads=1");
}

TEST_CASE_METHOD(Files, "errors keep secrets") {
  for (const char* text :
       {"dubbo.registry.pasword=hunter2", "dubbo.registry.password：hunter2",
        "dubbo.registry.address=zookeeper://me:hunter2@zk:x",
        "dubbo.registry.address=me:hunter2@zk", "dubbo.registry.password=a${hunter2}",
        "dubbo.registry.timeout=1\\\ndubbo.registry.password=hunter2",
        "my.secret=hunter2\ndubbo.registry.timeout=${my.secret}"}) {
    CHECK_FALSE(absl::StrContains(Error("app.properties", text), "hunter2"));
  }
  for (const char* text :
       {"dubbo.registry:\n  password:hunter2", "dubbo.registry: {password:hunter2}",
        "dubbo.registry.password: *hunter2", "dubbo.registry.password: !hunter2"}) {
    CHECK_FALSE(absl::StrContains(Error("app.yaml", text), "hunter2"));
  }
}

TEST_CASE_METHOD(Files, "a file that cannot be read, or is beyond a limit, says why") {
  const std::string present = Write("app.yaml", "");
  CheckHas(Config::Load(present + ".yaml").status().ToString(), "No such file");
  std::filesystem::create_directory(present + ".yml");
  CheckHas(Config::Load(present + ".yml").status().ToString(), "not a regular file");
  CheckHas(Error("app.json", "{}"), "must end in .yaml, .yml or .properties");
  CheckHas(Error("app.yaml", Utf16(kYaml, false).substr(2)), "UTF-16 with a byte order mark");
  CheckHas(Error("app.yaml", std::string(256'001, '\n')), "limit of 256000 bytes");
  CheckHas(Error("app.yaml", std::string(100, '[')), "deeper than the limit of 16");
  CheckHas(Error("app.properties", std::string(513, 'k')), "limit of 512 bytes");
  CheckHas(Error("app.properties", "dubbo.provider.group=" + std::string(65'537, 'g')),
           "limit of 65536 bytes");
  CheckHas(Error("app.properties", "dubbo." + absl::StrJoin(std::vector(32, 1), ".")),
           "more parts than the limit of 32");
  std::string doubling = "dubbo.provider.group=${k14}\nk0=" + std::string(1000, 'x');
  for (int i = 0; i < 14; ++i) doubling += Cat("\nk", i + 1, "=${k", i, "}${k", i, "}");
  CheckHas(Error("app.properties", doubling), "expand beyond the limit");
}

}  // namespace
}  // namespace tandem::test
