#pragma once

// A consumer or an export that follows rules, with a fake registry and fake providers.

#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "framework/cluster/rules/rule_watch.h"
#include "framework/cluster/rules/rules.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/wrappers.pb.h"
#include "spi/base/text.h"
#include "spi/log/logger.h"
#include "tandem/options.pb.h"
#include "test/support/catch.h"

namespace tandem::test::governed {

namespace pb = google::protobuf;

inline constexpr char kTags[] = "shop.tag-router";
inline constexpr char kConditions[] = "demo.Shop:1.0:g.condition-router";
inline constexpr char kConfigs[] = "demo.Shop:1.0:g.configurators";
inline constexpr char kUrls[] = "urls";

// Holds its notices until Sync(), so they run on the test's thread but inside no other call.
class FakeSession final : public RegistrySession {
 public:
  using Text = std::optional<std::string>;
  using Listener = std::function<void(const Text&)>;

  void Put(const std::string& name, const Text& text) {
    texts_[name] = text;
    for (const auto& [watched, listener] : watches_) {
      if (watched == name) pending_.emplace_back(name, listener);
    }
    CHECK_OK(Sync());
  }

  std::string Watched() const {
    std::multiset<std::string> names;
    for (const auto& [name, listener] : watches_) {
      if (!listener.expired()) names.insert(name);
    }
    return absl::StrJoin(names, " ");
  }

  Lease WatchRule(std::string_view name, Listener listener) override {
    auto lease = std::make_shared<Listener>(std::move(listener));
    pending_.push_back(watches_.emplace_back(name, lease));
    return lease;
  }
  Lease WatchUrlRules(const Url& /*self*/, const Listener& listener) override {
    return WatchRule(kUrls, listener);
  }
  absl::Status Sync() override {
    for (; !pending_.empty(); pending_.pop_front()) {
      if (const auto listener = pending_.front().second.lock()) {
        (*listener)(texts_[pending_.front().first]);
      }
    }
    return absl::OkStatus();
  }
  Lease Register(const Url& /*provider*/) override { return nullptr; }
  Lease Subscribe(const Url& /*url*/, std::function<void(const Providers&)> /*each*/) override {
    return nullptr;
  }
  bool connected() const override { return true; }
  void Close() override {}

 private:
  using Watch = std::pair<std::string, std::weak_ptr<Listener>>;

  std::map<std::string, Text> texts_;
  std::vector<Watch> watches_;
  std::deque<Watch> pending_;
};

class FakeMember final : public Member {
 public:
  explicit FakeMember(const std::string& url) : url_(Must(Url::Parse(url))) {}

  const Url& url() const override { return url_; }
  int Weight(const pb::MethodDescriptor& /*method*/) const override { return 100; }
  int Active(const pb::MethodDescriptor& /*method*/) const override { return 0; }
  absl::Duration Latency(const pb::MethodDescriptor& /*method*/) const override { return {}; }

 private:
  Url url_;
};

inline const pb::MethodDescriptor& FindMethod(const std::string& name) {
  static pb::DescriptorPool pool(pb::DescriptorPool::generated_pool());
  if (pool.FindFileByName("shop.proto") == nullptr) {
    REQUIRE(pb::Int64Value::descriptor() != nullptr);
    pb::FileDescriptorProto file;
    REQUIRE(pb::TextFormat::ParseFromString(
        R"(name: "shop.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
           enum_type { name: "Tier" value { name: "PLAIN" number: 0 }
                                    value { name: "GOLD" number: 1 } }
           message_type { name: "Order"
             field { name: "id" number: 5 type: TYPE_INT64 }
             field { name: "user" number: 2 type: TYPE_STRING }
             field { name: "tier" number: 6 type_name: "Tier" }
             field { name: "limit" number: 9 type_name: "google.protobuf.Int64Value" } }
           service { name: "Shop"
             method { name: "GetOrder" input_type: "Order" output_type: "Order" }
             method { name: "Pay" input_type: "Order" output_type: "Order"
                      options { [tandem.java_method]: "settle" } } }
           enum_type { name: "State" value { name: "STATE_UNSPECIFIED" number: 0 }
                                     value { name: "STATE_PAID" number: 1 } }
           message_type { name: "Find" options { [tandem.java_form]: ARGUMENTS }
             field { name: "state" number: 1 type_name: "State" }
             field { name: "ratio" number: 2 type: TYPE_DOUBLE }
             field { name: "limit" number: 3 type_name: "google.protobuf.Int64Value" } }
           service { name: "Desk" options { [tandem.java_interface]: "demo.Desk" }
             method { name: "Search" input_type: "Find" output_type: "Order" } })",
        &file));
    REQUIRE(pool.BuildFile(file) != nullptr);
  }
  const pb::MethodDescriptor* method = pool.FindMethodByName(name);
  REQUIRE(method != nullptr);
  return *method;
}

