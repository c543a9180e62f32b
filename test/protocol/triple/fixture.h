#pragma once

// What the tests of tri:// share.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "test/support/sides.h"

namespace tandem::test {

// A provider's and a consumer's application that talk over tri://. The consumer stops first.
// Declare it after whatever handlers and callbacks use. Threads: the test's main thread.
struct TriplePeers {
  // All exports share one port.
  Exported Export(const std::shared_ptr<Provider>& provider, std::string_view query = {}) {
    Exported exported = Must(server.Export(provider, Cat("tri://127.0.0.1:", port, "?", query)));
    port = exported.url().port();
    return exported;
  }
  template <class Consumer = EchoConsumer>
  Consumer Refer(std::string_view query = {}, std::string_view path = {}) {
    return Must(
        client.Refer<Consumer>(Cat("tri://127.0.0.1:", port, "/", path, "?", kPatient, query)));
  }

  int port = 0;
  const std::shared_ptr<ChannelWatch> on_server = std::make_shared<ChannelWatch>();
  const std::shared_ptr<ChannelWatch> on_client = std::make_shared<ChannelWatch>();
  Application server{Watched("server", on_server)};
  Application client{Watched("client", on_client)};
};

// Serves Flow with blocking handlers that the test supplies before it exports it. Say() echoes.
class ScriptedFlow final : public FlowProvider {
 public:
  absl::Status Say(ServerCall& /*call*/, const Note& request, Note& reply) override {
    reply = request;
    return absl::OkStatus();
  }
  absl::Status Download(ServerCall& call, const Note& request, Writer<Note> replies) override {
    return download(call, request, replies);
  }
  absl::Status Upload(ServerCall& call, Reader<Note> requests, Note& reply) override {
    return upload(call, requests, reply);
  }
  absl::Status Chat(ServerCall& call, Reader<Note> requests, Writer<Note> replies) override {
    return chat(call, requests, replies);
  }

  std::function<absl::Status(ServerCall&, const Note&, const Writer<Note>&)> download;
  std::function<absl::Status(ServerCall&, const Reader<Note>&, Note&)> upload;
  std::function<absl::Status(ServerCall&, const Reader<Note>&, const Writer<Note>&)> chat =
      [](ServerCall&, const Reader<Note>& requests, const Writer<Note>& replies) {
        while (const std::optional<Note> note = requests.Read()) replies.Write(*note);
        return absl::OkStatus();
      };
};

// Counts the calls that pass through it and those that end, and sends "Seen" along with each.
// Threads: any.
class CountingFilter final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    ++begun;
    call.attachments().Set("Seen", Cat(call.attachments().Get("Seen").value_or(""), "+"));
    next.Invoke(call, [this, done = std::move(done)](absl::Status status) mutable {
      ++(status.ok() ? succeeded : failed);
      done(std::move(status));
    });
  }

  std::atomic<int> begun{0};
  std::atomic<int> succeeded{0};
  std::atomic<int> failed{0};
};

// Counts a consumer's calls that are known not to have run. Threads: any.
class NeverRanFilter final : public Filter {
 public:
  // Makes `reference.filter=never-ran` name a new one.
  static std::shared_ptr<NeverRanFilter> AddTo(Application& app) {
    auto filter = std::make_shared<NeverRanFilter>();
    REQUIRE_OK(app.extensions().Register<Filter>("never-ran", filter));
    return filter;
  }

  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, [this, &call, done = std::move(done)](absl::Status status) mutable {
      if (call.AsClientCall()->never_ran()) ++count;
      done(std::move(status));
    });
  }

  std::atomic<int> count{0};
};

// Waits until `count` has stood still for a while, and returns it. On a slow machine that may be
// before it has really stopped, so only an upper bound can be asserted of it.
inline int Settled(const std::atomic<int>& count) {
  int seen = -1;
  while (seen != count.load()) {
    seen = count.load();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return seen;
}

inline absl::StatusCode CodeOf(const auto& result) { return StatusOf(result).code(); }

}  // namespace tandem::test
