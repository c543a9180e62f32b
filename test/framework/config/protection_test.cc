// A protection that was asked for is on, or the start fails. And what may be a secret stays here.

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "test/support/sides.h"

namespace tandem::test {
namespace {

using Variables = std::map<std::string, std::string>;

// Keeps what is registered. Threads: any.
class RecordingRegistry final : public Registry,
                                public RegistrySession,
                                public std::enable_shared_from_this<RecordingRegistry> {
 public:
  absl::StatusOr<std::shared_ptr<RegistrySession>> Connect(const Url& /*url*/) override {
    return shared_from_this();
  }
  Lease Register(const Url& provider) override { return Keep(provider); }
  Lease Subscribe(const Url& consumer,
                  std::function<void(const Providers&)> /*listener*/) override {
    return Keep(consumer);
  }
  Lease WatchRule(std::string_view /*name*/,
                  std::function<void(const std::optional<std::string>&)> /*listener*/) override {
    return nullptr;
  }
  absl::Status Sync() override { return absl::OkStatus(); }
  bool connected() const override { return false; }
  void Close() override {}

  Url last() {
    const std::lock_guard lock(mu_);
    return last_;
  }

 private:
  Lease Keep(const Url& url) {
    const std::lock_guard lock(mu_);
    last_ = url;
    return shared_from_this();
  }

  std::mutex mu_;
  Url last_;  // guarded by mu_
};

// An application with a file and variables of its own.
class Deployment {
 public:
  explicit Deployment(const std::string& yaml = "", Variables variables = {},
                      ApplicationOptions options = {.name = "shop"})
      : variables_(std::move(variables)) {
    Write(yaml);
    for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
    options.config_file = path_;
    options.log_sink = [this](LogLevel /*level*/, std::string_view line) {
      log_ += Cat(line, "\n");
    };
    app = std::make_unique<Application>(std::move(options));
    REQUIRE_OK(app->extensions().Register<Registry>("recorded", registry));
  }
  ~Deployment() {
    app.reset();
    for (const auto& [name, value] : variables_) unsetenv(name.c_str());
    std::filesystem::remove(path_);
  }

  void Write(const std::string& yaml) const { std::ofstream(path_) << yaml; }
  absl::StatusOr<Exported> Export(std::string_view query = {}) const {
    return app->Export(std::make_shared<TestProvider>(), AnyPort(query));
  }
  // Stops the application.
  std::string Log() const {
    CHECK_OK(app->Shutdown());
    return log_;
  }

  const std::shared_ptr<RecordingRegistry> registry = std::make_shared<RecordingRegistry>();
  std::unique_ptr<Application> app;

