#pragma once

// What the tests of discovery share.

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "framework/discovery/session.h"
#include "spi/base/text.h"
#include "test/support/catch.h"
#include "test/support/echo.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {

using Names = std::vector<std::string>;
using Providers = RegistrySession::Providers;
using Lease = RegistrySession::Lease;

// Each test has names of its own in it, and leaves it running.
inline ZooKeeperServer& SharedServer() {
  static ZooKeeperServer server;
  server.Start();
  return server;
}

inline Url ToUrl(std::string_view text) { return Must(Url::Parse(text)); }

// Everything that was added, in order. Copies share it. Threads: any.
template <class Value>
class Heard {
 public:
  void operator()(const Value& value) const {
    const std::lock_guard lock(state_->mu);
    state_->values.push_back(value);
  }
  std::vector<Value> all() const {
    const std::lock_guard lock(state_->mu);
    return state_->values;
  }
  Value last() const {
    const std::lock_guard lock(state_->mu);
    return state_->values.at(state_->values.size() - 1);
  }

 private:
  struct State {
    std::mutex mu;
    std::vector<Value> values;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

inline std::string AddressesOf(const Providers& providers) {
  Names addresses;
  for (const auto& url : providers) addresses.push_back(url->Address());
  std::ranges::sort(addresses);
  return absl::StrJoin(addresses, " ");
}

// Whether the last list comes to have these addresses, sorted and with spaces between.
[[nodiscard]] inline bool Becomes(const Heard<Providers>& lists, std::string_view addresses) {
  return Eventually([&] { return !lists.all().empty() && AddressesOf(lists.last()) == addresses; });
}

// A session with a log of its own. It has no cache, and waits long, unless `query` says otherwise.
class Member {
 public:
  // Further extensions, by scheme.
  using Stores = std::map<std::string, std::shared_ptr<StoreFactory>>;

  explicit Member(const std::string& application, std::string_view query = {},
                  const std::string& registry = SharedServer().url(), const Stores& stores = {})
      : session_(Must(
            MakeStoreRegistry({Extensions(stores), log_, std::bind_front(&Member::Refer, this)})
                ->Connect(ToUrl(Cat(registry, registry.find('?') == std::string::npos ? "?" : "&",
                                    "timeout=60000&file-cache=false&application=", application, "&",
                                    query))))) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() {
    session_->Close();
    log_->Close();
  }

  RegistrySession* operator->() const { return session_.get(); }

  Lease Register(std::string_view url) const {
    Lease lease = session_->Register(ToUrl(url));
    REQUIRE_OK(session_->Sync());
    return lease;
  }
  Lease Subscribe(std::string_view interface, const Heard<Providers>& lists) const {
    Lease lease = session_->Subscribe(ToUrl(Cat("consumer://127.0.0.1/", interface)), lists);
    REQUIRE_OK(session_->Sync());
    return lease;
  }

  // How many lines of the log have `part`.
  int Logged(const std::string& part) const {
    return static_cast<int>(std::ranges::count_if(
        lines_.all(), [&](const std::string& line) { return absl::StrContains(line, part); }));
  }
  // Closes the session, after which Logged() is final.
  void Finish() const {
    session_->Close();
    log_->Close();
  }

 private:
  struct AnyConsumer {
    static const google::protobuf::ServiceDescriptor& TandemService() { return *service; }
    explicit AnyConsumer(const internal::Stub& made) : stub(made) {}

    static inline thread_local const google::protobuf::ServiceDescriptor* service = nullptr;
    internal::Stub stub;
  };

  const ExtensionRegistry& Extensions(const Stores& stores) {
    for (const auto& [scheme, store] : stores) {
      if (store != nullptr) REQUIRE_OK(app_.extensions().Register<StoreFactory>(scheme, store));
    }
    return app_.extensions();
  }

  absl::StatusOr<internal::Stub> Refer(const google::protobuf::ServiceDescriptor& service,
                                       std::string_view url) {
    AnyConsumer::service = &service;
    const absl::StatusOr<AnyConsumer> consumer = app_.Refer<AnyConsumer>(url);
    if (!consumer.ok()) return consumer.status();
    return consumer->stub;
  }

  Application app_{Quiet()};
  Heard<std::string> lines_;
  const std::shared_ptr<Logger> log_ = std::make_shared<Logger>(
      "test", LogLevel::kDebug,
      [lines = lines_](LogLevel /*level*/, std::string_view line) { lines(std::string(line)); });
  const std::shared_ptr<RegistrySession> session_;
};

}  // namespace tandem::test
