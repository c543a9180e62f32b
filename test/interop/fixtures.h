#pragma once

// Both ends of a call, in both languages. Threads: the test's, except for Greeter's handlers.

#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "greeter.tandem.h"
#include "tandem/application.h"
#include "test/interop/java_peer.h"
#include "test/support/catch.h"

namespace tandem::test {

inline JavaPeer& JavaConsumer() {
  static JavaPeer java("ConsumerProgram");
  return java;
}

inline JavaPeer& JavaProvider() {
  static JavaPeer java("ProviderProgram");
  return java;
}

// Does what greeter.proto describes.
class Greeter final : public interop::GreeterProvider {
 public:
  explicit Greeter(std::string label = "") : label_(std::move(label)) {}

  absl::Status SayHello(ServerCall& call, const interop::HelloRequest& request,
                        interop::HelloReply& reply) override {
    ++calls;
    call.reply_attachments().Set("answer", request.name());
    if (request.action() == interop::HelloRequest::FAIL) return absl::NotFoundError(request.name());
    if (request.action() == interop::HelloRequest::BLOCK) AwaitRelease();
    reply.set_greeting("Hello, " + request.name());
    reply.set_payload(request.payload());
    reply.set_note(std::string(call.attachments().Get("note").value_or("")));
    reply.set_served_by(label_);
    reply.set_caller(std::string(call.peer_application()));
    return absl::OkStatus();
  }

  absl::Status Tell(ServerCall& /*call*/, const google::protobuf::StringValue& text,
                    google::protobuf::Empty& /*reply*/) override {
    AwaitRelease();
    told.set_value(text.value());
    return absl::OkStatus();
  }

  std::atomic<int> calls = 0;
  std::atomic<int> blocked = 0;
  std::promise<void> release;
  std::promise<std::string> told;

 private:
  void AwaitRelease() {
    ++blocked;
    released_.wait_for(Subprocess::kHang);
  }

  std::string label_;
  std::shared_future<void> released_ = release.get_future();
};

// A reference in the Java consumer.
class JavaReference {
 public:
  explicit JavaReference(const std::string& port, const std::string& query = "")
      : id_(JavaConsumer().AskForNumber("refer " + port + " " + query)) {}
  JavaReference(const JavaReference&) = delete;
  JavaReference& operator=(const JavaReference&) = delete;
  ~JavaReference() { CHECK_NOTHROW(JavaConsumer().Do("drop " + id_)); }

  std::string Ask(const std::string& command, const std::string& argument = "") const {
    return JavaConsumer().Ask(command + " " + id_ + " " + argument);
  }

  void Start(const interop::HelloRequest& request, const std::string& note = "") const {
    interop::Order order;
    *order.mutable_request() = request;
    (*order.mutable_attachments())["note"] = note;
    JavaConsumer().Do("start " + id_ + " " + absl::Base64Escape(order.SerializeAsString()));
  }

  // Waits for the newest call.
  static interop::Outcome Finish() {
    const std::string answer = JavaConsumer().Ask("finish");
    std::string bytes;
    interop::Outcome outcome;
    if (!absl::Base64Unescape(answer, &bytes) || !outcome.ParseFromString(bytes)) FAIL(answer);
    return outcome;
  }

  interop::Outcome Call(const interop::HelloRequest& request, const std::string& note = "") const {
    Start(request, note);
    return Finish();
  }

 private:
  std::string id_;
};

inline interop::HelloReply ReplyOf(const interop::Outcome& outcome) {
  if (!outcome.has_reply()) FAIL(outcome.exception_class() << ": " << outcome.exception_message());
  return outcome.reply();
}

// Our side, for a Java consumer to call.
struct Server {
  // Returns the port.
  std::string Export(const std::string& query = "") { return ExportOn("0", greeter, query); }
  std::string ExportOn(const std::string& port, const std::shared_ptr<Provider>& provider,
                       const std::string& query) {
    const std::string url = "dubbo://127.0.0.1:" + port + (query.empty() ? "" : "?" + query);
    return std::to_string(Must(app.Export(provider, url)).url().port());
  }

  std::shared_ptr<Greeter> greeter = std::make_shared<Greeter>();
  std::shared_ptr<ConnectionCounter> connections = std::make_shared<ConnectionCounter>();
  Application app{ApplicationOptions{.name = "cpp-provider", .channel_handler = connections}};
};

// The address of a new Java application.
struct JavaPort {
  explicit JavaPort(const std::string& query)
      : number(JavaProvider().AskForNumber("export " + query)) {}

  std::string Url(const std::string& query = "") const {
    return "dubbo://127.0.0.1:" + number + "?timeout=30000" + (query.empty() ? "" : "&" + query);
  }

  std::string number;
};

// For the tests that leave it as they found it.
inline const JavaPort& SharedPort(const std::string& serialization = "hessian2") {
  static std::map<std::string, JavaPort> ports;
  return ports.try_emplace(serialization, "serialization=" + serialization).first->second;
}

// Our side, for calling a Java provider.
struct Client {
  interop::GreeterConsumer Refer(const std::string& url) {
    return Must(app.Refer<interop::GreeterConsumer>(url));
  }
  interop::GreeterConsumer ReferIn(const std::string& serialization) {
    return Refer(SharedPort(serialization).Url("serialization=" + serialization));
  }

  std::shared_ptr<ConnectionCounter> connections = std::make_shared<ConnectionCounter>();
  Application app{ApplicationOptions{.name = "cpp-consumer", .channel_handler = connections}};
};

}  // namespace tandem::test
