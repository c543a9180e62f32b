#include "test/framework/discovery/memory_store.h"

#include <optional>
#include <set>
#include <utility>

#include "spi/base/text.h"

namespace tandem::test {

class MemoryRegistry::Connection final : public Store,
                                         UrlRegistry,
                                         ServiceDiscovery,
                                         MetadataReport,
                                         DynamicConfiguration {
 public:
  Connection(std::shared_ptr<MemoryRegistry> server, std::string name)
      : server_(std::move(server)), name_(std::move(name)) {}
  ~Connection() override {
    server_->Change([&](Content& content) {
      for (const std::string& key : own_) {
        content.urls.erase(key);
        content.instances.erase(key);
      }
    });
  }

  std::string name() const override { return name_; }
  UrlRegistry* url_registry() override { return this; }
  ServiceDiscovery* service_discovery() override { return this; }
  MetadataReport* metadata_report() override { return this; }
  DynamicConfiguration* configuration() override { return this; }

  State Poll() override {
    const std::lock_guard lock(server_->mu_);
    const Content& content = server_->content_;
    if (content.away) return {.status = absl::UnavailableError("no connection"), .epoch = epoch_};
    std::erase_if(readers_, [&](const auto& read) { return !read(content); });
    epoch_ = content.epoch;
    return {.connected = true, .epoch = epoch_};
  }

 private:
  template <class Read, class Value = std::invoke_result_t<Read, const Content&>>
  std::shared_ptr<Watched<Value>> Watch(Read read) {
    const auto watch = std::make_shared<Watched<Value>>();
    readers_.emplace_back([weak = std::weak_ptr(watch), read](const Content& content) {
      const std::shared_ptr<Watched<Value>> held = weak.lock();
      if (held == nullptr) return false;
      Value value = read(content);
      held->refusal = content.read_refusal;
      if (!held->refusal.ok()) return true;
      if (held->generation == 0 || held->value != value) held->Set(std::move(value));
      return true;
    });
    return watch;
  }

  static std::optional<std::string> TextAt(const Content& content, const std::string& key) {
    const auto found = content.texts.find(key);
    return found == content.texts.end() ? std::nullopt : std::optional(found->second);
  }

  absl::Status Write(const std::string& name, const std::function<absl::Status(Content&)>& write) {
    absl::Status status;
    const auto attempt = [&](Content& content) {
      if (content.away) status = absl::UnavailableError("no answer");
      if (status.ok() && content.before_write) status = content.before_write(name, content);
      if (status.ok()) status = write(content);
      if (status.ok()) content.journal.push_back(name);
    };
    server_->Change(attempt);
    return status;
  }

  template <class Value>
  absl::Status Put(const std::string& name, std::map<std::string, Value> Content::* table,
                   const std::string& key, std::optional<std::type_identity_t<Value>> value) {
    if (value) own_.insert(key);
    return Write(Cat(value ? "+" : "-", name), [&](Content& content) {
      (content.*table).erase(key);
      if (value) (content.*table).emplace(key, *value);
      return absl::OkStatus();
    });
  }

  absl::Status Register(const Url& url) override {
    if (url.scheme() == "consumer") return absl::OkStatus();
    return Put("url", &Content::urls, url.ToString(), std::make_shared<const Url>(url));
  }
  absl::Status Unregister(const Url& url) override {
    if (url.scheme() == "consumer") return absl::OkStatus();
    return Put("url", &Content::urls, url.ToString(), std::nullopt);
  }
  std::shared_ptr<const WatchedUrls> Subscribe(const Url& consumer,
                                               std::string_view category) override {
    const std::string interface(consumer.Get("interface").value_or(consumer.path()));
    return Watch([interface, category = Cat(category)](const Content& content) {
      std::vector<std::shared_ptr<const Url>> urls;
      for (const auto& [text, url] : content.urls) {
        if (url->Get("interface").value_or(url->path()) == interface &&
            url->Get("category").value_or("providers") == category) {
          urls.push_back(url);
        }
      }
      return urls;
    });
  }

  absl::Status Register(const ServiceInstance& instance) override {
    return Put("instance", &Content::instances, InstanceKey(instance),
               std::make_shared<const ServiceInstance>(instance));
  }
  absl::Status Unregister(const ServiceInstance& instance) override {
    return Put("instance", &Content::instances, InstanceKey(instance), std::nullopt);
  }
  bool hides_disabled() const override { return server_->hides_disabled; }
  std::shared_ptr<const WatchedInstances> WatchInstances(const std::string& application) override {
    return Watch([application](const Content& content) {
      std::vector<std::shared_ptr<const ServiceInstance>> instances;
      for (const auto& [key, instance] : content.instances) {
        if (instance->application == application) instances.push_back(instance);
      }
      return instances;
    });
  }

  std::shared_ptr<const WatchedText> WatchMapping(const std::string& interface) override {
    return Watch([this, key = "mapping/" + interface](const Content& content) {
      return mappings_[key] = TextAt(content, key);
    });
  }
  absl::Status SetMapping(const std::string& interface, const std::string& names) override {
    return Write("+mapping", [&, key = "mapping/" + interface](Content& content) {
      if (TextAt(content, key) != mappings_[key]) return absl::AbortedError("it has changed");
      content.texts[key] = names;
      return absl::OkStatus();
    });
  }
  absl::Status PublishMetadata(const ServiceInstance& instance, const std::string& revision,
                               const std::string& document) override {
    return Put("metadata", &Content::texts, Cat("metadata/", instance.application, "/", revision),
               document);
  }
  absl::Status UnpublishMetadata(const ServiceInstance& /*instance*/,
                                 const std::string& /*revision*/) override {
    return Write("-metadata", [](Content& /*content*/) { return absl::OkStatus(); });
  }
  std::vector<absl::StatusOr<std::string>> GetMetadata(
      const std::string& application, std::span<const std::string> revisions) override {
    std::vector<absl::StatusOr<std::string>> documents;
    const std::lock_guard lock(server_->mu_);
    for (const std::string& revision : revisions) {
      const auto text = TextAt(server_->content_, Cat("metadata/", application, "/", revision));
      documents.push_back(text ? absl::StatusOr<std::string>(*text) : absl::NotFoundError("none"));
    }
    return documents;
  }

  std::shared_ptr<const WatchedText> WatchConfig(const std::string& group,
                                                 const std::string& key) override {
    return Watch([path = Cat("config/", group, "/", key)](const Content& content) {
      return TextAt(content, path);
    });
  }

  const std::shared_ptr<MemoryRegistry> server_;
  const std::string name_;
  uint64_t epoch_ = 0;
  std::vector<std::function<bool(const Content&)>> readers_;    // false once its watch is dropped
  std::map<std::string, std::optional<std::string>> mappings_;  // as they were last read
  std::set<std::string> own_;
};

std::string MemoryRegistry::InstanceKey(const ServiceInstance& instance) {
  return Cat(instance.application, "/", instance.host, ":", instance.port);
}

absl::StatusOr<std::unique_ptr<Store>> MemoryRegistry::Open(const Url& url, StoreContext context) {
  const std::lock_guard lock(mu_);
  wakes_.push_back(std::move(context.wake));
  return std::make_unique<Connection>(shared_from_this(), Cat("the registry ", url.scheme()));
}

void MemoryRegistry::Change(const std::function<void(Content&)>& change) {
  const std::lock_guard lock(mu_);
  change(content_);
  for (const auto& wake : wakes_) wake();
}

MemoryRegistry::Content MemoryRegistry::content() const {
  const std::lock_guard lock(mu_);
  return content_;
}

void MemoryRegistry::SetAway(bool away) {
  Change([&](Content& content) { content.away = away; });
}

void MemoryRegistry::Wipe() {
  Change([](Content& content) {
    const uint64_t epoch = content.epoch;
    content = Content();
    content.epoch = epoch + 1;
  });
}

}  // namespace tandem::test