class Call final : public ClientCall {
 public:
  explicit Call(const std::string& method = "Shop.GetOrder", const std::string& request = "") {
    method_ = &FindMethod(method);
    message_.reset(factory_.GetPrototype(method_->input_type())->New());
    REQUIRE(pb::TextFormat::ParseFromString(request, message_.get()));
    request_ = message_.get();
  }

  Call& With(std::string_view key, std::string_view value) {
    attachments().Set(key, value);
    return *this;
  }
  Call& Tagged(std::string_view tag) { return With("dubbo.tag", tag); }
  Call& Forced() { return With("dubbo.force.tag", "true"); }

 private:
  pb::DynamicMessageFactory factory_;
  std::unique_ptr<pb::Message> message_;
};

// A consumer in the application `web`, or an export of `shop`, that follows its rules.
class TestSubject {
 public:
  explicit TestSubject(Side side = Side::kConsumer, std::string_view more = "")
      : self(Must(Url::Parse(Cat(side == Side::kConsumer
                                     ? "consumer://10.1.0.9?application=web&"
                                     : "dubbo://10.0.0.1:20880?application=shop&env=gray&",
                                 "interface=demo.Shop&group=g&version=1.0&region=east&", more)))) {
    watch.emplace(session, self, side, logger_, [this](const Rules& now) {
      rules = now;
      ++changes;
    });
    CHECK_OK(session->Sync());
  }

  // Provider n, counted from 1, is at 10.0.0.n:20880, and in `shop` unless it says otherwise.
  void List(const std::vector<std::string>& queries) {
    members_.clear();
    std::set<std::string> applications;
    for (const std::string& query : queries) {
      const FakeMember& member = members_.emplace_back(
          Cat("dubbo://10.0.0.", members_.size() + 1, ":20880?application=shop&", query));
      applications.emplace(*member.url().Get("application"));
    }
    watch->SetProviderApplications(applications);
    CHECK_OK(session->Sync());
  }

  void Put(const std::string& name, const FakeSession::Text& text) { session->Put(name, text); }
  void PutCondition(const std::string& condition, bool force = true) {
    Put(kConditions, std::nullopt);
    Put(kConditions, Cat("force: ", force ? "true" : "false", "\nconditions: ['", condition, "']"));
  }
  void PutItem(const std::string& item) {
    Put(kConfigs, std::nullopt);
    Put(kConfigs, Cat("configVersion: v3.0\nconfigs: [{parameters: {weight: 5}, ", item, "}]"));
  }

  // The numbers of the providers that are left, as "13". Several subsets come with their shares, as
  // "13:90% 2:10%".
  std::string Route(const ClientCall& call = Call()) const {
    std::vector<Subset> subsets(1);
    for (const FakeMember& member : members_) subsets[0].members.push_back(&member);
    for (const auto& router : rules.routers) router->Route(self, call, subsets);
    return absl::StrJoin(subsets, " ", [&](std::string* out, const Subset& subset) {
      for (const Member* member : subset.members) *out += member->url().host().back();
      if (subsets.size() > 1) *out += Cat(":", std::lround(subset.weight * 100), "%");
    });
  }

  std::string Key(const ClientCall& call = Call()) const {
    std::string key;
    for (const auto& router : rules.routers) key += router->Key(self, call);
    return key;
  }

  // The numbers of the providers that configurators give a weight.
  std::string Weighted() const {
    std::string numbers;
    for (const FakeMember& member : members_) {
      const Url url = rules.ConfigureProvider(self, member.url());
      if (url.Get("weight")) numbers += url.host().back();
    }
    return numbers;
  }

  std::string Own(std::string_view key) const {
    return std::string(rules.ConfigureSelf(self).Get(key).value_or("none"));
  }

  // The warnings and errors so far. There are no more after this.
  std::string Log() {
    logger_->Close();
    return log_;
  }

  const std::shared_ptr<FakeSession> session = std::make_shared<FakeSession>();
  Url self;
  Rules rules = Rules::Default();
  int changes = 0;

 private:
  std::deque<FakeMember> members_;
  std::string log_;
  const std::shared_ptr<Logger> logger_ = std::make_shared<Logger>(
      "rules", LogLevel::kWarning,
      [this](LogLevel /*level*/, std::string_view line) { log_ += Cat(line, "\n"); });

 public:
  std::optional<RuleWatch> watch;
};

using Table = std::vector<std::pair<std::string, std::string>>;

}  // namespace tandem::test::governed
