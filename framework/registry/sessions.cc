#include "framework/registry/sessions.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "spi/base/fork.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/task.h"
#include "spi/url/address_list.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

constexpr std::string_view kPrefix = "registry.";
// No service has these, so they need no prefix.

}  // namespace

struct Sessions::Table : std::enable_shared_from_this<Table> {
  struct Entry {
    std::shared_ptr<RegistrySession> session;
    bool stays = false;
    int users = 0;
  };

  explicit Table(std::shared_ptr<Executor> executor) : closer(std::move(executor)) {}

  // Under the lock.
  std::shared_ptr<RegistrySession> Lend(const std::string& key, Entry& entry) {
    if (entry.stays) return entry.session;
    ++entry.users;
    return {entry.session.get(),
            [self = shared_from_this(), key, kept = entry.session](auto*) { self->Release(key); }};
  }

  // The last user may go on an I/O thread, or inside one of the session's listeners.
  void Release(const std::string& key) {
    if (process.inherited()) return;
    std::unique_lock lock(mu);
    if (closed || --open.at(key).users > 0) return;
    std::shared_ptr<RegistrySession> unused = std::move(open.extract(key).mapped().session);
    lock.unlock();
    SubmitOne(*closer, MakeTask([unused = std::move(unused)] { unused->Close(); }));
  }

  const std::shared_ptr<Executor> closer;
  const ProcessMark process;

  std::mutex mu;  // guards the rest
  std::map<std::string, Entry> open;
  bool closed = false;
};

Sessions::Sessions(const ExtensionRegistry& extensions, std::string application,
                   const std::string& address, std::shared_ptr<Executor> closer)
    : extensions_(extensions),
      application_(std::move(application)),
      own_(ReadOwn(address)),
      table_(std::make_shared<Table>(std::move(closer))) {}

absl::StatusOr<std::optional<Url>> Sessions::ReadOwn(const std::string& address) const {
  const absl::string_view text = absl::StripAsciiWhitespace(address);
  if (text.empty()) return std::nullopt;
  const absl::StatusOr<std::vector<Url>> servers = ParseAddressList(StdView(text));
  if (servers.ok()) return Join(*servers);
  return absl::InvalidArgumentError(
      Cat("the application's registry: ", servers.status().message()));
}

Url Sessions::Join(const std::vector<Url>& servers) const {
  Url url = servers.front();
  std::vector<std::string> backups;
  for (size_t i = 1; i < servers.size(); ++i) {
    const std::string address = servers[i].Address();
    backups.push_back(servers[i].has_port() ? address : address.substr(0, address.rfind(':')));
  }
  if (const auto more = url.Get("backup")) backups.emplace_back(*more);
  if (!backups.empty()) url.Set("backup", absl::StrJoin(backups, ","));
  if (!url.Get("application")) url.Set("application", application_);
  return url;
}

bool Sessions::IsRegistry(const Url& url) const {
  return url.scheme() == "registry" || extensions_.Get<Registry>(url.scheme()).ok();
}

absl::StatusOr<Sessions::Discovery> Sessions::Divide(const std::vector<Url>& servers) const {
  const Url given = Join(servers);
  Discovery parts;
  if (given.scheme() == "registry") {
    TANDEM_RETURN_IF_ERROR(own_.status());
    if (!*own_ || !given.host().empty()) {
      return absl::InvalidArgumentError(
          "registry:// takes no address: it stands for the application's registry, which "
          "ApplicationOptions::registry or DUBBO_REGISTRY_ADDRESS must name");
    }
    parts.registry = **own_;
  } else if (own_.ok() && *own_ && (*own_)->scheme() == given.scheme() &&
             (*own_)->Address() == given.Address()) {
    parts.registry = **own_;
  } else {
    parts.registry.SetScheme(given.scheme()).SetHost(given.host());
    if (given.has_port()) parts.registry.SetPort(given.port());
    parts.registry.Set("application", application_);
  }
  if (!given.username().empty()) parts.registry.SetUser(given.username(), given.password());

  parts.consumer.SetPath(given.path());
  for (const auto& [key, value] : given.parameters()) {
    if (key.starts_with(kPrefix)) {
      parts.registry.Set(key.substr(kPrefix.size()), value);
    } else {
      (HasTrait(key, kOfSession) ? parts.registry : parts.consumer).Set(key, value);
    }
  }
  return parts;
}

absl::StatusOr<std::shared_ptr<RegistrySession>> Sessions::Open(const Url& registry) {
  if (registry.Get("application").value_or("").empty()) {
    return absl::InvalidArgumentError("an application that uses a registry needs a name");
  }
  const std::string key = registry.ToString();
  Table& table = *table_;
  std::unique_lock lock(table.mu);
  if (const auto found = table.open.find(key); found != table.open.end()) {
    return table.Lend(key, found->second);
  }
  lock.unlock();
  TANDEM_ASSIGN_OR_RETURN(const auto kind, extensions_.Get<Registry>(registry.scheme()));
  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<RegistrySession> made, kind->Connect(registry));
  const bool stays = table.closer == nullptr || (own_.ok() && *own_ == registry);
  std::shared_ptr<RegistrySession> kept;
  lock.lock();
  if (!table.closed) {
    kept = table.Lend(key, table.open.try_emplace(key, Table::Entry{made, stays}).first->second);
  }
  lock.unlock();
  if (kept != made) made->Close();
  if (kept == nullptr) return absl::FailedPreconditionError("the application has shut down");
  return kept;
}

std::map<std::string, bool> Sessions::States() {
  std::unique_lock lock(table_->mu);
  const auto open = table_->open;
  lock.unlock();
  std::map<std::string, bool> states;
  for (const auto& [key, entry] : open) {
    const absl::StatusOr<Url> url = Url::Parse(key);
    if (!url.ok()) continue;
    states.try_emplace(Cat(url->scheme(), "://", url->Address()), true).first->second &=
        entry.session->connected();
  }
  return states;
}

void Sessions::Close() {
  std::unique_lock lock(table_->mu);
  table_->closed = true;
  const auto open = std::exchange(table_->open, {});
  lock.unlock();
  for (const auto& [key, entry] : open) entry.session->Close();
}

}  // namespace tandem
