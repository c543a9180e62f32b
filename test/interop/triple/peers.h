#pragma once

// Both ends of a call on tri://, in both languages.
// Threads: the test's, except for Relay's handlers.

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "relay.tandem.h"
#include "tandem/application.h"
#include "test/interop/java_peer.h"
#include "test/support/catch.h"

namespace tandem::test {

using interop::triple::Note;
using interop::triple::Order;
using interop::triple::Outcome;
using interop::triple::RelayConsumer;

inline const std::string kAwkwardText = "1+1 is 100% %zz\r\nsure,\t你好 😀";
// What makes our side stand for Java's hand-written interface.
inline const std::string kPlain = "interface=org.example.interop.triple.PlainRelay";

JavaPeer& JavaConsumer();
JavaPeer& JavaProvider();

Note Text(const std::string& text, Note::Action action = Note::ECHO, int code = 0);

// The HTTP/2 frames that a JVM has sent and received on a port, in Netty's words.
class Frames {
 public:
  // Starts with none, since an earlier test may have had a port of the same number.
  Frames(JavaPeer& java, std::string port) : java_(java), port_(std::move(port)) { Forget(); }

  // All so far that begin like "OUTBOUND HEADERS", a line each.
  std::string Of(const std::string& kind);
  int Count(const std::string& kind);
  void Forget();

 private:
  JavaPeer& java_;
  std::string port_;
  std::vector<std::string> seen_;
};

// Does what relay.proto describes.
class Relay final : public interop::triple::RelayProvider {
 public:
  explicit Relay(std::string label = "") : label_(std::move(label)) {}

  absl::Status Say(ServerCall& call, const Note& request, Note& reply) override;
  absl::Status Download(ServerCall& call, const Note& request, Writer<Note> replies) override;
  absl::Status Upload(ServerCall& call, Reader<Note> requests, Note& reply) override;
  absl::Status Chat(ServerCall& call, Reader<Note> requests, Writer<Note> replies) override;

  // Lets every blocked handler go on, now and later.
  void Release();

  std::atomic<int> handled = 0;
  std::atomic<int> cancelled = 0;

 private:
  absl::Status Act(const ServerCall& call, const Note& request);

  const std::string label_;
  std::mutex mu_;
  std::condition_variable_any changed_;
  bool released_ = false;  // guarded by mu_
};

// A reference in the Java consumer. `type` is "Relay" or "PlainRelay".
class JavaReference {
 public:
  JavaReference(const std::string& type, const std::string& port, const std::string& query = "",
                const std::string& scheme = "tri");
  JavaReference(const JavaReference&) = delete;
  JavaReference& operator=(const JavaReference&) = delete;
  ~JavaReference();

  void Start(const Order& order) const;
  // Waits for the newest call.
  static Outcome Finish();
  Outcome Call(const Order& order) const;
  bool available() const;

 private:
  std::string id_;
};

Order OrderOf(const std::string& method, const std::vector<Note>& requests);
// Each fails the test if the call failed.
Note ReplyOf(const Outcome& outcome);
std::vector<std::string> TextsOf(const Outcome& outcome);

// Our side, for a Java consumer to call.
struct Server {
  // Each returns the port.
  std::string Export(const std::string& query = "");
  std::string ExportAs(const std::string& type, const std::string& query = "");
  std::string ExportOn(const std::string& url, const std::shared_ptr<Relay>& provider);

  std::shared_ptr<Relay> relay = std::make_shared<Relay>();
  std::shared_ptr<ConnectionCounter> connections = std::make_shared<ConnectionCounter>();
  Application app{ApplicationOptions{.name = "cpp-provider", .channel_handler = connections}};
};

// A new Java application.
struct JavaPort {
  explicit JavaPort(const std::string& query, JavaPeer& provider = JavaProvider());

  std::string Url(const std::string& query = "", const std::string& path = "") const;
  int Handled() const;
  void Release() const;

  JavaPeer& java;
  std::string number;
};

// For the tests that leave it as they found it.
const JavaPort& SharedPort();

// Our side, for calling a Java provider.
struct Client {
  RelayConsumer Refer(const std::string& url) { return Must(app.Refer<RelayConsumer>(url)); }
  // On the shared port.
  RelayConsumer ReferTo(const std::string& type, const std::string& query = "");

  std::shared_ptr<ConnectionCounter> connections = std::make_shared<ConnectionCounter>();
  Application app{ApplicationOptions{.name = "cpp-consumer", .channel_handler = connections}};
};

}  // namespace tandem::test