 private:
  const std::string path_ =
      std::filesystem::temp_directory_path() / Cat("guarded-", getpid(), ".yaml");
  const Variables variables_;
  std::string log_;
};

TEST_CASE("a protection that comes out empty in the file fails the start") {
  const std::string key = GENERATE(
      "provider.token", "consumer.token", "service.org.tandem.test.Echo.token",
      "provider.parameters.token", "application.parameters.token", "application.qos-token",
      "registry.username", "registry.password", "protocol.ssl-enabled", "protocol.ssl.ca",
      "protocol.ssl.client-auth", "consumer.ssl.server-name", "ssl.server-key-cert-chain-path",
      "ssl.server-private-key-path", "ssl.server-trust-cert-collection-path",
      "ssl.client-trust-cert-collection-path", "provider.auth");
  const std::string value = GENERATE("${EMPTY}", "${UNSET:}", "", "''", "' '", "~", "#s3cret",
                                     "{s3cret}", "{s3: cret}", "{}", "[]");
  if (key.ends_with("parameters.token") && value == "{s3: cret}")
    return;  // a parameter of one's own
  CAPTURE(key, value);
  const Deployment deployment(Cat("\ndubbo.", key, ": ", value, "\n"), {{"EMPTY", ""}});
  CHECK_THAT(MessageOf(deployment.Export()), Has(Cat(".yaml:2: dubbo.", key, " ")) && !Has("s3"));
}

TEST_CASE("a protection that is empty in the environment fails the start") {
  const std::string name =
      GENERATE("DUBBO_PROVIDER_TOKEN", "DUBBO_APPLICATION_QOS_TOKEN", "DUBBO_REGISTRY_PASSWORD",
               "DUBBO_PROTOCOL_SSL_ENABLED", "DUBBO_SSL_SERVER_TRUST_CERT_COLLECTION_PATH");
  CHECK_THAT(MessageOf(Deployment("", {{name, " "}}).Export()), Has(name + " is empty"));
  CHECK_OK(Deployment("", {{"DUBBO_PROTOCOL_THREADS", ""}}).Export());
}

TEST_CASE("a protection that a URL would leave off fails Export and Refer") {
  const std::string query =
      GENERATE("token=", "token=%20", "token=null", "token=0", "Token=s3cret", "say.token=s3cret",
               "ssl_enabled=true", "ssl-enable=true", "ssl-enabled=true&ssl.ca=");
  CAPTURE(query);
  const size_t start = query.rfind('&') + 1;
  const std::string key = query.substr(start, query.rfind('=') + 1 - start);
  const Deployment deployment;
  CHECK_THAT(MessageOf(deployment.Export(query)), Has(key) && !Has("s3cret"));
  CHECK_THAT(MessageOf(deployment.app->Refer<EchoConsumer>(Local(1, "lazy=true&" + query))),
             Has(key) && !Has("s3cret"));
}

TEST_CASE("a registry's login or an admin token that is left empty fails the start") {
  for (const char* address : {"recorded://${EMPTY}:${EMPTY}@zk", "recorded://ada:${EMPTY}@zk",
                              "recorded://zk?username=ada&password=${EMPTY}"}) {
    CAPTURE(address);
    const Deployment deployment(Cat("dubbo.registry.address: ", address), {{"EMPTY", ""}});
    CHECK_THAT(MessageOf(deployment.Export()), Has("empty") && Has(".yaml:1"));
  }
  CHECK_THAT(
      MessageOf(
          Deployment("", {}, {.name = "shop", .registry = "zookeeper://ada@127.0.0.1:1"}).Export()),
      Has("no password"));
  CHECK_THAT(
      MessageOf(Deployment("", {}, {.admin_address = "127.0.0.1:0", .admin_token = "\n"}).Export()),
      Has("admin_token is blank"));
}

TEST_CASE("only false or -token turns a token off") {
  const Deployment deployment;
  const auto code_without_token = [&](std::string_view query) {
    const Exported exported = Must(deployment.Export(query));
    return StatusOf(Must(deployment.app->Refer<EchoConsumer>(At(exported, kPatient))).Say({}))
        .code();
  };
  CHECK(code_without_token("token=sesame&filter=-default") == absl::StatusCode::kPermissionDenied);
  CHECK(code_without_token("token=sesame&filter=-token") == absl::StatusCode::kOk);
  CHECK(code_without_token("token=false") == absl::StatusCode::kOk);
}

TEST_CASE("a filter that Tandem lacks fails the start, unless it is removed or guards nothing") {
  const Deployment deployment(
      "dubbo.provider: {token: sesame, filter: '-exception, echo, -acme.limit, default'}\n"
      "dubbo.consumer.filter: consumercontext,-validation\n");
  const Exported exported = Must(deployment.Export());
  const auto echo =
      Must(deployment.app->Refer<EchoConsumer>(At(exported, Cat(kPatient, "reconnect=2000"))));
  CHECK(absl::IsPermissionDenied(echo.Say({}).status()));
  for (const std::string name : {"auditFilter", "validation", "tps", "auth", "-tokn", "-defualt"}) {
    deployment.Write(Cat("dubbo.provider.filter: -exception,", name));
    CHECK_THAT(MessageOf(deployment.app->Refresh()), Has("is not a known extension"));
  }
}

TEST_CASE("the registry gets what peers need, and the log no value of an unknown key") {
  const Deployment deployment("dubbo.registry.address: recorded://zk\n");
  const std::string own =
      "authorization=s3cret&db.pass=s3cret&dsn=s3cret&rack=r7&extra-keys=rack&zone=east";
  REQUIRE_OK(deployment.Export(own + "&token=sesame&weight=7&threads=3&Say.timeout=5000"));
  REQUIRE_OK(deployment.app->Online());

  const Url listed = deployment.registry->last();
  CHECK_THAT(listed.ToString(), !Has("s3cret") && !Has("threads") && Has("token=sesame") &&
                                    Has("weight=7") && Has("say.timeout=5000") && Has("rack=r7") &&
                                    Has("zone=east"));
  REQUIRE_OK(deployment.app->Refer<EchoConsumer>("registry://?check=false&" + own));
  CHECK_THAT(deployment.registry->last().ToString(),
             Has("consumer://") && !Has("s3cret") && Has("rack=r7"));
  CHECK_THAT(deployment.Log(), Has("authorization=***") && Has("threads=3") && !Has("s3cret") &&
                                   Has("\"dsn\" is not published"));
}

TEST_CASE("an unexported service answers until its consumers can have heard of it") {
  const bool patient = GENERATE(true, false);
  const Deployment deployment(
      Cat("dubbo.registry.address: recorded://zk?shutdown.lag=", patient ? 600'000 : 50));
  const Exported exported = Must(deployment.Export());
  REQUIRE_OK(deployment.app->Online());
  const auto echo = Must(deployment.app->Refer<EchoConsumer>(At(exported, kPatient)));
  exported.Unexport();
  exported.Unexport();
  if (!patient) {
    CHECK(Eventually([&] { return !echo.Say({}).ok(); }));
    return;
  }
  CHECK_OK(echo.Say({}));
  const auto successor = std::make_shared<TestProvider>(
      [](ServerCall&, const Note&, Note&) { return absl::NotFoundError("the successor"); });
  REQUIRE_OK(deployment.app->Export(successor, At(exported)));
  CHECK(Eventually([&] { return absl::IsNotFound(echo.Say({}).status()); }));
}

TEST_CASE("a span sink does not see the token") {
  std::atomic<int> spans = 0;
  std::atomic<int> tokens = 0;
  const Deployment deployment("", {}, {.span_sink = [&](const Span& span) {
                                ++spans;
                                if (span.call.attachments().Get("token")) ++tokens;
                              }});
  const Exported exported = Must(deployment.Export("token=sesame"));
  for (const char* token : {"token=sesame", "token=guess"}) {
    Must(deployment.app->Refer<EchoConsumer>(At(exported, Cat(kPatient, token))))
        .Say({})
        .IgnoreError();
  }
  CHECK(spans == 4);
  CHECK(tokens == 0);
}

TEST_CASE("settings that miss the export they were meant for get a warning") {
  const Deployment deployment(
      "dubbo.protocol: {name: tri, port: 50052}\n"
      "dubbo.service.org.tandem.test.Ecko.token: sesame\n");
  REQUIRE_OK(deployment.Export());
  CHECK_THAT(deployment.Log(),
             Has(".yaml:1: the settings for tri do not apply to tandem.test.Echo") &&
                 Has(".yaml:2: dubbo.service.org.tandem.test.Ecko.token does not protect"));
}

TEST_CASE("a refresh fails on what would have no effect, or would keep a restart from starting") {
  const std::string line = GENERATE(
      "protocol.dispatcher: mesage", "protocol.memory: 1048576", "protocol.ssl-enabled: true",
      "provider.token: 'null'", "service.org.tandem.test.Echo.say.token: sesame",
      "service.org.tandem.test.Echo.hodl.timeout: 5",
      "reference.org.tandem.test.Echo.hodl.timeout: 5", "registry.address: zookeper://zk",
      "application: {qos-port: 22222, qos-host: 0.0.0.0}");
  CAPTURE(line);
  const Deployment deployment;
  const auto echo =
      Must(deployment.app->Refer<EchoConsumer>(At(Must(deployment.Export()), kPatient)));
  deployment.Write(Cat("\n\ndubbo.", line, "\n"));
  CHECK_THAT(MessageOf(deployment.app->Refresh()), Has(".yaml:3"));
  CHECK_OK(echo.Say({}));
}

}  // namespace
}  // namespace tandem::test
