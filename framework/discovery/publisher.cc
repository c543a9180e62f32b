#include "framework/discovery/publisher.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <string_view>

#include "absl/strings/ascii.h"
#include "framework/discovery/names.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem::discovery {
namespace {

Url ConsumerUrl(const Url& given, const std::string& application) {
  Url url;
  url.SetScheme("consumer").SetPath(InterfaceOf(given)).SetHost(given.host());
  if (given.scheme() != "consumer" || given.host().empty()) {
    std::array<char, 256> name{};
    url.SetHost(gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost");
  }
  if (!application.empty()) url.Set("application", application);
  for (const auto& [key, value] : given.parameters()) {
    if (!IsSecret(key, value) && key != kProtoNameKey) url.Set(key, value);
  }
  url.Set("category", "consumers").Set("check", "false").Set("side", "consumer");
  return url.Set("pid", Cat(getpid()));
}

bool Lists(const WatchedText& mapping, const std::string& application) {
  return SplitNames(mapping.value.value_or(""))
      .contains(std::string(absl::StripAsciiWhitespace(application)));
}

absl::Status JoinMapping(MetadataReport& report, const WatchedText& mapping,
                         const std::string& interface, const std::string& application) {
  TANDEM_RETURN_IF_ERROR(mapping.refusal);
  if (mapping.generation == 0) return absl::AbortedError("the mapping has not been read yet");
  if (Lists(mapping, application)) return absl::OkStatus();
  const std::string names = mapping.value.value_or("");
  return report.SetMapping(interface,
                           SplitNames(names).empty() ? application : Cat(names, ",", application));
}

}  // namespace

void Publisher::AddProvider(uint64_t lease, Url url) {
  if (url.Get("application").value_or("").empty()) {
    url.Set("application", context_.settings.application);
  }
  url.Set("interface", std::string(InterfaceOf(url)));
  providers_.emplace(lease, std::move(url));
  planned_ = false;
}

void Publisher::AddConsumer(uint64_t lease, const Url& url) {
  Url consumer = ConsumerUrl(url, context_.settings.application);
  consumers_.emplace(lease, std::move(consumer.Set("interface", InterfaceOf(url))));
  planned_ = false;
}

void Publisher::Remove(uint64_t lease) {
  if (providers_.erase(lease) + consumers_.erase(lease) > 0) planned_ = false;
}

Publisher::Record Publisher::UrlRecord(Record::Kind kind, const Url& url) const {
  UrlRegistry* const registry = context_.url_registry();
  const auto listed = std::make_shared<Url>(url);
  if (url.Get("metadata-type") == "local") listed->Erase("metadata-type");  // Dubbo's default
  const bool of_provider = kind == Record::Kind::kProvider;
  if (of_provider && context_.settings.register_instance && context_.hides_disabled()) {
    listed->Set(kHasInstanceKey, "true");
  }
  return {.place = {kind, listed->ToString()},
          .provider = of_provider ? Cat(InterfaceOf(url), " ", IdentityOf(url)) : "",
          .store = context_.registry.get(),
          .write = [registry, listed] { return registry->Register(*listed); },
          .withdraw = [registry, listed] { return registry->Unregister(*listed); }};
}

Publisher::Record Publisher::MappingRecord(const std::string& interface,
                                           const std::string& application) const {
  MetadataReport* const report = context_.metadata_report();
  const std::shared_ptr<const WatchedText> mapping = report->WatchMapping(interface);
  return {.place = {Record::Kind::kMapping, Cat(interface, "/", application)},
          .content = application,
          .store = &context_.report(),
          .write = [=] { return JoinMapping(*report, *mapping, interface, application); },
          .watch = mapping};
}

void Publisher::Plan() {
  if (std::exchange(planned_, true)) return;
  std::vector<Record> records;
  const bool has_urls = context_.url_registry() != nullptr;
  if (has_urls && context_.settings.register_interface) {
    for (const auto& [lease, url] : providers_) {
      records.push_back(UrlRecord(Record::Kind::kProvider, url));
    }
  }
  if (context_.service_discovery() != nullptr && context_.settings.register_instance) {
    PlanInstances(records);
  }
  if (has_urls) {
    for (const auto& [lease, url] : consumers_) {
      records.push_back(UrlRecord(Record::Kind::kConsumer, url));
    }
  }
  Replace(std::move(records));
  retry_.SkipDelay();
}

void Publisher::PlanInstances(std::vector<Record>& records) {
  ServiceDiscovery* const discovery = context_.service_discovery();
  MetadataReport* const report = context_.metadata_report();
  unlistable_ = absl::OkStatus();
  std::map<std::pair<std::string, std::string>, std::vector<const Url*>> instances;
  std::deque<Url> aliases;
  for (const auto& [lease, url] : providers_) {
    const std::string application(url.Get("application").value_or(""));
    if (!IsEntryName(application) || application.find(',') != std::string::npos) {
      unlistable_ = absl::InvalidArgumentError(
          Cat("application=", Quote(application), " is not allowed with register-mode=all or ",
              "instance; it must be a name without '/' or ','"));
      continue;
    }
    const auto list = [&](const Url& service) {
      instances[{application, service.host()}].push_back(&service);
      if (report == nullptr) return;
      records.push_back(MappingRecord(Cat(InterfaceOf(service)), application));
    };
    list(url);
    // dubbo-go knows a service only by its proto name, which on tri:// is the path.
    if (url.scheme() == "tri" && url.path() != InterfaceOf(url) && IsEntryName(url.path())) {
      list(aliases.emplace_back(url).Set("interface", url.path()));
    }
  }

  auto earlier_ports = std::exchange(instance_ports_, {});
  const auto earlier_revisions = std::exchange(served_, {});
  for (const auto& [key, exports] : instances) {
    // The instance keeps its name for as long as it listens on that port.
    uint16_t port = earlier_ports[key];
    if (std::ranges::count(exports, port, &Url::port) == 0) port = exports.front()->port();
    instance_ports_[key] = port;
    const auto it = std::make_shared<Advertisement>(Advertisement::Of(key.first, exports, port));
    const std::string name = Cat(key.first, "/", key.second, ":", port);
    if (it->local) {
      served_.push_back(context_.local_metadata->Add(*it));
    } else if (report == nullptr) {
      unlistable_ = absl::FailedPreconditionError("metadata-type=remote needs a metadata report");
      continue;
    } else {
      records.push_back(
          {.place = {Record::Kind::kMetadata, Cat(name, "/", it->revision)},
           .store = &context_.report(),
           .write =
               [=] { return report->PublishMetadata(it->instance, it->revision, it->document); },
           .withdraw = [=] { return report->UnpublishMetadata(it->instance, it->revision); }});
    }
    Url keys;
    for (const auto& [label, value] : it->instance.metadata) keys.Set(label, value);
    records.push_back({.place = {Record::Kind::kInstance, name},
                       .content = keys.ToString(),
                       .store = context_.registry.get(),
                       .write = [=] { return discovery->Register(it->instance); },
                       .withdraw = [=] { return discovery->Unregister(it->instance); }});
  }
  if (!unlistable_.ok()) {
    context_.log->Log(LogLevel::kError, context_.registry->name, ": ", unlistable_.message());
  }
}

void Publisher::Replace(std::vector<Record> records) {
  std::map<Record::Place, Record> earlier;
  for (Record& record : std::exchange(obsolete_, {})) {
    record.written_in.reset();
    earlier.emplace(record.place, std::move(record));
  }
  for (Record& record : std::exchange(wanted_, {}))
    earlier.emplace(record.place, std::move(record));

  std::set<Record::Place> places;
  for (Record& record : records) {
    if (!places.insert(record.place).second) continue;
    const auto same = earlier.extract(record.place);
    if (same && same.mapped().content == record.content) {
      record = std::move(same.mapped());
    } else if (same) {
      record.tried = same.mapped().tried;
    }
    wanted_.push_back(std::move(record));
  }
  // An instance goes before its metadata.
  for (auto each = earlier.rbegin(); each != earlier.rend(); ++each) {
    Record& record = each->second;
    if (record.tried && record.withdraw != nullptr) obsolete_.push_back(std::move(record));
  }
}

// Returns whether `action` has run and succeeded. It is skipped while the store is down.
bool Publisher::Attempt(Record& record, const std::function<absl::Status()>& action,
                        Stores& silent) {
  absl::Status outcome = record.store->state.status;
  if (outcome.ok() && silent.contains(record.store)) outcome = absl::UnavailableError("no answer");
  if (outcome.ok()) {
    if (record.failure.ok() || retry_.due()) {
      record.tried = true;
      const absl::Status before = std::exchange(record.failure, action());
      if (!record.failure.ok() && !IsTransient(record.failure) && record.failure != before) {
        context_.log->Log(LogLevel::kWarning, record.store->name, ": ", record.failure.message());
      }
    }
    outcome = record.failure;
    if (absl::IsUnavailable(outcome)) silent.insert(record.store);
  } else if (IsTransient(record.failure) && !record.store->state.status.ok()) {
    record.failure = absl::OkStatus();  // the store wakes us when it is back
  }
  if (outcome.ok()) return true;
  // No call depends on a consumer's entry.
  if (record.kind() == Record::Kind::kConsumer && !IsTransient(outcome)) return false;
  if (record.store != context_.registry.get()) {
    outcome = {outcome.code(), Cat(record.store->name, ": ", outcome.message())};
  }
  if (status_.ok() || (IsTransient(status_) && !IsTransient(outcome))) status_ = outcome;
  return false;
}

void Publisher::Apply() {
  if (std::exchange(epoch_, context_.epoch()) != context_.epoch()) retry_.SkipDelay();
  status_ = unlistable_;
  Stores silent;
  // What could not be replaced stays as it was: a provider's URL, or an instance and its metadata.
  std::set<std::string_view> unlisted;
  bool lacks_metadata = false;
  for (Record& record : wanted_) {
    if (record.watch != nullptr &&
        std::exchange(record.watch_read, record.watch->generation) != record.watch->generation) {
      if (!Lists(*record.watch, record.content)) record.written_in.reset();
      if (IsTransient(record.failure)) record.failure = absl::OkStatus();
    }
    if (record.written() || (record.kind() == Record::Kind::kInstance && lacks_metadata)) continue;
    if (Attempt(record, record.write, silent)) {
      record.written_in = record.store->state.epoch;
    } else if (record.kind() == Record::Kind::kProvider) {
      unlisted.insert(record.provider);
    } else if (record.kind() == Record::Kind::kMetadata) {
      lacks_metadata = true;
    }
  }
  for (Record& record : std::exchange(obsolete_, {})) {
    const bool needed = record.kind() == Record::Kind::kMetadata
                            ? lacks_metadata
                            : unlisted.contains(record.provider);
    if (needed || !Attempt(record, record.withdraw, silent)) obsolete_.push_back(std::move(record));
  }

  const auto failed = [](const Record& record) { return !record.failure.ok(); };
  if (std::ranges::none_of(wanted_, failed) && std::ranges::none_of(obsolete_, failed)) {
    retry_.Reset();
  } else if (retry_.due()) {
    retry_.Fail();
  }
}

absl::Status Publisher::status() const {
  if (status_.ok() && epoch_ != context_.epoch()) {
    return absl::UnavailableError("its entries have to be written again");
  }
  return IsTransient(status_) ? absl::UnavailableError(status_.message()) : status_;
}

Deadline Publisher::due() const {
  if (epoch_ != context_.epoch()) return Clock::now();
  return retry_.failures() > 0 ? retry_.at() : kNever;
}

}  // namespace tandem::discovery
