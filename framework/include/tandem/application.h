#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "tandem/channel.h"
#include "tandem/extension.h"
#include "tandem/logging.h"
#include "tandem/metrics.h"
#include "tandem/pool.h"
#include "tandem/provider.h"
#include "tandem/span.h"
#include "tandem/stub.h"
#include "tandem/url.h"

namespace tandem {

class Runtime;

// The configuration file and the environment replace what these say. Designated initializers depend
// on the order, so a new field goes at the end.
struct ApplicationOptions {
  // Providers see it as the caller's name.
  std::string name = {};
  // How long a graceful stop may take before it cuts off what is still running. OnStop() has as
  // long again.
  absl::Duration shutdown_wait = absl::Seconds(10);
  LogLevel log_level = LogLevel::kInfo;
  // Null writes to standard error.
  LogSink log_sink = nullptr;
  // Is told of every call on both sides.
  SpanSink span_sink = nullptr;
  // Observes every connection of the application.
  std::shared_ptr<ChannelHandler> channel_handler = nullptr;
  // Where exports are registered, and what `registry://` stands for in Refer(), such as
  // "zookeeper://10.0.0.1:2181".
  std::string registry = {};
  // A YAML or .properties file with Dubbo's keys. TANDEM_CONFIG in the environment replaces it.
  std::string config_file = {};
  // Where the admin port listens, such as "127.0.0.1:22222". Empty for none.
  std::string admin_address = {};
  // What its callers must show. An admin port that is not on loopback needs one.
  std::string admin_token = {};
};

// A handle on one export. Dropping it does not unexport, and it may outlive the application.
// Threads: any.
class Exported {
 public:
  // The URL given to Export(), with the port that was really bound.
  const Url& url() const { return url_; }

  // Rejects new calls and lets running ones finish, without waiting for them. A port closes
  // with its last service. An export that a registry lists is withdrawn at once, and goes on
  // serving until its consumers have heard of that. Does nothing the second time.
  void Unexport() const;

 private:
  friend class Application;

  Exported(Url url, std::weak_ptr<Runtime> runtime, uint64_t id)
      : url_(std::move(url)), runtime_(std::move(runtime)), id_(id) {}

  Url url_;
  std::weak_ptr<Runtime> runtime_;
  uint64_t id_;
};

// Owns the ports, connections, pools and extensions of one program. Applications share no state.
// Threads: any, several at once.
class Application {
 public:
  explicit Application(std::string_view name);
  explicit Application(ApplicationOptions options);
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  // Calls Shutdown(). Consumers may outlive the application; their calls then fail.
  ~Application();

  // Register extensions here before the Export or Refer whose URL names them.
  ExtensionRegistry& extensions();

  // Serves `provider` at `url` from now on. One object may be exported on several URLs.
  absl::StatusOr<Exported> Export(const std::shared_ptr<Provider>& provider, std::string_view url);

  // Makes a generated consumer. `url` has one provider's address, several with commas between, or
  // a registry's. It fails if no provider has the service, unless the URL has `check=false`.
  template <class Consumer>
  absl::StatusOr<Consumer> Refer(std::string_view url) {
    absl::StatusOr<internal::Stub> stub = MakeStub(Consumer::TandemService(), url);
    if (!stub.ok()) return stub.status();
    return Consumer(*stub);
  }

  // Online() lists the exports in the registry, later ones too, and Offline() withdraws them while
  // they go on serving. Each waits for the registry. If that is down they fail, but the change is
  // still made when it returns.
  absl::Status Online();
  absl::Status Offline();

  // Reads the configuration again and applies the difference. After an error nothing has changed.
  absl::Status Refresh();

  // Makes a pool for coroutines' steps, as in MakePool("model", "threads=2&queues=100"). It takes
  // the settings that a URL gives a provider's pool, and is shown and changed as one is. Asking
  // again with the same name and settings gives the same pool.
  absl::StatusOr<Pool> MakePool(std::string_view name, std::string_view settings);

  // Changes a running pool, as in SetPool("provider:20880", "threads=400&queues=50"), and loses no
  // call. The change outranks the configuration until a key is given without a value.
  absl::Status SetPool(std::string_view name, std::string_view settings);

  // Adds series of the program's own to the admin port's /metrics. It works without that port too.
  MetricRegistry metrics() const;

  // The admin port's "host:port", with the port that was really bound. Empty while there is none.
  std::string admin_address() const;

  // Goes online, waits for SIGINT, SIGTERM or Shutdown(), and returns the outcome of the graceful
  // stop. Meanwhile SIGHUP calls Refresh().
  absl::Status Run();

  // Stops gracefully: unregisters, tells peers, serves late calls, drains, closes and joins.
  // Returns kDeadlineExceeded if something outlasted `shutdown_wait`. Inside a handler, a callback
  // or the log sink, which the stop waits for, it only begins the stop.
  absl::Status Shutdown();

 private:
  absl::StatusOr<internal::Stub> MakeStub(const google::protobuf::ServiceDescriptor& service,
                                          std::string_view url);

  std::shared_ptr<Runtime> runtime_;
};

}  // namespace tandem
