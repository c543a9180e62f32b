#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "tandem/executor.h"
#include "tandem/invoker.h"
#include "tandem/url.h"

namespace tandem {

// Does all that serving takes but the wire: pools, the dispatcher, limits, the token, meters,
// spans, the access log, refreshes, and draining at a stop. It serves no streams. Owner: shared by
// a protocol's Exporter and the application. Threads: any, several at once.
class ServiceHost {
 public:
  struct Request {
    std::string method;
    std::string body;  // in protobuf's encoding; the protocol limits its size
    Attachments attachments = {};
    std::string peer = {};
    absl::Duration timeout = absl::InfiniteDuration();
  };
  struct Reply {
    absl::Status status;
    std::string body = {};
    Attachments attachments = {};
    bool never_ran = false;  // whether the call was rejected before its handler
  };

  virtual ~ServiceHost() = default;

  // `done` runs once, on any thread, and must not block. That may be before this returns, or after
  // the Exporter has gone. Under `dispatcher=direct` the handler runs inside this call.
  virtual void Call(Request request, absl::AnyInvocable<void(Reply)> done) = 0;
};

// A provider behind its filters, as a protocol serves it.
// Owner: shared by the export and each call that is running; the provider stops after the last.
class Service : public Invoker {
 public:
  virtual const google::protobuf::ServiceDescriptor& descriptor() const = 0;

  // Starts the provider, in place of Start() and Invoke(). A protocol calls this once, inside
  // Export(), with the URL that its Exporter will give.
  virtual absl::StatusOr<std::shared_ptr<ServiceHost>> Host(const Url& /*url*/) {
    return absl::UnimplementedError("only the Service that the application made has a host");
  }

  // For a protocol that runs calls itself. It calls this once, before the first Invoke(), with the
  // pool it has for the service (null if it has none). Returns where requests must run: that pool,
  // or the provider's inbox in front of it.
  virtual absl::StatusOr<std::shared_ptr<Executor>> Start(std::shared_ptr<Executor> pool) = 0;
};

// Keeps one service exported. Destroying it rejects new calls and lets running ones finish.
class Exporter {
 public:
  virtual ~Exporter() = default;

  // The URL it was exported on, with the port that was really bound.
  virtual const Url& url() const = 0;
};

// The extension point behind a URL's scheme. Threads: any, several at once.
class Protocol {
 public:
  static constexpr std::string_view kExtensionKey = "protocol";

  virtual ~Protocol() = default;

  virtual absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url,
                                                           std::shared_ptr<Service> service) = 0;

  // The invoker outlives the calls made on it, and must end each one by its deadline.
  virtual absl::StatusOr<std::shared_ptr<Invoker>> Refer(
      const Url& url, const google::protobuf::ServiceDescriptor& service) = 0;
};

}  // namespace tandem
