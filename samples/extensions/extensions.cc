// Brings a filter, a router and a cluster of its own, and calls two greeters through them.

#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "greeter.tandem.h"
#include "tandem/tandem.h"

namespace {

class RequireUser final : public tandem::Filter {
 public:
  absl::StatusOr<std::shared_ptr<tandem::Filter>> Configure(const tandem::Url& url,
                                                            tandem::Side /*side*/) override {
    auto configured = std::make_shared<RequireUser>();
    configured->key_ = url.Get("user.attachment").value_or(key_);
    if (configured->key_.empty()) return absl::InvalidArgumentError("user.attachment= is empty");
    return configured;
  }

  void Invoke(const tandem::Url& /*url*/, tandem::Invocation& call, tandem::Invoker& next,
              tandem::Completion done) override {
    if (!call.attachments().Get(key_)) return done(absl::UnauthenticatedError("who are you?"));
    next.Invoke(call, [&call, done = std::move(done)](absl::Status status) mutable {
      call.reply_attachments().Set("checked", "yes");
      done(std::move(status));
    });
  }

 private:
  std::string key_ = "user";
};

// Keeps a call with the attachment `zone` to the providers of that zone.
class ZoneRouter final : public tandem::Router {
 public:
  std::string Key(const tandem::Url& /*url*/, const tandem::ClientCall& call) const override {
    return std::string(call.attachments().Get("zone").value_or(""));
  }

  void Route(const tandem::Url& url, const tandem::ClientCall& call,
             std::vector<const tandem::Member*>& members) const override {
    const std::string zone = Key(url, call);
    if (zone.empty()) return;
    std::erase_if(members, [&](const tandem::Member* m) { return m->url().Get("zone") != zone; });
  }
};

// Tries one provider after another, until one is available.
class TryAll final : public tandem::Cluster {
 public:
  void Invoke(std::shared_ptr<tandem::ClusterCall> call) override {
    const tandem::Member* member = call->Choose();  // one that has not been tried
    if (member == nullptr) return call->End(absl::UnavailableError("nobody is left"));
    call->Send(*member, [this, call](const absl::Status& outcome) {
      absl::IsUnavailable(outcome) ? Invoke(call) : call->End(outcome);
    });
  }
};

absl::Status Extend(tandem::ExtensionRegistry& extensions) {
  absl::Status status = extensions.Register<tandem::Filter>(
      "user", std::make_shared<RequireUser>(), {.sides = {tandem::Side::kProvider}, .order = -10});
  status.Update(extensions.Register<tandem::Router>("zone", std::make_shared<ZoneRouter>()));
  status.Update(extensions.Register<tandem::Cluster>("tryall", std::make_shared<TryAll>()));
  return status;
}

class Greeter final : public demo::GreeterProvider {
 public:
  explicit Greeter(bool open) : open_(open) {}

  absl::Status SayHello(tandem::ServerCall& /*call*/, const demo::HelloRequest& request,
                        demo::HelloReply& reply) override {
    if (!open_) return absl::UnavailableError("closed for repairs");
    reply.set_message("Hello, " + request.name());
    return absl::OkStatus();
  }

 private:
  const bool open_;
};

void Greet(std::string_view label, const demo::GreeterConsumer& greeter,
           tandem::CallOptions options) {
  demo::HelloRequest request;
  request.set_name("Ada");
  tandem::Attachments attachments;
  options.SetTimeout(absl::Seconds(30)).KeepReplyAttachments(attachments);
  const absl::StatusOr<demo::HelloReply> reply = greeter.SayHello(request, options);
  std::cout << label << ": " << (reply.ok() ? reply->message() : reply.status().ToString());
  if (reply.ok()) std::cout << " (checked: " << attachments.Get("checked").value_or("no") << ')';
  std::cout << '\n';
}

absl::Status Demonstrate() {
  tandem::Application app("extensions");
  if (absl::Status extended = Extend(app.extensions()); !extended.ok()) return extended;

  const auto east = app.Export(std::make_shared<Greeter>(/*open=*/false), "dubbo://127.0.0.1:0");
  if (!east.ok()) return east.status();
  const auto west = app.Export(std::make_shared<Greeter>(/*open=*/true), "dubbo://127.0.0.1:0");
  if (!west.ok()) return west.status();

  // With a weight of 0, the west gets only what the east cannot serve.
  const auto greeter = app.Refer<demo::GreeterConsumer>(
      "dubbo://" + east->url().Address() + "?zone=east&router=zone&cluster=tryall;" + "dubbo://" +
      west->url().Address() + "?zone=west&weight=0");
  if (!greeter.ok()) return greeter.status();

  Greet("no user", *greeter, tandem::CallOptions());
  Greet("any zone", *greeter, tandem::CallOptions().Attach("user", "ada"));
  Greet("the east", *greeter, tandem::CallOptions().Attach("user", "ada").Attach("zone", "east"));
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Demonstrate();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
